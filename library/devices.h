/* A caller's arrays and streams on the engine's GPUs. Call these in a guest's scope. */
#ifndef GE_LIBRARY_DEVICES_H
#define GE_LIBRARY_DEVICES_H

#include "scheduler/engine.h"

/* Fails unless the engine has the array's device, and items of `size` at `strided` lie on it. */
int ge_check_array_device(struct ge_engine *engine, const struct ge_array *array,
                          const struct ge_strided *strided, size_t size, const char *name,
                          struct ge_error *err);

/* A place in a caller's stream. One that is zeroed has been reached. */
struct ge_fence {
    const struct ge_device *gpu;
    void *event;
};

int ge_fence_set(struct ge_fence *fence, const struct ge_device *gpu, void *stream,
                 struct ge_error *err);

/* Waits until the stream gets there, or the job is cancelled. Clears the fence either way. */
int ge_fence_wait(struct ge_fence *fence, const struct ge_progress *progress, struct ge_error *err);
void ge_fence_clear(struct ge_fence *fence);

#endif
