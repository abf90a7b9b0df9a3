/* The extremes in each square of a scene that lies on a device. They tell the host which squares
 * hold nothing, and which hold nothing unusual, so that it need not see their samples. */
#ifndef GE_KERNELS_SURVEY_EXTREMES_H
#define GE_KERNELS_SURVEY_EXTREMES_H

#include "base/sample.h"
#include "kernels/backend/backend.h"

#define GE_SQUARE_SIDE 256

struct ge_square {
    struct ge_bounds valid; /* of the finite samples that are not nodata; -0 counts as 0 */
    bool has_invalid;
};

struct ge_extremes {
    const void *samples; /* rows start on 16-byte boundaries, and are padded to one */
    enum ge_type type;
    int width, height, planes;
    size_t pitch, stride;      /* samples from row to row, and from plane to plane */
    const float *nodata;       /* for each plane, in pinned memory; NaN for none */
    struct ge_square *squares; /* pinned; receives each plane's in row order */
};

int ge_extremes_cuda(struct ge_lane *lane, const struct ge_extremes *extremes,
                     struct ge_error *err);

#endif
