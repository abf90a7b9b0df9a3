/* How the host's side of a stage queues OpenCL kernels. The kernels' side is prelude.clh.
 *
 * An address in a device's memory is a pointer that may be moved but not followed. Each launch
 * turns it into a buffer and an offset. */
#ifndef GE_KERNELS_OPENCL_H
#define GE_KERNELS_OPENCL_H

#include "base/text.h"
#include "kernels/stage.h"

/* Devices that offer less, or no doubles, are passed over. device->shared_memory may be more. */
#define GE_CL_GROUP_SIZE 256
#define GE_CL_LOCAL_MEMORY (32 * GE_KIB)

/* Source and options. Each device builds a program once, or finds it in the cache on disk. */
struct ge_cl_program {
    const char *source; /* the build makes kernels/A/B.cl into `const char ge_A_B_cl[]` */
    char options[256];

    /* In place of `source`, for text that is made at run time. The hash stands for all of it. */
    uint64_t hash;
    const void *context;
    void (*write)(const void *context, struct ge_text *source);
    /* Turns the compiler's log into an error. If NULL, the device is taken to be at fault. */
    int (*explain)(const void *context, const char *log, struct ge_error *err);
};

struct ge_cl_program ge_cl_program_with(const char *source, const char *options, ...)
    GE_PRINTF(2, 3);

/* Launching does this too. Thread-safe. */
int ge_cl_build(const struct ge_device *device, const struct ge_cl_program *program,
                struct ge_error *err);

/* The shape of a group is the kernel's own GE_GROUP(). An empty grid launches nothing. */
struct ge_cl_grid {
    int size[3];
    bool of_groups; /* or else of items, which are rounded up to whole groups */
};

static inline struct ge_cl_grid ge_cl_items(int width, int height, int depth)
{
    return (struct ge_cl_grid){{width, height, depth}, false};
}

static inline struct ge_cl_grid ge_cl_groups(int width, int height, int depth)
{
    return (struct ge_cl_grid){{width, height, depth}, true};
}

/* For a kernel that uses GE_POINTWISE(). */
static inline struct ge_cl_grid ge_cl_pointwise(const struct ge_image *out)
{
    return ge_cl_items(GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, 2), out->bands);
}

struct ge_cl_arg {
    enum { GE_CL_ARG_END, GE_CL_ARG_VALUE, GE_CL_ARG_POINTER, GE_CL_ARG_IMAGE } kind;
    const void *data;
    size_t size;
};

/* The arguments, with the parameters that take them. Pointers may be NULL. */
#define GE_CL_INT(x) ((struct ge_cl_arg){GE_CL_ARG_VALUE, &(int){x}, sizeof(int)})
#define GE_CL_FLOAT(x) ((struct ge_cl_arg){GE_CL_ARG_VALUE, &(float){x}, sizeof(float)})
#define GE_CL_POINTER(p) ((struct ge_cl_arg){GE_CL_ARG_POINTER, p, 0})     /* GE_POINTER_PARAM */
#define GE_CL_IMAGE(image) ((struct ge_cl_arg){GE_CL_ARG_IMAGE, image, 0}) /* GE_IMAGE_PARAM */

/* For a plain struct or GE_STRUCT_PARAM, and for a pointer to local memory. */
#define GE_CL_VALUE(x) ((struct ge_cl_arg){GE_CL_ARG_VALUE, &(x), sizeof(x)})
#define GE_CL_LOCAL(bytes) ((struct ge_cl_arg){GE_CL_ARG_VALUE, NULL, bytes})

int ge_cl_launch(struct ge_lane *lane, struct ge_error *err, const struct ge_cl_program *program,
                 const char *kernel, struct ge_cl_grid grid, const struct ge_cl_arg *args);

#define GE_CL_LAUNCH(lane, err, program, kernel, grid, ...)                                        \
    ge_cl_launch(lane, err, program, kernel, grid, (const struct ge_cl_arg[]){__VA_ARGS__, {0}})

/* Queued. The address and the size are multiples of four. */
int ge_cl_clear(struct ge_lane *lane, void *memory, size_t size, struct ge_error *err);

/* A running kernel can neither beat nor be stopped. So long work is launched in pieces of about a
 * tenth of a second, with this between them. It waits for all but the last piece, and then is
 * ge_lane_beat(). */
int ge_cl_pace(struct ge_lane *lane, struct ge_error *err);

/* For kernels that can fault: a copy of lane->heartbeat in device memory, valid until the lane is
 * next polled or waited for. Its `fault` and `faulty_step` then come back to the host. */
int ge_cl_heartbeat(struct ge_lane *lane, void **heartbeat, struct ge_error *err);

#endif
