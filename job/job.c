#include "job/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/system.h"
#include "base/url.h"
#include "job/pan.h"

static int start_config(struct ge_job *job, struct ge_error *err)
{
    if (!job->config)
        job->config = ge_config_new(job->setup->file);
    return job->config ? 0 : ge_fail_memory(err);
}

static int add_file(struct ge_job *job, const char *name, const struct ge_text *content,
                    enum ge_trust trust, struct ge_error *err)
{
    if (start_config(job, err))
        return (int)err->status;
    return ge_config_parse(job->config, content->data, content->length, name, trust, err);
}

int ge_job_add_file(struct ge_job *job, const char *name, const struct ge_text *content,
                    struct ge_error *err)
{
    return add_file(job, name, content, GE_TRUST_JOB, err);
}

int ge_job_add_trusted_file(struct ge_job *job, const char *name, const struct ge_text *content,
                            struct ge_error *err)
{
    return add_file(job, name, content, GE_TRUST_ADMIN, err);
}

int ge_job_add_overrides(struct ge_job *job, const struct ge_options *options, struct ge_error *err)
{
    return start_config(job, err) ? (int)err->status : ge_options_apply(options, job->config, err);
}

/* Presets and job files say how a file is to be written, which must not matter to an array. */
static int suit_arrays(struct ge_job *job, struct ge_error *err)
{
    static struct ge_override plain[] = {
        {GE_ARRAY_NAME, "log.baseline", "off"},
        {GE_ARRAY_NAME, "output.format", "gtiff"},
        {GE_ARRAY_NAME, "output.compress", "none"},
        {GE_ARRAY_NAME, "output.quicklook", "no"},
    };
    int count = job->output ? GE_COUNT(plain) : job->input ? 1 : 0; /* a baseline decodes files */
    return ge_job_add_overrides(job, &(struct ge_options){.count = count, .override = plain}, err);
}

int ge_job_bind(struct ge_job *job, const char *png, struct ge_error *err)
{
    if (ge_job_add_overrides(job, &job->setup->options, err) || suit_arrays(job, err) ||
        (png && ge_config_assign(job->config, png, "output.format", "png", err)))
        return (int)err->status;
    return ge_recipe_bind_from(job->setup->catalog.stages, job->config, &job->recipe, err);
}

int ge_job_open(struct ge_job *job, struct ge_scene_path where, unsigned flags,
                struct ge_error *err)
{
    if (job->input)
        return ge_source_open_array(&job->source, job->input, job->input_bands,
                                    &job->recipe.settings.input, &job->warnings, err);
    if (*job->recipe.settings.engine.scratch_dir)
        where.scratch_dir = job->recipe.settings.engine.scratch_dir;
    where.progress = job->progress;
    return ge_open_with_pan(&job->source, where, flags, job->config, &job->recipe, &job->warnings,
                            err);
}

/* `gpu` is a UUID, or NULL for all. */
static int run_on(struct ge_job *job, struct ge_engine *engine, const char *gpu,
                  struct ge_error *err)
{
    const struct ge_job_spec spec = {
        .recipe = &job->recipe,
        .source = job->source,
        .fd = job->products.fd,
        .array = job->output,
        .name = job->output ? GE_ARRAY_NAME : job->products.shown.text,
        .scratch_dir = job->output ? ge_scratch_folder() : job->products.scratch_dir.text,
        .warnings = &job->warnings,
        .progress = job->progress,
        .only_gpu = gpu,
        .seconds_before = job->started > 0 ? ge_now() - job->started : 0,
    };
    if (job->region)
        return ge_engine_run_region(engine, &spec, job->region, &job->result, &job->region_result,
                                    err);
    return ge_engine_run(engine, &spec, &job->result, err);
}

int ge_job_run(struct ge_job *job, struct ge_engine *engine, struct ge_error *err)
{
    return run_on(job, engine, NULL, err);
}

