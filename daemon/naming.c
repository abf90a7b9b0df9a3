/* Chooses a result's name in output/, as output.exists says, and keeps other jobs off it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/steps.h"

static bool reserve(struct ge_job_entry *entry, const char *name)
{
    struct ge_daemon *daemon = entry->daemon;
    bool is_free = true;
    pthread_mutex_lock(&daemon->lock);
    for (const struct ge_job_entry *other = daemon->table.first; other; other = other->next)
        is_free &= other == entry || strcmp(other->output.text, name) != 0;
    entry->output = ge_path_of("%s", is_free ? name : "");
    pthread_mutex_unlock(&daemon->lock);
    return is_free;
}

static int fail_naming(struct ge_spool_job *job, const char *path)
{
    if (errno == ENAMETOOLONG || errno == ENOTDIR)
        return ge_fail(&job->err, GE_ERR_SETTING, "%s: %m; deliver it under another name", path);
    return ge_fail_errno(&job->err, GE_ERR_CREATE, "%s: cannot write there", path);
}

static bool is_quicklook_name(const char *name)
{
    return ge_has_suffix(name, ".preview.png");
}

/* Sets `taken` if one of the three names is in the way. */
static int try_name(struct ge_spool_job *job, const char *result, bool replace, bool *taken)
{
    *taken |= is_quicklook_name(result);
    for (int product = 0; product < GE_PRODUCTS; product++) {
        struct ge_path path =
            ge_product_path(GE_PATH("%s/%s", ge_output_folder(job).text, result), product);
        struct stat info;
        if (lstat(path.text, &info) == 0)
            *taken |= !replace || S_ISDIR(info.st_mode);
        else if (errno != ENOENT)
            return fail_naming(job, path.text);
    }
    return 0;
}

/* The operator's own output.exists = replace holds for every sender. */
static bool may_replace(const struct ge_spool_job *job)
{
    return job->spool->allow_replace ||
           job->base.setup->recipe.settings.output.exists == GE_EXISTS_REPLACE;
}

static int refuse_name(struct ge_spool_job *job, enum ge_exists exists, const char *result)
{
    const char *why = "it or its report exists; move that away, or set output.exists = number";
    if (is_quicklook_name(result))
        why = "such names are for quicklooks; deliver the scene under another";
    else if (exists == GE_EXISTS_REPLACE && !may_replace(job))
        why = "it or its report exists, and output.exists = replace needs spool.allow_replace in "
              "the daemon's file";
    return ge_fail(&job->err, GE_ERR_SETTING, "output/%s%s: %s", job->journal.delivery.folder,
                   result, why);
}

int ge_choose_name(struct ge_spool_job *job, struct ge_publication *publication)
{
    const struct ge_output_settings *settings = &job->base.recipe.settings.output;
    const char *folder = job->journal.delivery.folder;
    const char *scene = ge_spool_job_name(job);
    if (ge_make_folders(ge_output_folder(job).text) != 0)
        return fail_naming(job, ge_output_folder(job).text);
    publication->replace = settings->exists == GE_EXISTS_REPLACE && may_replace(job);
    for (int number = 1;; number++) {
        struct ge_path stem = ge_path_of("%.*s", ge_stem_length(scene), scene);
        if (number > 1)
            stem = ge_path_of("%s.%d", stem.text, number);
        struct ge_path result =
            ge_path_of("%s.%s", stem.text, settings->format == GE_FORMAT_PNG ? "png" : "tif");
        /* Reserving comes first, or a name could be published and released between the two. */
        bool taken = !reserve(job->entry, GE_PATH("%s%s", folder, stem.text));
        if (taken && publication->replace) {
            ge_error_set(&job->err, GE_ERR_CREATE, "another job is writing %s", result.text);
            return ge_spool_job_postpone(job, 1);
        }
        int status = try_name(job, result.text, publication->replace, &taken);
        if (status || !taken) {
            snprintf(publication->result, sizeof publication->result, "%.*s", NAME_MAX,
                     result.text);
            return status;
        }
        if (settings->exists != GE_EXISTS_NUMBER)
            return refuse_name(job, settings->exists, result.text);
    }
}
