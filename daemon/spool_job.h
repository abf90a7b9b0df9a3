/* A job of the spool, while its thread takes it from wherever its journal stands to its end. */
#ifndef GE_DAEMON_SPOOL_JOB_H
#define GE_DAEMON_SPOOL_JOB_H

#include "daemon/state.h"
#include "job/job.h"
#include "spool/disk.h"
#include "spool/journal.h"

struct ge_spool_job {
    struct ge_job base;
    struct ge_job_entry *entry;
    const char *root, *id;
    const struct ge_spool_settings *spool;
    struct ge_journal journal;
    struct ge_path work; /* work/ID */

    time_t appeared;             /* as in ge_delivery, which the journal does not record */
    struct ge_file_stats stats;  /* of the delivery, when it was opened */
    bool staged;                 /* this thread has made the files that are to be published */
    double delay;                /* if above 0, `err` is no fault: the job is only not ready */
    bool unclaimed;              /* the delivery is no scene after all */
    struct ge_archive *archives; /* expanded for the check before the claim, and kept for the run */
    struct ge_error err;
    struct ge_job_figures figures;
};

/* Sends the job to failed/, with job->err as the cause. */
int ge_spool_job_fail(struct ge_spool_job *job);

/* Makes the job wait for so long, with job->err as the reason. */
int ge_spool_job_postpone(struct ge_spool_job *job, double seconds);

/* For work that ended with GE_ERR_CANCELLED: by a user, or because the daemon is stopping. */
int ge_spool_job_interrupted(struct ge_spool_job *job);

/* Opens work/ID, or the folder in incoming/. Returns its descriptor, or -1 with errno set. */
int ge_spool_job_open_folder(const struct ge_spool_job *job, bool claimed);

static inline bool ge_spool_job_is_claimed(const struct ge_spool_job *job)
{
    return job->journal.phase >= GE_PHASE_CLAIMED;
}

/* The scene's or the job folder's name. */
static inline const char *ge_spool_job_name(const struct ge_spool_job *job)
{
    return job->journal.delivery.member[0].name;
}

#endif
