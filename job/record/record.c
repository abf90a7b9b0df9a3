/* Makes a result that records its scene and its settings. */
#include "job/record/record.h"

#include "job/record/fingerprint.h"
#include "job/record/trailer.h"

/* The scene is stamped first, so that a change during the work shows in the next run. */
static int make_drafts(const struct ge_recorded_job *recorded, struct ge_error *err)
{
    struct ge_job *job = recorded->job;
    uint64_t stamp = ge_scene_stamp(job->scene);
    struct ge_fingerprint fingerprint;
    if (ge_destination_open(recorded->destination, job, GE_OPEN_ONE_OF_MANY, err))
        return (int)err->status;
    ge_lock_drafts(recorded->destination);
    if (ge_fingerprint_take(&fingerprint, job->scene, job->source, err) ||
        (recorded->run ? recorded->run(recorded->context, job, err)
                       : ge_job_run(job, recorded->engine, err)))
        return (int)err->status;
    bool is_png = job->recipe.settings.output.format == GE_FORMAT_PNG;
    if (ge_trailer_write(job->products.fd, is_png, recorded->settings, job->scene,
                         fingerprint.content, stamp) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", recorded->destination->path);
    return ge_job_stage(job, recorded->engine, err);
}

int ge_make_recorded(struct ge_recorded_job *recorded, struct ge_error *err)
{
    int status = make_drafts(recorded, err);
    if (!status)
        status = ge_publish_with_note(recorded->destination, &recorded->published, err);
    if (status != GE_ERR_CREATE || recorded->published)
        return status;
    bool found; /* another run may have been quicker */
    if (ge_find_result(recorded->settings, recorded->job->scene, recorded->destination->path,
                       &found, err))
        return (int)err->status;
    return found ? 0 : status;
}
