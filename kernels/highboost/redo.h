/* Redoes, in double precision, the outputs that have an outlier within their taps.
 *
 * A transform spreads the rounding of its largest sample over its whole block. So the transforms in
 * single precision see samples clamped to view.limit, and the small cells where that mattered are
 * convolved again here. Their cost does not depend on how many outliers they hold.
 *
 * Doubles have room for samples up to ONE_LAYER. Larger ones are convolved apart, in layers of like
 * magnitude, and what is only the rounding of such a layer is dropped. */
#ifndef GE_KERNELS_HIGHBOOST_REDO_H
#define GE_KERNELS_HIGHBOOST_REDO_H

#include "kernels/highboost/strip.h"

#define GE_REDO_ONE_LAYER 0x1p30 /* in units of the range */
#define GE_REDO_LAYER 0x1p-10    /* a layer's least magnitude, as a share of its peak */
#define GE_REDO_ROUNDING 0x1p-46 /* as a share of the peak */

struct ge_redo {
    struct ge_boost_filter_view view;
    struct ge_image in, out;
    struct ge_strip strip;
    GE_GLOBAL double *plane; /* ge_boost_redo_bytes() */

    int band;
    struct ge_rect cell, seen; /* the outputs, and the samples that they need */
    double peak, floor;        /* the layer: magnitudes above the floor, and up to the peak */
    bool begun;                /* an earlier layer has written the outputs */
};

/* The includer defines these: the largest of the members' values, for which the strip is free, and
 * a beat of the lane. */
GE_DEVICE_INLINE double redo_max(const struct ge_redo *redo, double value);
GE_DEVICE_INLINE bool redo_stops(void *watch);

GE_DEVICE_INLINE double ge_redo_scaled(const struct ge_redo *redo, float sample)
{
    const struct ge_boost_band band = redo->view.bands[redo->band];
    return ((double)sample - band.middle) * band.factor;
}

/* As a share of the peak, and 0 for a sample of another layer. */
GE_DEVICE_INLINE double ge_redo_in_layer(const struct ge_redo *redo, float sample)
{
    const double scaled = ge_redo_scaled(redo, sample), magnitude = fabs(scaled);
    return magnitude > redo->floor && magnitude <= redo->peak ? scaled * (1 / redo->peak) : 0;
}

/* The largest magnitude that the cell sees, up to `most`. */
GE_DEVICE_INLINE double ge_redo_peak(const struct ge_redo *redo, double most)
{
    const struct ge_rect seen = redo->seen;
    double peak = 0;
    GE_EACH_POINT(y, seen.h, first, 32) {
        const GE_GLOBAL float *row = ge_image_at(&redo->in, redo->band, seen.x, seen.y + y);
        for (int x = first; x < seen.w; x += 32) {
            const double magnitude = fabs(ge_redo_scaled(redo, row[x]));
            peak = magnitude > peak && magnitude <= most ? magnitude : peak;
        }
    }
    return redo_max(redo, peak);
}

/* The real part at a place of the transform, which starts a radius before the cell. */
GE_DEVICE_INLINE GE_GLOBAL double *ge_redo_at(const struct ge_redo *redo, int x, int y)
{
    return redo->plane + 2 * ((ptrdiff_t)y * redo->strip.size + x);
}

/* The real part is the layer, and the imaginary part is 1 on valid samples. */
GE_DEVICE_INLINE void ge_redo_rows(const struct ge_redo *redo, int top)
{
    const struct ge_strip strip = redo->strip;
    const struct ge_rect all = ge_rect_grow(redo->cell, redo->view.radius);
    const int lines = GE_STRIP_LINES(strip.size);
    GE_EACH_POINT(x, strip.size, line, lines) {
        const int y = all.y + top + line;
        const float sample = ge_rect_has(redo->seen, all.x + x, y)
                                 ? *ge_image_at(&redo->in, redo->band, all.x + x, y)
                                 : NAN;
        strip.re[x * lines + line] = ge_redo_in_layer(redo, sample);
        strip.im[x * lines + line] = !isnan(sample);
    }
    ge_strip_forward(strip);
    GE_EACH_POINT(x, strip.size, line, lines) {
        GE_GLOBAL double *to = ge_redo_at(redo, x, top + line);
        to[0] = strip.re[x * lines + line];
        to[1] = strip.im[x * lines + line];
    }
}

