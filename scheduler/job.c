/* One job from plan to result, with a second try on smaller tiles and its measured baseline. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "scheduler/fill/fill.h"
#include "scheduler/guest.h"
#include "scheduler/run/active_job.h"

/* What one try at a job runs on. */
struct resources {
    struct ge_engine *engine;
    struct ge_thread_pool *thread_pool;
    struct ge_budget budget;
    struct ge_size tile;
    enum ge_decoder decoder; /* as wanted, and then as the last try chose */
    bool stores_on_gpu;      /* as allowed, and then as the last try chose */
    size_t task_device;      /* what the last try asked of a GPU for each tile */
};

int ge_start_result(struct ge_active_job *job, struct ge_result *result, struct ge_error *err)
{
    const struct ge_chain *chain = &job->chain;
    const struct ge_budget *budget = &job->plan.budget;
    *result = (struct ge_result){
        .width = chain->whole.w,
        .height = chain->whole.h,
        .bands = chain->scene->bands,
        .out_bands = chain->format.bands,
        .out_type = chain->format.type,
        .tile_w = job->plan.tile_w,
        .tile_h = job->plan.tile_h,
        .passes = job->plan.passes + job->plan.survey,
        .workers = budget->backend->is_host ? budget->threads : job->engine->info.workers,
        .baseline = chain->settings->log.baseline,
    };
    for (int i = 0; i < chain->count; i++)
        if (chain->step[i].stage->uses_driver)
            result->baseline = GE_BASELINE_OFF;
    job->tiles = result->tiles_per_worker = calloc((size_t)result->workers, sizeof *job->tiles);
    return job->tiles ? 0 : ge_fail_memory(err);
}

void ge_record_times(const struct ge_active_job *job, double total, struct ge_result *result)
{
    const struct ge_budget *budget = &job->plan.budget;
    const struct ge_device_times *times = &job->device_times;
    double threads = budget->threads;
    double devices = budget->backend->is_host ? threads : job->engine->gpu_count;
    struct ge_timing *timing = result->timing;
    *timing++ = (struct ge_timing){"read", job->host_read / threads + times->read / devices, 0};
    for (int i = 0; i < job->chain.count; i++)
        *timing++ = (struct ge_timing){job->chain.step[i].name, times->step[i] / devices, 0};
    *timing++ = (struct ge_timing){
        "write", job->host_write / threads + times->write / devices + job->finishing, 0};
    *timing++ = (struct ge_timing){"total", total, 0};
    result->timings = (int)(timing - result->timing);
    result->counts = job->counts;
    result->has_range = job->range != NULL;
}

/* The output is whole by now, so a baseline that cannot be had costs only its own cells. */
static void excuse_baseline(const struct ge_job_spec *spec, struct ge_result *result, int status,
                            const struct ge_error *err)
{
    if (!status)
        return;
    ge_warn(spec->warnings, "the baseline was not measured: %s", err->text);
    result->baseline = GE_BASELINE_OFF;
    for (int i = 0; i < result->timings; i++)
        result->timing[i].baseline = 0;
}

static int run_passes(struct ge_active_job *job, struct ge_result *result, struct ge_error *err)
{
    const struct ge_plan *plan = &job->plan;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (pass->from != GE_FROM_SOURCE) /* no later pass reads the input either */
            ge_close_resident(job);
        if ((pass->output && !job->writer && ge_open_output(job, result, err)) ||
            ge_run_pass(job, pass, err))
            return (int)err->status;
    }
    ge_close_resident(job);
    /* Before the sync, so that the disk works meanwhile. */
    if (job->chain.settings->output.quicklook && ge_draw_quicklook(job, &result->quicklook, err))
        return (int)err->status;
    if (job->spec->array)
        return 0;
    double start = ge_now();
    int status = ge_writer_finish(job->writer, &result->file_size, err);
    job->finishing = ge_now() - start;
    return status;
}

