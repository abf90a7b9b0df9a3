/* Non-local means on CUDA. There are two kernels for a sweep over the search window:
 *
 *   pairs   computes each weight once for both of its pixels. It needs a small patch and window,
 *           and most of a multiprocessor's shared memory.
 *   strips  takes any radii on any device, and the narrow frame along the scene's edge. */
#ifndef GE_KERNELS_NLM_CUDA_CUH
#define GE_KERNELS_NLM_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/nlm/nlm.h"
}

struct ge_nlm_pass {
    ge_nlm_sweep sweep;
    int patch, search;
    ge_nlm_scales scales;
    ge_image in;  /* for GE_NLM_NEAREST the residuals, which are scaled already */
    ge_image out; /* also holds the gains, from one sweep to the next */
};

constexpr int GE_NLM_STRIP = 16; /* pixels across */

/* Rectangles of the output, any of which may be empty. */
struct ge_nlm_parts {
    ge_rect rect[4];
};

int ge_nlm_strips(const ge_call *call, const ge_nlm_pass &pass, const ge_nlm_parts &parts);

/* How the pairs kernel cuts up a rectangle. */
struct ge_nlm_tiling {
    ge_rect rect;
    int warps; /* 0 if the kernel does not suit */
    int beats; /* for each dy */
    int halo;  /* columns left of a tile that only pass weights to it */
    int width, height;
    size_t shared;
};

ge_nlm_tiling ge_nlm_pairs_tiling(const ge_nlm_pass &pass, ge_rect rect, const ge_device &device);
int ge_nlm_pairs(const ge_call *call, const ge_nlm_pass &pass, const ge_nlm_tiling &tiling);

static __device__ __forceinline__ float ge_nlm_fetch(const ge_image &image, int band, int x, int y)
{
    return ge_rect_has(image.rect, x, y) ? __ldg(ge_image_at(&image, band, x, y)) : NAN;
}

/* The scale of what a sweep reads. */
static __device__ __forceinline__ ge_nlm_scale ge_nlm_input_scale(const ge_nlm_pass &pass, int band)
{
    ge_nlm_scale scale = ge_nlm_scale_of(&pass.scales, band);
    return pass.sweep == GE_NLM_NEAREST ? ge_nlm_scale{0, 1, 1, scale.reach} : scale;
}

/* One special-function instruction. */
static __device__ __forceinline__ float ge_nlm_reciprocal(float x)
{
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}

/* The output for the sample x. `total` is the weighted sum, or the least distance. */
static __device__ __forceinline__ float ge_nlm_result(ge_nlm_sweep sweep, ge_nlm_scale scale,
                                                      float x, float total, float weight)
{
    if (sweep == GE_NLM_NEAREST)
        return ge_nlm_gain(scale, total);
    return ge_nlm_shifted(scale, x, total * ge_nlm_reciprocal(weight) - ge_nlm_scaled(scale, x));
}

#endif
