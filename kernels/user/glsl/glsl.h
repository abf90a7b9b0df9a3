/* Runs a user's GLSL kernel for a lane of any back end. The samples go by way of the host. */
#ifndef GE_KERNELS_USER_GLSL_H
#define GE_KERNELS_USER_GLSL_H

#include "kernels/stage.h"

/* As a stage's prepare and run, but this run waits for the lane. */
int ge_glsl_prepare(const struct ge_step *step, const struct ge_device *device,
                    struct ge_error *err);
int ge_glsl_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out);

/* For benchmarks: the seconds for which shaders have run for this device so far, without copies. */
int ge_glsl_seconds(const struct ge_device *device, double *seconds, struct ge_error *err);

#endif
