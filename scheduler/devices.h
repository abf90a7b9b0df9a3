/* How devices are named, and what `auto` can come to. */
#ifndef GE_SCHEDULER_DEVICES_H
#define GE_SCHEDULER_DEVICES_H

#include "kernels/backend/backend.h"

/* What goes before a device's ordinal in a message. */
static inline const char *ge_device_prefix(const struct ge_backend *backend)
{
    return backend->kind == GE_OPENCL ? "opencl:" : "GPU ";
}

/* Whether `auto` tries OpenCL where CUDA has no GPU. Starts no driver. */
bool ge_auto_tries_opencl(void);

#endif
