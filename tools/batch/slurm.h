/* A batch as a Slurm job array. All that its tasks need is copied to a folder below the output
 * folder, so a task that is requeued days later does the same work:
 *
 *   job.ini, kernels/    copies of what the options name
 *   task.sh, merge.sh    the scripts of the array, and of the job that follows it
 *   all.list             the scenes that were unfinished
 *   tasks/N.list         task N's share of them, with its N.log and its speedup log N.csv
 *   batch.log, unfinished.list    made by the merge */
#ifndef GE_TOOLS_BATCH_SLURM_H
#define GE_TOOLS_BATCH_SLURM_H

#include "tools/batch/batch.h"

struct ge_submission {
    const struct ge_batch *batch;
    const struct ge_options *options;
    int tasks, gpus;    /* either may be GE_AUTO */
    char *const *extra; /* the user's options for sbatch */
    int extras;
    struct ge_path folder;
};

/* Refuses options for sbatch that would break the array. */
int ge_slurm_check(const struct ge_submission *submission, struct ge_error *err);

/* Submits the waiting scenes, and says so on standard output. */
int ge_slurm_submit(struct ge_submission *submission, struct ge_error *err);

/* Makes the submission's folder, for a known number of tasks. Sets `folder` once it exists. */
int ge_slurm_write_submission(struct ge_submission *submission, struct ge_error *err);

/* Joins the tasks' logs, and lists what is unfinished. It may be repeated. */
int ge_slurm_merge(const struct ge_batch *batch, const char *folder, struct ge_error *err);

/* Writes a file of the submission's folder, in place of any that is there. Frees `text`. */
int ge_slurm_write(const char *folder, const char *name, struct ge_text *text,
                   struct ge_error *err);

/* The same for a list of the waiting scenes. */
int ge_slurm_write_waiting(const struct ge_batch *batch, const char *folder, const char *name,
                           struct ge_error *err);

#endif
