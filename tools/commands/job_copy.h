/* Copies a user's files into a job folder. The folder gets a ready marker and the copies lose their
 * holes, so the daemon could no longer tell a half-finished download: that is found out here. */
#ifndef GE_TOOLS_COMMANDS_JOB_COPY_H
#define GE_TOOLS_COMMANDS_JOB_COPY_H

#include "scheduler/engine.h"

struct ge_job_copy {
    const char *spool;
    const char *mask;     /* the daemon's own input.mask, or empty */
    const char *ini;      /* becomes job.ini; may be NULL */
    const char *preset;   /* or else, job.ini names this; may be NULL */
    bool holes_are_zeros; /* the user vouches that the files are whole */
    const struct ge_progress *interrupt;
};

/* Fails if the scene has not wholly arrived. All else is for the daemon to judge. */
int ge_job_copy_check(const struct ge_job_copy *copy, const char *scene, struct ge_error *err);

/* Whether the job's settings or the spool's default.ini take the file for a mask. */
bool ge_job_copy_is_mask(const struct ge_job_copy *copy, const char *path);

/* `in` is a scene or a folder. It needs SIGIO to be ignored. */
int ge_job_copy_fill(const struct ge_job_copy *copy, const char *in, bool is_folder, int to,
                     struct ge_error *err);

#endif
