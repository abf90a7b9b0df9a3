/* One thread for each GPU: it pulls loaded tasks, keeps several in flight, and survives faults. */
#include <stdio.h>

#include "base/log.h"
#include "base/system.h"
#include "scheduler/run/threads_internal.h"

static uint64_t bit(const struct ge_worker *worker)
{
    return UINT64_C(1) << worker->index;
}

static const struct ge_device *device_of(const struct ge_worker *worker)
{
    return &worker->crew->spec.site_device[worker->site];
}

static void fail_everything(struct ge_crew *crew, const struct ge_error *err)
{
    if (!crew->fatal.status)
        crew->fatal = *err;
    struct ge_batch *batch;
    TAILQ_FOREACH(batch, &crew->batches, link)
    ge_batch_fail(crew, batch, &crew->fatal);
}

static void fail_stranded_batches(struct ge_crew *crew, const struct ge_error *err)
{
    if (!crew->live)
        fail_everything(crew, err);
    struct ge_batch *batch;
    TAILQ_FOREACH(batch, &crew->batches, link)
    if (!(crew->live & ~batch->failed_on))
        ge_batch_fail(crew, batch, err);
}

/* Notes which GPU a fault came from, and returns the error with its name. */
static struct ge_error blame(struct ge_worker *worker, enum ge_status status, const char *cause)
{
    const struct ge_device *device = device_of(worker);
    if (!worker->crew->fatal.status)
        worker->crew->faulted_worker = worker->index;
    struct ge_error err;
    ge_error_set(&err, status, "GPU %d (%s): %s", device->ordinal, device->uuid, cause);
    return err;
}

static void poison(struct ge_worker *worker, const char *cause)
{
    struct ge_error err = blame(worker, GE_ERR_RESTART, cause);
    fail_everything(worker->crew, &err);
}

static void retire(struct ge_worker *worker, const char *cause)
{
    if (worker->retired)
        return;
    struct ge_crew *crew = worker->crew;
    worker->retired = true;
    crew->live &= ~bit(worker);
    struct ge_error err = blame(worker, GE_ERR_DEVICE, cause);
    if (crew->live) {
        ge_log(GE_LOG_WARNING, "%s; it is out of service, and the others take its tiles", err.text);
        crew->host_pool.device = device_of(&crew->worker[__builtin_ctzll(crew->live)]);
    }
    fail_stranded_batches(crew, &err);
    pthread_cond_broadcast(&crew->can_queue);
}

void ge_site_lost(struct ge_crew *crew, int site, const struct ge_error *err)
{
    for (struct ge_worker *worker = crew->worker; worker < crew->worker + crew->spec.workers;
         worker++)
        if (worker->site == site)
            (err->status == GE_ERR_RESTART ? poison : retire)(worker, err->text);
}

void ge_crew_retire(struct ge_crew *crew, int site, const char *cause)
{
    struct ge_error err;
    ge_error_set(&err, GE_ERR_DEVICE, "%s", cause);
    pthread_mutex_lock(&crew->lock);
    ge_site_lost(crew, site, &err);
    pthread_mutex_unlock(&crew->lock);
}

static void tick(struct ge_site *site, int change)
{
    double now = ge_now();
    if (site->active)
        site->fair_time += (now - site->fair_at) / site->active;
    site->fair_at = now;
    site->active += change;
}

static bool can_take(const struct ge_worker *worker, const struct ge_task *task)
{
    const struct ge_site *site = &worker->crew->site[worker->site];
    size_t bytes = ge_pool_size(task->batch->device_bytes);
    return !worker->retired && worker->in_flight < GE_LANES_EACH &&
           !(task->batch->failed_on & bit(worker)) &&
           (!site->reserved || site->reserved + bytes <= site->cap);
}

