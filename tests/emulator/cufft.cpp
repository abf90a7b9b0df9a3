#include "tests/emulator/cufft.h"

#include <vector>

extern "C" {
#include "kernels/highboost/fft.h"
}

struct emulated_plan {
    int size;
    cudaStream_t stream;
    float2 *work;
};

/* Transforms each row of `from` into a column of `to`. */
static void transform_rows(const float2 *from, float2 *to, int size, int direction)
{
    const auto *tables = ge_fft_tables();
    const float sign = direction == CUFFT_FORWARD ? 1 : -1;
    std::vector<vcomplex> points(size);
    for (int row = 0; row < size; row += GE_LANES) {
        for (int i = 0; i < size * GE_LANES; i++) {
            const float2 point = from[(row + i % GE_LANES) * size + i / GE_LANES];
            points[i / GE_LANES].re[i % GE_LANES] = point.x;
            points[i / GE_LANES].im[i % GE_LANES] = sign * point.y;
        }
        GE_ISA(ge_fft_forward)(points.data(), size);
        for (int i = 0; i < size * GE_LANES; i++) {
            const vcomplex &point = points[ge_fft_place(tables, size, i / GE_LANES)];
            to[i / GE_LANES * size + row + i % GE_LANES] = {point.re[i % GE_LANES],
                                                            sign * point.im[i % GE_LANES]};
        }
    }
}

bool emulated_cufft_is_installed()
{
    const char *setting = getenv("GPUENH_EMULATE_CUFFT");
    return !setting || strcmp(setting, "missing") != 0;
}

cufftResult cufftCreate(cufftHandle *plan)
{
    *plan = new emulated_plan{};
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle, int automatic)
{
    return automatic ? CUFFT_ALLOC_FAILED : CUFFT_SUCCESS;
}

cufftResult cufftMakePlan2d(cufftHandle plan, int rows, int columns, cufftType, size_t *work)
{
    plan->size = rows;
    *work = sizeof(float2) * rows * columns;
    return rows == columns && GE_FFT_MOST % rows == 0 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream)
{
    plan->stream = stream;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *work)
{
    plan->work = static_cast<float2 *>(work);
    return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, float2 *in, float2 *out, int direction)
{
    auto both_ways = [now = *plan, in, out, direction] {
        transform_rows(in, now.work, now.size, direction);
        transform_rows(now.work, out, now.size, direction);
    };
    return emulated_enqueue(plan->stream, both_ways) ? CUFFT_EXEC_FAILED : CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    delete plan;
    return CUFFT_SUCCESS;
}
