/* The principal components of the whitened bands, for either back end.
 *
 * They come from a fixed number of rounds of subspace iteration. Unlike exact eigenvectors, those
 * hardly move with rounding where eigenvalues are nearly equal, as all that are noise are. */
#ifndef GE_KERNELS_DENOISE_COMPONENTS_H
#define GE_KERNELS_DENOISE_COMPONENTS_H

#include "kernels/denoise/denoise.h"
#include "kernels/workgroup.h"

#define GE_DENOISE_ROUNDS 8

struct ge_denoise_survey {
    struct ge_denoise_levels levels;
    struct ge_image points;
    int cell, components, stride;
};

/* One group of bands, with its scratch memory. */
struct ge_denoise_group {
    int first, count;
    GE_GLOBAL double *products;       /* count x count */
    GE_GLOBAL double *vectors, *next; /* components x count */
};

GE_INLINE struct ge_denoise_group ge_denoise_group_in(GE_GLOBAL double *memory, int first,
                                                      ptrdiff_t count, int components)
{
    struct ge_denoise_group group = {first, (int)count, memory, memory + count * count,
                                     memory + count * (count + components)};
    return group;
}

#ifndef __OPENCL_VERSION__

static inline struct ge_denoise_survey ge_denoise_survey_of(const struct ge_call *call, int which,
                                                            const struct ge_image *points)
{
    const struct ge_denoise_plan *own = ge_denoise_plan_of(call->step);
    struct ge_denoise_survey survey = {ge_denoise_levels_of(call), *points,
                                       call->step->reduction[which].cell, own->components,
                                       own->stride};
    survey.levels.strength = 1;
    return survey;
}

static inline size_t ge_denoise_group_bytes(const struct ge_step *step)
{
    const struct ge_denoise_plan *own = ge_denoise_plan_of(step);
    size_t most = (size_t)GE_DIV_UP(step->bands, own->groups);
    return ge_scratch_size(sizeof(double) * most * (most + 2 * (size_t)own->components));
}

static inline struct ge_denoise_group ge_denoise_group_of(const struct ge_call *call, int index)
{
    const struct ge_denoise_plan *own = ge_denoise_plan_of(call->step);
    int first = ge_denoise_group_start(call->step->bands, own->groups, index);
    ptrdiff_t count = ge_denoise_group_start(call->step->bands, own->groups, index + 1) - first;
    return ge_denoise_group_in((double *)call->scratch, first, count, own->components);
}

#endif

/* If all components are filtered, they should part the fine detail best: a point is the change
 * from one pixel to the next. If only some are, they must hold the spectra themselves: it is the
 * mean of 2 x 2 pixels. Outliers are cut back, or one would decide the components. */
GE_DEVICE_INLINE float ge_denoise_point(const struct ge_denoise_survey *survey,
                                        struct ge_denoise_scale scale, const struct ge_image *in,
                                        int band, int i, int j)
{
    const float span = survey->levels.range[band].span;
    float corner[4];
    GE_UNROLLED(k, 4) {
        float x = ge_image_get(in, band, i * survey->cell + k % 2, j * survey->cell + k / 2);
        x = x < scale.lo - span       ? scale.lo - span
            : x > scale.lo + 4 * span ? scale.lo + 4 * span
                                      : x;
        corner[k] = ge_denoise_whiten(scale, x);
    }
    return in->bands > survey->components ? (corner[0] + corner[1] + corner[2] + corner[3]) / 4
                                          : corner[1 + (i + j) % 2] - corner[0];
}

GE_WARP_DOT(ge_denoise_dot, GE_GLOBAL double)

/* Makes `next` orthonormal, by modified Gram-Schmidt, into `vectors`. */
GE_DEVICE_INLINE void ge_denoise_orthonormalise(struct ge_denoise_group group, int components)
{
    const ptrdiff_t count = group.count;
    for (int k = 0; k < components; k++) {
        GE_WORKGROUP_SYNC();
        const GE_GLOBAL double *done = group.next + k * count;
        const double energy = ge_denoise_dot(done, done, group.count) + DBL_MIN;
        GE_EACH_WARP(later, components - k) {
            GE_GLOBAL double *vector = group.next + (k + later) * count;
            const double share = ge_denoise_dot(vector, done, group.count) / energy;
            GE_EACH_LANE(band, group.count) {
                if (later)
                    vector[band] -= share * done[band];
                else
                    group.vectors[k * count + band] = done[band] / sqrt(energy);
            }
        }
    }
    GE_WORKGROUP_SYNC();
}

/* The steps from a group's products to its bands' weights: start, and then in each round
 * iterate on every band and end the round. */
GE_DEVICE_INLINE void ge_denoise_start(struct ge_denoise_group group, int components)
{
    const ptrdiff_t count = group.count;
    /* A little of each vector is kept, so that dead and duplicate bands cannot make it vanish. */
    double kept = 1;
    for (int band = 0; band < count; band++)
        kept += 1e-11 * group.products[band * count + band];
    /* Spectra are smooth, so cosines are a good start. */
    GE_EACH_WARP(k, components)
        GE_EACH_LANE(band, group.count)
            group.vectors[k * count + band] = cos(M_PI * k * (band + 0.5) / group.count);
    GE_WORKGROUP_SYNC();
    for (int band = 0; band < count && GE_WORKGROUP_LEADS(); band++)
        group.products[band * count + band] += kept;
}

GE_DEVICE_INLINE void ge_denoise_iterate(struct ge_denoise_group group, int components, int band)
{
    const ptrdiff_t count = group.count;
    GE_EACH_WARP(k, components) {
        double product =
            ge_denoise_dot(group.products + band * count, group.vectors + k * count, group.count);
        if (GE_WARP_LEADS())
            group.next[k * count + band] = product;
    }
}

GE_DEVICE_INLINE void ge_denoise_end_round(const struct ge_denoise_survey *survey,
                                           struct ge_denoise_group group, GE_GLOBAL float *weights)
{
    ge_denoise_orthonormalise(group, survey->components);
    GE_EACH_WARP(band, group.count)
        GE_EACH_LANE(k, survey->stride)
            weights[(group.first + band) * survey->stride + k] =
                k < survey->components ? (float)group.vectors[k * group.count + band] : 0;
}

#endif
