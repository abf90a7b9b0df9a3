/* Non-local means on CUDA. There are three kernels for a sweep over the search window:
 *
 *   pairs   computes each weight once for both of its pixels. It needs a small patch and window,
 *           and most of a multiprocessor's shared memory.
 *   blocks  has the least to set up, which is what counts in the smallest windows.
 *   strips  takes any radii on any device, and the narrow frame along the scene's edge. */
#ifndef GE_KERNELS_NLM_CUDA_CUH
#define GE_KERNELS_NLM_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/nlm/nlm.h"
}

struct ge_nlm_args {
    ge_nlm_sweep sweep;
    int patch, search;
    ge_nlm_scales scales;
    ge_image in;  /* for GE_NLM_NEAREST the residuals, which are scaled already */
    ge_image out; /* also holds the gains, from one sweep to the next */
    volatile ge_heartbeat *heartbeat;
    unsigned *last_poll;
};

constexpr int GE_NLM_STRIP = 16; /* pixels across */

/* Rectangles of the output, any of which may be empty. */
struct ge_nlm_parts {
    ge_rect rect[4];
};

int ge_nlm_strips(const ge_call *call, const ge_nlm_args &args, const ge_nlm_parts &parts);

bool ge_nlm_blocks_suit(const ge_nlm_args &args);
int ge_nlm_blocks(const ge_call *call, const ge_nlm_args &args);

/* How the pairs kernel cuts up a rectangle. */
struct ge_nlm_tiling {
    ge_rect rect;
    int warps; /* 0 if the kernel does not suit */
    int slabs; /* groups of rows between barriers, for each dy */
    int halo;  /* columns left of a tile that only pass weights to it */
    int width, height;
    size_t shared;
};

ge_nlm_tiling ge_nlm_pairs_tiling(const ge_nlm_args &args, ge_rect rect, const ge_device &device);
int ge_nlm_pairs(const ge_call *call, const ge_nlm_args &args, const ge_nlm_tiling &tiling);

static __device__ __forceinline__ float ge_nlm_fetch(const ge_image &image, int band, int x, int y)
{
    return ge_rect_has(image.rect, x, y) ? __ldg(ge_image_at(&image, band, x, y)) : NAN;
}

/* The scale of what a sweep reads. */
static __device__ __forceinline__ ge_nlm_scale ge_nlm_input_scale(const ge_nlm_args &args, int band)
{
    ge_nlm_scale scale = ge_nlm_scale_of(&args.scales, band);
    return args.sweep == GE_NLM_NEAREST ? ge_nlm_scale{0, 1, 1, scale.reach} : scale;
}

/* Each window is the end of one stretch of terms plus the start of the next: no subtraction, which
 * would fail beside a bright target, and under three additions whatever the patch. */
template <int PATCH, int RUN>
static __device__ __forceinline__ void ge_nlm_sum_windows(const float *term, float *sum)
{
    constexpr int SIDE = 2 * PATCH + 1;
#pragma unroll
    for (int first = 0; first < RUN; first += SIDE) {
        float end = term[first + SIDE - 1];
#pragma unroll
        for (int i = SIDE - 1; i >= 0; i--) {
            end = i == SIDE - 1 ? end : end + term[first + i];
            if (first + i < RUN)
                sum[first + i] = end;
        }
        float start = 0;
#pragma unroll
        for (int i = 1; i < SIDE; i++) {
            if (first + i < RUN) {
                start = i == 1 ? term[first + SIDE] : start + term[first + SIDE + i - 1];
                sum[first + i] += start;
            }
        }
    }
}

/* The output for the sample x. `total` is the weighted sum, or the least distance. */
static __device__ __forceinline__ float ge_nlm_result(ge_nlm_sweep sweep, ge_nlm_scale scale,
                                                      float x, float total, float weight)
{
    if (sweep == GE_NLM_NEAREST)
        return ge_nlm_gain(scale, total);
    return ge_nlm_shifted(scale, x, total * ge_reciprocal(weight) - ge_nlm_scaled(scale, x));
}

#endif
