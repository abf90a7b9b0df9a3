/* A job between two paths that a user named. Its products wait as drafts that have no name. */
#ifndef GE_JOB_DESTINATION_H
#define GE_JOB_DESTINATION_H

#include "job/job.h"
#include "job/target.h"

/* Fill in the first part, and zero the rest. */
struct ge_destination {
    const char *path;   /* the result's */
    const char *report; /* the report's, or NULL for none */
    bool prints_report; /* it goes to standard output, and `report` only names that */
    bool replace_result, replace_others;

    struct ge_job *job;
    struct ge_path quicklook;
    struct ge_target target[GE_PRODUCTS];
    struct ge_text unprinted; /* the report, until its turn */
};

/* Binds the job and opens its scene with `open_flags`, and so finds all that can be wrong before
 * any work: with the settings, the scene and the destination. */
int ge_destination_open(struct ge_destination *destination, struct ge_job *job, unsigned open_flags,
                        struct ge_error *err);

/* Runs the job, and publishes its products. */
int ge_destination_run(struct ge_destination *destination, struct ge_engine *engine,
                       struct ge_error *err);

/* Discards what was not published. Call it also after a failure. */
void ge_destination_close(struct ge_destination *destination);

#endif
