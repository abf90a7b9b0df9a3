#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/stretch/stretch.h"
}

constexpr int ROWS = 2; /* a thread's, so that several loads are in flight */

static __global__ void stretch_samples(ge_stretch stretch, ge_image in, ge_image out)
{
    const int x = out.rect.x + 4 * ge_column(), band = blockIdx.z, bottom = out.rect.y + out.rect.h;
    if (x >= out.rect.x + out.rect.w)
        return;
    for (int y = out.rect.y + ROWS * ge_first_row(); y < bottom; y += ROWS * ge_row_step()) {
        ge_quad<float> quads[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            quads[row] = *ge_quad_at(in, band, x, min(y + row, bottom - 1));
        const ge_stretch_band range = stretch.bands[band];
        const ge_stretch_line line = ge_stretch_line_of(&stretch, band);
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            for (float &value : quads[row].at) {
                float t = __saturatef((value / 2 - line.start) * line.slope + line.flat);
                if (stretch.power != 1)
                    t = __saturatef(ge_exp2(ge_log2(t) * stretch.power));
                value = isnan(value) ? value : t * range.span + range.lo;
            }
            if (y + row < bottom)
                *ge_quad_at(out, band, x, y + row) = quads[row];
        }
    }
}

static size_t cuda_scratch(const ge_step *, ge_phase phase, int, int width, int height, int bands)
{
    return phase == GE_FINISH ? ge_percentiles_scratch(GE_CUDA, width, height, bands) : 0;
}

static int cuda_finish(const ge_call *call, int, const ge_image *summary, float *table)
{
    const ge_percentiles job = ge_stretch_percentiles(call, summary, table);
    return ge_percentiles_cuda(call->lane, &job, call->err);
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const dim3 block(64, 4);
    dim3 grid = ge_grid(block, GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, ROWS), out->bands);
    return ge_launch(call->lane, call->err, stretch_samples, grid, block, 0, ge_stretch_of(call),
                     *in, *out);
}

const ge_stage_ops ge_stretch_cuda = {cuda_scratch, ge_survey_gather, cuda_finish, cuda_run};
