/* Float planes over a rectangle, in the memory of whichever device runs the kernel. */
#ifndef GE_KERNELS_IMAGE_H
#define GE_KERNELS_IMAGE_H

#include <float.h>
#include <math.h>

#include "base/rect.h"

/* NaN is an invalid sample, and everything outside `rect` counts as NaN. No sample is infinite.
 *
 * Rows start on 16-byte boundaries and are padded to a multiple of four floats, and in images of
 * the scene rect.x and rect.y are multiples of four, as are the right and bottom edges short of
 * the scene's. So four floats from any x that is a multiple of four can be moved at once.
 * The padding may be overwritten, and holds anything. */
struct ge_image {
    GE_GLOBAL float *data; /* the sample at (rect.x, rect.y) of the first band */
    struct ge_rect rect;
    int bands;
    int pitch;     /* floats from row to row */
    int64_t plane; /* floats from band to band */
};

/* The values from one to another, both included. Empty if least > most. */
struct ge_bounds {
    float least, most;
};

GE_INLINE struct ge_bounds ge_no_bounds(void)
{
    struct ge_bounds none = {INFINITY, -INFINITY};
    return none;
}

GE_INLINE struct ge_bounds ge_bounds_join(struct ge_bounds a, struct ge_bounds b)
{
    struct ge_bounds both = {GE_MIN(a.least, b.least), GE_MAX(a.most, b.most)};
    return both;
}

/* The nearest float that is not infinite. */
GE_INLINE float ge_finite(double value)
{
    return (float)GE_CLAMP(value, -FLT_MAX, FLT_MAX);
}

GE_INLINE int ge_image_pitch(int width)
{
    return GE_ROUND_UP(width, 32);
}

GE_INLINE size_t ge_image_bytes(int width, int height, int bands)
{
    return sizeof(float) * (size_t)ge_image_pitch(width) * (size_t)height * (size_t)bands;
}

GE_INLINE struct ge_image ge_image_over(GE_GLOBAL void *data, struct ge_rect rect, int bands)
{
    int pitch = ge_image_pitch(rect.w);
    struct ge_image image = {(GE_GLOBAL float *)data, rect, bands, pitch, (int64_t)pitch * rect.h};
    return image;
}

GE_INLINE GE_GLOBAL float *ge_image_at(const struct ge_image *image, int band, int x, int y)
{
    return image->data + band * image->plane + (int64_t)(y - image->rect.y) * image->pitch +
           (x - image->rect.x);
}

GE_INLINE float ge_image_get(const struct ge_image *image, int band, int x, int y)
{
    return ge_rect_has(image->rect, x, y) ? *ge_image_at(image, band, x, y) : NAN;
}

/* Some bands of an image, over a rectangle inside it. */
GE_INLINE struct ge_image ge_image_view(const struct ge_image *image, struct ge_rect rect, int band,
                                        int bands)
{
    struct ge_image view = {ge_image_at(image, band, rect.x, rect.y), rect, bands, image->pitch,
                            image->plane};
    return view;
}

#endif
