/* One thread's attempt to take a job from wherever its journal stands to its end. */
#ifndef GE_DAEMON_ATTEMPT_H
#define GE_DAEMON_ATTEMPT_H

#include "daemon/daemon.h"

/* A step returns 0 once it has moved the journal on. Any error makes the job wait: to fail it, a
 * step calls ge_attempt_doom(). */
struct ge_attempt {
    struct ge_ticket *ticket;
    const char *root, *id;
    struct ge_setup *setup;
    const struct ge_spool_settings *spool;
    struct ge_journal journal;
    struct ge_path work; /* work/ID */

    time_t appeared; /* as in ge_delivery, which the journal does not record */
    bool staged;     /* this attempt has made the files that are to be published */
    double delay;    /* if above 0, the error is no fault: the job is only not ready */
    bool stray;      /* it is no scene after all */
    struct ge_error err;
    struct ge_warnings warnings;
    struct ge_tally tally;
};

/* A thread's function, for a ge_ticket. */
void *ge_attempt_run(void *argument);

/* Sends the job to failed/, with the error in attempt->err as its cause. */
int ge_attempt_doom(struct ge_attempt *attempt);

/* Makes the job wait for so long, with the error in attempt->err as its reason. */
int ge_attempt_postpone(struct ge_attempt *attempt, double seconds);

/* A delivery, opened for the engine. */
struct ge_opened {
    struct ge_path path;
    struct ge_file_stats stats;
    struct ge_job_setup setup;
    struct ge_source *source; /* NULL if the job is doomed */
};

/* intake.c: opens the delivery wherever it lies, if it is whole. Zero `opened` to start, and close
 * it also after a failure. */
int ge_intake_open(struct ge_attempt *attempt, struct ge_opened *opened);
void ge_intake_close(struct ge_opened *opened);

/* Opens work/ID, or the folder in incoming/. Returns its descriptor, or -1 with errno set. */
int ge_intake_folder(const struct ge_attempt *attempt, bool claimed);

/* Takes the folder in which the files lie for now out of a message. */
void ge_intake_shorten(const struct ge_attempt *attempt, char *text);

/* Postpones the job if its files differ from what was opened, and dooms it if they are gone. */
int ge_intake_confirm(struct ge_attempt *attempt, const struct ge_opened *opened);

/* claim.c: from CHECKING to CLAIMING, and from there to CLAIMED. */
int ge_claim_check(struct ge_attempt *attempt);
int ge_claim_move(struct ge_attempt *attempt);

/* process.c: from CLAIMED to PUBLISHING. */
int ge_process(struct ge_attempt *attempt);

/* output.c */
enum ge_product { GE_RESULT, GE_PREVIEW, GE_REPORT, GE_PRODUCTS };

/* Chooses and reserves the result's name. GE_ERR_SETTING means that there can be none. */
int ge_output_name(struct ge_attempt *attempt, const struct ge_output_settings *settings,
                   struct ge_publication *publication);

/* Creates an empty file, out of sight, from where a rename can publish it. */
int ge_output_stage(struct ge_attempt *attempt, enum ge_product product,
                    struct ge_publication *publication, int *fd);
struct ge_path ge_output_staging(const struct ge_attempt *attempt, bool in_output);
void ge_output_discard(const struct ge_attempt *attempt);

/* From PUBLISHING to PUBLISHED, or back to CLAIMED. */
int ge_output_publish(struct ge_attempt *attempt);

/* Publishes the report, unless that has been done. */
int ge_output_finish(struct ge_attempt *attempt);

#endif
