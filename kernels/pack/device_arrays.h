/* A caller's arrays in the memory of a GPU. Only CUDA has them. */
#ifndef GE_KERNELS_PACK_DEVICE_ARRAYS_H
#define GE_KERNELS_PACK_DEVICE_ARRAYS_H

#include "base/strided.h"
#include "kernels/pack/pack.h"

/* From samples in any layout and of any kind to planes of the engine's type, as ge_array_read(). */
struct ge_array_gather {
    struct ge_strided samples, mask; /* from the first that is taken; the mask may have no data */
    struct ge_coding coding;
    int width, height, planes;

    enum ge_type type;
    void *to;
    size_t pitch, stride; /* samples from row to row, and from plane to plane */

    double nodata; /* as it is stored, or NaN */
    bool extreme;  /* it stands for all beyond GE_NEAR_FLT_MAX on its side */
    float marker;  /* what it becomes, and no other sample does */
    float hidden;  /* what a masked sample becomes */
    int *rounded;  /* pinned, and set if a valid sample is rounded; may be NULL */
};

#define GE_MANAGED (-2) /* memory that the host and every GPU can use */

struct ge_array_ops {
    /* Queued. The second is as ge_scatter_cpu(), and also fills the mask. */
    int (*gather)(struct ge_lane *lane, const struct ge_array_gather *gather, struct ge_error *err);
    int (*scatter)(struct ge_lane *lane, const struct ge_pack *pack, const struct ge_array *array,
                   struct ge_error *err);

    /* For these, a GPU must be current. The first gives an ordinal, GE_ON_HOST or GE_MANAGED. */
    int (*locate)(const void *address, int *device, struct ge_error *err);
    /* A fence stands after all that is queued so far on a stream of the caller's. */
    int (*set_fence)(void **fence, void *stream, struct ge_error *err);
    int (*poll_fence)(void *fence, bool *reached, struct ge_error *err);
    void (*free_fence)(void *fence);
};

/* NULL in a build without CUDA. */
const struct ge_array_ops *ge_device_arrays(void);

extern const struct ge_array_ops ge_array_ops_cuda;

#endif