static int carry_out(struct ge_active_job *job, double start, struct ge_result *result,
                     struct ge_error *err)
{
    if (ge_start_result(job, result, err) || ge_engine_admit(job, err) ||
        ge_open_thumbnails(job, err) || ge_active_job_prepare(job, err))
        return (int)err->status;
    for (; job->chain.fill && result->fills < job->fill->count; result->fills++)
        result->fill[result->fills] = job->fill->found[result->fills];
    int status = run_passes(job, result, err);
    ge_writer_free(job->writer);
    ge_buffer_give(&job->held_output);
    ge_jpeg2000_switch(job, false); /* the baseline times the host's decoder */
    if (status)
        return status;
    ge_record_times(job, ge_now() - start, result);
    job->progress->done = 1;
    if (result->baseline == GE_BASELINE_SAMPLED)
        excuse_baseline(job->spec, result, ge_baseline_sample(job, result, err), err);
    return 0;
}

static int attempt(struct resources *resources, const struct ge_job_spec *spec, double start,
                   struct ge_result *result, struct ge_error *err)
{
    struct ge_active_job *job = ge_active_job_new(resources->engine, resources->thread_pool, spec);
    if (!job)
        return ge_fail_memory(err);
    int status = ge_active_job_plan(job, ge_source_scene(spec->source), (struct ge_viewing){0},
                                    &resources->budget, resources->tile, err);
    resources->task_device = status ? 0 : job->plan.task_device;
    job->decoder = resources->decoder;
    job->stores_on_gpu = resources->stores_on_gpu;
    if (!status)
        status = carry_out(job, start, result, err);
    resources->decoder = job->decoder;
    resources->stores_on_gpu = job->rank.order && job->stores_on_gpu;
    ge_active_job_free(job);
    return status;
}

/* Another program may have taken a GPU's memory since the engine counted it, or the GPUs that were
 * large enough may have been lost. */
static bool wants_smaller_tiles(const struct resources *resources, int status)
{
    return status == GE_ERR_DEVICE_MEMORY ||
           (status == GE_ERR_DEVICE &&
            ge_engine_budget(resources->engine).device_memory < resources->budget.device_memory);
}

static bool has_lost_its_stores(const struct resources *resources, int status)
{
    return resources->stores_on_gpu &&
           (status == GE_ERR_DEVICE_MEMORY ||
            (status == GE_ERR_DEVICE && resources->engine->gpu_count > 1));
}

static int attempt_ever_smaller(struct resources *resources, const struct ge_job_spec *spec,
                                struct ge_result *result, struct ge_error *err)
{
    double start = ge_now() - spec->seconds_before;
    int status = attempt(resources, spec, start, result, err);
    while (has_lost_its_stores(resources, status) || wants_smaller_tiles(resources, status)) {
        struct ge_error shortage = *err;
        ge_result_free(result);
        if (!spec->array && ftruncate(spec->fd, 0) != 0)
            return ge_fail_errno(err, GE_ERR_IO, "%s", spec->name);
        spec->progress->done = 0;
        /* Stores and then the decoded scene give way first, since smaller tiles can show. */
        if (resources->stores_on_gpu ||
            (status == GE_ERR_DEVICE_MEMORY && resources->decoder == GE_DECODER_DEVICE)) {
            if (!resources->stores_on_gpu)
                resources->decoder = GE_DECODER_HOST;
            resources->stores_on_gpu = false;
            status = attempt(resources, spec, start, result, err);
            continue;
        }
        size_t half = GE_MIN(resources->budget.device_memory / 2, 3 * resources->task_device);
        size_t left = ge_engine_budget(resources->engine).device_memory;
        resources->budget.device_memory = status == GE_ERR_DEVICE ? left : half;
        resources->tile = (struct ge_size){0, 0};
        status = attempt(resources, spec, start, result, err);
        if (status == GE_ERR_SETTING && !resources->task_device)
            return ge_fail(err, GE_ERR_DEVICE_MEMORY, "%s, even with the smallest tiles",
                           shortage.text);
        if (!status)
            ge_warn(spec->warnings, "a GPU was short of memory, so tiles were cut to %dx%d",
                    result->tile_w, result->tile_h);
    }
    return status;
}

