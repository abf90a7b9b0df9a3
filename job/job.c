#include "job/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "io/stale.h"
#include "job/speedlog.h"

int ge_job_config(const struct ge_options *options, struct ge_config **config,
                  struct ge_catalog *catalog, struct ge_error *err)
{
    static const char defaults[] = "[output]\nquicklook = no\n[log]\ncsv = off\n";
    *catalog = (struct ge_catalog){0};
    *config = ge_config_new(NULL);
    if (!*config)
        return ge_fail_memory(err);
    int status = ge_config_parse(*config, defaults, strlen(defaults), "", GE_TRUST_ADMIN, err);
    if (!status)
        status = ge_options_load(options, *config, err);
    return status ? status : ge_catalog_open(catalog, *config, options, false, err);
}

static bool names_another_format(const char *path)
{
    const char *dot = strrchr(path, '.');
    const char *const *ending =
        GE_WORDS(".jpg", ".jpeg", ".jp2", ".j2k", ".webp", ".bmp", ".gif", ".img", ".dat", ".bil",
                 ".bip", ".bsq", ".ntf", ".nitf", ".nc", ".h5", ".hdf", ".vrt", ".gpkg");
    while (dot && *ending && strcasecmp(dot, *ending) != 0)
        ending++;
    return dot && *ending;
}

static int bind_settings(struct ge_job *task, struct ge_error *err)
{
    task->own_config = ge_config_new(task->config);
    if (!task->own_config)
        return ge_fail_memory(err);
    int status = ge_is_png_name(task->out)
                     ? ge_config_assign(task->own_config, task->out, "output.format", "png", err)
                     : 0;
    if (!status)
        status = ge_recipe_bind_from(task->catalog->stages, task->own_config, &task->recipe, err);
    if (status)
        return status;
    struct ge_settings *settings = &task->recipe.settings;
    if (!*settings->log.csv)
        settings->log.baseline = GE_BASELINE_OFF;
    if (settings->output.format == GE_FORMAT_PNG && !ge_is_png_name(task->out))
        ge_warn(&task->warnings, "%s is a PNG, as output.format asks; give it a name in .png",
                task->out);
    else if (names_another_format(task->out))
        ge_warn(&task->warnings,
                "%s is a GeoTIFF, since only that and PNG are written; give it a name in .tif",
                task->out);
    return 0;
}

static bool is_job_file(const struct ge_config *config, const struct stat *file)
{
    int count;
    const struct ge_entry *entries = ge_config_entries(config, &count);
    for (int i = 0; i < count; i++) {
        struct stat info;
        bool opens_file = entries[i].line && (i == 0 || entries[i].layer != entries[i - 1].layer);
        if (opens_file && stat(entries[i].origin, &info) == 0 && info.st_dev == file->st_dev &&
            info.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static int protect_inputs(const struct ge_job *task, const char *path, struct ge_error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && (ge_source_uses(task->source, info.st_dev, info.st_ino) ||
                                   is_job_file(task->config, &info)))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: is an input of this job, and is never overwritten; choose another name",
                       path);
    return 0;
}

static int open_target(struct ge_job *task, struct ge_target *target, const char *path, bool force,
                       struct ge_error *err)
{
    int status = protect_inputs(task, path, err);
    return status ? status : ge_target_open(target, path, force, err);
}

void ge_preview_path(char path[PATH_MAX], const char *out)
{
    const char *name = basename(out), *dot = strrchr(name, '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - out) : strlen(out));
    snprintf(path, PATH_MAX, "%.*s.preview.png", stem, out);
}

static int open_preview(struct ge_job *task, struct ge_error *err)
{
    ge_preview_path(task->preview_path, task->out);
    return open_target(task, &task->preview, task->preview_path, task->force || task->force_preview,
                       err);
}

int ge_job_open(struct ge_job *task, struct ge_error *err)
{
    const struct ge_settings *settings = &task->recipe.settings;
    int status = bind_settings(task, err);
    if (!status)
        status = ge_source_open(&task->source, task->in, &settings->input, task->open_flags,
                                &task->warnings, err);
    if (!status)
        status = open_target(task, &task->output, task->out, task->force, err);
    if (!status && settings->output.quicklook)
        status = open_preview(task, err);
    return status ? status : protect_inputs(task, settings->log.csv, err);
}

int ge_job_publish_preview(struct ge_job *task, struct ge_error *err)
{
    const struct ge_text *png = &task->result.quicklook;
    if (!task->preview.open)
        return 0;
    if (ge_write_all(task->preview.draft.fd, png->data, png->length) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", task->preview_path);
    return ge_target_publish(&task->preview, err);
}

int ge_job_format_rows(const struct ge_job *task, struct ge_engine *engine, const char *job,
                       struct ge_text *rows, struct ge_error *err)
{
    struct ge_engine_info info;
    ge_engine_info(engine, &info);
    struct ge_outcome outcome = {
        .job = job,
        .scene = task->in,
        .output = task->out,
        .finished = time(NULL),
        .result = &task->result,
        .engine = &info,
        .warnings = &task->warnings,
    };
    return ge_speedlog_format(&outcome, rows, err);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int log_speed(const struct ge_job *task, struct ge_engine *engine, struct ge_error *err)
{
    const char *csv = task->recipe.settings.log.csv;
    if (is_same_file(csv, task->out) || is_same_file(csv, task->preview_path))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: is a result of this job; give log.csv another name", csv);
    struct ge_text rows = {0};
    int status = ge_job_format_rows(task, engine, task->output.name, &rows, err);
    if (!status)
        status = ge_speedlog_append(csv, rows.data, err);
    free(rows.data);
    return status;
}

int ge_job_compute(struct ge_job *task, struct ge_engine *engine, struct ge_progress *progress,
                   struct ge_error *err)
{
    struct ge_target *output = &task->output;
    struct ge_job_spec job = {
        .recipe = &task->recipe,
        .source = task->source,
        .fd = output->draft.fd,
        .name = task->out,
        .scratch_dir = output->folder,
        .warnings = &task->warnings,
        .progress = progress,
        .only_gpu = task->only_gpu,
    };
    return ge_engine_run(engine, &job, &task->result, err);
}

int ge_job_publish(struct ge_job *task, struct ge_error *err)
{
    struct ge_target *output = &task->output;
    int status = ge_target_publish(output, err);
    if (!status)
        ge_clear_stale_sidecars(output->draft.folder, output->name, output->existed, task->source,
                                &task->warnings);
    return status;
}

int ge_job_run(struct ge_job *task, struct ge_engine *engine, struct ge_progress *progress,
               struct ge_error *err)
{
    if (ge_job_compute(task, engine, progress, err) || ge_job_publish(task, err))
        return (int)err->status;
    int status = ge_job_publish_preview(task, err);
    if (!status && *task->recipe.settings.log.csv)
        status = log_speed(task, engine, err);
    if (status)
        ge_error_set(err, err->status, "%s (%s itself is complete)", err->text, task->out);
    return status;
}

void ge_job_close(struct ge_job *task)
{
    ge_result_free(&task->result);
    ge_target_close(&task->preview);
    ge_target_close(&task->output);
    if (task->source)
        ge_source_close(task->source);
    ge_config_free(task->own_config);
}