/* A busy worker leaves a task to one that has nothing, so that a job's last tiles spread out. */
static bool another_is_idle(const struct ge_worker *worker, const struct ge_task *task)
{
    const struct ge_crew *crew = worker->crew;
    for (int i = 0; worker->in_flight && i < crew->spec.workers; i++)
        if (!crew->worker[i].in_flight && can_take(&crew->worker[i], task))
            return true;
    return false;
}

/* Puts the next task on a free lane. Needs the lock. */
static struct ge_flight *take(struct ge_worker *worker)
{
    struct ge_crew *crew = worker->crew;
    struct ge_task *task = TAILQ_FIRST(&crew->ready);
    while (task && task->batch->failed_on & bit(worker))
        task = TAILQ_NEXT(task, link);
    if (!task || !can_take(worker, task) || another_is_idle(worker, task))
        return NULL;
    TAILQ_REMOVE(&crew->ready, task, link);
    if (!TAILQ_EMPTY(&crew->ready))
        pthread_cond_broadcast(&crew->can_queue);

    struct ge_site *site = &crew->site[worker->site];
    struct ge_flight *flight = worker->flight;
    while (flight->task)
        flight++;
    site->reserved += ge_pool_size(task->batch->device_bytes);
    tick(site, +1);
    flight->task = task;
    flight->start = site->fair_at;
    flight->fair_start = site->fair_time;
    worker->in_flight++;
    task->lane = &flight->lane;
    ge_lane_watch(task->lane, ge_task_beat, task);
    task->site = worker->site;
    task->device_pool = &site->pool;
    task->worker = worker->index;
    return flight;
}

/* Frees the lane and returns its share of the time since take(). Returns holding the lock. */
static double vacate(struct ge_worker *worker, struct ge_flight *flight)
{
    struct ge_crew *crew = worker->crew;
    struct ge_site *site = &crew->site[worker->site];
    ge_buffer_give(&flight->task->device);
    pthread_mutex_lock(&crew->lock);
    site->reserved -= ge_pool_size(flight->task->batch->device_bytes);
    tick(site, -1);
    flight->task = NULL;
    worker->in_flight--;
    pthread_cond_broadcast(&crew->can_queue);
    double fair = site->fair_time - flight->fair_start, whole = site->fair_at - flight->start;
    worker->busy_seconds += fair;
    return whole > 0 ? fair / whole : 1;
}

static void succeed(struct ge_worker *worker, struct ge_flight *flight)
{
    struct ge_crew *crew = worker->crew;
    struct ge_task *task = flight->task;
    double share = vacate(worker, flight);
    worker->tiles++;
    task->yielded = false; /* it was too late to stop */
    /* The job was not at fault, so the devices that failed on this task are. */
    for (int i = 0; i < crew->spec.workers; i++)
        if (task->failed_on & bit(&crew->worker[i]))
            retire(&crew->worker[i], "it failed on a tile that another GPU completed");
    if (task->index + 1 == task->batch->count) /* a shortage may be over by the next pass */
        crew->site[worker->site].cap = crew->spec.device_cap[worker->site];
    pthread_mutex_unlock(&crew->lock);
    if (task->batch->ops->timed)
        task->batch->ops->timed(task, share);
    pthread_mutex_lock(&crew->lock);
    ge_task_finished(crew, task);
    pthread_mutex_unlock(&crew->lock);
}

