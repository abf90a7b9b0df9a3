#include "kernels/opencl/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/pages.h"
#include "base/text.h"

/* A device address has a bit that no host address has, then its buffer's slot, and an offset from
 * the middle of that slot. So it takes no address space, and following it faults. */
#define DEVICE_BIT ((uintptr_t)1 << 62)
#define SLOTS (1 << 14)
#define SLOT_BYTES ((uintptr_t)1 << 42)

#define ALIGNMENT 256

struct pinned {
    LIST_ENTRY(pinned) link;
    const struct ge_cl_device *device;
    cl_mem buffer; /* NULL for plain pages */
    char *mapped;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cl_mem buffers[SLOTS];
static LIST_HEAD(, pinned) all_pinned;

static size_t slot_of(const void *address)
{
    return (uintptr_t)address / SLOT_BYTES % SLOTS;
}

struct ge_cl_place ge_cl_place_of(const void *address)
{
    if (!((uintptr_t)address & DEVICE_BIT))
        return (struct ge_cl_place){0};
    return (struct ge_cl_place){buffers[slot_of(address)],
                                (int64_t)((uintptr_t)address % SLOT_BYTES - SLOT_BYTES / 2)};
}

static void *address_of(size_t slot)
{
    return (void *)(DEVICE_BIT + slot * SLOT_BYTES + SLOT_BYTES / 2); // NOLINT(*-int-to-ptr)
}

void *ge_cl_nowhere(void)
{
    return address_of(0);
}

static void *address_for(cl_mem buffer)
{
    size_t slot = 1;
    pthread_mutex_lock(&lock);
    while (slot < SLOTS && buffers[slot])
        slot++;
    if (slot < SLOTS)
        buffers[slot] = buffer;
    pthread_mutex_unlock(&lock);
    return slot < SLOTS ? address_of(slot) : NULL;
}

int ge_cl_alloc(const struct ge_device *device, size_t size, void **memory, struct ge_error *err)
{
    static const cl_uint zero = 0;
    const struct ge_cl_device *own = ge_cl_device_of(device);
    size = GE_ROUND_UP(GE_MAX(size, 1), 16);
    cl_int code = CL_INVALID_BUFFER_SIZE;
    cl_mem buffer = size <= own->largest_buffer
                        ? ge_cl.CreateBuffer(own->context, CL_MEM_READ_WRITE, size, NULL, &code)
                        : NULL;
    /* Drivers find the memory only when it is first used, which is too late to do with less. */
    if (buffer)
        code = ge_cl.EnqueueWriteBuffer(own->queue, buffer, CL_TRUE, 0, sizeof zero, &zero, 0, NULL,
                                        NULL);
    /* Even a blocking write may happen later, and so after a lane's. */
    if (buffer && !code)
        code = ge_cl.Finish(own->queue);
    *memory = code ? NULL : address_for(buffer);
    if (*memory)
        return 0;
    if (buffer)
        ge_cl.ReleaseMemObject(buffer);
    char what[64], bytes[16];
    snprintf(what, sizeof what, "allocating %s on opencl:%d", ge_format_bytes(bytes, size),
             device->ordinal);
    bool is_full = !code || code == CL_OUT_OF_RESOURCES;
    return ge_cl_check(is_full ? CL_MEM_OBJECT_ALLOCATION_FAILURE : code, what, err);
}

void ge_cl_free(const struct ge_device *device, void *memory)
{
    (void)device;
    if (!memory)
        return;
    ge_cl.ReleaseMemObject(buffers[slot_of(memory)]);
    pthread_mutex_lock(&lock);
    buffers[slot_of(memory)] = NULL;
    pthread_mutex_unlock(&lock);
}

/* A buffer in host memory that stays mapped, and that no kernel uses. Drivers copy from and to
 * such memory directly, while kernels run. */
static void pin(struct pinned *pinned)
{
    const struct ge_cl_device *device = pinned->device;
    cl_int code;
    pinned->buffer = ge_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                        pinned->size, NULL, &code);
    if (!pinned->buffer)
        return;
    pinned->mapped =
        ge_cl.EnqueueMapBuffer(device->queue, pinned->buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                               0, pinned->size, 0, NULL, NULL, &code);
    if (!pinned->mapped) {
        ge_cl.ReleaseMemObject(pinned->buffer);
        pinned->buffer = NULL;
    }
}

int ge_cl_alloc_pinned(const struct ge_device *device, size_t size, void **memory,
                       struct ge_error *err)
{
    *memory = NULL;
    struct pinned *pinned = malloc(sizeof *pinned);
    if (!pinned)
        return ge_fail_memory(err);
    *pinned = (struct pinned){.device = ge_cl_device_of(device), .size = size + ALIGNMENT};
    if (pinned->device->is_gpu)
        pin(pinned);
    /* Plain memory is only slower to copy. */
    if (!pinned->mapped && !(pinned->mapped = ge_pages_alloc(pinned->size))) {
        free(pinned);
        return ge_fail_memory(err);
    }
    *memory = pinned->mapped + -(uintptr_t)pinned->mapped % ALIGNMENT;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&all_pinned, pinned, link);
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Needs the lock. */
static struct pinned *find_pinned(const void *address)
{
    struct pinned *pinned = LIST_FIRST(&all_pinned);
    while (pinned && (uintptr_t)address - (uintptr_t)pinned->mapped >= pinned->size)
        pinned = LIST_NEXT(pinned, link);
    return pinned;
}

bool ge_cl_is_pinned(const void *address)
{
    pthread_mutex_lock(&lock);
    bool found = find_pinned(address);
    pthread_mutex_unlock(&lock);
    return found;
}

void ge_cl_free_pinned(const struct ge_device *device, void *memory, size_t size)
{
    (void)device, (void)size;
    pthread_mutex_lock(&lock);
    struct pinned *pinned = find_pinned(memory);
    if (pinned)
        LIST_REMOVE(pinned, link);
    pthread_mutex_unlock(&lock);
    if (pinned && pinned->buffer) {
        cl_command_queue queue = pinned->device->queue;
        ge_cl.EnqueueUnmapMemObject(queue, pinned->buffer, pinned->mapped, 0, NULL, NULL);
        ge_cl.Finish(queue);
        ge_cl.ReleaseMemObject(pinned->buffer);
    } else if (pinned) {
        ge_pages_free(pinned->mapped, pinned->size);
    }
    free(pinned);
}
