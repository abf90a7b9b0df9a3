/* Groups of tasks, and the host threads that start and end their tasks. */
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "io/remote/transfer.h"
#include "scheduler/run/task_queue.h"

#define CANCEL_POLL 0.05 /* seconds; a signal handler can set a flag but wake nobody */
#define READER_NICENESS 5
#define GRACE 0.5 /* seconds for a paused group's tasks to end, before they must yield */

struct ge_pool_thread {
    struct ge_thread_pool *pool;
    int index;
    pthread_t thread;
    bool started;
    struct ge_lane lane; /* on the CPU */
};

static _Thread_local struct ge_task_group *loading;

int ge_thread_pool_beat(struct ge_error *err)
{
    return !loading || ge_task_group_beat(loading) ? 0 : ge_fail_cancelled(err);
}

static bool has_tasks_left(const struct ge_task_group *group)
{
    return !group->error.status &&
           (group->started < group->count || !TAILQ_EMPTY(&group->preempted));
}

static void notice_cancel(struct ge_thread_pool *pool, struct ge_task_group *group)
{
    static const struct ge_error cancelled = {GE_ERR_CANCELLED, "cancelled"};
    if (group->progress->cancel)
        ge_task_group_fail(pool, group, &cancelled);
}

static size_t task_bytes(const struct ge_task_group *group)
{
    return ge_buffer_size(group->host_bytes) + group->heap_bytes;
}

/* With the lock. Idle buffers must make way for what tasks take from the heap. */
static void cap_buffers(struct ge_thread_pool *pool)
{
    size_t cap = pool->spec.host_cap;
    ge_buffer_pool_set_cap(&pool->host_buffers, cap - GE_MIN(cap, pool->heap_reserved));
}

static void reserve_heap(struct ge_thread_pool *pool, size_t total)
{
    if (total == pool->heap_reserved)
        return;
    pool->heap_reserved = total;
    cap_buffers(pool);
}

/* The first group that can start a task now. */
static struct ge_task_group *next_group(struct ge_thread_pool *pool)
{
    /* Enough to keep every thread and lane busy. The rest of the budget is for other jobs, which
     * can then decode while this one waits for the disk. */
    int most = pool->spec.threads + 2 * GE_LANES_EACH * pool->spec.workers;
    bool memory_is_taken = false;
    struct ge_task_group *group;
    TAILQ_FOREACH(group, &pool->groups, link)
    {
        notice_cancel(pool, group);
        if (!has_tasks_left(group) || group->in_flight >= most ||
            group->rank.priority < pool->paused_below)
            continue;
        if (!group->host_bytes)
            return group;
        size_t reserved = pool->host_reserved;
        /* Later groups with smaller tasks must not starve one that is waiting for memory. */
        memory_is_taken |= reserved && reserved + task_bytes(group) > pool->spec.host_cap;
        if (!memory_is_taken)
            return group;
    }
    return NULL;
}

static void leave_group(struct ge_thread_pool *pool, struct ge_task_group *group)
{
    group->progress->beats++;
    group->news++;
    pool->host_reserved -= task_bytes(group);
    reserve_heap(pool, pool->heap_reserved - group->heap_bytes);
    if (--group->in_flight == 0)
        pthread_cond_signal(&group->ended);
    pthread_cond_signal(&pool->can_load);
}

/* Takes the lock, and returns holding it. `err` is NULL for a task that went well. */
static void end_task(struct ge_thread_pool *pool, struct ge_task *task, const struct ge_error *err)
{
    struct ge_task_group *group = task->group;
    double load_seconds = task->load_seconds;
    ge_buffer_give(&task->host);
    free(task);
    pthread_mutex_lock(&pool->lock);
    group->load_seconds += load_seconds;
    if (err)
        ge_task_group_fail(pool, group, err);
    else if (!group->error.status)
        group->progress->done = GE_MIN(group->progress->done + group->progress_share, 1);
    leave_group(pool, group);
}

/* Takes the lock, and returns holding it. */
static void preempt(struct ge_thread_pool *pool, struct ge_task *task)
{
    ge_buffer_give(&task->host);
    task->yielded = false;
    task->yields++;
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&task->group->preempted, task, link);
    leave_group(pool, task->group);
}

