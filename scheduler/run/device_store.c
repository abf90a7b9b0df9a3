/* What a pass stores, kept on the one GPU that runs the job. */
#include <stdlib.h>

#include "scheduler/plan/stripes.h"
#include "scheduler/run/active_job.h"

/* The host has no copy, so the job must start again. */
static int read_lost(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    (void)store, (void)patch;
    return ge_fail(err, GE_ERR_DEVICE, "the GPU that held a stored result is out of service");
}

int ge_open_device_store(struct ge_active_job *job, struct ge_owned_store *owned,
                         const struct ge_store *shape, struct ge_error *err)
{
    static struct ge_store nowhere = {.read = read_lost};
    struct ge_stripe *stripe = calloc(1, sizeof *stripe);
    if (!stripe)
        return ge_fail_memory(err);
    struct ge_rect whole = {0, 0, shape->width, shape->height};
    size_t pitch = (size_t)ge_image_pitch(whole.w);
    stripe->own = stripe->with_halo = whole;
    stripe->planes = (struct ge_patch){
        .rect = whole, .planes = shape->planes, .pitch = pitch, .stride = pitch * (size_t)whole.h};
    stripe->gpu = job->store_gpu;
    stripe->downloader = ge_thread_pool_downloader(job->thread_pool, stripe->gpu);
    if (ge_resident_open(&owned->resident, shape, &nowhere, stripe, 1, 1, err))
        return (int)err->status;
    owned->resident->end = 1;
    owned->store = &owned->resident->store;
    int status =
        ge_buffer_take(&stripe->memory, ge_thread_pool_buffers(job->thread_pool, stripe->gpu),
                       ge_stripe_bytes(stripe, shape->type), err);
    stripe->planes.data = stripe->memory.data;
    return status;
}
