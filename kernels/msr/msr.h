/* Multi-scale retinex, after Rahman, Jobson and Woodell.
 *
 * Each scale has a level: a grid of nodes at the centres of cells of 2^level pixels.
 *
 *   shrink    spreads the light of the valid pixels, and their count, over the nodes: two sums
 *   surround  blurs both sums by what is left of the Gaussian, and takes log2 of their ratio
 *
 * The weighted results add up from the widest scale to the narrowest, in a field that is
 * interpolated from each level to the next, and at last to the pixels. */
#ifndef GE_KERNELS_MSR_H
#define GE_KERNELS_MSR_H

#include "kernels/light/light.h"
#include "kernels/survey/survey.h"

#define GE_MSR_SCALES 8
#define GE_MSR_MAX_LEVEL 7
#define GE_MSR_MAX_RADIUS 34
#define GE_MSR_LIMITS 4   /* floats from one signal's limits to the next's */
#define GE_MSR_FLAT 1e-4F /* limits no further apart than this give the middle of the range */
#define GE_MSR_LN2 0.69314718F

#ifndef __OPENCL_VERSION__
struct ge_msr_params {
    struct ge_numbers scales, weights;
    double clip;
    struct ge_levels limits;
    int color;
};

extern const struct ge_stage ge_stage_msr;

struct ge_msr_scale {
    double c, weight;
    int level;
    int radius;  /* in nodes */
    size_t taps; /* where in the constants its 2 * radius + 1 taps are */
};

/* The state of a step. */
struct ge_msr_plan {
    const struct ge_light_method *method;
    int count;
    int tiled; /* each tile works out this many scales; the others make the first table */
    struct ge_msr_scale scale[GE_MSR_SCALES]; /* narrowest first */
    int summary;          /* the level of the sums that the table is made from */
    struct ge_rect table; /* its nodes */
    int survey;           /* the reduction that finds the limits, or -1 */
};

extern const struct ge_light_method ge_msr_method;

/* Where the fields of the first `count` scales are needed, for a rectangle of pixels. */
void ge_msr_find_nodes(const struct ge_msr_plan *plan, int count, struct ge_rect rect,
                       struct ge_rect *nodes);
#endif

/* A field, `shift` levels above where it is used. Its nodes are finite. Without data it is 0. */
struct ge_msr_field {
    struct ge_image image;
    int shift;
};

/* For a shift of 1 or more, four aligned positions share the five nodes around this one, and a
 * quartic through them. */
GE_INLINE int ge_msr_centre(int x, int shift)
{
    return (x & ~3) >> shift;
}

GE_INLINE void ge_msr_weights(int x, int shift, float weight[5])
{
    int offset = x & ((1 << GE_MAX(shift, 2)) - 1);
    float t = ((float)offset + 0.5F) * ((float)(256 >> shift) / 256) - 0.5F;
    float one = t * t - 1, four = t * t - 4;
    weight[0] = t * one * (1.0F / 24) * (t - 2);
    weight[1] = t * four * (-1.0F / 6) * (t - 1);
    weight[2] = one * four * 0.25F;
    weight[3] = t * four * (-1.0F / 6) * (t + 1);
    weight[4] = t * one * (1.0F / 24) * (t + 2);
}

/* Weight i of three boxes of `cell` pixels, convolved. They start cell - 1 before the cell. */
GE_INLINE float ge_msr_spline(int cell, int i)
{
    int a = GE_MAX(i + 1, 0), b = GE_MAX(i + 1 - cell, 0), c = GE_MAX(i + 1 - 2 * cell, 0);
    return i < 3 * cell ? 0.5F * (float)(a * (a + 1) - 3 * b * (b + 1) + 3 * c * (c + 1)) : 0;
}

/* u' = 1 + 255 * clamp(t, 0, 1), where t = (log2 u - field) * gain + offset. */
struct ge_msr_stretch {
    float gain, offset;
};

GE_INLINE struct ge_msr_stretch ge_msr_stretch_of(const GE_GLOBAL float *limits)
{
    float span = limits[1] - limits[0];
    struct ge_msr_stretch flat = {0, 0.5F}, wide = {GE_MSR_LN2 / span, -limits[0] / span};
    return span > GE_MSR_FLAT ? wide : flat;
}

#ifndef __OPENCL_VERSION__
struct ge_msr_surround {
    struct ge_light_image source;
    const float *taps;
    int radius;
    float weight;
    struct ge_msr_field wider;
    struct ge_image out; /* starts at multiples of four */
};

/* Kernels for one kind of device. A source with units holds samples, and one without holds the
 * two sums of each signal. */
struct ge_msr_kernels {
    /* Spreads the source over nodes one or two levels up, by ge_msr_spline(). */
    int (*shrink)(const struct ge_call *call, const struct ge_light_image *source, int shift,
                  const struct ge_image *sums);
    int (*surround)(const struct ge_call *call, const struct ge_msr_surround *surround);

    /* S at every `cell`th pixel. */
    int (*survey)(const struct ge_call *call, const struct ge_light_image *in,
                  const struct ge_msr_field *field, int cell, const struct ge_image *part);

    int (*apply)(const struct ge_call *call, const struct ge_light_image *in,
                 const struct ge_msr_field *field, const float *limits, const struct ge_image *out);
};

const struct ge_msr_kernels *ge_msr_cuda(void);
extern const struct ge_msr_kernels ge_msr_opencl;
#endif

#endif
