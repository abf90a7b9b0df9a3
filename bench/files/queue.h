/* Times a queue of equal scenes, delivered at once to a daemon that has warmed up on a few. */
#ifndef GE_BENCH_FILES_QUEUE_H
#define GE_BENCH_FILES_QUEUE_H

#include "bench/files/inputs.h"
#include "bench/files/steps.h"

enum ge_thread_kind { GE_READERS, GE_FINISHERS, GE_GPU_WORKERS, GE_OTHERS, GE_THREAD_KINDS };

struct ge_timed_queue {
    const char *pipeline;
    const char *setting; /* one more option for the daemon, or NULL */
    enum ge_bench_input input;
    int side, scenes;
    int cores; /* how many the daemon may use; 0 for all */

    /* The results, for each scene. */
    double seconds, cpu_seconds[GE_THREAD_KINDS], output_bytes;
    struct ge_step_means steps;
};

int ge_time_queue(struct ge_timed_queue *queue, const struct ge_workdir *dir, struct ge_error *err);

#endif
