/* An image as a kernel's argument, which may hold no pointer. Its buffer goes beside it. */
#ifndef GE_KERNELS_OPENCL_SHAPE_H
#define GE_KERNELS_OPENCL_SHAPE_H

#include "base/rect.h"

struct ge_cl_shape {
    int64_t first; /* floats from the start of the buffer */
    int64_t plane;
    struct ge_rect rect;
    int bands, pitch;
};

#endif
