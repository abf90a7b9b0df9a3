/* What the back ends of stretch share. */
#ifndef GE_KERNELS_STRETCH_H
#define GE_KERNELS_STRETCH_H

#include "kernels/stage.h"
#include "kernels/survey/survey.h"

#ifndef __OPENCL_VERSION__
struct ge_stretch_params {
    double low, high, gamma;
    struct ge_levels limits;
};
#endif

/* A band's constants. */
struct ge_stretch_band {
    float lo, span;
    float limits[2]; /* as given; surveyed ones are in the table */
};

#define GE_STRETCH_TABLE 4

/* What a call needs to map its bands, in the lane's memory. */
struct ge_stretch {
    const GE_GLOBAL struct ge_stretch_band *bands;
    const GE_GLOBAL float *table; /* NULL if the limits were given */
    float power;                  /* 1 / gamma */
};

/* Before clamping, t = (x / 2 - start) * slope + flat. Differences of halves cannot overflow. */
struct ge_stretch_line {
    float start, slope, flat;
};

GE_INLINE bool ge_stretch_is_flat(const GE_GLOBAL float *limits, float span)
{
    return !(limits[1] / 2 - limits[0] / 2 > 0.5e-4F * span);
}

GE_INLINE struct ge_stretch_line ge_stretch_line_of(const struct ge_stretch *stretch, int band)
{
    const GE_GLOBAL float *limits = stretch->table
                                        ? stretch->table + (ptrdiff_t)band * GE_STRETCH_TABLE
                                        : stretch->bands[band].limits;
    float half_width = limits[1] / 2 - limits[0] / 2;
    struct ge_stretch_line sloped = {limits[0] / 2, 1 / half_width, 0}, flat = {0, 0, 0.5F};
    return ge_stretch_is_flat(limits, stretch->bands[band].span) ? flat : sloped;
}

#ifndef __OPENCL_VERSION__
static inline struct ge_stretch ge_stretch_of(const struct ge_call *call)
{
    const struct ge_stretch_params *params = (const struct ge_stretch_params *)call->step->params;
    struct ge_stretch stretch = {(const struct ge_stretch_band *)call->constants + call->band,
                                 call->step->reductions ? call->table[0] : NULL,
                                 (float)(1 / params->gamma)};
    return stretch;
}

extern const struct ge_stage ge_stage_stretch;
extern const struct ge_stage_ops ge_stretch_cuda, ge_stretch_opencl;
#endif

#endif
