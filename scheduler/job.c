/* One job from plan to result, with a second try on smaller tiles and its measured baseline. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "scheduler/plan/lossless.h"
#include "scheduler/plan/range.h"
#include "scheduler/run/run.h"

/* What one try at a job runs on. */
struct means {
    struct ge_engine *engine;
    struct ge_crew *crew;
    struct ge_budget budget;
    struct ge_size tile;
    size_t task_device; /* what the last try asked of a GPU for each tile */
};

static int make_plan(struct ge_run *run, const struct means *means, const struct ge_scene *scene,
                     struct ge_error *err)
{
    const struct ge_job_spec *job = run->job;
    if (ge_chain_make(&run->chain, job->recipe, scene, ge_plan_table_budget(&means->budget),
                      job->warnings, err) ||
        ge_plan_make(&run->plan, &run->chain, &means->budget, means->tile, err))
        return ge_error_prefix(err, scene->name);
    struct ge_writer_spec spec = ge_plan_writer_spec(&run->plan, job->name);
    int status = ge_writer_check(&spec, err);
    return status ? status : ge_run_prepare_steps(run, err);
}

static int start_result(struct ge_run *run, struct ge_result *result, struct ge_error *err)
{
    const struct ge_chain *chain = &run->chain;
    const struct ge_budget *budget = &run->plan.budget;
    *result = (struct ge_result){
        .width = chain->whole.w,
        .height = chain->whole.h,
        .bands = chain->scene->bands,
        .out_bands = chain->format.bands,
        .out_type = chain->format.type,
        .tile_w = run->plan.tile_w,
        .tile_h = run->plan.tile_h,
        .passes = run->plan.passes + run->plan.survey,
        .workers = budget->backend->is_host ? budget->threads : run->engine->info.workers,
        .baseline = chain->settings->log.baseline,
    };
    run->tiles = result->tiles_per_worker = calloc((size_t)result->workers, sizeof *run->tiles);
    return run->tiles ? 0 : ge_fail_memory(err);
}

static void record_times(const struct ge_run *run, double total, struct ge_result *result)
{
    const struct ge_budget *budget = &run->plan.budget;
    const struct ge_spent *spent = &run->on_devices;
    double threads = budget->threads;
    double devices = budget->backend->is_host ? threads : run->engine->sites;
    struct ge_timing *timing = result->timing;
    *timing++ = (struct ge_timing){
        "read", (run->host_read + run->surveying) / threads + spent->read / devices, 0};
    for (int i = 0; i < run->chain.count; i++)
        *timing++ = (struct ge_timing){run->chain.step[i].name, spent->step[i] / devices, 0};
    *timing++ = (struct ge_timing){
        "write", run->host_write / threads + spent->write / devices + run->finishing, 0};
    *timing++ = (struct ge_timing){"total", total, 0};
    result->timings = (int)(timing - result->timing);
    result->counts = run->counts;
    result->has_range = run->range != NULL;
}

/* The output is whole by now, so a baseline that cannot be had costs only its own cells. */
static void excuse_baseline(const struct ge_job_spec *job, struct ge_result *result, int status,
                            const struct ge_error *err)
{
    if (!status)
        return;
    ge_warn(job->warnings, "the baseline was not measured: %s", err->text);
    result->baseline = GE_BASELINE_OFF;
    for (int i = 0; i < result->timings; i++)
        result->timing[i].baseline = 0;
}

static int carry_out(struct ge_run *run, double start, struct ge_result *result,
                     struct ge_error *err)
{
    if (start_result(run, result, err) || ge_engine_admit(run, err) ||
        ge_run_take_tables(run, err) || ge_run_open_thumbs(run, err) ||
        ge_run_open_source(run, err))
        return (int)err->status;
    ge_engine_trim(run->engine); /* only now, so that this job has had its pick of them */
    if (ge_range_find(run, err) || ge_run_load_steps(run, err))
        return (int)err->status;
    const struct ge_pass *pass = run->plan.pass;
    for (; !pass->output; pass++)
        if (ge_run_pass(run, pass, err))
            return (int)err->status;
    int status = ge_run_output(run, pass, result, err);
    if (status)
        return status;
    record_times(run, ge_now() - start, result);
    run->progress->done = 1;
    if (result->baseline == GE_BASELINE_SAMPLED)
        excuse_baseline(run->job, result, ge_baseline_sample(run, result, err), err);
    return 0;
}

static int attempt(struct means *means, const struct ge_job_spec *job, double start,
                   struct ge_result *result, struct ge_error *err)
{
    struct ge_run *run = ge_run_new(means->engine, means->crew, job);
    if (!run)
        return ge_fail_memory(err);
    int status = make_plan(run, means, ge_source_scene(job->source), err);
    means->task_device = status ? 0 : run->plan.task_device;
    if (!status)
        status = carry_out(run, start, result, err);
    ge_run_free(run);
    return status;
}

