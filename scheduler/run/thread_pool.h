/* The threads that carry tasks through the devices. They know nothing of what a task does.
 *
 *   GPU:  readers: load -> ready queue -> a worker a GPU: queue on a lane -> finishers: deliver
 *   CPU:  each thread loads, computes and delivers a task while it is still in the cache
 *
 * A task keeps its buffer from load to delivery, so a slow disk holds back the readers. */
#ifndef GE_SCHEDULER_RUN_THREAD_POOL_H
#define GE_SCHEDULER_RUN_THREAD_POOL_H

#include <sys/queue.h>

#include "scheduler/engine.h"
#include "scheduler/store/resident.h"

struct ge_thread_pool;

struct ge_task {
    struct ge_task_group *group;
    int64_t index;
    struct ge_buffer host; /* pinned, if a GPU will see it */
    bool empty;            /* load found that there is nothing to compute */

    struct ge_stripe *stripe; /* set by ge_task_bind(): only its GPU may take the task */
    bool skipped;             /* load found the task pointless, so it ends there */

    /* From queue to timed. */
    struct ge_buffer device; /* empty on the CPU, which works in `host` */
    struct ge_lane *lane;
    int gpu;                               /* the index of the physical GPU */
    struct ge_buffer_pool *device_buffers; /* that device's memory */
    int worker;

    /* The thread pool's own. */
    TAILQ_ENTRY(ge_task) link;
    uint64_t failed_on;  /* the workers that failed on this task, as bits */
    bool reload;         /* load must run again */
    atomic_bool yielded; /* the task was stopped for a higher priority, and will start again */
    int yields;
    double load_seconds;
};

TAILQ_HEAD(ge_task_list, ge_task);

typedef int ge_task_step(struct ge_task *task, struct ge_error *err);

/* Each may be NULL. A group with no `queue` never leaves the host. */
struct ge_task_ops {
    ge_task_step *load; /* called again, if the task is cut short */
    ge_task_step *queue;
    /* The lane is idle. `share` is the part of its time that was not another lane's. */
    void (*timed)(struct ge_task *task, double share);
    ge_task_step *deliver;
};

/* The higher priority is served first, and within one the lower order. */
struct ge_rank {
    int priority;
    uint64_t order;
};

static inline bool ge_goes_before(struct ge_rank a, struct ge_rank b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.order < b.order;
}

struct ge_task_group {
    const struct ge_task_ops *ops;
    void *context;
    int64_t count;                   /* tasks, started in order */
    size_t host_bytes, device_bytes; /* for each */
    size_t heap_bytes;               /* what each takes besides, and frees again */
    bool light; /* its tasks are for GPUs, and loading and delivering one takes next to no time */
    struct ge_rank rank;
    uint64_t excluded; /* the GPU workers that may not take its tasks, as bits */
    struct ge_progress *progress;
    double progress_share; /* what each task adds to progress->done */
    double load_seconds;   /* comes back summed over the tasks */

    /* The thread pool's own. */
    struct ge_thread_pool *pool;
    TAILQ_ENTRY(ge_task_group) link;
    pthread_cond_t ended;
    int64_t started;
    int in_flight;
    uint64_t failed_on; /* `excluded`, and the workers that failed on a task */
    struct ge_error error;
    struct ge_task_list preempted;  /* tasks that yielded; they hold no memory */
    bool attended;                  /* its own thread is awake, and delivers its tasks */
    atomic_int news;                /* counts what that thread must look at */
    atomic_bool failed, must_yield; /* for kernels, which cannot take the lock */
};

struct ge_thread_pool_spec {
    const struct ge_device *cpu;
    int threads;
    size_t host_cap, device_cap[GE_MAX_WORKERS]; /* for the buffers of tasks in flight */
    size_t device_budget[GE_MAX_WORKERS];        /* device_cap, and room for the jobs' tables */
    int gpu_count, workers;                      /* 0 on the CPU */
    const struct ge_device *gpu_device;
    const int *worker_gpu;
};

/* What `spec` points to must outlive the pool. */
int ge_thread_pool_open(struct ge_thread_pool **pool, const struct ge_thread_pool_spec *spec,
                        struct ge_error *err);
void ge_thread_pool_close(struct ge_thread_pool *pool);

/* Returns when every task is delivered, or after a failure, when none is in flight. */
int ge_thread_pool_run(struct ge_thread_pool *pool, struct ge_task_group *group,
                       struct ge_error *err);

/* For long work in a task's `load`: tells the watchdog, and fails once the group has ended. */
int ge_thread_pool_beat(struct ge_error *err);

/* For a task's `load`: keeps the task to the GPU that holds a stripe, if that GPU can still take
 * it. Should the GPU fail later, `load` is called again. */
bool ge_task_bind(struct ge_task *task, struct ge_stripe *stripe);

/* One GPU's memory, and the way to read from it. */
struct ge_buffer_pool *ge_thread_pool_buffers(struct ge_thread_pool *pool, int gpu);
struct ge_downloader *ge_thread_pool_downloader(struct ge_thread_pool *pool, int gpu);

/* Says how much of a GPU's device_cap decoded scenes have borrowed. */
void ge_thread_pool_lend(struct ge_thread_pool *pool, int gpu, size_t bytes);

/* Until the next call, groups below this priority start no tasks, and put slow ones aside; and
 * this host_cap holds. */
void ge_thread_pool_limit(struct ge_thread_pool *pool, int priority, size_t host_cap);

/* Sets one GPU's device_cap and device_budget anew. No group may be running. */
void ge_thread_pool_budget(struct ge_thread_pool *pool, int gpu, size_t cap, size_t budget);

/* Frees the memory that no task is using. */
void ge_thread_pool_trim(struct ge_thread_pool *pool);

/* Takes the workers of one GPU out of service. */
void ge_thread_pool_retire(struct ge_thread_pool *pool, int gpu, const char *cause);

/* The GPU workers in service, as bits. */
uint64_t ge_thread_pool_live_workers(struct ge_thread_pool *pool);

/* Fills faulted_worker, and each worker's failed, tiles and busy_seconds. On the CPU, worker 0
 * stands for all threads. */
void ge_thread_pool_info(struct ge_thread_pool *pool, struct ge_engine_info *info);

#endif
