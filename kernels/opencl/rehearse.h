/* Finds out which programs a step needs, by calling its ops on a lane that only builds them. */
#ifndef GE_KERNELS_OPENCL_REHEARSE_H
#define GE_KERNELS_OPENCL_REHEARSE_H

#include "kernels/stage.h"

int ge_cl_rehearse(const struct ge_device *device, const struct ge_step *step,
                   struct ge_error *err);

#endif
