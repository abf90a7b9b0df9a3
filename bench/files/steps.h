/* Reads back a speedup log, as each step's mean over the jobs. */
#ifndef GE_BENCH_FILES_STEPS_H
#define GE_BENCH_FILES_STEPS_H

#include "scheduler/engine.h"

/* The last step is "total". */
struct ge_step_means {
    int count;
    struct ge_step_mean {
        char name[64];
        double seconds, baseline;
    } at[GE_MAX_STEPS + 3];
};

int ge_step_means_read(struct ge_step_means *steps, const char *path, int skipped_jobs,
                       struct ge_error *err);

#endif
