/* The steps of a job of the spool; spool/journal.h has their order. A step returns 0 once it has
 * moved the journal on. Any error makes the job wait: to fail it, a step calls ge_spool_job_fail().
 */
#ifndef GE_DAEMON_STEPS_H
#define GE_DAEMON_STEPS_H

#include "daemon/spool_job.h"

/* lifecycle.c: a thread's function, which takes the job of a ge_job_entry through its steps. */
void *ge_lifecycle_run(void *argument);

/* claim.c: from CHECKING to CLAIMING, and from there to CLAIMED. */
int ge_claim_check(struct ge_spool_job *job);
int ge_claim_move(struct ge_spool_job *job);

/* process.c: from CLAIMED to PUBLISHING. */
int ge_process(struct ge_spool_job *job);

/* intake.c: opens the delivery wherever it lies, if it is whole. A job that has failed gets no
 * source. Close job->base also after an error. */
int ge_intake_open(struct ge_spool_job *job);

/* Postpones the job if its files differ from what was opened, and fails it if they are gone. */
int ge_intake_confirm(struct ge_spool_job *job);

/* open.c: binds the job and opens its scene in `folder`. */
int ge_delivery_open(struct ge_spool_job *job, int folder);

/* Whether a file with an unknown extension opens as a scene, but for what was never written. */
bool ge_delivery_is_preallocated(const struct ge_spool_job *job);

/* naming.c: chooses and reserves the result's name. GE_ERR_SETTING: there can be none. */
int ge_choose_name(struct ge_spool_job *job, struct ge_publication *publication);

/* output.c: the job's folder below output/. */
struct ge_path ge_output_folder(const struct ge_spool_job *job);

/* Stages products as files that outlast the process. */
struct ge_output {
    struct ge_spool_job *job;
    struct ge_publication *publication;
    bool must_redo; /* the staged result cannot take its name */
};

/* Fills in the job's products, and creates its empty result. The caller closes that. */
int ge_output_open(struct ge_output *output);
void ge_output_discard(const struct ge_spool_job *job);

/* From PUBLISHING to PUBLISHED, or back to CLAIMED; and from PUBLISHED to LOGGED. */
int ge_output_publish(struct ge_spool_job *job);
int ge_output_finish(struct ge_spool_job *job);

/* outcome.c: logs how the job's thread has ended, and tells the main thread. */
void ge_outcome_record(const struct ge_spool_job *job, enum ge_job_state state);

#endif
