/* A user's kernel as a program for an OpenCL device. */
#ifndef GE_KERNELS_USER_OPENCL_SOURCE_H
#define GE_KERNELS_USER_OPENCL_SOURCE_H

#include "kernels/opencl/opencl.h"
#include "kernels/user/user.h"

/* What is compiled in, beside the step. */
struct ge_user_cl_variant {
    const struct ge_step *step;
    int rows; /* pixels for each item */
    bool tiled;
    bool paced; /* it may be slow or endless; see pace.h */
};

struct ge_user_cl_variant ge_user_cl_variant(const struct ge_step *step,
                                             const struct ge_device *device);

/* `variant` must outlive the program. */
struct ge_cl_program ge_user_cl_program(const struct ge_user_cl_variant *variant);

#endif
