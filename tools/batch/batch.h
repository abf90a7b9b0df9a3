/* Many scenes into one folder. The results on disk are the only record of what is done. */
#ifndef GE_TOOLS_BATCH_BATCH_H
#define GE_TOOLS_BATCH_BATCH_H

#include "job/record/record.h"
#include "spool/disk.h"
#include "tools/batch/scene_list.h"
#include "tools/command.h"

/* Of one job: a scene on the way to its result. */
enum ge_batch_state {
    GE_BATCH_WAITING,
    GE_BATCH_RUNNING,
    GE_BATCH_SUSPECT, /* running when something went wrong, so it will run again alone */
    GE_BATCH_ALONE,   /* a suspect that is running now */
    GE_BATCH_ENHANCED,
    GE_BATCH_SKIPPED, /* its result was there already */
    GE_BATCH_FAILED,
};

/* In memory that the worker process shares, so that it outlasts a crash. */
struct ge_batch_progress {
    atomic_bool stop;
    bool logged_devices;
    bool on_opencl;
    int gpus; /* the most GPUs that an engine has had */
    struct ge_triage triage;
    int logged_bad_gpus;
    int gpu_faults;        /* since the last scene that was enhanced */
    int failure;           /* the status that the failed scenes share, else GE_ERR_SCENE */
    struct ge_error fatal; /* why the batch cannot go on */
    double pixels;         /* of the enhanced scenes */
    uint8_t state[];       /* an enum ge_batch_state for each scene */
};

struct ge_batch {
    struct ge_setup setup;
    struct ge_scene_list scenes;
    struct ge_result_settings settings;
    int jobs; /* scenes at once, or GE_AUTO */
    struct ge_batch_progress *shared;
};

static inline struct ge_path ge_batch_result_path(const struct ge_batch *batch,
                                                  const struct ge_listed_scene *entry)
{
    return ge_path_of("%s/%s", batch->scenes.outdir, entry->name);
}

/* batch.c */

int ge_batch_count(const struct ge_batch *batch, enum ge_batch_state state);

/* Reports a scene's failure, and records it. */
void ge_batch_fail_scene(const struct ge_batch *batch, int index, struct ge_error *err);

/* Marks the scenes that have their results as GE_BATCH_SKIPPED. */
void ge_batch_find_results(const struct ge_batch *batch);

/* ge_recover_results() for the listed scenes. */
int ge_batch_recover(const struct ge_batch *batch, struct ge_error *err);

/* worker.c */

/* Runs the waiting scenes in this process until none is left, it is stopped, shared->fatal is set
 * or the GPU needs a new process. Returns false in the last case. */
bool ge_batch_work(const struct ge_batch *batch, const struct ge_progress *interrupts);

/* supervise.c */

/* Has a worker process run the scenes, and replaces it whenever it must. A failed scene is only
 * recorded in `shared`, and is no error. */
int ge_batch_supervise(const struct ge_batch *batch, const struct ge_progress *interrupts,
                       struct ge_error *err);

#endif
