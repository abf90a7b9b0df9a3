/* One thread for each GPU: it pulls loaded tasks, keeps several in flight, and survives faults. */
#include <stdio.h>

#include "base/log.h"
#include "base/system.h"
#include "scheduler/devices.h"
#include "scheduler/run/task_queue.h"

static uint64_t bit(const struct ge_worker *worker)
{
    return UINT64_C(1) << worker->index;
}

static const struct ge_device *device_of(const struct ge_worker *worker)
{
    return &worker->pool->spec.gpu_device[worker->gpu];
}

static void fail_everything(struct ge_thread_pool *pool, const struct ge_error *err)
{
    if (!pool->fatal.status)
        pool->fatal = *err;
    struct ge_task_group *group;
    TAILQ_FOREACH(group, &pool->groups, link)
    ge_task_group_fail(pool, group, &pool->fatal);
}

static void fail_stranded_groups(struct ge_thread_pool *pool, const struct ge_error *err)
{
    if (!pool->live)
        fail_everything(pool, err);
    struct ge_task_group *group;
    TAILQ_FOREACH(group, &pool->groups, link)
    if (!(pool->live & ~group->failed_on))
        ge_task_group_fail(pool, group, err);
    ge_reload_stranded_tasks(pool);
}

/* Notes which GPU a fault came from, and returns the error with its name. */
static struct ge_error name_fault(struct ge_worker *worker, enum ge_status status,
                                  const char *cause)
{
    const struct ge_device *device = device_of(worker);
    if (!worker->pool->fatal.status)
        worker->pool->faulted_worker = worker->index;
    struct ge_error err;
    ge_error_set(&err, status, "%s%d (%s): %s", ge_device_prefix(device->backend), device->ordinal,
                 device->uuid, cause);
    return err;
}

static void poison(struct ge_worker *worker, const char *cause)
{
    struct ge_error err = name_fault(worker, GE_ERR_RESTART, cause);
    fail_everything(worker->pool, &err);
}

static void retire(struct ge_worker *worker, const char *cause)
{
    if (worker->retired)
        return;
    struct ge_thread_pool *pool = worker->pool;
    worker->retired = true;
    pool->gpu[worker->gpu].downloader.retired = true;
    pool->live &= ~bit(worker);
    struct ge_error err = name_fault(worker, GE_ERR_DEVICE, cause);
    if (pool->live) {
        ge_log(GE_LOG_WARNING, "%s; it is out of service, and the others take its tiles", err.text);
        pool->host_buffers.device = device_of(&pool->worker[__builtin_ctzll(pool->live)]);
    }
    fail_stranded_groups(pool, &err);
    pthread_cond_broadcast(&pool->can_queue);
}

void ge_gpu_lost(struct ge_thread_pool *pool, int gpu, const struct ge_error *err)
{
    for (struct ge_worker *worker = pool->worker; worker < pool->worker + pool->spec.workers;
         worker++)
        if (worker->gpu == gpu)
            (err->status == GE_ERR_RESTART ? poison : retire)(worker, err->text);
}

void ge_thread_pool_retire(struct ge_thread_pool *pool, int gpu, const char *cause)
{
    struct ge_error err;
    ge_error_set(&err, GE_ERR_DEVICE, "%s", cause);
    pthread_mutex_lock(&pool->lock);
    ge_gpu_lost(pool, gpu, &err);
    pthread_mutex_unlock(&pool->lock);
}

static void tick(struct ge_gpu_state *gpu, int change)
{
    double now = ge_now();
    if (gpu->active)
        gpu->fair_time += (now - gpu->fair_at) / gpu->active;
    gpu->fair_at = now;
    gpu->active += change;
}

static bool can_take(const struct ge_worker *worker, const struct ge_task *task)
{
    const struct ge_gpu_state *gpu = &worker->pool->gpu[worker->gpu];
    size_t bytes = ge_buffer_size(task->group->device_bytes);
    return ge_task_takers(task) & bit(worker) && worker->in_flight < GE_LANES_EACH &&
           (!gpu->reserved || gpu->lent + gpu->reserved + bytes <= gpu->cap);
}

/* A busy worker leaves a task to one that has nothing, so that a job's last tiles spread out. */
static bool another_is_idle(const struct ge_worker *worker, const struct ge_task *task)
{
    const struct ge_thread_pool *pool = worker->pool;
    for (int i = 0; worker->in_flight && i < pool->spec.workers; i++)
        if (!pool->worker[i].in_flight && can_take(&pool->worker[i], task))
            return true;
    return false;
}

