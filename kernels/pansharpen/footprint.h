/* The weights with which a cell of a coarse grid sees the scene's pixels, along one axis: the share
 * of each pixel that falls in the cell once it is spread by a quadratic B-spline. That is as good
 * as a Gaussian, and ends at three deviations. */
#ifndef GE_KERNELS_PANSHARPEN_FOOTPRINT_H
#define GE_KERNELS_PANSHARPEN_FOOTPRINT_H

#include "base/placement.h"
#include "kernels/image.h"

#define GE_MOST_RATIO 16
#define GE_MOST_BLUR 0.9
#define GE_MOST_SHIFT 0.75

/* The most pixels in a footprint, which spans 1 + 6 * GE_MOST_BLUR cells. */
#define GE_FOOTPRINT_TAPS(ratio) ((int)(32 * (ratio)) / 5 + 3)

/* A cell is invalid if its valid pixels have less weight. No simple fraction, so none ties. */
#define GE_LEAST_COVER 0.0007F

/* How the bands see the ground, against squares of the pan. In cells. */
struct ge_optics {
    float blur, shift[2], unused; /* tables are multiples of four floats */
};

/* Where a workgroup keeps its own, if OpenCL's program says so. */
#ifndef GE_FOOTPRINT_MEMORY
#define GE_FOOTPRINT_MEMORY GE_GLOBAL
#endif

/* For a row or a column of cells. */
struct ge_footprints {
    GE_FOOTPRINT_MEMORY int32_t *first, *count; /* pixels */
    GE_FOOTPRINT_MEMORY float *weight;          /* of cell i's tap k, at k * cells + i */
    int cells;
};

/* Pixels across a cell. */
GE_INLINE double ge_axis_ratio(const struct ge_axis *axis)
{
    return 1 / ge_axis_scale(axis);
}

GE_INLINE double ge_cell_edge(const struct ge_axis *axis, double cell)
{
    return (cell - ge_axis_shift(axis)) / ge_axis_scale(axis);
}

/* What spreading adds to the ramp max(t, 0), for a spline whose knots are `width` apart. */
GE_INLINE float ge_ramp_rounding(float t, float width)
{
    if (!(fabsf(t) < 1.5F * width))
        return 0;
    float outer = 1.5F - fabsf(t) / width, inner = GE_MAX(outer - 1, 0.0F);
    outer *= outer, inner *= inner;
    return width / 24 * (outer * outer - 3 * inner * inner);
}

/* The share of the pixel from 0 to 1 that is spread to before `edge`. */
GE_INLINE float ge_share_before(float edge, float width)
{
    return GE_CLAMP(edge, 0.0F, 1.0F) +
           (ge_ramp_rounding(edge, width) - ge_ramp_rounding(edge - 1, width));
}

/* Fills entry `i` for this cell, from the pixels `start` to before `end`. */
GE_INLINE void ge_footprint_fill(const struct ge_footprints *to, int i, const struct ge_axis *axis,
                                 int cell, float blur, float shift, int start, int end)
{
    const double ratio = ge_axis_ratio(axis), left = ge_cell_edge(axis, cell + (double)shift);
    const double reach =
        3 * blur * ratio - 1e-4; /* an edge that is off by a rounding adds no tap */
    const int first = GE_CLAMP((int)floor(left - reach), start, end);
    const int last = GE_CLAMP((int)ceil(left + ratio + reach), start, end);
    to->first[i] = first;
    to->count[i] = ge_axis_has(axis, cell) ? last - first : 0;
    const float width = (float)(2 * blur * ratio), from = (float)(left - first);
    for (int k = 0; k < to->count[i]; k++)
        to->weight[k * to->cells + i] = (ge_share_before(from - (float)k + (float)ratio, width) -
                                         ge_share_before(from - (float)k, width)) /
                                        (float)ratio;
}

/* A cell's mean, from the weighted sum of its valid pixels and their weight. The sum is of
 * differences from `origin`, which keeps a constant scene exact. */
GE_INLINE float ge_cell_mean(float sum, float cover, float origin)
{
    const float mean = origin + sum / cover;
    return cover >= GE_LEAST_COVER && fabsf(mean) <= FLT_MAX ? mean : NAN;
}

#endif