/* Only rows `top` to `end` hold anything, and only the cell's are wanted. */
GE_DEVICE_INLINE void ge_redo_columns(const struct ge_redo *redo, int left, int top, int end)
{
    const struct ge_strip strip = redo->strip;
    const int size = strip.size, lines = GE_STRIP_LINES(size), radius = redo->view.radius;
    GE_EACH_POINT(y, size, line, lines) {
        const GE_GLOBAL double *from = ge_redo_at(redo, left + line, y);
        strip.re[y * lines + line] = y >= top && y < end ? from[0] : 0;
        strip.im[y * lines + line] = y >= top && y < end ? from[1] : 0;
    }
    ge_strip_forward(strip);
    GE_EACH_POINT(y, size, line, lines) {
        const int fx = ge_strip_place(size, left + line), fy = ge_strip_place(size, y);
        const double gain =
            redo->view.precise[GE_MIN(fy, size - fy) * (size / 2 + 1) + GE_MIN(fx, size - fx)];
        strip.re[y * lines + line] *= gain;
        strip.im[y * lines + line] *= gain;
    }
    ge_strip_inverse(strip);
    GE_EACH_POINT(y, size, line, lines) {
        if (y >= radius && y < radius + redo->cell.h) {
            GE_GLOBAL double *to = ge_redo_at(redo, left + line, y);
            to[0] = strip.re[y * lines + line];
            to[1] = strip.im[y * lines + line];
        }
    }
}

/* Adds the layer's detail to some rows of the cell. */
GE_DEVICE_INLINE void ge_redo_boost(const struct ge_redo *redo, int top)
{
    const struct ge_strip strip = redo->strip;
    const struct ge_rect cell = redo->cell;
    const int lines = GE_STRIP_LINES(strip.size), radius = redo->view.radius;
    const double gain = redo->view.boost * redo->peak / redo->view.bands[redo->band].factor;
    GE_EACH_POINT(x, strip.size, line, lines) {
        const GE_GLOBAL double *from = ge_redo_at(redo, x, radius + GE_MIN(top + line, cell.h - 1));
        strip.re[x * lines + line] = from[0];
        strip.im[x * lines + line] = from[1];
    }
    ge_strip_inverse(strip);
    GE_EACH_POINT(x, cell.w, line, lines) {
        if (top + line >= cell.h)
            continue;
        const int at = (radius + x) * lines + line, y = cell.y + top + line;
        const float sample = *ge_image_at(&redo->in, redo->band, cell.x + x, y);
        const double detail = ge_redo_in_layer(redo, sample) * strip.im[at] - strip.re[at];
        GE_GLOBAL float *out = ge_image_at(&redo->out, redo->band, cell.x + x, y);
        const double added = fabs(detail) > GE_REDO_ROUNDING ? gain * detail : 0;
        *out = isnan(sample) ? NAN : ge_finite((redo->begun ? *out : sample) + added);
    }
    GE_WORKGROUP_SYNC();
}

GE_DEVICE_INLINE void ge_redo_layer(const struct ge_redo *redo)
{
    const int lines = GE_STRIP_LINES(redo->strip.size);
    const int top = redo->seen.y - redo->cell.y + redo->view.radius, end = top + redo->seen.h;
    for (int y = top / lines * lines; y < end; y += lines)
        ge_redo_rows(redo, y);
    GE_WORKGROUP_SYNC();
    for (int x = 0; x < redo->strip.size; x += lines)
        ge_redo_columns(redo, x, top, end);
    GE_WORKGROUP_SYNC();
    for (int y = 0; y < redo->cell.h; y += lines)
        ge_redo_boost(redo, y);
}

/* Goes to a cell, counting through the bands. Returns false past the last. */
GE_DEVICE_INLINE bool ge_redo_seek(struct ge_redo *redo, int64_t index)
{
    const struct ge_rect all = redo->out.rect;
    const int radius = redo->view.radius, side = redo->strip.size - 2 * radius;
    const int across = GE_DIV_UP(all.w, side), each = across * GE_DIV_UP(all.h, side);
    const int place = (int)(index % each);
    const struct ge_rect cell = {all.x + place % across * side, all.y + place / across * side, side,
                                 side};
    redo->band = (int)(index / each);
    redo->cell = ge_rect_clip(cell, all);
    redo->seen = ge_rect_clip(ge_rect_grow(redo->cell, radius), redo->in.rect);
    return redo->band < redo->out.bands;
}

/* Leaves a cell that sees no outlier as it is. Returns false if it was stopped. */
GE_DEVICE_INLINE bool ge_redo_cell(struct ge_redo *redo, void *watch)
{
    redo->peak = ge_redo_peak(redo, INFINITY);
    if (redo->peak <= redo->view.limit)
        return true;
    for (redo->begun = false; redo->peak > 0; redo->begun = true) {
        if (redo_stops(watch))
            return false;
        redo->floor = redo->peak > GE_REDO_ONE_LAYER ? redo->peak * GE_REDO_LAYER : 0;
        ge_redo_layer(redo);
        redo->peak = redo->floor > 0 ? ge_redo_peak(redo, redo->floor) : 0;
    }
    return true;
}

#endif
