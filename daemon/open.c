/* Opens a delivery's settings and scene, in incoming/ or in work/. */
#include <math.h>
#include <string.h>

#include "daemon/job_files.h"
#include "daemon/steps.h"
#include "io/names.h"
#include "spool/job_folder.h"
#include "spool/masks.h"

static struct ge_path path_of(const struct ge_spool_job *job, const char *name)
{
    return ge_spool_job_is_claimed(job)
               ? ge_path_of("%s/%s", job->work.text, name)
               : ge_path_of("%s/incoming/%s%s", job->root, job->journal.delivery.folder, name);
}

/* Opens one file of the delivery, only to see whether it can be opened. */
static int probe(const struct ge_spool_job *job, const char *name, unsigned flags,
                 struct ge_error *err)
{
    struct ge_path path = path_of(job, name);
    struct ge_source *source;
    struct ge_warnings ignored = {0};
    int status = ge_source_open_at(&source, (struct ge_scene_path){path.text, .display_name = name},
                                   &(struct ge_input_settings){0}, flags, &ignored, err);
    ge_source_close(source);
    return status;
}

bool ge_delivery_is_preallocated(const struct ge_spool_job *job)
{
    struct ge_error err;
    return !probe(job, ge_spool_job_name(job), GE_OPEN_CONFINED | GE_OPEN_NO_SIDECARS, &err);
}

static bool has_globs(const struct ge_names *files)
{
    for (int i = 0; i < files->count; i++)
        if (strpbrk(files->at[i], "*?["))
            return true;
    return false;
}

/* A mask that the scan has not put with the scene would stay behind at the claim. */
static int check_mask(const struct ge_delivery *delivery, const char *mask, struct ge_error *err)
{
    const char *name = delivery->member[0].name;
    if (strchr(mask, '/'))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.mask must lie beside the scene; or put both in NAME.job/", name);
    if (ge_delivery_find_mask(delivery, mask) >= 0)
        return 0;
    return ge_fail(err, GE_ERR_TRUNCATED, "%s: its mask, %s%s, is missing; deliver both", name,
                   mask, strchr(mask, '*') ? " with the start of the scene's name for the *" : "");
}

int ge_delivery_open(struct ge_spool_job *job, int folder)
{
    const struct ge_delivery *delivery = &job->journal.delivery;
    const struct ge_names *files = &job->base.recipe.settings.input.files;
    const char *name = ge_spool_job_name(job);
    bool claimed = ge_spool_job_is_claimed(job);
    struct ge_error *err = &job->err;
    if (ge_job_files_bind(&job->base, &job->journal.defaults, delivery, folder, err))
        return (int)err->status;
    bool is_archive = !delivery->is_job && ge_is_archive_name(name);
    if (files->count && !delivery->is_job && !is_archive)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.files needs a job folder or an archive; put the files and "
                       "job.ini in NAME.job/",
                       name);
    if (has_globs(files) && !is_archive && !job->stats.ready && !claimed) {
        ge_error_set(err, GE_ERR_TRUNCATED,
                     "input.files has globs, so it needs a file named ready");
        return ge_spool_job_postpone(job, INFINITY);
    }
    const char *quality = job->base.recipe.settings.input.mask;
    if (*quality && !delivery->is_job && !is_archive && !claimed &&
        check_mask(delivery, quality, err))
        return (int)err->status;
    struct ge_path path = path_of(job, name), scene = {""};
    if (delivery->is_job && !files->count &&
        ge_find_only_scene(folder, name, quality, &scene, &job->base.warnings, err))
        return (int)err->status;
    /* Looking for sidecars would list all of incoming/, but a job folder or archive is small. */
    bool sidecars = claimed || delivery->is_job || is_archive;
    unsigned flags = GE_OPEN_CONFINED | (sidecars ? 0 : GE_OPEN_NO_SIDECARS) |
                     (job->stats.ready ? 0 : GE_OPEN_NO_HOLES);
    /* A .msk is a TIFF too, and may be as far from whole as its scene. */
    const char *mask = sidecars ? NULL : ge_delivery_find(delivery, ".msk");
    if (mask && probe(job, mask, flags, err) == GE_ERR_TRUNCATED)
        return GE_ERR_TRUNCATED;
    struct ge_path work = ge_path_of("%s/work", job->root);
    struct ge_scene_path where = {path.text, *scene.text ? scene.text : NULL, name,
                                  .scratch_dir = work.text, .kept = &job->archives};
    return ge_job_open(&job->base, where, flags, err);
}