int ge_job_run_triaged(struct ge_job *job, struct ge_engine *engine, struct ge_triage *triage,
                       pthread_mutex_t *lock, const char *name, int attempts, struct ge_error *err)
{
    struct ge_triage_job triaged = {name, &job->recipe, attempts, ""};
    int status = ge_triage_begin(triage, engine, &triaged, err);
    if (status == GE_ERR_SCENE)
        ge_error_prefix(err, ge_source_scene(job->source)->name);
    if (status)
        return status;
    pthread_mutex_unlock(lock);
    status = run_on(job, engine, *triaged.only_gpu ? triaged.only_gpu : NULL, err);
    pthread_mutex_lock(lock);
    ge_triage_end(triage, engine, &triaged, status, err);
    return status;
}

/* An outcome with what it points to. */
struct held_outcome {
    struct ge_outcome outcome;
    struct ge_engine_info info;
    struct ge_path scene;
};

static void hold_outcome(struct held_outcome *held, const struct ge_job *job,
                         struct ge_engine *engine, time_t finished)
{
    ge_engine_info(engine, &held->info);
    held->scene = ge_is_url(job->scene) ? ge_shown_name(job->scene) : ge_shown_path(job->scene);
    held->outcome = (struct ge_outcome){
        .job = job->id,
        .scene = held->scene.text,
        .output = job->output ? GE_ARRAY_NAME : job->products.result.text,
        .finished = finished,
        .result = &job->result,
        .engine = &held->info,
        .warnings = &job->warnings,
        .region = job->region ? &job->region_result : NULL,
        .to_array = job->output,
        .array_source = job->input ? job->source : NULL,
    };
}

int ge_job_stage(struct ge_job *job, struct ge_engine *engine, struct ge_error *err)
{
    struct held_outcome held;
    hold_outcome(&held, job, engine, time(NULL));
    return ge_products_stage(&job->products, &held.outcome, err);
}

int ge_job_report(struct ge_job *job, struct ge_engine *engine, time_t finished,
                  struct ge_text *out, struct ge_error *err)
{
    struct held_outcome held;
    if (ge_result_list_settings(&job->result, err))
        return (int)err->status;
    hold_outcome(&held, job, engine, finished);
    return ge_report_format(&held.outcome, out, err);
}

/* Numbers get four digits, and a cube's list is cut short: the report has it all. */
static void add_briefly(struct ge_text *line, const char *value)
{
    enum { MOST_BANDS = 8 };
    for (int bands = 0; *value && bands < MOST_BANDS;) {
        char *end;
        double number = strtod(value, &end);
        size_t length = strcspn(value, ", ");
        if (length && end == value + length)
            ge_text_printf(line, fabs(number) >= 1e3 && fabs(number) < 1e9 ? "%.0f" : "%.4g",
                           number);
        else
            ge_text_add(line, value, length = GE_MAX(length, 1));
        bands += *value == ',';
        value += length;
    }
    ge_text_printf(line, "%s", *value ? " ..." : "");
}

void ge_job_log_measured(const struct ge_job *job)
{
    struct ge_text line = {0};
    for (int i = 0; i < job->result.settings; i++) {
        const struct ge_setting *setting = &job->result.setting[i];
        if (!setting->measured)
            continue;
        ge_text_printf(&line, "%s%s.%s = ", line.length ? "; " : "", setting->section,
                       setting->key);
        add_briefly(&line, setting->value);
    }
    if (line.length && !line.failed)
        ge_log(GE_LOG_INFO, "%s: measured %s", ge_shown_path(job->scene).text, line.data);
    free(line.data);
}

void ge_job_close(struct ge_job *job)
{
    ge_result_free(&job->result);
    free(job->region_result.statistics.data);
    job->region_result.statistics = (struct ge_text){0};
    ge_source_close(job->source);
    ge_config_free(job->config);
    free(job->products.rows.data);
    job->source = NULL;
    job->config = NULL;
    job->products.rows = (struct ge_text){0};
}
