/* What lies behind a job's handle. */
#ifndef GE_LIBRARY_JOB_H
#define GE_LIBRARY_JOB_H

#include "base/exit.h"
#include "job/destination.h"
#include "library/devices.h"
#include "library/engine.h"
#include "library/regions.h"

/* In the order that a job goes through them. */
enum ge_job_phase {
    GE_JOB_NEW,     /* takes settings and its input */
    GE_JOB_BOUND,   /* for an array: the input is open, and the output's shape known */
    GE_JOB_STARTED, /* a runner has it, or had */
    GE_JOB_ENDED,   /* and the caller has been told */
};

struct gpuenh_job {
    unsigned made_at; /* ge_fork_count() */
    struct gpuenh_engine *engine;
    enum ge_job_phase phase;
    struct ge_error error; /* how it ended */

    struct ge_arena arena;      /* for copies of the caller's text */
    struct ge_options set;      /* the keys that lie above all files */
    struct ge_setup *own_setup; /* the engine's with the job's kernels, if it has any */
    struct ge_array input, output;
    struct ge_array_band *bands; /* NULL until one is described */
    struct ge_job_region region;
    struct ge_destination destination;
    bool resumes, kept; /* GPUENH_RESUME was given; and the result was there already */
    struct ge_progress progress;
    struct ge_job job;

    struct ge_fence fence;
    struct ge_errand errand;
    struct ge_exit_guard guard;
    time_t finished;
    struct ge_text report;
};

/* Fails a call on no job, on one of another process, or on one that is past the `latest` phase.
 * Returns what the call should. */
int ge_job_check_call(const struct gpuenh_job *job, enum ge_job_phase latest, const char *call);

/* Lays the keys that were set on the job's files. Call it once, just before binding. */
int ge_job_apply_keys(struct gpuenh_job *job, struct ge_error *err);

/* resume.c: in place of opening the destination and running to it. */
int ge_job_resume(struct gpuenh_job *job, struct ge_error *err);

#endif
