/* A GeoTIFF has one nodata value for all its bands. Where the input's bands have different ones,
 * or masks of their own, the samples are searched for a value that none of the valid ones has. */

#include <math.h>
#include <stdlib.h>

#include "scheduler/run/active_job.h"

enum { LEAST = INT16_MIN, VALUES = UINT16_MAX - INT16_MIN + 1 };

struct spare_search {
    struct ge_source *source;
    struct ge_store *array; /* to read in place of the source, which then has no chunks; or NULL */
    atomic_bool taken[VALUES];
};

static void note_row(struct spare_search *search, const void *row, int count, int band)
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

/* Each task takes every so many chunks, so that a single task takes them all in order. */
static int search_chunks(struct ge_task *task, struct ge_error *err)
{
    struct spare_search *search = task->group->context;
    const struct ge_scene *scene = ge_source_scene(search->source);
    struct ge_store shape = ge_scene_shape(scene);
    struct ge_patch all = {.rect = GE_ALL_PIXELS, .planes = shape.planes}, chunk;
    for (int64_t index = task->index; index < ge_chunk_count(scene); index += task->group->count) {
        ge_store_chunk(&shape, &all, index, &chunk);
        chunk.data = task->host.data;
        if (ge_thread_pool_beat(err) ||
            (search->array ? search->array->read(search->array, &chunk, err)
                           : ge_decode_chunk(search->source, &chunk, err)))
            return (int)err->status;
        for (int i = 0; i < GE_MIN(chunk.planes, scene->bands - chunk.plane); i++)
            for (size_t y = 0; y < (size_t)chunk.rect.h; y++)
                note_row(search,
                         task->host.data + ((size_t)i * chunk.stride + y * chunk.pitch) *
                                               ge_type_size(scene->type),
                         chunk.rect.w, chunk.plane + i);
    }
    return 0;
}

static bool is_spare(const struct spare_search *search, enum ge_type type, float value)
{
    return value >= ge_type_min(type) && value <= ge_type_max(type) &&
           !search->taken[(int)value - LEAST];
}

/* A band's own nodata is best, and then an end of the type's range. NaN if there is none. */
static float choose_spare(const struct spare_search *search, enum ge_type type)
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

static int find_spare(struct ge_active_job *job, float *spare, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    if (scene->array && ge_open_input_store(job, err))
        return (int)err->status;
    struct spare_search *search = calloc(1, sizeof *search);
    if (!search)
        return ge_fail_memory(err);
    search->source = job->spec->source;
    search->array = job->source.store;
    int status = ge_run_on_host(job, search_chunks, search, job->plan.decoders,
                                ge_chunk_bytes(scene), 0, err);
    if (!status)
        *spare = choose_spare(search, job->chain.format.type);
    free(search);
    return status;
}

static int unify_nodata(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    enum ge_type type = job->chain.format.type, own = scene->sample_type;
    bool holds = type == own || type == GE_FLOAT32 || own == GE_UINT8;
    if (job->chain.rescale || !holds) /* the settings ask for other values */
        return 0;
    float spare = NAN;
    if (type != GE_FLOAT32 && (ge_engine_admit(job, err) || find_spare(job, &spare, err)))
        return ge_error_prefix(err, scene->name);
    if (type != GE_FLOAT32 && isnan(spare)) {
        enum ge_type wider = type == GE_UINT8 ? GE_UINT16 : GE_FLOAT32;
        if (job->chain.settings->output.type != GE_TYPE_SAME)
            return ge_fail(err, GE_ERR_SCENE,
                           "%s: its valid samples take every value of %s, which leaves none for "
                           "nodata; set output.type = same to get %s",
                           scene->name, ge_type_name(type), ge_type_name(wider));
        own = wider;
        spare = wider == GE_UINT16 ? UINT16_MAX : NAN;
    }
    ge_source_set_spare(job->spec->source, own, spare);
    return 0;
}

bool ge_start_conversion(const struct ge_job_spec *spec)
{
    const struct ge_settings *settings = &spec->recipe->settings;
    if (spec->recipe->count || settings->input.transform != GE_TRANSFORM_NONE)
        return false;
    if (settings->output.type == GE_TYPE_SAME)
        ge_source_forbid_rounding(spec->source);
    return ge_source_scene(spec->source)->nodata_differs &&
           !(spec->array && spec->array->mask.data) &&
           !ge_is_lossy(settings->output.format, settings->output.compress);
}

int ge_make_lossless(struct ge_engine *engine, const struct ge_job_spec *spec, struct ge_error *err)
{
    const struct ge_settings *settings = &spec->recipe->settings;
    const struct ge_scene *scene = ge_source_scene(spec->source);
    if (!ge_start_conversion(spec))
        return 0;
    struct ge_active_job *job = ge_active_job_new(engine, engine->thread_pool, spec);
    if (!job)
        return ge_fail_memory(err);
    struct ge_budget budget = ge_engine_budget(engine);
    int status =
        ge_active_job_plan(job, scene, (struct ge_viewing){0}, &budget, settings->engine.tile, err);
    if (!status)
        status = unify_nodata(job, err);
    ge_active_job_free(job);
    return status;
}
