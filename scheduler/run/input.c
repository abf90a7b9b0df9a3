/* Makes the source readable by tiles: through the cache, after reading it in order if it must be.
 */
#include "base/system.h"
#include "scheduler/run/run.h"

struct reading {
    struct ge_run *run;
    struct ge_store *copy; /* NULL to fill the cache only */
    struct ge_patch all;
};

static int read_chunk(const struct reading *reading, int64_t index, char *buffer,
                      struct ge_error *err)
{
    struct ge_run *run = reading->run;
    struct ge_store *cache = run->source.store;
    struct ge_patch chunk;
    ge_store_chunk(cache, &reading->all, index, &chunk);
    chunk.data = buffer;
    if (!reading->copy) { /* asking for one sample decodes them all */
        chunk.rect.w = chunk.rect.h = 1;
        chunk.planes = 1;
    }
    double start = ge_now();
    int status = cache->read(cache, &chunk, err);
    if (!status && reading->copy)
        status = reading->copy->write(reading->copy, &chunk, err);
    ge_run_add_time(run, &run->host_read, ge_now() - start);
    return status;
}

static int read_one(struct ge_task *task, struct ge_error *err)
{
    return read_chunk(task->batch->context, task->index, task->host.data, err);
}

static int read_in_order(struct ge_task *task, struct ge_error *err)
{
    const struct reading *reading = task->batch->context;
    struct ge_progress *progress = reading->run->progress;
    int64_t count = ge_store_chunks(reading->run->source.store, &reading->all);
    for (int64_t index = 0; index < count; index++) {
        if (progress->cancel)
            return ge_fail(err, GE_ERR_CANCELLED, "cancelled");
        int status = read_chunk(reading, index, task->host.data, err);
        if (status)
            return status;
        progress->beats++;
    }
    return 0;
}

static int read_whole(struct ge_run *run, struct ge_store *copy, struct ge_error *err)
{
    static const struct ge_task_ops parallel = {.load = read_one}, serial = {.load = read_in_order};
    const struct ge_scene *scene = run->chain.scene;
    struct reading reading = {
        run, copy, {.rect = run->chain.whole, .planes = ge_scene_planes(scene)}};
    struct ge_batch batch = {
        .ops = scene->sequential ? &serial : &parallel,
        .context = &reading,
        .count = scene->sequential ? 1 : ge_chunk_count(scene),
        .host_bytes = copy ? ge_chunk_bytes(scene) : sizeof(float),
    };
    return ge_run_batch(run, &batch, 0, err);
}

int ge_run_open_source(struct ge_run *run, struct ge_error *err)
{
    const struct ge_plan *plan = &run->plan;
    struct ge_held_store *source = &run->source, copy = {0};
    int status = ge_buffer_take(&source->memory, &run->engine->job_pool, plan->cache_bytes, err);
    if (!status)
        status = ge_cache_open(&source->store, run->job->source, source->memory.data,
                               plan->cache_bytes, plan->decoders, err);
    if (status)
        return status;
    if (plan->reading != GE_READ_COPY)
        return run->chain.scene->sequential ? read_whole(run, NULL, err) : 0;

    status = ge_run_open_spill(run, &copy, source->store, false, err);
    if (!status)
        status = read_whole(run, copy.store, err);
    run->copying = ge_run_decoding(run);
    ge_held_store_close(source);
    *source = copy;
    return status;
}

double ge_run_decoding(const struct ge_run *run)
{
    struct ge_store *store = run->source.store;
    double seconds = run->copying;
    if (store && !store->write)
        ge_cache_decoded(store, &seconds);
    return seconds;
}
