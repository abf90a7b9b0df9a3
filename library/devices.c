#include "library/devices.h"

#include <stdio.h>
#include <time.h>

#include "base/system.h"
#include "kernels/pack/device_arrays.h"

#define SPIN 200e-6        /* seconds: about as long as the shortest sleep takes */
#define LONGEST_PAUSE 2e-3 /* between looks at a busy stream */

static int refuse_device(struct ge_engine *engine, int device, const char *name,
                         struct ge_error *err)
{
    struct ge_engine_info info;
    ge_engine_info(engine, &info);
    return ge_fail(err, GE_ERR_DEVICE,
                   "%s is on GPU %d, which this engine does not have: it is %s; copy the array to "
                   "the host, or open an engine with devices = %d",
                   name, device, info.choice, device);
}

static const char *place_name(char text[16], int device)
{
    snprintf(text, 16, "GPU %d", device);
    return device == GE_ON_HOST ? "the host" : text;
}

int ge_check_array_device(struct ge_engine *engine, const struct ge_array *array,
                          const struct ge_strided *strided, size_t size, const char *name,
                          struct ge_error *err)
{
    const struct ge_device *gpu = ge_engine_gpu(engine, array->device);
    if (!gpu)
        return array->device == GE_ON_HOST ? 0 : refuse_device(engine, array->device, name, err);
    struct ge_extent extent = ge_strided_extent(strided, array, size);
    const char *data = strided->data;
    int first, last;
    /* A GPU that is out of service must not stop the others from taking the host's arrays. */
    if (gpu->backend->use(gpu, err) ||
        ge_device_arrays()->locate(data - ((uintptr_t)data - extent.first), &first, err) ||
        ge_device_arrays()->locate(data + (extent.last - (uintptr_t)data), &last, err))
        return array->device == GE_ON_HOST ? 0 : (int)err->status;
    char said[16], found[16];
    if (first != last)
        return ge_fail(err, GE_ERR_USAGE,
                       "%s reaches outside its memory; check its shape and strides", name);
    if (first != array->device && first != GE_MANAGED)
        return ge_fail(err, GE_ERR_USAGE, "%s is said to be on %s, but is on %s; give that device",
                       name, place_name(said, array->device), place_name(found, first));
    return 0;
}

int ge_fence_set(struct ge_fence *fence, const struct ge_device *gpu, void *stream,
                 struct ge_error *err)
{
    fence->gpu = gpu;
    int status = gpu->backend->use(gpu, err);
    return status ? status : ge_device_arrays()->set_fence(&fence->event, stream, err);
}

/* The host waits, and not the engine's streams, which other jobs share. */
int ge_fence_wait(struct ge_fence *fence, const struct ge_progress *progress, struct ge_error *err)
{
    if (!fence->event)
        return 0;
    double start = ge_now();
    bool reached = false;
    int status = fence->gpu->backend->use(fence->gpu, err);
    while (!status && !(status = ge_device_arrays()->poll_fence(fence->event, &reached, err)) &&
           !reached) {
        double waited = ge_now() - start;
        if (progress->cancel)
            status = ge_fail_cancelled(err);
        else if (waited > SPIN)
            nanosleep(&(struct timespec){0, (long)(1e9 * GE_MIN(waited / 32, LONGEST_PAUSE))},
                      NULL);
    }
    ge_fence_clear(fence);
    return status;
}

void ge_fence_clear(struct ge_fence *fence)
{
    if (fence->event)
        ge_device_arrays()->free_fence(fence->event);
    fence->event = NULL;
}
