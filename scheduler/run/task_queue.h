/* What the host threads (thread_pool.c) and the GPU workers (worker.c) share. */
#ifndef GE_SCHEDULER_RUN_TASK_QUEUE_H
#define GE_SCHEDULER_RUN_TASK_QUEUE_H

#include "base/thread.h"
#include "scheduler/run/thread_pool.h"

#define GE_LANES_EACH 3 /* so that upload, kernels and download overlap */

/* One physical GPU. */
struct ge_gpu_state {
    struct ge_buffer_pool buffers;
    struct ge_downloader downloader;
    uint64_t workers;     /* as bits */
    size_t reserved, cap; /* bytes for the tasks in flight */
    size_t lent;          /* the part of `cap` that decoded scenes have */
    /* A clock that runs 1/n as fast while n tasks are on the device: each one's fair share. */
    int active;
    double fair_time, fair_at;
};

struct ge_worker {
    struct ge_thread_pool *pool;
    int index, gpu;
    pthread_t thread;
    bool started, retired;
    int in_flight;
    uint64_t tiles;
    double busy_seconds;
    struct ge_lane_slot {
        struct ge_lane lane;
        struct ge_task *task;
        double start, fair_start;
    } slot[GE_LANES_EACH];
};

struct ge_thread_pool {
    struct ge_thread_pool_spec spec;
    struct ge_buffer_pool host_buffers;  /* pinned, where there are GPUs */
    struct ge_buffer_pool plain_buffers; /* where there are GPUs, for the tasks that none sees */
    struct ge_pool_thread *host_threads;
    int host_thread_count;

    /* Guards all below, the GPUs, the workers' counts and the pool's part of each group.
     * It is held only to move tasks between lists. */
    pthread_mutex_t lock;
    pthread_cond_t can_load, can_queue, can_deliver;
    TAILQ_HEAD(, ge_task_group) groups; /* by rank */
    struct ge_task_list ready, finished;
    size_t host_reserved, heap_reserved; /* the second is part of the first */
    int paused_below;                    /* groups of a lower priority start no tasks */
    bool closing;
    uint64_t live;         /* the workers in service, as bits */
    int faulted_worker;    /* a worker, or -1 */
    struct ge_error fatal; /* once set, no group can run */
    struct ge_gpu_state gpu[GE_MAX_WORKERS];
    struct ge_worker worker[GE_MAX_WORKERS];
};

/* These three need the lock. A failed group starts no more tasks, and drops its ready ones. */
void ge_task_group_fail(struct ge_thread_pool *pool, struct ge_task_group *group,
                        const struct ge_error *err);
void ge_task_enqueue(struct ge_task_list *list, struct ge_task *task);
void ge_task_finished(struct ge_thread_pool *pool, struct ge_task *task);

/* Needs the lock. The workers in service that may take a task, as bits. */
uint64_t ge_task_takers(const struct ge_task *task);

/* Needs the lock. Has the ready tasks that no worker may take loaded again. */
void ge_reload_stranded_tasks(struct ge_thread_pool *pool);

/* These tell the watchdog, and return whether to go on. The second is a lane's ge_watcher. */
bool ge_task_group_beat(struct ge_task_group *group);
bool ge_task_beat(void *task);

/* Needs the lock. The job's own thread calls this, since a slow kernel can block its worker. */
void ge_worker_relay_beats(struct ge_worker *worker, const struct ge_task_group *group);

/* Needs the lock. Answers a GE_ERR_DEVICE or GE_ERR_RESTART that no task can have caused. */
void ge_gpu_lost(struct ge_thread_pool *pool, int gpu, const struct ge_error *err);

/* A worker whose GPU fails is retired, which is an error only for the last. */
int ge_worker_start(struct ge_worker *worker, struct ge_error *err);
void ge_worker_join(struct ge_worker *worker);

#endif
