/* The devices of all OpenCL platforms, in one list. Each gets a context of its own when it is first
 * opened, so that a faulty one is never touched, and keeps it until the process ends. */
#ifndef GE_KERNELS_OPENCL_DEVICES_H
#define GE_KERNELS_OPENCL_DEVICES_H

#include "kernels/backend/backend.h"
#include "kernels/opencl/driver.h"

#define GE_CL_MAX_DEVICES 64

struct ge_cl_device {
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; /* for allocating, from any thread */
    bool is_gpu, is_cpu;
    bool shares_memory; /* with the host */
    bool has_uuid;      /* from its driver */
    cl_uint vendor;
    cl_ulong largest_buffer;
    char name[128], platform_name[128], uuid[48];
    char driver[512];  /* all that a built program depends on, but its source and options */
    char options[128]; /* of every program */
};

#define GE_CL_NVIDIA 0x10de
#define GE_CL_AMD 0x1002

/* As those of ge_backend, but they leave device->backend to the caller. */
int ge_cl_count(struct ge_error *err);
int ge_cl_describe(struct ge_device *device, int ordinal, struct ge_error *err);
int ge_cl_open(struct ge_device *device, struct ge_error *err);

const struct ge_cl_device *ge_cl_device_of(const struct ge_device *device);

#endif
