/* The threads that carry tasks through the devices. They know nothing of what a task does.
 *
 *   GPU:  readers: load -> ready queue -> a worker a GPU: queue on a lane -> finishers: deliver
 *   CPU:  each thread loads, computes and delivers a task while it is still in the cache
 *
 * A task keeps its buffer from load to delivery, so a slow disk holds back the readers. */
#ifndef GE_SCHEDULER_RUN_THREADS_H
#define GE_SCHEDULER_RUN_THREADS_H

#include <sys/queue.h>

#include "scheduler/engine.h"
#include "scheduler/store/pool.h"

struct ge_crew;

struct ge_task {
    struct ge_batch *batch;
    int64_t index;
    struct ge_buffer host; /* pinned, if a GPU will see it */
    bool flag;             /* load's to set, for the later calls */

    /* From queue to timed. */
    struct ge_buffer device; /* empty on the CPU, which works in `host` */
    struct ge_lane *lane;
    int site;                    /* which physical device */
    struct ge_pool *device_pool; /* that device's memory */
    int worker;

    /* The crew's own. */
    TAILQ_ENTRY(ge_task) link;
    uint64_t failed_on; /* workers, as bits */
    bool reload;
    atomic_bool yielded; /* it was stopped for a higher priority, and will start again */
    int yields;
};

TAILQ_HEAD(ge_task_list, ge_task);

/* Each may be NULL. A batch with no `queue` never leaves the host. */
struct ge_task_ops {
    int (*load)(struct ge_task *task, struct ge_error *err); /* again, if the task is cut short */
    int (*queue)(struct ge_task *task, struct ge_error *err);
    /* The lane is idle. `share` is the part of its time that was not another lane's. */
    void (*timed)(struct ge_task *task, double share);
    int (*deliver)(struct ge_task *task, struct ge_error *err);
};

/* The higher priority is served first, and within one the lower order. */
struct ge_rank {
    int priority;
    uint64_t order;
};

struct ge_batch {
    const struct ge_task_ops *ops;
    void *context;
    int64_t count;                   /* tasks, started in order */
    size_t host_bytes, device_bytes; /* for each */
    size_t heap_bytes;               /* what each takes besides, and frees again */
    struct ge_rank rank;
    uint64_t barred; /* the GPU workers that may not take its tasks, as bits */
    struct ge_progress *progress;
    double worth; /* what each task adds to progress->done */

    /* The crew's own. */
    TAILQ_ENTRY(ge_batch) link;
    pthread_cond_t ended;
    int64_t started;
    int in_flight;
    uint64_t failed_on;
    struct ge_error error;
    struct ge_task_list put_aside; /* tasks that yielded; they hold no memory */
    atomic_bool failed, overtaken; /* for kernels, which cannot take the lock */
};

struct ge_crew_spec {
    const struct ge_device *cpu;
    int threads;
    size_t host_cap, device_cap[GE_MAX_WORKERS]; /* for the buffers of tasks in flight */
    size_t device_budget[GE_MAX_WORKERS];        /* device_cap, and room for the jobs' tables */
    int sites, workers;                          /* 0 on the CPU */
    const struct ge_device *site_device;
    const int *worker_site;
};

/* What `spec` points to must outlive the crew. */
int ge_crew_open(struct ge_crew **crew, const struct ge_crew_spec *spec, struct ge_error *err);
void ge_crew_close(struct ge_crew *crew);

/* Returns when every task is delivered, or after a failure, when none is in flight. */
int ge_crew_run(struct ge_crew *crew, struct ge_batch *batch, struct ge_error *err);

/* For long work in a task's `load`: tells the watchdog, and fails once the batch has ended. */
int ge_crew_beat(struct ge_error *err);

/* Until the next call, batches below this priority start no tasks, and put slow ones aside; and
 * this host_cap holds. */
void ge_crew_limit(struct ge_crew *crew, int priority, size_t host_cap);

/* Takes the workers of one GPU out of service. */
void ge_crew_retire(struct ge_crew *crew, int site, const char *cause);

/* The GPU workers in service, as bits. */
uint64_t ge_crew_live_workers(struct ge_crew *crew);

/* Fills the culprit, and each worker's failed, tiles and busy_seconds. On the CPU, worker 0 stands
 * for all threads. */
void ge_crew_info(struct ge_crew *crew, struct ge_engine_info *info);

#endif
