/* The arithmetic of packing. The CPU and the GPU both run this text, with no product fused into a
 * sum, so their samples are identical. It has no branches, so loops over it become vector code. */
#ifndef GE_KERNELS_QUANTISE_H
#define GE_KERNELS_QUANTISE_H

#include <float.h>

#include "base/block.h"
#include "kernels/image.h"

enum ge_plane_kind { GE_PLANE_BAND, GE_PLANE_ALPHA, GE_PLANE_MASK };

struct ge_quantiser {
    bool whole;   /* round to integers */
    float lo, hi; /* clamp to these */
    float fill;   /* what an invalid sample is stored as */

    /* A result strictly between these becomes `up` if it came from above `pivot`, else `down`. */
    float avoid_lo, avoid_hi;
    float pivot, down, up;
};

/* A mean, and the share of the pixels under it that were valid. */
struct ge_mean {
    float value, weight;
};

GE_INLINE float ge_product(float a, float b)
{
#if defined(__CUDA_ARCH__)
    return __fmul_rn(a, b);
#elif defined(__OPENCL_VERSION__)
    return ge_unfused(a, b);
#else
    return a * b;
#endif
}

GE_INLINE float ge_rounded(const struct ge_quantiser *q, float x)
{
    const float shift = 12582912.0F; /* near 1.5 * 2^23, floats are the integers */
    return q->whole ? (x + shift) - shift : x;
}

GE_INLINE bool ge_clips(const struct ge_quantiser *q, float x)
{
    float r = ge_rounded(q, x);
    return (int)(r < q->lo) | (int)(r > q->hi);
}

/* NaN stays NaN. */
GE_INLINE float ge_quantise(const struct ge_quantiser *q, float x)
{
    float r = ge_rounded(q, x);
    r = r < q->lo ? q->lo : r;
    r = r > q->hi ? q->hi : r;
    float aside = x > q->pivot ? q->up : q->down;
    return (int)(r > q->avoid_lo) & (int)(r < q->avoid_hi) ? aside : r;
}

GE_INLINE float ge_mean_share(struct ge_mean m)
{
    return m.weight > 0 ? ge_product(m.value, m.weight * 0.25F) : 0.0F;
}

/* Of a square of four, in row order. Weights are at most 1, so no sum overflows. */
GE_INLINE struct ge_mean ge_mean_of(struct ge_mean a, struct ge_mean b, struct ge_mean c,
                                    struct ge_mean d)
{
    float sum = (ge_mean_share(a) + ge_mean_share(b)) + (ge_mean_share(c) + ge_mean_share(d));
    float weight = ((a.weight + b.weight) + (c.weight + d.weight)) * 0.25F;
    struct ge_mean mean = {sum / weight, weight};
    return mean;
}

#ifndef __OPENCL_VERSION__
struct ge_quantiser ge_quantiser_for(const struct ge_block_format *format, enum ge_plane_kind kind);
#endif

#endif
