/* Light on the GPU, where a thread takes four columns at a time. */
#ifndef GE_KERNELS_LIGHT_CUH
#define GE_KERNELS_LIGHT_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/light/light.h"
}

using quad = ge_quad<float>;

/* Four samples from a multiple of four, with NaN for those that the image does not have. */
static __device__ __forceinline__ quad load_quad(const ge_image &image, int band, int x, int y)
{
    quad q = {{NAN, NAN, NAN, NAN}};
    if (ge_rect_has(image.rect, x, y))
        q = *ge_quad_at(image, band, x, y);
#pragma unroll
    for (int i = 1; i < 4; i++)
        q.at[i] = x + i < image.rect.x + image.rect.w ? q.at[i] : NAN;
    return q;
}

static __device__ __forceinline__ bool is_valid(float x)
{
    return x == x;
}

/* Keeps NaN, which saturation alone would turn into 0. */
static __device__ __forceinline__ float to_light(float x, const ge_light_unit &unit)
{
    return fmaf(__saturatef((x - unit.lo) * unit.gain), 255, fmaf(x, 0, 1));
}

static __device__ __forceinline__ float from_light(float u, const ge_light_unit &unit)
{
    return fmaf((u < unit.least ? unit.least : u) - 1, unit.step, unit.lo);
}

static __device__ __forceinline__ ge_light_unit unit_of(const ge_light_image &image, int band)
{
    return image.unit ? image.unit[band] : ge_light_unit{};
}

#endif
