/* Overlap-save through cuFFT, for taps too wide for shared memory. One complex transform carries
 * a block's samples and its holes. The library is large, so it is loaded on first use. */
#include <cufft.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/highboost/cuda.cuh"

extern "C" {
#include "base/library.h"
}

#define QUOTE(text) #text
#define LIBRARY_NAME(version) "libcufft.so." QUOTE(version)
#define LIBRARY LIBRARY_NAME(CUFFT_VER_MAJOR)

#ifdef GE_EMULATED
#define FUNCTION(name) decltype(&::name) name = ::name
#else
#define FUNCTION(name) decltype(&::name) name = find<decltype(&::name)>(#name)
#endif

namespace
{

constexpr int THREADS = 128;

struct Library {
    bool whole = true;
    FUNCTION(cufftCreate);
    FUNCTION(cufftSetAutoAllocation);
    FUNCTION(cufftMakePlan2d);
    FUNCTION(cufftSetStream);
    FUNCTION(cufftSetWorkArea);
    FUNCTION(cufftExecC2C);
    FUNCTION(cufftDestroy);

    template <typename Function> Function find(const char *name)
    {
        const char *const files[] = {LIBRARY, "/usr/local/cuda/lib64/" LIBRARY, nullptr};
        Function function = nullptr;
        const ge_symbol symbols[] = {{name, static_cast<void *>(&function)}, {}};
        whole = whole && ge_load_library(files, symbols);
        return function;
    }
};

const Library &library()
{
    static const Library loaded;
    return loaded;
}

struct Plan {
    cufftHandle handle;
    bool borrows; /* its work area from the call's scratch memory */
};

size_t block_bytes(int size)
{
    return sizeof(float2) * size * size;
}

/* A library's failure may hide a poisoned context, which the stream still shows. */
int check(const ge_call *call, cufftResult code, const char *what)
{
    if (code == CUFFT_SUCCESS)
        return 0;
    const cudaError_t cause = cudaStreamQuery(ge_stream(call->lane));
    if (cause != cudaSuccess && cause != cudaErrorNotReady)
        return ge_cuda_check(cause, what, call->err);
    if (code == CUFFT_ALLOC_FAILED)
        return ge_fail(call->err, GE_ERR_DEVICE_MEMORY,
                       "%s: the GPU is out of memory; lower engine.device_memory", what);
    return ge_fail(call->err, GE_ERR_DEVICE,
                   "%s: cuFFT error %d; check that " LIBRARY " suits the driver", what, int(code));
}

void destroy_plan(void *plan)
{
    library().cufftDestroy(static_cast<Plan *>(plan)->handle);
    free(plan);
}

/* `work` gets the size of the plan's work area. After a failure there is nothing to destroy. */
cufftResult make_plan(Plan *plan, const ge_lane *lane, int size, size_t *work)
{
    const Library &cufft = library();
    cufftResult code = cufft.cufftCreate(&plan->handle);
    if (code)
        return code;
    code = cufft.cufftSetAutoAllocation(plan->handle, !plan->borrows);
    code = code ? code : cufft.cufftMakePlan2d(plan->handle, size, size, CUFFT_C2C, work);
    code = code ? code : cufft.cufftSetStream(plan->handle, ge_stream(lane));
    if (code)
        cufft.cufftDestroy(plan->handle);
    return code;
}

int find_plan(const ge_call *call, int size, Plan **found)
{
    if (!library().whole)
        return ge_fail(call->err, GE_ERR_DEVICE,
                       "%s: a radius above %d px needs cuFFT, and " LIBRARY " cannot be loaded; "
                       "install it, lower the radius, or set engine.devices = cpu",
                       call->step->name, GE_BOOST_MOST_FUSED / 4);
    char key[32];
    snprintf(key, sizeof key, "cuFFT C2C %d", size);
    *found = static_cast<Plan *>(ge_lane_find(call->lane, key));
    if (*found)
        return 0;
    auto *plan = static_cast<Plan *>(malloc(sizeof(Plan)));
    if (!plan)
        return ge_fail_memory(call->err);
    size_t work = 0;
    plan->borrows = true;
    cufftResult code = make_plan(plan, call->lane, size, &work);
    if (!code && work > block_bytes(size)) { /* cuFFT promises no more than eight blocks */
        library().cufftDestroy(plan->handle);
        plan->borrows = false;
        code = make_plan(plan, call->lane, size, &work);
    }
    if (code)
        free(plan);
    else
        ge_lane_keep(call->lane, key, *found = plan, destroy_plan);
    return check(call, code, "planning a transform");
}

/* Each thread has four points of a row. */
__device__ int2 own_place(int skip)
{
    return {skip + 4 * int(blockIdx.x * THREADS + threadIdx.x), skip + int(blockIdx.y)};
}

__device__ float4 *own_points(const ge_boost_job &job, float2 *points, int2 place)
{
    return reinterpret_cast<float4 *>(points + place.y * job.view.size + place.x);
}

__global__ void fill_block(ge_boost_job job, int block, float2 *points)
{
    const ge_boost_piece piece(job, job.in.rect, 0, block, own_place(0));
    const float4 x = piece.kept(piece.scaled(job, piece.load(job.in, 0)), 0);
    job.note(fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    auto split = [](float a, float b) {
        return float4{isnan(a) ? 0 : a, isnan(a) ? 1.0F : 0, isnan(b) ? 0 : b, isnan(b) ? 1.0F : 0};
    };
    float4 *to = own_points(job, points, own_place(0));
    to[0] = split(x.x, x.y);
    to[1] = split(x.z, x.w);
}

__global__ void filter_block(ge_boost_job job, int /*block*/, float2 *points)
{
    const int2 place = own_place(0);
    float4 *pairs = own_points(job, points, place);
    const int size = job.view.size;
    const float *row = job.view.response + min(place.y, size - place.y) * ge_boost_pitch(size);
    for (int i = 0; i < 2; i++) {
        const int x = place.x + 2 * i;
        const float a = row[min(x, size - x)], b = row[min(x + 1, size - x - 1)];
        pairs[i] = {pairs[i].x * a, pairs[i].y * a, pairs[i].z * b, pairs[i].w * b};
    }
}

__global__ void boost_block(ge_boost_job job, int block, float2 *points)
{
    const int2 place = own_place(job.mosaic.margin);
    const ge_boost_piece piece(job, job.out.rect, job.mosaic.margin, block, place);
    if (!piece.has(0))
        return;
    const float4 a = own_points(job, points, place)[0], b = own_points(job, points, place)[1];
    const float4 raw = piece.load(job.in, 0), all = piece.taps_inside(job, 0);
    *piece.in(job.out, 0) = piece.boosted(
        job, raw, raw, {all.x - a.y, all.y - a.w, all.z - b.y, all.w - b.w}, {a.x, a.z, b.x, b.z});
}

} // namespace

size_t ge_boost_cufft_scratch(int size)
{
    return 2 * block_bytes(size);
}

int ge_boost_cufft(const ge_call *call, const ge_boost_job &job)
{
    const int size = job.view.size;
    auto *points = reinterpret_cast<float2 *>(call->scratch);
    Plan *plan = nullptr;
    int status = find_plan(call, size, &plan);
    if (!status && plan->borrows)
        status =
            check(call, library().cufftSetWorkArea(plan->handle, call->scratch + block_bytes(size)),
                  "preparing a transform");
    auto transform = [&](int direction) {
        return check(call, library().cufftExecC2C(plan->handle, points, points, direction),
                     "transforming a block");
    };
    for (int block = 0; block < job.mosaic.count() && !status; block++) {
        auto launch = [&](auto kernel, int side) {
            return ge_launch(call->lane, call->err, kernel,
                             dim3(GE_DIV_UP(side, 4 * THREADS), side), THREADS, 0, job, block,
                             points);
        };
        status = launch(fill_block, size);
        status = status ? status : transform(CUFFT_FORWARD);
        status = status ? status : launch(filter_block, size);
        status = status ? status : transform(CUFFT_INVERSE);
        status = status ? status : launch(boost_block, job.mosaic.stride);
    }
    return status;
}