static bool has_all_other_lanes(const struct ge_worker *worker, struct ge_rank rank)
{
    int lanes = 0;
    for (const struct ge_lane_slot *slot = worker->slot; slot < worker->slot + GE_LANES_EACH;
         slot++)
        lanes += slot->task && slot->task->group->rank.order == rank.order;
    return lanes == GE_LANES_EACH - 1;
}

/* The oldest job's task, but the last lane goes to the next job of its priority. That job's uploads
 * and surveys keep no kernels busy, and would otherwise leave the GPU idle once it is the oldest.
 */
static struct ge_task *next_task(const struct ge_worker *worker)
{
    struct ge_task *task, *oldest = NULL;
    TAILQ_FOREACH(task, &worker->pool->ready, link)
    {
        struct ge_rank rank = task->group->rank;
        if (!(ge_task_takers(task) & bit(worker)))
            continue;
        if (oldest && rank.priority != oldest->group->rank.priority)
            break;
        if (!has_all_other_lanes(worker, rank) && (!oldest || can_take(worker, task)))
            return task;
        oldest = oldest ? oldest : task;
    }
    return oldest;
}

/* Puts the next task on a free lane. Needs the lock. */
static struct ge_lane_slot *take(struct ge_worker *worker)
{
    struct ge_thread_pool *pool = worker->pool;
    struct ge_task *task = next_task(worker);
    if (!task || !can_take(worker, task) || another_is_idle(worker, task))
        return NULL;
    TAILQ_REMOVE(&pool->ready, task, link);
    if (!TAILQ_EMPTY(&pool->ready))
        pthread_cond_broadcast(&pool->can_queue);

    struct ge_gpu_state *gpu = &pool->gpu[worker->gpu];
    struct ge_lane_slot *slot = worker->slot;
    while (slot->task)
        slot++;
    gpu->reserved += ge_buffer_size(task->group->device_bytes);
    tick(gpu, +1);
    slot->task = task;
    slot->start = gpu->fair_at;
    slot->fair_start = gpu->fair_time;
    worker->in_flight++;
    task->lane = &slot->lane;
    ge_lane_watch(task->lane, ge_task_beat, task);
    task->gpu = worker->gpu;
    task->device_buffers = &gpu->buffers;
    task->worker = worker->index;
    return slot;
}

/* Frees the lane and returns its share of the time since take(). Returns holding the lock. */
static double free_slot(struct ge_worker *worker, struct ge_lane_slot *slot)
{
    struct ge_thread_pool *pool = worker->pool;
    struct ge_gpu_state *gpu = &pool->gpu[worker->gpu];
    ge_buffer_give(&slot->task->device);
    pthread_mutex_lock(&pool->lock);
    gpu->reserved -= ge_buffer_size(slot->task->group->device_bytes);
    tick(gpu, -1);
    slot->task = NULL;
    worker->in_flight--;
    pthread_cond_broadcast(&pool->can_queue);
    double fair = gpu->fair_time - slot->fair_start, whole = gpu->fair_at - slot->start;
    worker->busy_seconds += fair;
    return whole > 0 ? fair / whole : 1;
}

static void succeed(struct ge_worker *worker, struct ge_lane_slot *slot)
{
    struct ge_thread_pool *pool = worker->pool;
    struct ge_task *task = slot->task;
    double share = free_slot(worker, slot);
    worker->tiles++;
    task->yielded = false; /* it was too late to stop */
    /* The job was not at fault, so the devices that failed on this task are. */
    for (int i = 0; i < pool->spec.workers; i++)
        if (task->failed_on & bit(&pool->worker[i]))
            retire(&pool->worker[i], "it failed on a tile that another GPU completed");
    if (task->index + 1 == task->group->count) /* a shortage may be over by the next pass */
        pool->gpu[worker->gpu].cap = pool->spec.device_cap[worker->gpu];
    pthread_mutex_unlock(&pool->lock);
    if (task->group->ops->timed)
        task->group->ops->timed(task, share);
    pthread_mutex_lock(&pool->lock);
    ge_task_finished(pool, task);
    pthread_mutex_unlock(&pool->lock);
}

