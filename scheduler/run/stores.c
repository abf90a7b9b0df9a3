/* Opens a job's stores: the input's, after reading it in order if it must be, and the spills. */
#include <stdlib.h>

#include "base/system.h"
#include "scheduler/run/active_job.h"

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
        job->source.store, copy, {.rect = job->chain.whole, .planes = ge_scene_planes(scene)}};
    return ge_run_on_host(job, read_chunks, &read, scene->sequential ? 1 : ge_chunk_count(scene),
                          copy ? ge_chunk_bytes(scene) : sizeof(float), 0, err);
}

int ge_open_input_store(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_plan *plan = &job->plan;
    struct ge_owned_store *source = &job->source, copy = {0};
    if (ge_buffer_take(&source->memory, &job->engine->job_buffers, plan->cache_bytes, err) ||
        ge_cache_open(&source->store, job->chain.scene, decode_chunk, job, source->memory.data,
                      plan->cache_bytes, plan->decoders, err))
        return (int)err->status;
    if (plan->reading != GE_READ_COPY)
        return job->chain.scene->sequential ? read_whole(job, NULL, err) : 0;

    int status = ge_open_spill(job, &copy, source->store, false, err);
    if (!status)
        status = read_whole(job, copy.store, err);
    ge_owned_store_close(source);
    *source = copy;
    return status;
}

int ge_open_resident(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_source *source = job->spec->source;
    struct ge_striping striping;
    bool on_gpus = ge_engine_reserve_scene(job, &striping);
    job->decoder = on_gpus ? GE_DECODER_DEVICE : GE_DECODER_HOST;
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
    int status = ge_resident_open(&job->resident, job->source.store, stripe, striping.stripes,
                                  striping.each_round, err);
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