/* Another program may have taken a GPU's memory since the engine counted it, or the GPUs that were
 * large enough may have been lost. */
static bool wants_smaller_tiles(const struct means *means, int status)
{
    return status == GE_ERR_DEVICE_MEMORY ||
           (status == GE_ERR_DEVICE &&
            ge_engine_budget(means->engine).device_memory < means->budget.device_memory);
}

static int attempt_ever_smaller(struct means *means, const struct ge_job_spec *job,
                                struct ge_result *result, struct ge_error *err)
{
    double start = ge_now() - job->seconds_before;
    int status = attempt(means, job, start, result, err);
    while (wants_smaller_tiles(means, status)) {
        struct ge_error shortage = *err;
        ge_result_free(result);
        if (ftruncate(job->fd, 0) != 0)
            return ge_fail_errno(err, GE_ERR_IO, "%s", job->name);
        job->progress->done = 0;
        size_t half = GE_MIN(means->budget.device_memory / 2, 3 * means->task_device);
        size_t left = ge_engine_budget(means->engine).device_memory;
        means->budget.device_memory = status == GE_ERR_DEVICE ? left : half;
        means->tile = (struct ge_size){0, 0};
        status = attempt(means, job, start, result, err);
        if (status == GE_ERR_SETTING && !means->task_device)
            return ge_fail(err, GE_ERR_DEVICE_MEMORY, "%s, even with the smallest tiles",
                           shortage.text);
        if (!status)
            ge_warn(job->warnings, "a GPU was short of memory, so tiles were cut to %dx%d",
                    result->tile_w, result->tile_h);
    }
    return status;
}

/* The whole job again, on one CPU thread and into a scratch file. */
static int measure_full_baseline(struct ge_engine *engine, const struct ge_job_spec *job,
                                 struct ge_result *result, struct ge_error *err)
{
    struct means means = {
        .engine = engine,
        .budget = {&ge_backend_cpu, 1, engine->budget.memory, 0},
        .tile = job->recipe->settings.engine.tile,
    };
    struct ge_crew_spec spec = {
        .cpu = &engine->cpu, .threads = 1, .host_cap = ge_budget_tiles(&means.budget)};
    struct ge_job_spec again = *job;
    struct ge_result serial = {0};
    again.fd = ge_scratch_file(ge_job_scratch_dir(job));
    if (again.fd < 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: scratch file", ge_job_scratch_dir(job));
    int status = ge_crew_open(&means.crew, &spec, err);
    if (!status)
        status = attempt(&means, &again, ge_now(), &serial, err);
    for (int i = 0; i < serial.timings; i++)
        result->timing[i].baseline = serial.timing[i].seconds;
    ge_result_free(&serial);
    ge_crew_close(means.crew);
    close(again.fd);
    return status;
}

static struct means means_for(struct ge_engine *engine, const struct ge_recipe *recipe)
{
    return (struct means){engine, engine->crew, ge_engine_budget(engine),
                          recipe->settings.engine.tile, 0};
}

int ge_engine_run(struct ge_engine *engine, const struct ge_job_spec *given,
                  struct ge_result *result, struct ge_error *err)
{
    struct ge_progress unwatched = {0};
    struct ge_job_spec job = *given;
    if (!job.progress)
        job.progress = &unwatched;
    *result = (struct ge_result){0};
    struct means means = means_for(engine, job.recipe);
    int status = ge_make_lossless(engine, &job, err);
    if (!status)
        status = attempt_ever_smaller(&means, &job, result, err);
    if (!status && result->baseline == GE_BASELINE_FULL)
        excuse_baseline(&job, result, measure_full_baseline(engine, &job, result, err), err);
    return status;
}

void ge_result_free(struct ge_result *result)
{
    for (int i = 0; i < result->settings; i++)
        free(result->setting[i].value);
    free(result->setting);
    free(result->tiles_per_worker);
    free(result->quicklook.data);
    memset(result, 0, sizeof *result);
}

int ge_engine_explain(struct ge_engine *engine, const struct ge_recipe *recipe,
                      const struct ge_scene *scene, struct ge_text *out, struct ge_error *err)
{
    struct ge_warnings warnings = {0};
    struct ge_job_spec job = {.recipe = recipe, .name = scene->name, .warnings = &warnings};
    struct means means = means_for(engine, recipe);
    struct ge_run *run = ge_run_new(engine, means.crew, &job);
    if (!run)
        return ge_fail_memory(err);
    int status = make_plan(run, &means, scene, err);
    if (!status)
        ge_plan_explain(&run->plan, out);
    for (int i = 0; i < warnings.count; i++)
        ge_text_printf(out, "warning   %s\n", warnings.text[i]);
    ge_run_free(run);
    return !status && out->failed ? ge_fail_memory(err) : status;
}
