/* What the back ends of denoise share. */
#ifndef GE_KERNELS_DENOISE_H
#define GE_KERNELS_DENOISE_H

#include "kernels/noise/noise.h"

#define GE_DENOISE_COMPONENTS 24 /* the most that are filtered, of one group of bands */
#define GE_DENOISE_GROUP 512     /* the most bands in a group */
#define GE_DENOISE_HALO 32

#ifndef __OPENCL_VERSION__

#include "kernels/nlm/pilot.h"

struct ge_denoise_params {
    double strength;
    struct ge_levels sigma, sigma_white;
    struct ge_numbers components;
};

/* A step's state. */
struct ge_denoise_plan {
    int components, groups;
    int stride; /* floats for each band's weights in the components, padded with zeros */
    int noise_survey, component_survey; /* their reductions, or -1 where a key gives them */
    size_t noise_at, weights_at;        /* in the constants */
    struct ge_pilot pilot;              /* run on the components */
};

static inline const struct ge_denoise_plan *ge_denoise_plan_of(const struct ge_step *step)
{
    return (const struct ge_denoise_plan *)step->state;
}

static inline bool ge_denoise_surveys_noise(const struct ge_step *step, int which)
{
    return which == ge_denoise_plan_of(step)->noise_survey;
}

#endif

/* Groups are of nearly equal size. This one ends where the next starts. */
GE_INLINE int ge_denoise_group_start(int bands, int groups, int group)
{
    return bands * group / groups;
}

/* Each band's range and noise, on the device. */
struct ge_denoise_levels {
    const GE_GLOBAL struct ge_noise_range *range;
    const GE_GLOBAL struct ge_noise *noise;
    double strength;
};

/* Takes a band to units in which its noise is 1 at every brightness. With y = (x - lo) / sigma,
 * the variance of y is 1 + growth * max(y, 0). */
struct ge_denoise_scale {
    float lo, sigma, growth;
    float per_sigma; /* 0 for a band without noise, which is left alone */
};

#define GE_DENOISE_LIMIT 1e12F /* of y and growth; keeps sums of squares finite */

GE_INLINE struct ge_denoise_scale ge_denoise_scale_of(const struct ge_denoise_levels *levels,
                                                      int band)
{
    const struct ge_noise_range range = levels->range[band];
    const struct ge_noise noise = levels->noise[band];
    /* Below this share of the range, rounding in one band would show in the others. */
    double black = fmax((double)noise.black, 1e-4 * range.span);
    double ratio = fmax(noise.white / black, 1.0);
    double sigma = GE_CLAMP(black * levels->strength, 1e-30, 1e30);
    struct ge_denoise_scale scale = {
        range.lo, (float)sigma,
        (float)fmin((ratio * ratio - 1) * sigma / range.span, (double)GE_DENOISE_LIMIT),
        noise.white > 0 ? (float)(1 / sigma) : 0};
    return scale;
}

/* Anscombe's transform, in a form that holds for a growth of 0. NaN stays NaN. */
GE_INLINE float ge_denoise_whiten(struct ge_denoise_scale scale, float x)
{
    float y = (x - scale.lo) * scale.per_sigma;
    y = fabsf(y) > GE_DENOISE_LIMIT ? copysignf(GE_DENOISE_LIMIT, y) : y;
    return y > 0 && scale.growth > 0 ? 2 * y / (1 + sqrtf(1 + scale.growth * y)) : y;
}

/* The sample `given`, less `removed` of its whitened value. */
GE_INLINE float ge_denoise_without(struct ge_denoise_scale scale, float given, float white,
                                   float removed)
{
    const float sigma = scale.sigma * (1 + scale.growth / 2 * fmaxf(white - removed, 0));
    const float result = given - sigma * removed;
    return scale.per_sigma > 0 && fabsf(result) <= FLT_MAX ? result : given;
}

/* One group of bands, on its way to components and back. */
struct ge_denoise_mix {
    struct ge_denoise_levels levels;
    const float *weights;            /* [band][component], from the group's first band */
    struct ge_denoise_scale *scales; /* scratch memory, filled by `scale` */
    int first, stride;
    struct ge_image in;
};

/* How much to remove of what looks like a pixel's noise, which has this energy in so many
 * dimensions. Noise passes the allowance at under one pixel in ten thousand, so more is a small
 * target or a rare spectrum. */
GE_INLINE float ge_denoise_share(float energy, int dimensions)
{
    float allowed = (float)dimensions + 5 * sqrtf((float)GE_MAX(dimensions, 0)) + 12;
    return dimensions > 0 ? allowed / (energy > allowed ? energy : allowed) : 0;
}

/* The passes of shrinkage; see shrink.h. */
enum ge_denoise_pass { GE_DENOISE_FIRST, GE_DENOISE_COARSE, GE_DENOISE_LAST };

/* A block's samples along a side, the pixels between them, and from the first to the last. */
#define GE_SHRINK_SIDE(pass) ((pass) == GE_DENOISE_COARSE ? 4 : 8)
#define GE_SHRINK_STEP(pass) ((pass) == GE_DENOISE_COARSE ? 4 : 1)
#define GE_SHRINK_REACH(pass) ((GE_SHRINK_SIDE(pass) - 1) * GE_SHRINK_STEP(pass))

#ifndef __OPENCL_VERSION__

struct ge_denoise_shrink {
    enum ge_denoise_pass pass;
    struct ge_image in;
    struct ge_image pilot; /* for the last pass */
    struct ge_image out;   /* the result; for the last pass, the noise that it finds */
};

/* A back end. Its images have a plane for each component. */
struct ge_denoise_kernels {
    int block_width, block_height, planes; /* the most that it takes at once */
    size_t (*work_bytes)(int width);       /* that a kernel needs, for images up to so wide */
    int (*scale)(const struct ge_call *call, const struct ge_denoise_mix *mix);
    int (*project)(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components);
    int (*shrink)(const struct ge_call *call, const struct ge_denoise_shrink *args);
    int (*restore)(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components, const struct ge_image *noise,
                   const struct ge_image *out);
};

struct ge_denoise_levels ge_denoise_levels_of(const struct ge_call *call);
size_t ge_denoise_run_scratch(const struct ge_denoise_kernels *kernels, enum ge_kind kind,
                              const struct ge_step *step, int width, int height);
int ge_denoise_run(const struct ge_denoise_kernels *kernels, const struct ge_call *call,
                   const struct ge_image *in, const struct ge_image *out);

extern const struct ge_stage ge_stage_denoise;
extern const struct ge_stage_ops ge_denoise_cpu, ge_denoise_cuda, ge_denoise_opencl;

#endif
#endif
