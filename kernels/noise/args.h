/* What the kernels of the noise survey are given. */
#ifndef GE_KERNELS_NOISE_ARGS_H
#define GE_KERNELS_NOISE_ARGS_H

#include "kernels/noise/noise.h"

struct ge_noise_args {
    const GE_GLOBAL struct ge_noise_range *range; /* from the call's first band */
    struct ge_image cells;
    int cell;
    int rows;   /* of the lowest tile */
    int others; /* the bands that each is compared with */
    bool mixes;
};

#ifndef __OPENCL_VERSION__
static inline struct ge_noise_args ge_noise_args_of(const struct ge_call *call, int which,
                                                    const struct ge_image *cells)
{
    const struct ge_step *step = call->step;
    struct ge_noise_args args = {(const struct ge_noise_range *)call->constants + call->band,
                                 *cells,
                                 step->reduction[which].cell,
                                 step->reduction[which].low_tiles ? GE_LOW_TILE : GE_MAX_CELL,
                                 step->joint ? GE_MIN(step->bands - 1, 2) : 0,
                                 step->joint && step->signals == 1};
    return args;
}
#endif

#endif
