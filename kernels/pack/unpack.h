/* From the scene's own samples to floats in which NaN is the only mark of an invalid sample. */
#ifndef GE_KERNELS_UNPACK_H
#define GE_KERNELS_UNPACK_H

#include "base/sample.h"
#include "kernels/backend/backend.h"

/* A sample is invalid if it is its band's nodata or not finite, if a cover plane is not above 0
 * at its pixel, or if the transform is undefined for it. */
struct ge_unpack {
    /* out.bands planes and then `covers` more, laid out as `out` is, but of `type`. */
    const void *samples;
    enum ge_type type;
    int covers;          /* alpha and mask: 0 to 2 */
    const float *nodata; /* for each band of `out`, in device memory; NaN or NULL for none */
    enum ge_transform transform;
    struct ge_image out;

    /* Receives the cover planes as they are, over a part of out.rect. Skipped if it has no bands.
     * What is not finite becomes 0. */
    struct ge_image cover_out;
};

/* Where in `samples` a pixel of a plane is. */
GE_INLINE size_t ge_unpack_index(const struct ge_unpack *unpack, int plane, int x, int y)
{
    const struct ge_image *out = &unpack->out;
    return (size_t)(plane * out->plane + (int64_t)(y - out->rect.y) * out->pitch + x - out->rect.x);
}

int ge_unpack_cpu(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);
int ge_unpack_cuda(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);

#endif