static int call(ge_task_step *op, struct ge_task *task, struct ge_error *err)
{
    return op ? op(task, err) : 0;
}

static int compute_here(struct ge_pool_thread *self, struct ge_task *task, struct ge_error *err)
{
    task->lane = &self->lane;
    task->worker = self->index;
    ge_lane_watch(task->lane, ge_task_beat, task);
    int status = task->group->ops->queue(task, err);
    if (!status && task->group->ops->timed)
        task->group->ops->timed(task, 1);
    return status;
}

/* Loads a task and sends it on, or sees it through. Returns holding the lock. */
static void advance(struct ge_pool_thread *self, struct ge_task *task)
{
    struct ge_thread_pool *pool = self->pool;
    const struct ge_task_ops *ops = task->group->ops;
    struct ge_error err;
    double start = ge_now();
    task->stripe = NULL;
    loading = task->group;
    ge_transfers_watch(&loading->progress->cancel);
    int status = call(ops->load, task, &err);
    ge_transfers_watch(NULL);
    loading = NULL;
    task->load_seconds += ge_now() - start;
    if (!status && task->skipped) {
        end_task(pool, task, NULL);
        return;
    }
    if (!status && ops->queue && pool->spec.workers) {
        pthread_mutex_lock(&pool->lock);
        task->reload = task->stripe && !ge_task_takers(task);
        if (task->group->error.status || task->reload) {
            ge_task_finished(pool, task);
        } else {
            ge_task_enqueue(&pool->ready, task);
            pthread_cond_broadcast(&pool->can_queue);
        }
        return;
    }
    if (!status && ops->queue)
        status = compute_here(self, task, &err);
    if (status == GE_ERR_CANCELLED && task->yielded) {
        preempt(pool, task);
        return;
    }
    if (!status)
        status = call(ops->deliver, task, &err);
    end_task(pool, task, status ? &err : NULL);
    if (!pool->spec.workers) {
        pool->worker[0].tiles += ops->queue != NULL;
        pool->worker[0].busy_seconds += (ge_now() - start) / pool->spec.threads;
    }
}

/* Memory is pinned through one GPU for all. If that one is lost, the next takes over. */
static int take_pinned(struct ge_thread_pool *pool, struct ge_task *task, struct ge_error *err)
{
    for (;;) {
        const struct ge_device *through = pool->host_buffers.device;
        int status = ge_buffer_take(&task->host, &pool->host_buffers, task->group->host_bytes, err);
        if (status != GE_ERR_DEVICE && status != GE_ERR_RESTART)
            return status;
        pthread_mutex_lock(&pool->lock);
        ge_gpu_lost(pool, (int)(through - pool->spec.gpu_device), err);
        bool hopeless = pool->fatal.status;
        pthread_mutex_unlock(&pool->lock);
        if (hopeless)
            return status;
    }
}

/* `spare` is the part of host_cap that no task has reserved. Two pools share it. */
static int take_host_buffer(struct ge_thread_pool *pool, struct ge_task *task, size_t spare,
                            struct ge_error *err)
{
    const struct ge_task_group *group = task->group;
    if (!pool->spec.workers || !group->host_bytes)
        return ge_buffer_take(&task->host, &pool->host_buffers, group->host_bytes, err);
    ge_buffer_pool_keep_idle(group->ops->queue ? &pool->plain_buffers : &pool->host_buffers,
                             spare / 2);
    return group->ops->queue
               ? take_pinned(pool, task, err)
               : ge_buffer_take(&task->host, &pool->plain_buffers, group->host_bytes, err);
}

