/* Device memory behind addresses that the host can do arithmetic on, and pinned memory. */
#ifndef GE_KERNELS_OPENCL_MEMORY_H
#define GE_KERNELS_OPENCL_MEMORY_H

#include "kernels/opencl/devices.h"

/* As those of ge_backend. Memory is pinned for one device; to the others it is plain. */
int ge_cl_alloc(const struct ge_device *device, size_t size, void **memory, struct ge_error *err);
void ge_cl_free(const struct ge_device *device, void *memory);
int ge_cl_alloc_pinned(const struct ge_device *device, size_t size, void **memory,
                       struct ge_error *err);
void ge_cl_free_pinned(const struct ge_device *device, void *memory, size_t size);

struct ge_cl_place {
    cl_mem buffer; /* NULL for an address on the host */
    int64_t offset;
};

struct ge_cl_place ge_cl_place_of(const void *address);

/* A device address with no memory behind it. */
void *ge_cl_nowhere(void);

/* Whether a host address came from ge_cl_alloc_pinned(). */
bool ge_cl_is_pinned(const void *address);

#endif
