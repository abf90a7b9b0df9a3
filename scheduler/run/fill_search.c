/* The steps of the search for undeclared fill that read single places of the scene. */
#include <stdlib.h>

#include "scheduler/fill/fill.h"
#include "scheduler/run/active_job.h"

struct fill_search {
    struct ge_active_job *job;
    struct ge_patch bands; /* those to judge; or in `data`, each plane's corners */
};

static int read_corner(struct ge_task *task, struct ge_error *err)
{
    const struct fill_search *search = task->group->context;
    struct ge_store *store = search->job->source.store;
    struct ge_patch patch = {
        .data = (char *)search->bands.data + (size_t)task->index * ge_type_size(store->type),
        .rect = {task->index & 1 ? store->width - 1 : 0, task->index & 2 ? store->height - 1 : 0, 1,
                 1},
        .planes = store->planes,
        .stride = GE_CORNERS,
    };
    return store->read(store, &patch, err);
}

int ge_start_fill_search(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    if (job->fill && job->fill->finished)
        return 0;
    ge_fill_close(job->fill);
    job->fill = NULL;
    struct fill_search search = {.job = job};
    int status = 0;
    if (ge_may_have_collar(scene) && !job->corners) {
        search.bands.data = calloc((size_t)ge_scene_planes(scene), GE_CORNERS * sizeof(float));
        status = search.bands.data
                     ? ge_run_on_host(job, read_corner, &search, GE_CORNERS, 0, 0, err)
                     : ge_fail_memory(err);
    }
    if (!status)
        status = ge_fill_open(&job->fill, scene, job->corners ? job->corners : search.bands.data,
                              &job->engine->job_buffers, err);
    free(search.bands.data);
    return status;
}

/* A store of one patch in memory. */
struct fetched_area {
    struct ge_store store;
    struct ge_patch samples;
};

static int read_fetched(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    (void)err;
    ge_patch_copy(patch, &((struct fetched_area *)store)->samples, store->type);
    return 0;
}

/* Each read from a GPU is a round trip, so the probes in `rect` share one. */
static int probe_in_one_read(struct ge_collar *collar, struct ge_store *store, int band,
                             struct ge_rect rect, void *buffer, struct ge_error *err)
{
    struct ge_rect area = ge_collar_probed_area(collar, rect);
    if (ge_rect_empty(area))
        return 0;
    struct fetched_area fetched = {{.type = store->type, .read = read_fetched},
                                   {buffer, area, band, 1, .pitch = (size_t)area.w}};
    int status = store->read(store, &fetched.samples, err);
    return status ? status : ge_collar_probe(collar, &fetched.store, band, rect, err);
}

/* By chunks, so that a scene which does not fit the cache is decoded at most once more. */
static int probe_chunk(struct ge_task *task, struct ge_error *err)
{
    const struct fill_search *search = task->group->context;
    const struct ge_patch *all = &search->bands;
    struct ge_store *store = search->job->source.store;
    struct ge_patch chunk;
    ge_store_chunk(store, all, task->index, &chunk);
    int status = 0, end = GE_MIN(chunk.plane + chunk.planes, all->plane + all->planes);
    for (int band = GE_MAX(chunk.plane, all->plane); band < end && !status; band++) {
        struct ge_collar *collar = &search->job->fill->band[band].collar;
        status = search->job->resident
                     ? probe_in_one_read(collar, store, band, chunk.rect, task->host.data, err)
                     : ge_collar_probe(collar, store, band, chunk.rect, err);
    }
    return status;
}

static int judge_collar(struct ge_task *task, struct ge_error *err)
{
    const struct fill_search *search = task->group->context;
    return ge_fill_judge(search->job->fill, search->bands.plane + (int)task->index, err);
}

int ge_judge_fill(struct ge_active_job *job, int band, int bands, struct ge_error *err)
{
    bool undecided = false;
    for (int i = band; i < band + bands; i++)
        undecided |= ge_fill_find_sentinels(job->fill, i);
    if (!undecided)
        return 0;
    struct fill_search search = {job, {.rect = job->chain.whole, .plane = band, .planes = bands}};
    int64_t chunks = ge_store_chunks(job->source.store, &search.bands);
    size_t side = job->resident ? GE_RESIDENT_CHUNK + 2 * GE_PROBE_REACH : 0;
    int status =
        ge_run_on_host(job, probe_chunk, &search, chunks, sizeof(float) * side * side, 0, err);
    return status ? status : ge_run_on_host(job, judge_collar, &search, bands, 0, 0, err);
}
