/* Brings bands from their own grid to the scene's, with GDAL's kernels.
 *
 * A pixel is valid exactly where its nearest sample is, so nodata neither grows nor shrinks. Taps
 * beyond the file's edge are dropped, and the others make up for them. A pixel with an invalid tap
 * is instead the bilinear mean of the valid ones: what is left of a cubic's weights can sum to
 * almost nothing. */
#ifndef GE_KERNELS_RESAMPLE_H
#define GE_KERNELS_RESAMPLE_H

#include "base/placement.h"
#include "base/sample.h"
#include "kernels/backend/backend.h"

struct ge_resample {
    struct ge_image in; /* has at least ge_placement_samples() of out.rect, within its reach */
    struct ge_image out;
    struct ge_placement placement;
    struct ge_bounds limits; /* a cubic's overshoot is clamped to these */

    /* Planes of `type`, laid out as `out` is. A pixel is invalid unless all are above 0. */
    const GE_GLOBAL void *mask_samples;
    enum ge_type type;
    int masks;

    /* If masked samples were taken out of `in`, its data with them; else NULL. A pixel whose
     * nearest sample is one of those gets that alone, so that a finer mask keeps its outline. */
    GE_GLOBAL float *unmasked;
};

/* The samples that make one pixel along one axis. Those that are not there have no weight, and are
 * read through ge_axis_clamp(). */
struct ge_taps {
    int first;
    float weight[4];
};

GE_INLINE int ge_tap_count(enum ge_resampling method)
{
    return method == GE_CUBIC ? 4 : method == GE_BILINEAR ? 2 : 1;
}

/* A pixel with no sample under it has weights of NaN. */
GE_INLINE struct ge_taps ge_taps_at(const struct ge_axis *axis, int pixel,
                                    enum ge_resampling method)
{
    int64_t at = axis->start + pixel * axis->step - GE_AXIS_ONE / 2;
    int nearest = ge_axis_nearest(axis, pixel), before = (int)(at >> GE_AXIS_BITS);
    float t = (float)(int)((at & (GE_AXIS_ONE - 1)) >> (GE_AXIS_BITS - 24)) / (1 << 24), u = 1 - t;
    struct ge_taps taps = {nearest, {1, 0, 0, 0}};
    if (method == GE_BILINEAR) {
        taps.first = before;
        taps.weight[0] = u, taps.weight[1] = t;
    } else if (method == GE_CUBIC) { /* Keys's, with a = -1/2 */
        taps.first = before - 1;
        taps.weight[0] = -0.5F * t * u * u, taps.weight[1] = 1 + t * t * (1.5F * t - 2.5F);
        taps.weight[3] = -0.5F * u * t * t, taps.weight[2] = 1 + u * u * (1.5F * u - 2.5F);
    }
    if (taps.first >= axis->first && taps.first + ge_tap_count(method) <= axis->end)
        return taps;
    float sum = ge_axis_has(axis, nearest) ? 0 : NAN;
    for (int i = 0; i < 4; i++) {
        taps.weight[i] = ge_axis_has(axis, taps.first + i) ? taps.weight[i] : 0;
        sum += taps.weight[i];
    }
    for (int i = 0; i < 4; i++)
        taps.weight[i] /= sum;
    return taps;
}

/* The weighted sum of `count` taps, floats or vectors. As differences from one of them, it keeps a
 * flat area exactly flat. */
#define GE_TAP_SUM(count, tap, weight)                                                             \
    ((count) == 1 ? (tap)[0] * (weight)[0]                                                         \
     : (count) == 2                                                                                \
         ? (tap)[0] + ((tap)[1] - (tap)[0]) * (weight)[1]                                          \
         : (tap)[1] + (((tap)[0] - (tap)[1]) * (weight)[0] + ((tap)[2] - (tap)[1]) * (weight)[2] + \
                       ((tap)[3] - (tap)[1]) * (weight)[3]))

GE_INLINE struct ge_image ge_resample_unmasked(const struct ge_resample *resample)
{
    struct ge_image image = resample->in;
    image.data = resample->unmasked ? resample->unmasked : image.data;
    return image;
}

/* A pixel beside nodata, whose nearest sample is valid. */
GE_INLINE float ge_resample_rim(const struct ge_image *in, int band,
                                const struct ge_placement *placement, int x, int y)
{
    struct ge_taps across = ge_taps_at(&placement->x, x, GE_BILINEAR);
    struct ge_taps down = ge_taps_at(&placement->y, y, GE_BILINEAR);
    float centre = *ge_image_at(in, band, ge_axis_nearest(&placement->x, x),
                                ge_axis_nearest(&placement->y, y));
    float sum = 0, weights = 0;
    for (int i = 0; i < 4; i++) {
        float tap = *ge_image_at(in, band, ge_axis_clamp(&placement->x, across.first + i % 2),
                                 ge_axis_clamp(&placement->y, down.first + i / 2));
        float weight = across.weight[i % 2] * down.weight[i / 2];
        sum += isnan(tap) ? 0 : (tap / 2 - centre / 2) * weight; /* halves cannot overflow */
        weights += isnan(tap) ? 0 : weight;
    }
    return centre + sum / weights + sum / weights;
}

#ifndef __OPENCL_VERSION__
int ge_resample_cpu(struct ge_lane *lane, const struct ge_resample *resample, struct ge_error *err);
int ge_resample_cuda(struct ge_lane *lane, const struct ge_resample *resample,
                     struct ge_error *err);
#endif

#endif
