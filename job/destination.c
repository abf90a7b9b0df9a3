#include "job/destination.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/url.h"

static int write_draft(void *context, enum ge_product product, const struct ge_text *content,
                       struct ge_error *err)
{
    struct ge_destination *destination = context;
    if (product == GE_REPORT && destination->prints_report) {
        ge_text_add(&destination->unprinted, content->data, content->length);
        return destination->unprinted.failed ? ge_fail_memory(err) : 0;
    }
    const struct ge_target *target = &destination->target[product];
    if (ge_write_all(target->draft.fd, content->data, content->length) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", target->path);
    return 0;
}

static int publish_draft(void *context, enum ge_product product, struct ge_error *err)
{
    struct ge_destination *destination = context;
    struct ge_target *target = &destination->target[product];
    const struct ge_text *report = &destination->unprinted;
    if (product == GE_REPORT && ge_write_all(STDOUT_FILENO, report->data, report->length) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "cannot print the report");
    int status = target->open ? ge_target_publish(target, err) : 0;
    if (status != GE_ERR_CREATE || product != GE_QUICKLOOK || target->force ||
        !(target->remote ? target->existed : ge_exists(AT_FDCWD, target->path)))
        return status;
    ge_warn(&destination->job->warnings, "%s: not written, as a file of that name has appeared",
            target->path);
    return 0;
}

static const struct ge_staging drafts = {write_draft, publish_draft};

static void check_extension(struct ge_job *job, const char *path)
{
    if (job->recipe.settings.output.format == GE_FORMAT_PNG && !ge_has_suffix(path, ".png"))
        ge_warn(&job->warnings, "%s is a PNG, as output.format asks; give it a name in .png", path);
    else if (ge_has_any_suffix(path,
                               GE_WORDS(".jpg", ".jpeg", ".jp2", ".j2k", ".webp", ".bmp", ".gif",
                                        ".img", ".dat", ".bil", ".bip", ".bsq", ".ntf", ".nitf",
                                        ".nc", ".h5", ".hdf", ".vrt", ".gpkg")))
        ge_warn(&job->warnings,
                "%s is a GeoTIFF, since only that and PNG are written; give it a name in .tif",
                path);
}

static int protect_inputs(const struct ge_job *job, const char *path, struct ge_error *err)
{
    const char *job_file = job->setup->options.file;
    if (ge_source_uses_path(job->source, path) || (job_file && ge_same_path(job_file, path)))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: is an input of this job, and is never overwritten; choose another name",
                       path);
    return 0;
}

static int open_draft(struct ge_destination *destination, enum ge_product product, const char *path,
                      struct ge_error *err)
{
    struct ge_target *target = &destination->target[product];
    bool replace = product == GE_RESULT ? destination->replace_result : destination->replace_others;
    const char *scratch_dir = destination->job->recipe.settings.engine.scratch_dir;
    if (protect_inputs(destination->job, path, err) ||
        ge_target_open(target, path, replace, scratch_dir, err))
        return (int)err->status;
    for (const struct ge_target *other = destination->target; other < target; other++)
        if (other->open && strcasecmp(other->name, target->name) == 0 &&
            (other->remote || target->remote
                 ? !strcmp(other->path, path)
                 : ge_same_path(other->folder.text, target->folder.text)))
            return ge_fail(err, GE_ERR_CREATE, "%s: is a result of this job; choose another name",
                           path);
    return 0;
}

int ge_destination_open(struct ge_destination *destination, struct ge_job *job, unsigned open_flags,
                        struct ge_error *err)
{
    const char *path = destination->path;
    struct ge_settings *settings = &job->recipe.settings;
    destination->job = job;
    destination->quicklook = ge_product_path(path, GE_QUICKLOOK);
    if (ge_job_bind(job, ge_has_suffix(path, ".png") ? path : NULL, err))
        return (int)err->status;
    if (!*settings->log.csv && !destination->report) /* nothing would show the baseline */
        settings->log.baseline = GE_BASELINE_OFF;
    check_extension(job, path);
    if (ge_is_url(settings->log.csv))
        return ge_fail(err, GE_ERR_SETTING, "%s: log.csv must be a local file; name one",
                       settings->log.csv);
    struct ge_path folder = ge_is_url(path) ? (struct ge_path){""} : ge_folder_of(path);
    if (ge_job_open(job, (struct ge_scene_path){.path = job->scene, .scratch_dir = folder.text},
                    open_flags, err) ||
        open_draft(destination, GE_RESULT, path, err) ||
        (settings->output.quicklook &&
         open_draft(destination, GE_QUICKLOOK, destination->quicklook.text, err)) ||
        (destination->report && !destination->prints_report &&
         open_draft(destination, GE_REPORT, destination->report, err)))
        return (int)err->status;
    const struct ge_target *result = &destination->target[GE_RESULT];
    job->products = (struct ge_products){
        .staging = &drafts,
        .context = destination,
        .result = ge_path_of("%s", path),
        .shown = ge_path_of("%s", path),
        .scratch_dir = result->folder,
        .log = ge_path_of("%s", settings->log.csv),
        .report = ge_path_of("%s", destination->report ? destination->report : ""),
        .fd = result->draft.fd,
        .replaces = result->existed,
    };
    if (destination->report && ge_same_path(destination->report, settings->log.csv))
        return ge_fail(err, GE_ERR_CREATE, "%s: is log.csv too; choose another name",
                       destination->report);
    return protect_inputs(job, settings->log.csv, err);
}

int ge_destination_run(struct ge_destination *destination, struct ge_engine *engine,
                       struct ge_error *err)
{
    struct ge_job *job = destination->job;
    if (ge_job_run(job, engine, err) || ge_job_stage(job, engine, err))
        return (int)err->status;
    if (!ge_products_publish(&job->products, job->source, &job->warnings, err) &&
        !ge_products_finish(&job->products, false, err))
        return 0;
    struct stat staged, published;
    const char *path = job->products.result.text;
    if (destination->target[GE_RESULT].uploaded ||
        (fstat(job->products.fd, &staged) == 0 && stat(path, &published) == 0 &&
         ge_same_file(&staged, &published)))
        ge_error_set(err, err->status, "%s (%s itself is complete)", err->text, path);
    return (int)err->status;
}

void ge_destination_close(struct ge_destination *destination)
{
    for (int i = 0; i < GE_COUNT(destination->target); i++)
        ge_target_close(&destination->target[i]);
    free(destination->unprinted.data);
    destination->unprinted = (struct ge_text){0};
}
