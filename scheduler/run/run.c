/* A run's own memory, and getting its steps ready. */
#include "scheduler/run/run.h"

#include <stdlib.h>
#include <string.h>

#include "scheduler/fill/fill.h"

const char *ge_job_scratch_dir(const struct ge_job_spec *job)
{
    const char *set = job->recipe->settings.engine.scratch_dir;
    return set && *set ? set : job->scratch_dir;
}

struct ge_run *ge_run_new(struct ge_engine *engine, struct ge_crew *crew,
                          const struct ge_job_spec *job)
{
    struct ge_run *run = calloc(1, sizeof *run);
    if (!run)
        return NULL;
    run->engine = engine;
    run->crew = crew;
    run->job = job;
    run->progress = job->progress;
    run->scratch_dir = ge_job_scratch_dir(job);
    pthread_mutex_init(&run->lock, NULL);
    for (int i = 0; i < engine->sites; i++)
        pthread_mutex_init(&run->mirror[i].lock, NULL);
    return run;
}

void ge_run_free(struct ge_run *run)
{
    ge_held_store_close(&run->source);
    ge_held_store_close(&run->stored);
    ge_held_store_close(&run->carried);
    ge_run_drop_tables(run);
    ge_fill_close(run->fill);
    ge_engine_release(run);
    ge_tags_free(&run->tags);
    ge_chain_free(&run->chain);
    free(run->thumbs.picture[GE_BEFORE].samples);
    free(run->thumbs.picture[GE_AFTER].samples);
    free(run->range);
    for (int i = 0; i < run->engine->sites; i++)
        pthread_mutex_destroy(&run->mirror[i].lock);
    pthread_mutex_destroy(&run->lock);
    free(run);
}

int ge_run_prepare_steps(const struct ge_run *run, struct ge_error *err)
{
    const struct ge_engine *engine = run->engine;
    return run->plan.budget.backend->is_host
               ? ge_chain_prepare(&run->chain, &engine->cpu, 1, err)
               : ge_chain_prepare(&run->chain, engine->site, engine->sites, err);
}

int ge_run_take_tables(struct ge_run *run, struct ge_error *err)
{
    struct ge_pool *pool = &run->engine->job_pool;
    int status = ge_buffer_take(&run->tables, pool, run->chain.tables_end * sizeof(float), err);
    return status ? status : ge_buffer_take(&run->summary, pool, run->plan.summary_bytes, err);
}

void ge_run_drop_tables(struct ge_run *run)
{
    ge_buffer_give(&run->tables);
    ge_buffer_give(&run->summary);
    for (int i = 0; i < run->engine->sites; i++) {
        ge_buffer_give(&run->mirror[i].memory);
        run->mirror[i].ready = 0;
    }
}

int ge_run_load_steps(struct ge_run *run, struct ge_error *err)
{
    if (run->chain.seeks_fill && run->fill->count) {
        ge_chain_mask(&run->chain, run->fill);
        ge_fill_warn(run->fill, run->job->warnings);
    }
    memset(run->tables.data, 0, run->chain.constants_end * sizeof(float));
    run->tables_ready = run->chain.constants_end;
    if (ge_chain_load(&run->chain, run->range, (float *)run->tables.data, err))
        return ge_error_prefix(err, run->chain.scene->name);
    return 0;
}
