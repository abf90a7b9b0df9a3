/* Programs, built once for each device. */
#ifndef GE_KERNELS_OPENCL_PROGRAM_H
#define GE_KERNELS_OPENCL_PROGRAM_H

#include "kernels/opencl/devices.h"
#include "kernels/opencl/opencl.h"

/* Tells programs apart within a process. */
uint64_t ge_cl_program_key(const struct ge_cl_program *program);

/* The caller releases `built`. Thread-safe. */
int ge_cl_program_get(const struct ge_device *device, const struct ge_cl_program *program,
                      cl_program *built, struct ge_error *err);

#endif
