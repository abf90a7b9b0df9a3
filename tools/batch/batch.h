/* Many scenes into one folder. The results on disk are the only record of what is done. */
#ifndef GE_TOOLS_BATCH_BATCH_H
#define GE_TOOLS_BATCH_BATCH_H

#include "job/job.h"
#include "scheduler/triage.h"
#include "spool/disk.h"
#include "tools/batch/roster.h"
#include "tools/batch/terms.h"
#include "tools/command.h"

enum ge_fate {
    GE_WAITING,
    GE_RUNNING,
    GE_SUSPECT, /* it was among those running when something went wrong, and will run alone */
    GE_ALONE,
    GE_ENHANCED,
    GE_FOUND, /* its result was there already */
    GE_FAILED,
    GE_FATES,
};

/* In memory that the worker process shares, so that it outlasts a crash. */
struct ge_tally {
    atomic_bool stop;
    bool chose_devices;
    int gpus; /* the most that an engine has had */
    struct ge_triage triage;
    int gpu_faults;        /* since the last scene that was enhanced */
    int failure;           /* the status that the failed scenes share, else GE_ERR_SCENE */
    struct ge_error fatal; /* why the batch cannot go on */
    double pixels;
    uint8_t fate[]; /* an enum ge_fate for each item */
};

struct ge_bulk {
    struct ge_loaded loaded;
    struct ge_roster roster;
    struct ge_terms terms;
    int jobs; /* scenes at once, or GE_AUTO */
    struct ge_tally *tally;
};

static inline struct ge_path ge_bulk_path(const struct ge_bulk *bulk, const struct ge_item *item)
{
    return ge_path_of("%s/%s", bulk->roster.outdir, item->name);
}

/* results.c */

/* Fails if something other than the scene's result has its name. */
int ge_bulk_find(const struct ge_bulk *bulk, const struct ge_item *item, bool *found,
                 struct ge_error *err);

/* Marks the scenes that have their results as GE_FOUND. */
void ge_bulk_find_all(const struct ge_bulk *bulk);

/* ledger.c */

/* Keeps ge_bulk_recover() in other processes off the drafts of an open task. */
void ge_bulk_hold(const struct ge_job *task);

/* Publishes a computed task, so that after a kill at any point ge_bulk_recover() leaves it with
 * its quicklook and one set of rows in the log, or with no result. */
int ge_bulk_publish(struct ge_job *task, struct ge_engine *engine, const char *job, bool *published,
                    struct ge_error *err);

/* Clears up after killed runs. It touches only what belongs to the roster's scenes, since other
 * hosts may be at work on the rest. */
int ge_bulk_recover(const struct ge_bulk *bulk, struct ge_error *err);

/* work.c */

/* Runs the waiting scenes in this process until none is left, it is stopped, tally->fatal is set
 * or the GPU needs a new process. Returns false in the last case. */
bool ge_bulk_work(const struct ge_bulk *bulk, const struct ge_progress *interrupts);

/* Reports a scene's failure, and counts it. */
void ge_bulk_fail(const struct ge_bulk *bulk, int index, struct ge_error *err);

/* supervise.c */

/* Has a worker process run the scenes, and replaces it whenever it must. Failed scenes are in the
 * tally, and no error. */
int ge_bulk_supervise(const struct ge_bulk *bulk, const struct ge_progress *interrupts,
                      struct ge_error *err);

int ge_bulk_count(const struct ge_bulk *bulk, enum ge_fate fate);

#endif
