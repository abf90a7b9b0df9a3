/* What the back ends of non-local means share. */
#ifndef GE_KERNELS_NLM_H
#define GE_KERNELS_NLM_H

#include <float.h>

#include "kernels/noise/noise.h"

#define GE_NLM_MAX_PATCH 7

enum ge_nlm_h { GE_NLM_LEVEL, GE_NLM_AUTO, GE_NLM_ADAPTIVE }; /* the values of h.word */

#ifndef __OPENCL_VERSION__

struct ge_nlm_params {
    int patch_radius, search_radius;
    struct ge_levels h;
    double strength, delta;
};

/* The search radius along a side of the scene: no pixel of it is farther away. */
static inline int ge_nlm_search(const struct ge_step *step, int side)
{
    return GE_CLAMP(side - 1, 1, ((const struct ge_nlm_params *)step->params)->search_radius);
}

/* How far a pixel looks along that side. */
static inline int ge_nlm_halo(const struct ge_step *step, int side)
{
    const struct ge_nlm_params *p = (const struct ge_nlm_params *)step->params;
    return ge_nlm_search(step, side) + (p->h.word == GE_NLM_ADAPTIVE ? 2 : 1) * p->patch_radius;
}

#endif

/* What a sweep over the search window makes of the patch distances. */
enum ge_nlm_sweep {
    GE_NLM_FILTER,         /* the weighted mean */
    GE_NLM_NEAREST,        /* each pixel's gain, from its least distance */
    GE_NLM_FILTER_BY_GAIN, /* the weighted mean, with distances times the gain */
};

/* The constants of one band. They follow those of the noise survey. */
struct ge_nlm_band {
    float lo;
    float h; /* with strength; for auto and adaptive, the factor on what is measured */
    float least, most;
};

/* Kernels work on (x - lo) * factor, so that 2^-(sum of squares over a patch) is the weight.
 * Adaptive h starts from the least h, and a gain of at most 1 widens it for each pixel. */
struct ge_nlm_scale {
    float lo, factor, inverse;
    float reach; /* 1 / gain for each unit of a pixel's least distance */
};

/* All that a call needs to scale its bands, counted from its first. */
struct ge_nlm_scales {
    const GE_GLOBAL struct ge_nlm_band *bands;
    const GE_GLOBAL struct ge_noise *noise; /* NULL unless h is auto */
    float side;                             /* of a patch */
    bool adaptive;
};

#ifndef __OPENCL_VERSION__
static inline struct ge_nlm_scales ge_nlm_scales_of(const struct ge_call *call)
{
    const struct ge_nlm_params *params = (const struct ge_nlm_params *)call->step->params;
    const float *bands = call->constants + (ptrdiff_t)call->step->bands * GE_NOISE_FLOATS;
    const float *noise = params->h.word == GE_NLM_AUTO ? call->table[0] : NULL;
    struct ge_nlm_scales scales = {
        (const struct ge_nlm_band *)bands + call->band, (const struct ge_noise *)noise,
        (float)(2 * params->patch_radius + 1), params->h.word == GE_NLM_ADAPTIVE};
    return scales;
}
#endif

GE_INLINE struct ge_nlm_scale ge_nlm_scale_of(const struct ge_nlm_scales *scales, int band)
{
    const float ln2 = 0.69314718F, root_log2e = 1.20112241F;
    const GE_GLOBAL struct ge_nlm_band *own = scales->bands + band;
    float h = scales->noise ? own->h * scales->noise[band].black : own->h;
    h = scales->adaptive ? own->least : fminf(fmaxf(h, own->least), own->most);
    float inverse = scales->side * h / root_log2e;
    struct ge_nlm_scale scale = {own->lo, 1 / inverse, inverse, own->h * own->h * ln2};
    return scale;
}

/* The limit keeps every sum of squares finite. NaN stays NaN. */
GE_INLINE float ge_nlm_scaled(struct ge_nlm_scale scale, float x)
{
    const float limit = 1e16F;
    float scaled = (x - scale.lo) * scale.factor;
    return fabsf(scaled) > limit ? copysignf(limit, scaled) : scaled;
}

/* A sample moved by a scaled amount. NaN stays NaN, and nothing overflows. */
GE_INLINE float ge_nlm_shifted(struct ge_nlm_scale scale, float x, float shift)
{
    float moved = x + shift * scale.inverse;
    return fabsf(moved) <= FLT_MAX ? moved : x;
}

/* `nearest` is infinite for a pixel with no valid neighbour. */
GE_INLINE float ge_nlm_gain(struct ge_nlm_scale scale, float nearest)
{
    return nearest > FLT_MAX ? 1 : 1 / fminf(fmaxf(nearest * scale.reach, 1), 1e36F);
}

#ifndef __OPENCL_VERSION__
extern const struct ge_stage ge_stage_nlm;
extern const struct ge_stage_ops ge_nlm_cpu, ge_nlm_cuda, ge_nlm_opencl;
#endif

#endif
