/* Overlap-save through cuFFT, for taps too wide for shared memory. One complex transform carries
 * a block's samples and its holes. The library is large, so it is loaded on first use. */
#include <cufft.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/highboost/cuda.cuh"

extern "C" {
#include "base/library.h"
#include "kernels/backend/toolkit.h"
}

#define QUOTE(text) #text
#define LIBRARY_NAME(version) "libcufft.so." QUOTE(version)
#define LIBRARY LIBRARY_NAME(CUFFT_VER_MAJOR)

namespace
{

constexpr int THREADS = 128;

struct Library {
    decltype(&cufftCreate) create;
    decltype(&cufftSetAutoAllocation) set_auto_allocation;
    decltype(&cufftMakePlan2d) make_plan;
    decltype(&cufftSetStream) set_stream;
    decltype(&cufftSetWorkArea) set_work_area;
    decltype(&cufftExecC2C) execute;
    decltype(&cufftDestroy) destroy;
};

bool load([[maybe_unused]] const char *file, void *library)
{
    Library &cufft = *static_cast<Library *>(library);
#ifdef GE_EMULATED
    cufft = {cufftCreate,      cufftSetAutoAllocation, cufftMakePlan2d, cufftSetStream,
             cufftSetWorkArea, cufftExecC2C,           cufftDestroy};
    return emulated_cufft_is_installed();
#else
    const char *const files[] = {file, nullptr};
    const ge_symbol symbols[] = {{"cufftCreate", &cufft.create},
                                 {"cufftSetAutoAllocation", &cufft.set_auto_allocation},
                                 {"cufftMakePlan2d", &cufft.make_plan},
                                 {"cufftSetStream", &cufft.set_stream},
                                 {"cufftSetWorkArea", &cufft.set_work_area},
                                 {"cufftExecC2C", &cufft.execute},
                                 {"cufftDestroy", &cufft.destroy},
                                 {}};
    return ge_load_library(files, symbols, NULL);
#endif
}

int find_library(const ge_step *step, Library *cufft, ge_error *err)
{
    const char *const names[] = {LIBRARY, nullptr};
    if (ge_toolkit_find(names, load, cufft))
        return 0;
    return ge_fail(
        err, GE_ERR_SETTING,
        "%s: a radius above %d px needs cuFFT on a GPU, and " LIBRARY " cannot be loaded; "
        "install it (pip install 'gpuenh[cuda]'), lower the radius, or set engine.devices = cpu",
        step->name, GE_BOOST_MOST_FUSED / 4);
}

struct Plan {
    Library cufft;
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
    const Plan *own = static_cast<Plan *>(plan);
    own->cufft.destroy(own->handle);
    free(plan);
}

/* `work` gets the size of the plan's work area. After a failure there is nothing to destroy. */
cufftResult make_plan(Plan *plan, const ge_lane *lane, int size, size_t *work)
{
    const Library &cufft = plan->cufft;
    cufftResult code = cufft.create(&plan->handle);
    if (code)
        return code;
    code = cufft.set_auto_allocation(plan->handle, !plan->borrows);
    code = code ? code : cufft.make_plan(plan->handle, size, size, CUFFT_C2C, work);
    code = code ? code : cufft.set_stream(plan->handle, ge_stream(lane));
    if (code)
        cufft.destroy(plan->handle);
    return code;
}

int find_plan(const ge_call *call, int size, Plan **found)
{
    char key[32];
    snprintf(key, sizeof key, "cuFFT C2C %d", size);
    *found = static_cast<Plan *>(ge_lane_cache_get(call->lane, key));
    if (*found)
        return 0;
    Library cufft;
    if (find_library(call->step, &cufft, call->err))
        return int(call->err->status);
    auto *plan = static_cast<Plan *>(malloc(sizeof(Plan)));
    if (!plan)
        return ge_fail_memory(call->err);
    size_t work = 0;
    plan->cufft = cufft;
    plan->borrows = true;
    cufftResult code = make_plan(plan, call->lane, size, &work);
    if (!code && work > block_bytes(size)) { /* cuFFT promises no more than eight blocks */
        plan->cufft.destroy(plan->handle);
        plan->borrows = false;
        code = make_plan(plan, call->lane, size, &work);
    }
    if (code)
        free(plan);
    else
        ge_lane_cache_put(call->lane, key, *found = plan, destroy_plan);
    return check(call, code, "planning a transform");
}

/* Each thread has four points of a row. */
__device__ int2 own_place(int skip)
{
    return {skip + 4 * int(blockIdx.x * THREADS + threadIdx.x), skip + int(blockIdx.y)};
}

__device__ float4 *own_points(const ge_boost_args &args, float2 *points, int2 place)
{
    return reinterpret_cast<float4 *>(points + place.y * args.view.size + place.x);
}

__global__ void fill_block(ge_boost_args args, int block, float2 *points)
{
    const ge_boost_piece piece(args, args.in.rect, 0, block, own_place(0));
    const float4 x = piece.kept(piece.clamped(args, piece.load(args.in, 0)), 0);
    args.flag_outlier(fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    auto split = [](float a, float b) {
        return float4{isnan(a) ? 0 : a, isnan(a) ? 1.0F : 0, isnan(b) ? 0 : b, isnan(b) ? 1.0F : 0};
    };
    float4 *to = own_points(args, points, own_place(0));
    to[0] = split(x.x, x.y);
    to[1] = split(x.z, x.w);
}

__global__ void filter_block(ge_boost_args args, int /*block*/, float2 *points)
{
    const int2 place = own_place(0);
    float4 *pairs = own_points(args, points, place);
    const int size = args.view.size;
    const float *row = args.view.response + min(place.y, size - place.y) * ge_boost_pitch(size);
    for (int i = 0; i < 2; i++) {
        const int x = place.x + 2 * i;
        const float a = row[min(x, size - x)], b = row[min(x + 1, size - x - 1)];
        pairs[i] = {pairs[i].x * a, pairs[i].y * a, pairs[i].z * b, pairs[i].w * b};
    }
}

__global__ void boost_block(ge_boost_args args, int block, float2 *points)
{
    const int2 place = own_place(args.mosaic.margin);
    const ge_boost_piece piece(args, args.out.rect, args.mosaic.margin, block, place);
    if (!piece.has(0))
        return;
    const float4 a = own_points(args, points, place)[0], b = own_points(args, points, place)[1];
    const float4 raw = piece.load(args.in, 0), all = piece.taps_inside(args, 0);
    *piece.in(args.out, 0) = piece.boosted(
        args, raw, raw, {all.x - a.y, all.y - a.w, all.z - b.y, all.w - b.w}, {a.x, a.z, b.x, b.z});
}

} // namespace

int ge_boost_cufft_prepare(const ge_step *step, ge_error *err)
{
    Library cufft;
    const int radius = static_cast<const ge_boost_params *>(step->params)->radius;
    return ge_boost_size(radius) > GE_BOOST_MOST_FUSED ? find_library(step, &cufft, err) : 0;
}

size_t ge_boost_cufft_scratch(int size)
{
    return 2 * block_bytes(size);
}

int ge_boost_cufft(const ge_call *call, const ge_boost_args &args)
{
    const int size = args.view.size;
    auto *points = reinterpret_cast<float2 *>(call->scratch);
    Plan *plan = nullptr;
    int status = find_plan(call, size, &plan);
    if (!status && plan->borrows)
        status =
            check(call, plan->cufft.set_work_area(plan->handle, call->scratch + block_bytes(size)),
                  "preparing a transform");
    auto transform = [&](int direction) {
        return check(call, plan->cufft.execute(plan->handle, points, points, direction),
                     "transforming a block");
    };
    for (int block = 0; block < args.mosaic.count() && !status; block++) {
        auto launch = [&](auto kernel, int side) {
            return ge_launch(call->lane, call->err, kernel,
                             dim3(GE_DIV_UP(side, 4 * THREADS), side), THREADS, 0, args, block,
                             points);
        };
        status = launch(fill_block, size);
        status = status ? status : transform(CUFFT_FORWARD);
        status = status ? status : launch(filter_block, size);
        status = status ? status : transform(CUFFT_INVERSE);
        status = status ? status : launch(boost_block, args.mosaic.stride);
    }
    return status;
}
