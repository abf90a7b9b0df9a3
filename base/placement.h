/* Where a scene's pixels fall among the samples of a plane, as its file stores them. Positions are
 * in fixed point, so that every device, tile and window finds the same ones. */
#ifndef GE_BASE_PLACEMENT_H
#define GE_BASE_PLACEMENT_H

#include "base/rect.h"

#define GE_AXIS_BITS 40
#define GE_AXIS_ONE ((int64_t)1 << GE_AXIS_BITS)
#define GE_AXIS_NUDGE (GE_AXIS_ONE >> 19) /* outweighs the rounding of `step` in any scene */

enum ge_resampling { GE_CUBIC, GE_BILINEAR, GE_NEAREST };

struct ge_axis {
    int64_t start, step; /* pixel i has its centre at start + i * step; sample k spans k to k + 1 */
    int first, end;      /* the samples that there are */
};

struct ge_placement {
    struct ge_axis x, y;
    bool resampled; /* false if every pixel is one sample, and the next pixel the next sample */
    enum ge_resampling method;
};

/* An axis on which the scene's position p, counted from its edge, is at p * scale + shift. */
GE_INLINE struct ge_axis ge_axis_make(double scale, double shift, int samples)
{
    struct ge_axis axis = {(int64_t)((shift + scale / 2) * GE_AXIS_ONE),
                           (int64_t)(scale * GE_AXIS_ONE + 0.5), 0, samples};
    return axis;
}

GE_INLINE double ge_axis_scale(const struct ge_axis *axis)
{
    return (double)axis->step / GE_AXIS_ONE;
}

GE_INLINE double ge_axis_shift(const struct ge_axis *axis)
{
    return ((double)axis->start - (double)axis->step / 2) / GE_AXIS_ONE;
}

/* The sample under a pixel's centre, be it there or not. Between two, it is the later. */
GE_INLINE int ge_axis_nearest(const struct ge_axis *axis, int pixel)
{
    return (int)((axis->start + pixel * axis->step + GE_AXIS_NUDGE) >> GE_AXIS_BITS);
}

GE_INLINE bool ge_axis_has(const struct ge_axis *axis, int sample)
{
    return sample >= axis->first && sample < axis->end;
}

GE_INLINE int ge_axis_clamp(const struct ge_axis *axis, int sample)
{
    return GE_CLAMP(sample, axis->first, axis->end - 1);
}

/* The first of so many pixels whose nearest sample is this one or a later; or their number. */
GE_INLINE int ge_axis_first_pixel(const struct ge_axis *axis, int sample, int pixels)
{
    int64_t way = sample * GE_AXIS_ONE - axis->start - GE_AXIS_NUDGE;
    return way <= 0 ? 0 : (int)GE_MIN(GE_DIV_UP(way, axis->step), (int64_t)pixels);
}

/* The samples within `reach` of those nearest to some pixels. Never empty: where there are none,
 * the edge stands in. */
GE_INLINE struct ge_rect ge_placement_samples(const struct ge_placement *placement,
                                              struct ge_rect pixels, int reach)
{
    const struct ge_axis *x = &placement->x, *y = &placement->y;
    int left = ge_axis_clamp(x, ge_axis_nearest(x, pixels.x) - reach);
    int top = ge_axis_clamp(y, ge_axis_nearest(y, pixels.y) - reach);
    int right = ge_axis_clamp(x, ge_axis_nearest(x, pixels.x + pixels.w - 1) + reach);
    int bottom = ge_axis_clamp(y, ge_axis_nearest(y, pixels.y + pixels.h - 1) + reach);
    struct ge_rect samples = {left, top, right + 1 - left, bottom + 1 - top};
    return samples;
}

/* All the samples that there are. */
GE_INLINE struct ge_rect ge_placement_rect(const struct ge_placement *placement)
{
    const struct ge_axis *x = &placement->x, *y = &placement->y;
    struct ge_rect all = {x->first, y->first, x->end - x->first, y->end - y->first};
    return all;
}

/* The same placement, with no samples but ge_placement_samples(). */
GE_INLINE struct ge_placement ge_placement_narrowed(const struct ge_placement *placement,
                                                    struct ge_rect pixels, int reach)
{
    struct ge_rect kept = ge_placement_samples(placement, pixels, reach);
    struct ge_placement narrowed = *placement;
    narrowed.x.first = kept.x, narrowed.x.end = kept.x + kept.w;
    narrowed.y.first = kept.y, narrowed.y.end = kept.y + kept.h;
    return narrowed;
}

/* How far from the nearest sample its method looks. */
GE_INLINE int ge_placement_reach(const struct ge_placement *placement)
{
    return !placement->resampled || placement->method == GE_NEAREST ? 0
           : placement->method == GE_BILINEAR                       ? 1
                                                                    : 2;
}

/* The size of the most samples that so many pixels need, wherever they lie. */
GE_INLINE struct ge_rect ge_placement_most(const struct ge_placement *placement, int width,
                                           int height)
{
    int more = 2 + 2 * ge_placement_reach(placement);
    struct ge_rect all = ge_placement_rect(placement);
    struct ge_rect most = {0, 0, GE_MIN((int)(width * ge_axis_scale(&placement->x)) + more, all.w),
                           GE_MIN((int)(height * ge_axis_scale(&placement->y)) + more, all.h)};
    return most;
}

/* The pixels of a scene of this size that have a sample under them. */
GE_INLINE struct ge_rect ge_placement_covered(const struct ge_placement *placement, int width,
                                              int height)
{
    const struct ge_axis *x = &placement->x, *y = &placement->y;
    int left = ge_axis_first_pixel(x, x->first, width);
    int top = ge_axis_first_pixel(y, y->first, height);
    struct ge_rect covered = {left, top, ge_axis_first_pixel(x, x->end, width) - left,
                              ge_axis_first_pixel(y, y->end, height) - top};
    return covered;
}

#endif
