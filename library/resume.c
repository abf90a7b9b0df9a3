/* A job to a file that may have been made already, by an earlier try of the same job. */
#include "job/record/record.h"
#include "library/job.h"

static int make_unless_found(struct gpuenh_job *job, const struct ge_result_settings *settings,
                             struct ge_error *err)
{
    const char *path = job->destination.path, *name = ge_base_name(path);
    struct ge_path folder = ge_folder_of(path);
    struct ge_result_list own = {folder.text, &name, 1, job->job.recipe.settings.log.csv};
    if (ge_recover_results(&own, err) ||
        ge_find_result(settings, job->job.scene, path, &job->kept, err))
        return (int)err->status;
    if (job->kept)
        return 0;
    struct ge_recorded_job recorded = {&job->job, &job->destination, settings,
                                       .engine = job->engine->engine};
    int status = ge_make_recorded(&recorded, err);
    job->kept = !recorded.published;
    return status;
}

int ge_job_resume(struct gpuenh_job *job, struct ge_error *err)
{
    struct ge_result_settings settings = {0};
    job->destination.replace_others = true; /* a quicklook is published before its result */
    bool failed = ge_job_bind(&job->job, NULL, err) ||
                  ge_result_settings_list(&settings, job->job.config, &job->job.recipe, err) ||
                  make_unless_found(job, &settings, err);
    ge_result_settings_free(&settings);
    return failed ? (int)err->status : 0;
}
