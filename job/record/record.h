/* Results as the only record of what is done, so that work can be repeated after any kill. */
#ifndef GE_JOB_RECORD_RECORD_H
#define GE_JOB_RECORD_RECORD_H

#include "job/destination.h"
#include "job/record/result_settings.h"

/* results.c: fails if something other than the result of the scene `in` has the name `out`. */
int ge_find_result(const struct ge_result_settings *settings, const char *in, const char *out,
                   bool *found, struct ge_error *err);

/* record.c. Fill in all but the last field. */
struct ge_recorded_job {
    struct ge_job *job;
    struct ge_destination *destination;
    const struct ge_result_settings *settings;
    struct ge_engine *engine;
    int (*run)(void *context, struct ge_job *job, struct ge_error *err); /* NULL for ge_job_run() */
    void *context;
    bool published; /* false without a failure if another process made the same result meanwhile */
};

/* Opens the destination, and publishes a result that ge_find_result() will know. */
int ge_make_recorded(struct ge_recorded_job *recorded, struct ge_error *err);

/* notes.c: keeps ge_recover_results() in other processes off the drafts of an open job. */
void ge_lock_drafts(const struct ge_destination *destination);

/* Publishes a staged job, so that after a kill at any point ge_recover_results() leaves it with
 * its quicklook and one set of rows in the log, or with no result. */
int ge_publish_with_note(const struct ge_destination *destination, bool *published,
                         struct ge_error *err);

struct ge_result_list {
    const char *folder;
    const char *const *names; /* paths below it */
    int count;
    const char *csv; /* the speedup log, or empty */
};

/* Clears up after killed runs. It touches only what belongs to the listed results, since other
 * hosts may be at work on the rest. */
int ge_recover_results(const struct ge_result_list *results, struct ge_error *err);

#endif