static void fail(struct ge_worker *worker, struct ge_flight *flight, const struct ge_error *err)
{
    struct ge_crew *crew = worker->crew;
    struct ge_site *site = &crew->site[worker->site];
    struct ge_task *task = flight->task;
    /* Whatever was queued must end before its buffers are used again. */
    struct ge_error later;
    int broken = device_of(worker)->backend->wait(&flight->lane, &later);
    vacate(worker, flight);

    if (err->status == GE_ERR_RESTART || broken == GE_ERR_RESTART) {
        poison(worker, err->status == GE_ERR_RESTART ? err->text : later.text);
    } else if (broken) {
        retire(worker, err->text);
    } else if (err->status == GE_ERR_DEVICE_MEMORY && site->reserved) {
        site->cap = site->reserved; /* fewer tiles at once may do */
    } else if (err->status == GE_ERR_DEVICE || err->status == GE_ERR_DEVICE_MEMORY) {
        task->batch->failed_on |= bit(worker);
        task->failed_on |= err->status == GE_ERR_DEVICE ? bit(worker) : 0;
        struct ge_error named = blame(worker, err->status, err->text);
        fail_stranded_batches(crew, &named);
        if (!task->batch->error.status)
            ge_log(GE_LOG_WARNING, "%s; trying another", named.text);
    } else if (err->status != GE_ERR_CANCELLED || !task->yielded) {
        ge_batch_fail(crew, task->batch, err);
    }
    task->reload = true; /* results may have overwritten the samples */
    ge_task_finished(crew, task);
    pthread_mutex_unlock(&crew->lock);
}

static void launch(struct ge_worker *worker, struct ge_flight *flight)
{
    struct ge_task *task = flight->task;
    struct ge_error err;
    if (ge_buffer_take(&task->device, task->device_pool, task->batch->device_bytes, &err) ||
        task->batch->ops->queue(task, &err))
        fail(worker, flight, &err);
}

/* Ends the tasks that are done. Returns how long to wait before looking again, or 0. */
static double collect(struct ge_worker *worker)
{
    double pause = 2e-3;
    for (struct ge_flight *flight = worker->flight; flight < worker->flight + GE_LANES_EACH;
         flight++) {
        if (!flight->task)
            continue;
        struct ge_error err;
        bool idle = false;
        int status = device_of(worker)->backend->poll(&flight->lane, &idle, &err);
        if (!status && idle)
            status = ge_lane_status(&flight->lane, &err);
        if (status)
            fail(worker, flight, &err);
        else if (idle)
            succeed(worker, flight);
        /* In proportion to the task's age: prompt for short tasks, and cheap for long ones. */
        double fitting = status || idle ? 0 : GE_MAX((ge_now() - flight->start) / 32, 1e-5);
        pause = GE_MIN(pause, fitting);
    }
    return pause;
}

static void *run_worker(void *argument)
{
    struct ge_worker *worker = argument;
    struct ge_crew *crew = worker->crew;
    struct ge_error err;
    int status = device_of(worker)->backend->use(device_of(worker), &err);
    double pause = 0;
    pthread_mutex_lock(&crew->lock);
    if (status)
        retire(worker, err.text);
    while (!crew->closing) {
        struct ge_flight *flight = take(worker);
        if (!flight && !worker->in_flight) {
            pthread_cond_wait(&crew->can_queue, &crew->lock);
            continue;
        }
        if (!flight && pause > 0)
            ge_cond_wait_for(&crew->can_queue, &crew->lock, pause);
        pthread_mutex_unlock(&crew->lock);
        if (flight)
            launch(worker, flight);
        pause = collect(worker);
        pthread_mutex_lock(&crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

void ge_worker_tend(struct ge_worker *worker, const struct ge_batch *batch)
{
    for (struct ge_flight *flight = worker->flight; flight < worker->flight + GE_LANES_EACH;
         flight++)
        if (flight->task && flight->task->batch == batch)
            ge_lane_relay_beats(&flight->lane);
}

int ge_worker_start(struct ge_worker *worker, struct ge_error *err)
{
    const struct ge_device *device = device_of(worker);
    int status = device->backend->use(device, err);
    for (int i = 0; i < GE_LANES_EACH && !status; i++)
        status = ge_lane_open(&worker->flight[i].lane, device, err);
    if (status == GE_ERR_NOMEM)
        return status;
    if (status) {
        pthread_mutex_lock(&worker->crew->lock);
        retire(worker, err->text);
        *err = worker->crew->fatal;
        pthread_mutex_unlock(&worker->crew->lock);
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
        ge_lane_close(&worker->flight[i].lane);
}
