#include "daemon/spool_job.h"

#include <math.h>

int ge_spool_job_fail(struct ge_spool_job *job)
{
    struct ge_error cause = job->err;
    return ge_journal_add(&job->journal, GE_EVENT_FAIL, cause.text, &job->err);
}

int ge_spool_job_postpone(struct ge_spool_job *job, double seconds)
{
    job->delay = fmax(seconds, 0.05);
    return GE_ERR_TRUNCATED;
}

int ge_spool_job_interrupted(struct ge_spool_job *job)
{
    if (job->entry->cancelled)
        return 0; /* the next step fails it as cancelled */
    ge_error_set(&job->err, GE_ERR_CANCELLED, "it will run again at the next start");
    return ge_spool_job_postpone(job, 0);
}

int ge_spool_job_open_folder(const struct ge_spool_job *job, bool claimed)
{
    return claimed ? ge_open_below(job->work.text, "")
                   : ge_open_below(GE_PATH("%s/incoming", job->root), job->journal.delivery.folder);
}