/* The whole job again, on one CPU thread and into a scratch file. */
static int measure_full_baseline(struct ge_engine *engine, const struct ge_job_spec *spec,
                                 struct ge_result *result, struct ge_error *err)
{
    struct resources resources = {
        .engine = engine,
        .budget = {&ge_backend_cpu, 1, engine->budget.memory, 0},
        .tile = spec->recipe->settings.engine.tile,
    };
    struct ge_thread_pool_spec one_thread = {
        .cpu = &engine->cpu, .threads = 1, .host_cap = ge_budget_tiles(&resources.budget)};
    struct ge_job_spec again = *spec;
    struct ge_result serial = {0};
    again.fd = ge_scratch_file(spec->scratch_dir);
    if (again.fd < 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: scratch file", spec->scratch_dir);
    int status = ge_thread_pool_open(&resources.thread_pool, &one_thread, err);
    if (!status)
        status = attempt(&resources, &again, ge_now(), &serial, err);
    for (int i = 0; i < serial.timings; i++)
        result->timing[i].baseline = serial.timing[i].seconds;
    ge_result_free(&serial);
    ge_thread_pool_close(resources.thread_pool);
    close(again.fd);
    return status;
}

static struct resources resources_for(struct ge_engine *engine, const struct ge_recipe *recipe)
{
    return (struct resources){engine,
                              engine->thread_pool,
                              ge_engine_budget(engine),
                              recipe->settings.engine.tile,
                              recipe->settings.engine.decode,
                              true,
                              0};
}

int ge_engine_run(struct ge_engine *engine, const struct ge_job_spec *given,
                  struct ge_result *result, struct ge_error *err)
{
    struct ge_progress unwatched = {0};
    struct ge_job_spec spec = *given;
    if (!spec.progress)
        spec.progress = &unwatched;
    const char *scratch_dir = spec.recipe->settings.engine.scratch_dir;
    if (scratch_dir && *scratch_dir)
        spec.scratch_dir = scratch_dir;
    *result = (struct ge_result){0};
    ge_guest_engine_begin_job(engine->guest);
    struct resources resources = resources_for(engine, spec.recipe);
    int device = ge_arrays_device(ge_source_scene(spec.source)->array, spec.array);
    if (device != GE_ON_HOST)
        resources.budget = engine->gpu_budget[ge_engine_gpu(engine, device) - engine->gpu];
    int status = ge_make_lossless(engine, &spec, err);
    if (!status)
        status = attempt_ever_smaller(&resources, &spec, result, err);
    if (!status && result->baseline == GE_BASELINE_FULL)
        excuse_baseline(&spec, result, measure_full_baseline(engine, &spec, result, err), err);
    ge_guest_engine_end_job(engine->guest, status);
    return status;
}

void ge_result_free(struct ge_result *result)
{
    for (int i = 0; i < result->settings; i++)
        free(result->setting[i].value);
    free(result->setting);
    free(result->unlisted);
    free(result->tiles_per_worker);
    free(result->quicklook.data);
    free(result->array.gain);
    memset(result, 0, sizeof *result);
}

int ge_engine_output_format(struct ge_engine *engine, const struct ge_recipe *recipe,
                            const struct ge_source *source, struct ge_block_format *format,
                            struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_warnings repeated = {0}; /* running the job gives them again */
    struct ge_budget budget = ge_guest_engine_budget(engine);
    struct ge_chain chain;
    int status =
        ge_chain_make(&chain, recipe, scene, ge_plan_table_budget(&budget), &repeated, err);
    *format = chain.format;
    ge_chain_free(&chain);
    return status ? ge_error_prefix(err, scene->name) : 0;
}

int ge_engine_explain(struct ge_engine *engine, const struct ge_recipe *recipe,
                      struct ge_source *source, struct ge_text *out, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_warnings warnings = {0};
    struct ge_job_spec spec = {
        .recipe = recipe, .source = source, .name = scene->name, .warnings = &warnings};
    struct resources resources = resources_for(engine, recipe);
    struct ge_active_job *job = ge_active_job_new(engine, resources.thread_pool, &spec);
    if (!job)
        return ge_fail_memory(err);
    int status = ge_active_job_plan(job, scene, (struct ge_viewing){0}, &resources.budget,
                                    resources.tile, err);
    struct ge_striping striping;
    job->decoder = resources.decoder;
    if (!status)
        ge_plan_explain(&job->plan, ge_engine_reserve_scene(job, &striping) ? &striping : NULL,
                        out);
    if (!status && ge_jpeg2000_suits(job))
        ge_text_printf(out, "decoder   nvJPEG2000 on the GPU\n");
    for (int i = 0; i < warnings.count; i++)
        ge_text_printf(out, "warning   %s\n", warnings.text[i]);
    ge_active_job_free(job);
    return !status && out->failed ? ge_fail_memory(err) : status;
}
