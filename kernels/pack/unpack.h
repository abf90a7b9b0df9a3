/* From the scene's own samples to floats in which NaN is the only mark of an invalid sample. */
#ifndef GE_KERNELS_UNPACK_H
#define GE_KERNELS_UNPACK_H

#include "base/sample.h"
#include "kernels/backend/backend.h"

/* A sample is invalid if it is its band's nodata or not finite, if it is out of the band's bounds
 * or outline, if a mask plane is not above 0 at its pixel, or if the transform is undefined for
 * it. */
struct ge_unpack {
    /* out.bands planes and then `masks` more, laid out as `out` is, but of `type`. */
    const GE_GLOBAL void *samples;
    enum ge_type type;
    int masks;   /* alpha and mask: 0 to 2 */
    int skipped; /* planes that lie between the bands and the masks */
    const GE_GLOBAL float
        *nodata; /* for each band of `out`, in device memory; NaN or NULL for none */
    const GE_GLOBAL struct ge_bounds *bounds; /* likewise, and finite unless empty; may be NULL */
    const GE_GLOBAL int32_t *outlines;        /* likewise, for ge_unpack_outline(); may be NULL */
    enum ge_transform transform;
    struct ge_image out;

    /* Receives the mask planes as they are, over a part of out.rect. Skipped if it has no bands.
     * What is not finite becomes 0. */
    struct ge_image masks_out;
};

/* Where in `samples` a pixel of a plane is. */
GE_INLINE size_t ge_unpack_index(const struct ge_unpack *unpack, int plane, int x, int y)
{
    const struct ge_image *out = &unpack->out;
    plane += plane < out->bands ? 0 : unpack->skipped;
    return (size_t)(plane * out->plane + (int64_t)(y - out->rect.y) * out->pitch + x - out->rect.x);
}

/* Where a band is valid: in each row of out.rect, and in each column. Ends are excluded. */
struct ge_outline {
    const GE_GLOBAL int32_t *first_x, *end_x, *first_y, *end_y;
};

GE_INLINE size_t ge_outline_length(struct ge_rect rect)
{
    return 2 * ((size_t)rect.w + (size_t)rect.h);
}

GE_INLINE struct ge_outline ge_unpack_outline(const struct ge_unpack *unpack, int band)
{
    struct ge_rect rect = unpack->out.rect;
    const GE_GLOBAL int32_t *rows = unpack->outlines + (size_t)band * ge_outline_length(rect);
    const GE_GLOBAL int32_t *columns = rows + 2 * (size_t)rect.h;
    struct ge_outline outline = {rows, rows + rect.h, columns, columns + rect.w};
    return outline;
}

GE_INLINE struct ge_bounds ge_unpack_bounds(const struct ge_unpack *unpack, int band)
{
    struct ge_bounds finite = {-FLT_MAX, FLT_MAX};
    return unpack->bounds ? unpack->bounds[band] : finite;
}

#ifndef __OPENCL_VERSION__
int ge_unpack_cpu(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);
int ge_unpack_cuda(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);
#endif

#endif
