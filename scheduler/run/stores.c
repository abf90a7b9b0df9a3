/* Opens a job's stores: the input's, after reading it in order if it must be, and the spills. */
#include <stdlib.h>

#include "base/system.h"
#include "base/thread.h"
#include "io/remote/transfer.h"
#include "scheduler/run/device_input.h"
#include "scheduler/store/array.h"
#include "scheduler/store/placed.h"

int ge_open_spill(struct ge_active_job *job, struct ge_owned_store *owned,
                  const struct ge_store *shape, bool in_memory, struct ge_error *err)
{
    size_t bytes = ge_spill_bytes(shape);
    int status =
        ge_buffer_take(&owned->memory, &job->engine->job_buffers, in_memory ? bytes : 0, err);
    if (status)
        return status;
    return ge_spill_open(&owned->store, shape, owned->memory.data, job->spec->scratch_dir, err);
}

void ge_owned_store_close(struct ge_owned_store *owned)
{
    ge_store_close(owned->store);
    owned->store = NULL;
    owned->resident = NULL;
    ge_buffer_give(&owned->memory);
}

static int decode_chunk(void *context, const struct ge_patch *chunk, struct ge_error *err)
{
    struct ge_active_job *job = context;
    double start = ge_thread_time();
    int status = ge_thread_pool_beat(err); /* one tile may need thousands of slow chunks */
    if (!status)
        status = ge_decode_chunk(job->spec->source, chunk, err);
    ge_add_seconds(job, &job->decoding, ge_thread_time() - start);
    return status;
}

struct whole_read {
    struct ge_store *cache;
    struct ge_store *copy; /* NULL to fill the cache only */
    struct ge_patch all;
};

/* Each task takes every so many chunks, so that a single task takes them all in order. */
static int read_chunks(struct ge_task *task, struct ge_error *err)
{
    const struct whole_read *read = task->group->context;
    int64_t count = ge_store_chunks(read->cache, &read->all);
    for (int64_t index = task->index; index < count; index += task->group->count) {
        struct ge_patch chunk;
        ge_store_chunk(read->cache, &read->all, index, &chunk);
        chunk.data = task->host.data;
        if (!read->copy) /* asking for one sample decodes them all */
            chunk.rect.w = chunk.rect.h = chunk.planes = 1;
        if (read->cache->read(read->cache, &chunk, err) ||
            (read->copy && read->copy->write(read->copy, &chunk, err)))
            return (int)err->status;
    }
    return 0;
}

static int read_whole(struct ge_active_job *job, struct ge_store *copy, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    struct whole_read read = {
        job->source.store, copy, {.rect = GE_ALL_PIXELS, .planes = ge_scene_planes(scene)}};
    return ge_run_on_host(job, read_chunks, &read, scene->sequential ? 1 : ge_chunk_count(scene),
                          copy ? ge_chunk_bytes(scene) : sizeof(float), 0, err);
}

struct prefetch {
    struct ge_active_job *job;
    _Atomic int64_t next;
    atomic_bool failed; /* the read that needs the chunk will say why */
};

static void *prefetch_chunks(void *argument)
{
    struct prefetch *prefetch = argument;
    const struct ge_active_job *job = prefetch->job;
    struct ge_store *cache = job->source.store;
    struct ge_patch chunk, all = {.rect = GE_ALL_PIXELS, .planes = cache->planes};
    struct ge_error ignored;
    float sample;
    ge_transfers_watch(&job->progress->cancel);
    for (int64_t index; !prefetch->failed && !job->progress->cancel &&
                        (index = prefetch->next++) < ge_store_chunks(cache, &all);
         job->progress->beats++) {
        ge_store_chunk(cache, &all, index, &chunk);
        chunk.data = &sample;
        chunk.rect.w = chunk.rect.h = chunk.planes = 1;
        if (cache->read(cache, &chunk, &ignored))
            prefetch->failed = true;
    }
    return NULL;
}

/* Fills the cache on threads of its own, since they mostly wait for a GPU. */
static void prefetch_whole(struct ge_active_job *job, int count)
{
    struct prefetch prefetch = {.job = job};
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    struct ge_error ignored;
    int started = 0;
    while (threads && started < count &&
           !ge_thread_start(&threads[started], "prefetch", prefetch_chunks, &prefetch, &ignored))
        started++;
    while (started)
        pthread_join(threads[--started], NULL);
    free(threads);
}

static int open_unplaced(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_plan *plan = &job->plan;
    struct ge_owned_store *source = &job->source, copy = {0};
    int prefetchers =
        job->offloads_jpeg2000 && plan->reading == GE_READ_KEEP && !job->chain.scene->sequential
            ? (int)GE_MIN(ge_jpeg2000_decoders(job->engine->jpeg2000),
                          ge_chunk_count(job->chain.scene))
            : 0;
    if (ge_buffer_take(&source->memory, &job->engine->job_buffers, plan->cache_bytes, err) ||
        ge_cache_open(&source->store, job->chain.scene, decode_chunk, job, source->memory.data,
                      plan->cache_bytes, GE_MAX(plan->decoders, prefetchers), err))
        return (int)err->status;
    if (prefetchers) {
        double start = ge_now();
        prefetch_whole(job, prefetchers);
        job->host_read += (ge_now() - start) * plan->budget.threads;
    }
    if (plan->reading != GE_READ_COPY)
        return job->chain.scene->sequential ? read_whole(job, NULL, err) : 0;

    int status = ge_open_spill(job, &copy, source->store, false, err);
    if (!status)
        status = read_whole(job, copy.store, err);
    ge_owned_store_close(source);
    *source = copy;
    return status;
}

int ge_open_input_store(struct ge_active_job *job, struct ge_error *err)
{
    if (ge_array_on_device(job->chain.scene->array))
        return ge_open_device_array(job, err);
    if (job->chain.scene->array)
        return ge_array_store_open(&job->source.store, job->spec->source, err);
    int status = open_unplaced(job, err);
    return status ? status : ge_place_store(&job->source.store, job->chain.scene, err);
}

int ge_open_resident(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_source *source = job->spec->source;
    struct ge_striping striping;
    bool on_gpus = ge_engine_reserve_scene(job, &striping);
    job->decoder = on_gpus || job->offloads_jpeg2000 ? GE_DECODER_DEVICE : GE_DECODER_HOST;
    if (ge_array_on_device(job->chain.scene->array))
        return ge_settle_device_array(job, err);
    if (!on_gpus)
        return 0;
    struct ge_stripe *stripe = calloc((size_t)striping.stripes, sizeof *stripe);
    if (!stripe)
        return ge_fail_memory(err);
    for (int i = 0; i < striping.stripes; i++) {
        stripe[i] = ge_plan_stripe(&job->plan, source, striping.height, i);
        stripe[i].gpu = striping.gpu[i % striping.gpus];
        stripe[i].downloader = ge_thread_pool_downloader(job->thread_pool, stripe[i].gpu);
    }
    int status = ge_resident_open(&job->resident, job->source.store, job->source.store, stripe,
                                  striping.stripes, striping.each_round, err);
    if (status)
        return status;
    job->source.store = &job->resident->store;
    return ge_decode_round(job, 0, &(struct ge_rect){0}, err);
}

void ge_close_resident(struct ge_active_job *job)
{
    if (job->resident) {
        job->source.store = job->resident->host;
        ge_store_close(&job->resident->store);
        job->resident = NULL;
    }
    ge_engine_release_scene(job);
}
