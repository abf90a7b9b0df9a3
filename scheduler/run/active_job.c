/* The life of a job in the engine up to its first pass, for a file or a viewer. */
#include "scheduler/run/active_job.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/pack/opencl.h"
#include "kernels/step.h"
#include "scheduler/fill/fill.h"

struct ge_active_job *ge_active_job_new(struct ge_engine *engine, struct ge_thread_pool *pool,
                                        const struct ge_job_spec *spec)
{
    struct ge_active_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->engine = engine;
    job->thread_pool = pool;
    job->spec = spec;
    job->progress = spec->progress;
    job->decoder = GE_DECODER_HOST;

    pthread_mutex_init(&job->lock, NULL);
    for (int i = 0; i < engine->gpu_count; i++)
        pthread_mutex_init(&job->mirror[i].lock, NULL);
    return job;
}

static void drop_tables(struct ge_active_job *job)
{
    ge_buffer_give(&job->tables);
    ge_buffer_give(&job->summary);
    for (int i = 0; i < job->engine->gpu_count; i++) {
        ge_buffer_give(&job->mirror[i].memory);
        job->mirror[i].ready = 0;
        job->mirror[i].made = 0;
    }
}

void ge_active_job_free(struct ge_active_job *job)
{
    ge_jpeg2000_switch(job, false);
    ge_close_resident(job);
    ge_owned_store_close(&job->source);
    ge_owned_store_close(&job->stored);
    ge_owned_store_close(&job->carried);
    drop_tables(job);
    ge_fill_close(job->fill);
    ge_engine_release(job);
    ge_tags_free(&job->tags);
    ge_chain_free(&job->chain);
    free(job->thumbnails.picture[GE_BEFORE].samples);
    free(job->thumbnails.picture[GE_AFTER].samples);
    free(job->range);
    free(job->corners);
    for (int i = 0; i < job->engine->gpu_count; i++)
        pthread_mutex_destroy(&job->mirror[i].lock);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

static int prepare_steps(const struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_engine *engine = job->engine;
    bool cpu = job->plan.budget.backend->is_host;
    int status = 0;
    for (int gpu = 0; gpu < (cpu ? 1 : engine->gpu_count); gpu++)
        for (int i = 0; i < job->chain.count && !status; i++)
            status =
                ge_step_prepare(&job->chain.step[i], cpu ? &engine->cpu : &engine->gpu[gpu], err);
    return status;
}

int ge_active_job_plan(struct ge_active_job *job, const struct ge_scene *scene,
                       struct ge_viewing viewing, const struct ge_budget *budget,
                       struct ge_size tile, struct ge_error *err)
{
    const struct ge_job_spec *spec = job->spec;
    viewing.array = spec->array;
    drop_tables(job);
    ge_chain_free(&job->chain);
    if (ge_chain_make_for(&job->chain, spec->recipe, scene, viewing, ge_plan_table_budget(budget),
                          spec->warnings, err) ||
        ge_plan_make(&job->plan, &job->chain, budget, tile, err))
        return viewing.shrink ? (int)err->status : ge_error_prefix(err, scene->name);
    struct ge_writer_spec output = ge_plan_writer_spec(&job->plan, spec->name);
    int status = viewing.shrink || viewing.array ? 0 : ge_writer_check(&output, err);
    return status ? status : prepare_steps(job, err);
}

/* So that no worker waits for a compiler. A worker meets a failure again, and then its device can
 * be blamed, and the others carry on. */
static void build_kernels(const struct ge_active_job *job)
{
    const struct ge_backend *backend = job->plan.budget.backend;
    const struct ge_scene *scene = job->chain.scene;
    struct ge_error ignored;
    for (int gpu = 0; backend->prepare && gpu < job->engine->gpu_count; gpu++) {
        const struct ge_device *device = &job->engine->gpu[gpu];
        for (int i = 0; backend->kind == GE_OPENCL && scene->resampled && i < scene->bands; i++)
            if (scene->placement[i].resampled &&
                ge_resample_build_opencl(device, scene->placement[i].method, &ignored))
                break;
        for (int i = 0; i < job->chain.count && !job->progress->cancel; i++)
            backend->prepare(device, &job->chain.step[i], &ignored);
    }
}

int ge_load_steps(struct ge_active_job *job, struct ge_error *err)
{
    if (job->chain.seeks_fill && job->fill->count) {
        ge_chain_mask(&job->chain, job->fill);
        ge_fill_warn(job->fill, job->spec->warnings);
    }
    memset(job->tables.data, 0, job->chain.constants_end * sizeof(float));
    job->tables_ready = job->chain.constants_end;
    if (ge_chain_load(&job->chain, job->range, (float *)job->tables.data, err))
        return ge_error_prefix(err, job->chain.scene->name);
    build_kernels(job);
    return 0;
}

int ge_active_job_prepare(struct ge_active_job *job, struct ge_error *err)
{
    struct ge_buffer_pool *buffers = &job->engine->job_buffers;
    if (ge_buffer_take(&job->tables, buffers, job->chain.tables_end * sizeof(float), err) ||
        ge_buffer_take(&job->summary, buffers, job->plan.summary_bytes, err))
        return (int)err->status;
    ge_jpeg2000_switch(job, ge_jpeg2000_suits(job));
    if (!job->source.store && ge_open_input_store(job, err)) {
        ge_owned_store_close(&job->source); /* a cancel may have left it half read */
        return (int)err->status;
    }
    ge_engine_trim(job->engine); /* only now, so that this job has had its pick of the buffers */
    if (ge_open_resident(job, err) || (!job->surveyed && ge_survey_input(job, err)))
        return (int)err->status;
    job->surveyed = true;
    job->chain.hides_uncounted &= !job->all_uncounted;
    return ge_load_steps(job, err);
}
