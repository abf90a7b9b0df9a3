/* Queues a kernel. Every launch goes through here, so that each is checked. */
#include <string.h>

#include "kernels/opencl/memory.h"
#include "kernels/opencl/program.h"
#include "kernels/opencl/queue.h"
#include "kernels/opencl/shape.h"

/* Registers can leave a kernel fewer items than its device allows. */
static int check_limits(const struct ge_device *device, struct ge_cl_kernel *made, const char *name,
                        struct ge_error *err)
{
    cl_device_id id = ge_cl_device_of(device)->id;
    size_t most_items = 0;
    cl_ulong local = 0;
    ge_cl.GetKernelWorkGroupInfo(made->kernel, id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                 sizeof made->group, made->group, NULL);
    ge_cl.GetKernelWorkGroupInfo(made->kernel, id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most_items,
                                 &most_items, NULL);
    ge_cl.GetKernelWorkGroupInfo(made->kernel, id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local, &local,
                                 NULL);
    size_t items = made->group[0] * made->group[1] * made->group[2];
    most_items = GE_MIN(most_items, GE_CL_GROUP_SIZE);
    if (items && items <= most_items && local <= device->shared_memory)
        return 0;
    return ge_fail(err, GE_ERR_DEVICE,
                   "the kernel %s needs groups of %zu items with %zu bytes of local memory, and %s "
                   "allows it %zu and %zu",
                   name, items, (size_t)local, device->name, most_items, device->shared_memory);
}

static int make_kernel(const struct ge_device *device, const struct ge_cl_program *program,
                       const char *name, struct ge_cl_kernel *made, struct ge_error *err)
{
    cl_program built;
    int status = ge_cl_program_get(device, program, &built, err);
    if (status)
        return status;
    cl_int code;
    made->kernel = ge_cl.CreateKernel(built, name, &code);
    ge_cl.ReleaseProgram(built);
    if (code)
        return ge_cl_check(code, name, err);
    if ((status = check_limits(device, made, name, err)))
        ge_cl.ReleaseKernel(made->kernel);
    return status;
}

/* A new kernel displaces the least recently used, which the driver keeps while it is queued. */
static struct ge_cl_kernel *find_kernel(struct ge_lane *lane, const struct ge_cl_program *program,
                                        const char *name, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    struct ge_cl_kernel *oldest = queue->kernels;
    struct ge_cl_kernel wanted = {
        .key = ge_hash_mix(ge_cl_program_key(program)) + ge_hash(name, strlen(name)),
        .used = ++queue->launches,
    };
    for (struct ge_cl_kernel *at = oldest; at < queue->kernels + GE_CL_LANE_KERNELS; at++) {
        if (at->kernel && at->key == wanted.key) {
            at->used = wanted.used;
            return at;
        }
        oldest = at->used < oldest->used ? at : oldest;
    }
    if (make_kernel(lane->device, program, name, &wanted, err))
        return NULL;
    if (oldest->kernel)
        ge_cl.ReleaseKernel(oldest->kernel);
    *oldest = wanted;
    return oldest;
}

/* An address becomes two arguments: its buffer, and where in that it is. */
static cl_int set_address(cl_kernel kernel, cl_uint index, const struct ge_cl_arg *arg)
{
    const struct ge_image *image = arg->kind == GE_CL_ARG_IMAGE ? arg->data : NULL;
    const void *address = !image ? arg->data : image->bands ? image->data : NULL;
    struct ge_cl_place place = ge_cl_place_of(address);
    if (address && !place.buffer)
        return CL_INVALID_MEM_OBJECT;
    cl_int code = ge_cl.SetKernelArg(kernel, index, sizeof(cl_mem), (const void *)&place.buffer);
    if (code || !image)
        return code ? code
                    : ge_cl.SetKernelArg(kernel, index + 1, sizeof place.offset, &place.offset);
    struct ge_cl_shape shape = {place.offset / (int64_t)sizeof(float), image->plane, image->rect,
                                image->bands, image->pitch};
    return ge_cl.SetKernelArg(kernel, index + 1, sizeof shape, &shape);
}

static cl_int set_args(cl_kernel kernel, const struct ge_cl_arg *args)
{
    cl_int code = CL_SUCCESS;
    for (cl_uint index = 0; args->kind != GE_CL_ARG_END && !code; args++) {
        bool is_value = args->kind == GE_CL_ARG_VALUE;
        code = is_value ? ge_cl.SetKernelArg(kernel, index, args->size, args->data)
                        : set_address(kernel, index, args);
        index += is_value ? 1 : 2;
    }
    return code;
}

int ge_cl_launch(struct ge_lane *lane, struct ge_error *err, const struct ge_cl_program *program,
                 const char *kernel, struct ge_cl_grid grid, const struct ge_cl_arg *args)
{
    cl_command_queue commands = ge_cl_queue_of(lane)->commands;
    if (grid.size[0] <= 0 || grid.size[1] <= 0 || grid.size[2] <= 0)
        return 0;
    if (!commands)
        return ge_cl_build(lane->device, program, err);
    const struct ge_cl_kernel *found = find_kernel(lane, program, kernel, err);
    if (!found)
        return (int)err->status;
    size_t items[3];
    for (int i = 0; i < 3; i++) {
        size_t size = (size_t)grid.size[i], group = found->group[i];
        items[i] = grid.of_groups ? size * group : GE_ROUND_UP(size, group);
    }
    cl_event event = NULL;
    cl_int code = set_args(found->kernel, args);
    if (!code)
        code = ge_cl.EnqueueNDRangeKernel(commands, found->kernel, 3, NULL, items, found->group, 0,
                                          NULL, &event);
    return ge_cl_queued(lane, code, event, kernel, err);
}
