#include "job/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/system.h"
#include "base/url.h"

static int start_config(struct ge_job *job, struct ge_error *err)
{
    if (!job->config)
        job->config = ge_config_new(job->setup->file);
    return job->config ? 0 : ge_fail_memory(err);
}

int ge_job_add_file(struct ge_job *job, const char *name, const struct ge_text *content,
                    struct ge_error *err)
{
    if (start_config(job, err))
        return (int)err->status;
    return ge_config_parse(job->config, content->data, content->length, name, GE_TRUST_JOB, err);
}

int ge_job_bind(struct ge_job *job, const char *png, struct ge_error *err)
{
    if (start_config(job, err) || ge_options_apply(&job->setup->options, job->config, err) ||
        (png && ge_config_assign(job->config, png, "output.format", "png", err)))
        return (int)err->status;
    return ge_recipe_bind_from(job->setup->catalog.stages, job->config, &job->recipe, err);
}

int ge_job_open(struct ge_job *job, struct ge_scene_path where, unsigned flags,
                struct ge_error *err)
{
    if (*job->recipe.settings.engine.scratch_dir)
        where.scratch_dir = job->recipe.settings.engine.scratch_dir;
    where.progress = job->progress;
    return ge_source_open_at(&job->source, where, &job->recipe.settings.input, flags,
                             &job->warnings, err);
}

/* `gpu` is a UUID, or NULL for all. */
static int run_on(struct ge_job *job, struct ge_engine *engine, const char *gpu,
                  struct ge_error *err)
{
    const struct ge_job_spec spec = {
        .recipe = &job->recipe,
        .source = job->source,
        .fd = job->products.fd,
        .name = job->products.shown.text,
        .scratch_dir = job->products.scratch_dir.text,
        .warnings = &job->warnings,
        .progress = job->progress,
        .only_gpu = gpu,
        .seconds_before = job->started > 0 ? ge_now() - job->started : 0,
    };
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

int ge_job_stage(struct ge_job *job, struct ge_engine *engine, struct ge_error *err)
{
    struct ge_engine_info info;
    ge_engine_info(engine, &info);
    struct ge_path scene =
        ge_is_url(job->scene) ? ge_shown_name(job->scene) : ge_shown_path(job->scene);
    const struct ge_outcome outcome = {
        .job = job->id,
        .scene = scene.text,
        .output = job->products.result.text,
        .finished = time(NULL),
        .result = &job->result,
        .engine = &info,
        .warnings = &job->warnings,
    };
    return ge_products_stage(&job->products, &outcome, err);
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
    ge_source_close(job->source);
    ge_config_free(job->config);
    free(job->products.rows.data);
    job->source = NULL;
    job->config = NULL;
    job->products.rows = (struct ge_text){0};
}
