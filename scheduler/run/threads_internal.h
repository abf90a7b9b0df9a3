/* What the host threads (crew.c) and the GPU workers (worker.c) share. */
#ifndef GE_SCHEDULER_RUN_THREADS_INTERNAL_H
#define GE_SCHEDULER_RUN_THREADS_INTERNAL_H

#include "base/thread.h"
#include "scheduler/run/threads.h"

#define GE_LANES_EACH 3 /* so that upload, kernels and download overlap */

/* One physical GPU. */
struct ge_site {
    struct ge_pool pool;
    size_t reserved, cap;
    /* A clock that runs 1/n as fast while n tasks are on the device: each one's fair share. */
    int active;
    double fair_time, fair_at;
};

struct ge_worker {
    struct ge_crew *crew;
    int index, site;
    pthread_t thread;
    bool started, retired;
    int in_flight;
    uint64_t tiles;
    double busy_seconds;
    struct ge_flight {
        struct ge_lane lane;
        struct ge_task *task;
        double start, fair_start;
    } flight[GE_LANES_EACH];
};

struct ge_crew {
    struct ge_crew_spec spec;
    struct ge_pool host_pool;  /* pinned, where there are GPUs */
    struct ge_pool plain_pool; /* then, for the tasks that no GPU sees */
    struct ge_hand *hands;     /* the host threads */
    int hand_count;

    /* Guards all below, the sites, the workers' counts and the crew's part of each batch.
     * It is held only to move tasks between lists. */
    pthread_mutex_t lock;
    pthread_cond_t can_load, can_queue, can_deliver;
    TAILQ_HEAD(, ge_batch) batches; /* by rank */
    struct ge_task_list ready, finished;
    size_t host_reserved, heap_reserved; /* the second is part of the first */
    int paused_below;                    /* a priority */
    bool closing;
    uint64_t live;         /* workers, as bits */
    int faulted_worker;    /* a worker, or -1 */
    struct ge_error fatal; /* once set, no batch can run */
    struct ge_site site[GE_MAX_WORKERS];
    struct ge_worker worker[GE_MAX_WORKERS];
};

/* These two need the lock. A failed batch starts no more tasks, and drops those that are ready. */
void ge_batch_fail(struct ge_crew *crew, struct ge_batch *batch, const struct ge_error *err);
void ge_task_finished(struct ge_crew *crew, struct ge_task *task);

/* The ge_watcher of a task's lane. */
bool ge_task_beat(void *task);

/* Needs the lock. The job's own thread calls this, since a slow kernel can block its worker. */
void ge_worker_tend(struct ge_worker *worker, const struct ge_batch *batch);

/* Needs the lock. Answers a GE_ERR_DEVICE or GE_ERR_RESTART that no task can have caused. */
void ge_site_lost(struct ge_crew *crew, int site, const struct ge_error *err);

/* A worker whose GPU fails is retired, which is an error only for the last. */
int ge_worker_start(struct ge_worker *worker, struct ge_error *err);
void ge_worker_join(struct ge_worker *worker);

#endif