/* Called and returns with the lock held. */
static void start_task(struct ge_pool_thread *self, struct ge_task_group *group)
{
    struct ge_thread_pool *pool = self->pool;
    struct ge_task *task = TAILQ_FIRST(&group->preempted);
    if (task)
        TAILQ_REMOVE(&group->preempted, task, link);
    int64_t index = task ? task->index : group->started++;
    group->in_flight++;
    pool->host_reserved += task_bytes(group);
    reserve_heap(pool, pool->heap_reserved + group->heap_bytes);
    size_t spare = pool->spec.host_cap - GE_MIN(pool->spec.host_cap, pool->host_reserved);
    if (next_group(pool))
        pthread_cond_signal(&pool->can_load);
    pthread_mutex_unlock(&pool->lock);

    struct ge_error err;
    if (!task && !(task = calloc(1, sizeof *task))) {
        (void)ge_fail_memory(&err);
        pthread_mutex_lock(&pool->lock);
        ge_task_group_fail(pool, group, &err);
        leave_group(pool, group);
        return;
    }
    task->group = group;
    task->index = index;
    if (take_host_buffer(pool, task, spare, &err))
        end_task(pool, task, &err);
    else
        advance(self, task);
}

static void *run_reader(void *argument)
{
    struct ge_pool_thread *self = argument;
    struct ge_thread_pool *pool = self->pool;
    /* Readers fill every core. A GPU's worker or a file's writer that has to share one equally
     * holds up its whole job, and in the end the readers too. Linux nices only this thread. */
    if (pool->spec.workers)
        (void)!nice(READER_NICENESS);
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct ge_task_group *group = next_group(pool);
        if (group)
            start_task(self, group);
        else
            pthread_cond_wait(&pool->can_load, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Called and returns with the lock held. */
static void finish_task(struct ge_pool_thread *self, struct ge_task *task)
{
    struct ge_thread_pool *pool = self->pool;
    TAILQ_REMOVE(&pool->finished, task, link);
    bool dropped = task->group->error.status;
    pthread_mutex_unlock(&pool->lock);
    struct ge_error err;
    if (!dropped && task->yielded)
        preempt(pool, task);
    else if (!dropped && task->reload)
        advance(self, task);
    else
        end_task(pool, task, !dropped && call(task->group->ops->deliver, task, &err) ? &err : NULL);
}

/* Apart from the readers, so that waiting for the disk takes no thread from decoding. */
static void *run_finisher(void *argument)
{
    struct ge_pool_thread *self = argument;
    struct ge_thread_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct ge_task *task = TAILQ_FIRST(&pool->finished);
        if (task)
            finish_task(self, task);
        else
            pthread_cond_wait(&pool->can_deliver, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* With the lock. Waking a thread can take longer than a light task, so for a moment the group's own
 * stays awake, and does the reader's and the finisher's part. */
static void attend(struct ge_thread_pool *pool, struct ge_task_group *group)
{
    struct ge_pool_thread self = {.pool = pool};
    group->attended = true;
    for (double end = ge_now() + GE_STAY_AWAKE; group->in_flight || has_tasks_left(group);) {
        struct ge_task *task = TAILQ_FIRST(&pool->finished);
        while (task && task->group != group)
            task = TAILQ_NEXT(task, link);
        if (task) {
            finish_task(&self, task);
        } else if (ge_now() > end) {
            break;
        } else if (next_group(pool) == group) {
            start_task(&self, group);
        } else {
            int seen = group->news;
            pthread_mutex_unlock(&pool->lock);
            while (group->news == seen && ge_now() <= end)
                sched_yield();
            pthread_mutex_lock(&pool->lock);
        }
    }
    group->attended = false;
}

int ge_thread_pool_run(struct ge_thread_pool *pool, struct ge_task_group *group,
                       struct ge_error *err)
{
    group->pool = pool;
    group->started = group->in_flight = 0;
    group->failed_on = group->excluded;
    group->failed = group->must_yield = false;
    TAILQ_INIT(&group->preempted);
    ge_cond_init(&group->ended);

    pthread_mutex_lock(&pool->lock);
    group->error = pool->fatal;
    if (!group->error.status && group->ops->queue && pool->live && !(pool->live & ~group->excluded))
        ge_error_set(&group->error, GE_ERR_DEVICE, "the job's GPUs are out of service");
    struct ge_task_group *later = TAILQ_FIRST(&pool->groups);
    while (later && !ge_goes_before(group->rank, later->rank))
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, group, link);
    else
        TAILQ_INSERT_TAIL(&pool->groups, group, link);
    if (group->light)
        attend(pool, group);
    if (has_tasks_left(group))
        pthread_cond_signal(&pool->can_load);
    for (double unpaused = ge_now(); group->in_flight || has_tasks_left(group);) {
        ge_cond_wait_for(&group->ended, &pool->lock, CANCEL_POLL);
        notice_cancel(pool, group);
        if (group->rank.priority >= pool->paused_below)
            unpaused = ge_now();
        group->must_yield = ge_now() - unpaused > GRACE;
        for (int i = 0; i < pool->spec.workers; i++)
            ge_worker_relay_beats(&pool->worker[i], group);
    }
    TAILQ_REMOVE(&pool->groups, group, link);
    pthread_mutex_unlock(&pool->lock);

    for (struct ge_task *task = TAILQ_FIRST(&group->preempted), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        free(task);
    }
    pthread_cond_destroy(&group->ended);
    if (group->error.status)
        *err = group->error;
    return (int)group->error.status;
}

static int start_host_thread(struct ge_thread_pool *pool, int index, struct ge_error *err)
{
    struct ge_pool_thread *self = &pool->host_threads[index];
    bool gpus = pool->spec.workers > 0, finisher = index >= pool->spec.threads;
    self->pool = pool;
    self->index = index;
    int status = gpus ? 0 : ge_lane_open(&self->lane, pool->spec.cpu, err);
    if (status)
        return status;
    const char *name = finisher ? "ge-finisher" : gpus ? "ge-reader" : "ge-cpu";
    status = ge_thread_start(&self->thread, name, finisher ? run_finisher : run_reader, self, err);
    self->started = !status;
    return status;
}

static int start_threads(struct ge_thread_pool *pool, struct ge_error *err)
{
    const struct ge_thread_pool_spec *spec = &pool->spec;
    int host_threads = spec->workers ? 2 * spec->threads : spec->threads, status = 0;
    pool->host_threads = calloc((size_t)host_threads, sizeof *pool->host_threads);
    if (!pool->host_threads)
        return ge_fail_memory(err);
    pool->host_thread_count = host_threads;
    for (int i = 0; i < spec->workers && !status; i++)
        status = ge_worker_start(&pool->worker[i], err);
    for (int i = 0; i < host_threads && !status; i++)
        status = start_host_thread(pool, i, err);
    return status;
}

int ge_thread_pool_open(struct ge_thread_pool **opened, const struct ge_thread_pool_spec *spec,
                        struct ge_error *err)
{
    struct ge_thread_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return ge_fail_memory(err);
    pool->spec = *spec;
    pool->paused_below = INT_MIN;
    pool->faulted_worker = -1;
    pthread_mutex_init(&pool->lock, NULL);
    ge_cond_init(&pool->can_load);
    ge_cond_init(&pool->can_queue);
    ge_cond_init(&pool->can_deliver);
    TAILQ_INIT(&pool->groups);
    TAILQ_INIT(&pool->ready);
    TAILQ_INIT(&pool->finished);
    ge_buffer_pool_init(&pool->host_buffers, spec->gpu_count ? spec->gpu_device : spec->cpu,
                        spec->gpu_count > 0, spec->host_cap);
    ge_buffer_pool_init(&pool->plain_buffers, spec->cpu, false, spec->host_cap);
    for (int i = 0; i < spec->gpu_count; i++) {
        ge_buffer_pool_init(&pool->gpu[i].buffers, &spec->gpu_device[i], false,
                            spec->device_budget[i]);
        ge_downloader_init(&pool->gpu[i].downloader, &spec->gpu_device[i]);
        pool->gpu[i].cap = spec->device_cap[i];
    }
    for (int i = 0; i < spec->workers; i++) {
        pool->worker[i] = (struct ge_worker){.pool = pool, .index = i, .gpu = spec->worker_gpu[i]};
        pool->gpu[spec->worker_gpu[i]].workers |= UINT64_C(1) << i;
        pool->live |= UINT64_C(1) << i;
    }
    int status = start_threads(pool, err);
    if (status)
        ge_thread_pool_close(pool);
    else
        *opened = pool;
    return status;
}

void ge_thread_pool_close(struct ge_thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->can_load);
    pthread_cond_broadcast(&pool->can_queue);
    pthread_cond_broadcast(&pool->can_deliver);
    pthread_mutex_unlock(&pool->lock);
    for (struct ge_pool_thread *self = pool->host_threads;
         self < pool->host_threads + pool->host_thread_count; self++) {
        if (self->started)
            pthread_join(self->thread, NULL);
        ge_lane_close(&self->lane);
    }
    for (int i = 0; i < pool->spec.workers; i++)
        ge_worker_join(&pool->worker[i]);
    for (int i = 0; i < pool->spec.gpu_count; i++) {
        ge_downloader_destroy(&pool->gpu[i].downloader);
        ge_buffer_pool_destroy(&pool->gpu[i].buffers);
    }
    ge_buffer_pool_destroy(&pool->host_buffers);
    ge_buffer_pool_destroy(&pool->plain_buffers);
    pthread_cond_destroy(&pool->can_load);
    pthread_cond_destroy(&pool->can_queue);
    pthread_cond_destroy(&pool->can_deliver);
    pthread_mutex_destroy(&pool->lock);
    free(pool->host_threads);
    free(pool);
}

void ge_thread_pool_limit(struct ge_thread_pool *pool, int priority, size_t host_cap)
{
    pthread_mutex_lock(&pool->lock);
    pool->spec.host_cap = host_cap;
    cap_buffers(pool);
    pool->paused_below = priority;
    struct ge_task_group *group;
    TAILQ_FOREACH(group, &pool->groups, link)
    if (group->rank.priority >= priority)
        group->must_yield = false;
    if (next_group(pool))
        pthread_cond_signal(&pool->can_load);
    pthread_mutex_unlock(&pool->lock);
}

struct ge_buffer_pool *ge_thread_pool_buffers(struct ge_thread_pool *pool, int gpu)
{
    return &pool->gpu[gpu].buffers;
}

struct ge_downloader *ge_thread_pool_downloader(struct ge_thread_pool *pool, int gpu)
{
    return &pool->gpu[gpu].downloader;
}

void ge_thread_pool_lend(struct ge_thread_pool *pool, int gpu, size_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    pool->gpu[gpu].lent = bytes;
    pthread_cond_broadcast(&pool->can_queue);
    pthread_mutex_unlock(&pool->lock);
}

void ge_thread_pool_budget(struct ge_thread_pool *pool, int gpu, size_t cap, size_t budget)
{
    pthread_mutex_lock(&pool->lock);
    pool->gpu[gpu].cap = pool->spec.device_cap[gpu] = cap;
    pthread_mutex_unlock(&pool->lock);
    ge_buffer_pool_set_cap(&pool->gpu[gpu].buffers, budget);
}

void ge_thread_pool_trim(struct ge_thread_pool *pool)
{
    for (int i = 0; i < pool->spec.gpu_count; i++) {
        ge_buffer_pool_keep_idle(&pool->gpu[i].buffers, 0);
        ge_downloader_trim(&pool->gpu[i].downloader);
    }
    ge_buffer_pool_keep_idle(&pool->host_buffers, 0);
    ge_buffer_pool_keep_idle(&pool->plain_buffers, 0);
}

uint64_t ge_thread_pool_live_workers(struct ge_thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    uint64_t live = pool->live;
    pthread_mutex_unlock(&pool->lock);
    return live;
}

void ge_thread_pool_info(struct ge_thread_pool *pool, struct ge_engine_info *info)
{
    pthread_mutex_lock(&pool->lock);
    info->faulted_worker = pool->faulted_worker;
    for (int i = 0; i < info->workers; i++) {
        info->worker[i].failed = pool->worker[i].retired;
        info->worker[i].tiles = pool->worker[i].tiles;
        info->worker[i].busy_seconds = pool->worker[i].busy_seconds;
    }
    pthread_mutex_unlock(&pool->lock);
}
