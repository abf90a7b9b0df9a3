/* A GeoTIFF has one nodata value for all its bands. Where the input's bands have different ones,
 * or masks of their own, the samples are searched for a value that none of the valid ones has. */
#include "scheduler/plan/lossless.h"

#include <math.h>
#include <stdlib.h>

#include "scheduler/run/run.h"

enum { LEAST = INT16_MIN, VALUES = UINT16_MAX - INT16_MIN + 1 };

struct search {
    struct ge_source *source;
    int columns, rows;
    int64_t chunks;
    atomic_bool taken[VALUES];
};

static void note_row(struct search *search, const void *row, int count, int band)
{
    const struct ge_scene *scene = ge_source_scene(search->source);
    for (int x = 0; x < count; x++) {
        float value = ge_sample_at(row, scene->type, (size_t)x);
        if (isnan(value) || value == scene->nodata[band])
            continue;
        atomic_bool *taken = &search->taken[(int)value - LEAST];
        if (!atomic_load_explicit(taken, memory_order_relaxed))
            atomic_store_explicit(taken, true, memory_order_relaxed);
    }
}

static int search_chunk(struct search *search, int64_t index, char *samples, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(search->source);
    int column = (int)(index % search->columns),
        row = (int)(index / search->columns % search->rows);
    int layer = (int)(index / search->columns / search->rows), first = layer * scene->chunk_planes;
    int status = ge_source_read(search->source, column, row, layer, samples, err);
    int w = GE_MIN(scene->chunk_w, scene->width - column * scene->chunk_w);
    int h = GE_MIN(scene->chunk_h, scene->height - row * scene->chunk_h);
    size_t pitch = (size_t)scene->chunk_w * ge_type_size(scene->type);
    for (int i = 0; !status && i < GE_MIN(scene->chunk_planes, scene->bands - first); i++)
        for (int y = 0; y < h; y++)
            note_row(search, samples + ((size_t)i * (size_t)scene->chunk_h + (size_t)y) * pitch, w,
                     first + i);
    return status;
}

/* Each task takes every so many chunks, so that a single task takes them all in order. */
static int search_chunks(struct ge_task *task, struct ge_error *err)
{
    struct search *search = task->batch->context;
    int status = 0;
    for (int64_t i = task->index; !status && i < search->chunks; i += task->batch->count) {
        status = ge_crew_beat(err);
        if (!status)
            status = search_chunk(search, i, task->host.data, err);
    }
    return status;
}

static bool is_spare(const struct search *search, enum ge_type type, float value)
{
    return value >= ge_type_min(type) && value <= ge_type_max(type) &&
           !search->taken[(int)value - LEAST];
}

/* A band's own nodata is best, and then an end of the type's range. NaN if there is none. */
static float choose_spare(const struct search *search, enum ge_type type)
{
    const struct ge_scene *scene = ge_source_scene(search->source);
    for (int band = 0; band < scene->bands; band++)
        if (is_spare(search, type, scene->nodata[band]))
            return scene->nodata[band];
    if (is_spare(search, type, ge_type_min(type)))
        return ge_type_min(type);
    for (int value = (int)ge_type_max(type); value > (int)ge_type_min(type); value--)
        if (is_spare(search, type, (float)value))
            return (float)value;
    return NAN;
}

static int find_spare(struct ge_run *run, float *spare, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.load = search_chunks};
    const struct ge_scene *scene = run->chain.scene;
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return ge_fail_memory(err);
    search->source = run->job->source;
    search->columns = GE_DIV_UP(scene->width, scene->chunk_w);
    search->rows = GE_DIV_UP(scene->height, scene->chunk_h);
    search->chunks = ge_chunk_count(scene);
    struct ge_batch batch = {
        .ops = &ops,
        .context = search,
        .count = scene->sequential ? 1 : GE_MIN(run->plan.decoders, search->chunks),
        .host_bytes = ge_chunk_bytes(scene),
    };
    int status = ge_run_batch(run, &batch, 0, err);
    if (!status)
        *spare = choose_spare(search, run->chain.format.type);
    free(search);
    return status;
}

static int unify_nodata(struct ge_run *run, struct ge_error *err)
{
    const struct ge_scene *scene = run->chain.scene;
    enum ge_type type = run->chain.format.type, own = scene->sample_type;
    bool holds = type == own || type == GE_FLOAT32 || own == GE_UINT8;
    if (run->chain.rescale || !holds) /* the settings ask for other values */
        return 0;
    float spare = NAN;
    if (type != GE_FLOAT32 &&
        (ge_plan_make(&run->plan, &run->chain, &run->engine->budget, (struct ge_size){0}, err) ||
         ge_engine_admit(run, err) || find_spare(run, &spare, err)))
        return ge_error_prefix(err, scene->name);
    if (type != GE_FLOAT32 && isnan(spare)) {
        enum ge_type wider = type == GE_UINT8 ? GE_UINT16 : GE_FLOAT32;
        if (run->chain.settings->output.type != GE_TYPE_SAME)
            return ge_fail(err, GE_ERR_SCENE,
                           "%s: its valid samples take every value of %s, which leaves none for "
                           "nodata; set output.type = same to get %s",
                           scene->name, ge_type_name(type), ge_type_name(wider));
        own = wider;
        spare = wider == GE_UINT16 ? UINT16_MAX : NAN;
    }
    ge_source_set_spare(run->job->source, own, spare);
    return 0;
}

int ge_make_lossless(struct ge_engine *engine, const struct ge_job_spec *job, struct ge_error *err)
{
    const struct ge_settings *settings = &job->recipe->settings;
    const struct ge_scene *scene = ge_source_scene(job->source);
    if (job->recipe->count || settings->input.transform != GE_TRANSFORM_NONE)
        return 0;
    if (settings->output.type == GE_TYPE_SAME)
        ge_source_forbid_rounding(job->source);
    if (!scene->nodata_differs)
        return 0;
    struct ge_run *run = ge_run_new(engine, engine->crew, job);
    if (!run)
        return ge_fail_memory(err);
    int status = ge_chain_make(&run->chain, job->recipe, scene,
                               ge_plan_table_budget(&engine->budget), job->warnings, err)
                     ? ge_error_prefix(err, scene->name)
                     : unify_nodata(run, err);
    ge_run_free(run);
    return status;
}