static void fail(struct ge_worker *worker, struct ge_lane_slot *slot, const struct ge_error *err)
{
    struct ge_thread_pool *pool = worker->pool;
    struct ge_gpu_state *gpu = &pool->gpu[worker->gpu];
    struct ge_task *task = slot->task;
    /* Whatever was queued must end before its buffers are used again. */
    struct ge_error later;
    int broken = device_of(worker)->backend->wait(&slot->lane, &later);
    free_slot(worker, slot);

    if (err->status == GE_ERR_RESTART || broken == GE_ERR_RESTART) {
        poison(worker, err->status == GE_ERR_RESTART ? err->text : later.text);
    } else if (broken) {
        retire(worker, err->text);
    } else if (err->status == GE_ERR_DEVICE_MEMORY && gpu->reserved) {
        gpu->cap = gpu->lent + gpu->reserved; /* fewer tiles at once may do */
    } else if (err->status == GE_ERR_DEVICE || err->status == GE_ERR_DEVICE_MEMORY) {
        task->group->failed_on |= bit(worker);
        task->failed_on |= err->status == GE_ERR_DEVICE ? bit(worker) : 0;
        struct ge_error named = name_fault(worker, err->status, err->text);
        fail_stranded_groups(pool, &named);
        if (!task->group->error.status)
            ge_log(GE_LOG_WARNING, "%s; trying another", named.text);
    } else if (err->status != GE_ERR_CANCELLED || !task->yielded) {
        ge_task_group_fail(pool, task->group, err);
    }
    task->reload = true; /* results may have overwritten the samples */
    ge_task_finished(pool, task);
    pthread_mutex_unlock(&pool->lock);
}

static void launch(struct ge_worker *worker, struct ge_lane_slot *slot)
{
    struct ge_task *task = slot->task;
    struct ge_error err;
    if (ge_buffer_take(&task->device, task->device_buffers, task->group->device_bytes, &err) ||
        task->group->ops->queue(task, &err))
        fail(worker, slot, &err);
}

/* Ends the tasks that are done. Returns how long to wait before looking again, or 0. */
static double collect(struct ge_worker *worker)
{
    double pause = 2e-3;
    for (struct ge_lane_slot *slot = worker->slot; slot < worker->slot + GE_LANES_EACH; slot++) {
        if (!slot->task)
            continue;
        struct ge_error err;
        double age = ge_now() - slot->start;
        bool idle = false, awake = slot->task->group->light && age < GE_STAY_AWAKE;
        int status = device_of(worker)->backend->poll(&slot->lane, &idle, &err);
        if (!status && idle)
            status = ge_lane_status(&slot->lane, &err);
        if (status)
            fail(worker, slot, &err);
        else if (idle)
            succeed(worker, slot);
        /* In proportion to the task's age: prompt for short tasks, and cheap for long ones. */
        double fitting = status || idle || awake ? 0 : GE_MAX(age / 32, 1e-5);
        pause = GE_MIN(pause, fitting);
    }
    return pause;
}

static void *run_worker(void *argument)
{
    struct ge_worker *worker = argument;
    struct ge_thread_pool *pool = worker->pool;
    struct ge_error err;
    int status = device_of(worker)->backend->use(device_of(worker), &err);
    double pause = 0;
    pthread_mutex_lock(&pool->lock);
    if (status)
        retire(worker, err.text);
    while (!pool->closing) {
        struct ge_lane_slot *slot = take(worker);
        if (!slot && !worker->in_flight) {
            pthread_cond_wait(&pool->can_queue, &pool->lock);
            continue;
        }
        if (!slot && pause > 0)
            ge_cond_wait_for(&pool->can_queue, &pool->lock, pause);
        pthread_mutex_unlock(&pool->lock);
        if (slot)
            launch(worker, slot);
        pause = collect(worker);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void ge_worker_relay_beats(struct ge_worker *worker, const struct ge_task_group *group)
{
    for (struct ge_lane_slot *slot = worker->slot; slot < worker->slot + GE_LANES_EACH; slot++)
        if (slot->task && slot->task->group == group)
            ge_lane_relay_beats(&slot->lane);
}

int ge_worker_start(struct ge_worker *worker, struct ge_error *err)
{
    const struct ge_device *device = device_of(worker);
    int status = device->backend->use(device, err);
    for (int i = 0; i < GE_LANES_EACH && !status; i++)
        status = ge_lane_open(&worker->slot[i].lane, device, err);
    if (status == GE_ERR_NOMEM)
        return status;
    if (status) {
        pthread_mutex_lock(&worker->pool->lock);
        retire(worker, err->text);
        *err = worker->pool->fatal;
        pthread_mutex_unlock(&worker->pool->lock);
        return (int)err->status;
    }
    char name[16];
    snprintf(name, sizeof name, "ge-gpu%d", device->ordinal);
    status = ge_thread_start(&worker->thread, name, run_worker, worker, err);
    worker->started = !status;
    return status;
}

void ge_worker_join(struct ge_worker *worker)
{
    if (worker->started)
        pthread_join(worker->thread, NULL);
    struct ge_error ignored; /* closing a lane of a failed device is harmless */
    device_of(worker)->backend->use(device_of(worker), &ignored);
    for (int i = 0; i < GE_LANES_EACH; i++)
        ge_lane_close(&worker->slot[i].lane);
}
