/* Batches, and the host threads that start and end their tasks. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "scheduler/run/threads_internal.h"

#define CANCEL_POLL 0.05 /* seconds; a signal handler can set a flag but wake nobody */
#define READER_NICENESS 5
#define GRACE 0.5     /* seconds for a paused batch's tasks to end, before they must yield */
#define MOST_YIELDS 3 /* of one task, or frequent urgent jobs would keep it from ever ending */

struct ge_hand {
    struct ge_crew *crew;
    int index;
    pthread_t thread;
    bool started;
    struct ge_lane lane; /* on the CPU */
};

static _Thread_local struct ge_batch *loading;

static bool goes_before(struct ge_rank a, struct ge_rank b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.order < b.order;
}

/* Behind the tasks of its own priority or a higher one. */
static void enqueue(struct ge_task_list *list, struct ge_task *task)
{
    struct ge_task *ahead = TAILQ_LAST(list, ge_task_list);
    while (ahead && ahead->batch->rank.priority < task->batch->rank.priority)
        ahead = TAILQ_PREV(ahead, ge_task_list, link);
    if (ahead)
        TAILQ_INSERT_AFTER(list, ahead, task, link);
    else
        TAILQ_INSERT_HEAD(list, task, link);
}

void ge_task_finished(struct ge_crew *crew, struct ge_task *task)
{
    enqueue(&crew->finished, task);
    pthread_cond_signal(&crew->can_deliver);
}

void ge_batch_fail(struct ge_crew *crew, struct ge_batch *batch, const struct ge_error *err)
{
    if (batch->error.status)
        return;
    batch->error = *err;
    batch->failed = true;
    for (struct ge_task *task = TAILQ_FIRST(&crew->ready), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->batch == batch) {
            TAILQ_REMOVE(&crew->ready, task, link);
            ge_task_finished(crew, task);
        }
    }
    pthread_cond_signal(&batch->ended);
    pthread_cond_signal(&crew->can_load);
}

static bool beat(struct ge_batch *batch)
{
    batch->progress->beats++;
    return !batch->failed;
}

bool ge_task_beat(void *context)
{
    struct ge_task *task = context;
    /* Without a load, its input may be half overwritten by now. */
    if (task->batch->overtaken && task->batch->ops->load && task->yields < MOST_YIELDS)
        task->yielded = true;
    return beat(task->batch) && !task->yielded;
}

int ge_crew_beat(struct ge_error *err)
{
    return !loading || beat(loading) ? 0 : ge_fail(err, GE_ERR_CANCELLED, "cancelled");
}

static bool has_tasks_left(const struct ge_batch *batch)
{
    return !batch->error.status &&
           (batch->started < batch->count || !TAILQ_EMPTY(&batch->put_aside));
}

static void notice_cancel(struct ge_crew *crew, struct ge_batch *batch)
{
    static const struct ge_error cancelled = {GE_ERR_CANCELLED, "cancelled"};
    if (batch->progress->cancel)
        ge_batch_fail(crew, batch, &cancelled);
}

static size_t task_bytes(const struct ge_batch *batch)
{
    return ge_pool_size(batch->host_bytes) + batch->heap_bytes;
}

/* With the lock. Idle buffers must make way for what tasks take from the heap. */
static void cap_pool(struct ge_crew *crew)
{
    size_t cap = crew->spec.host_cap;
    ge_pool_set_cap(&crew->host_pool, cap - GE_MIN(cap, crew->heap_reserved));
}

static void reserve_heap(struct ge_crew *crew, size_t total)
{
    if (total == crew->heap_reserved)
        return;
    crew->heap_reserved = total;
    cap_pool(crew);
}

/* The first batch that can start a task now. */
static struct ge_batch *next_batch(struct ge_crew *crew)
{
    /* Enough to keep every thread and lane busy. The rest of the budget is for other jobs, which
     * can then decode while this one waits for the disk. */
    int most = crew->spec.threads + 2 * GE_LANES_EACH * crew->spec.workers;
    bool memory_is_taken = false;
    struct ge_batch *batch;
    TAILQ_FOREACH(batch, &crew->batches, link)
    {
        notice_cancel(crew, batch);
        if (!has_tasks_left(batch) || batch->in_flight >= most ||
            batch->rank.priority < crew->paused_below)
            continue;
        if (!batch->host_bytes)
            return batch;
        size_t reserved = crew->host_reserved;
        /* Later batches with smaller tasks must not starve one that is waiting for memory. */
        memory_is_taken |= reserved && reserved + task_bytes(batch) > crew->spec.host_cap;
        if (!memory_is_taken)
            return batch;
    }
    return NULL;
}

static void leave_batch(struct ge_crew *crew, struct ge_batch *batch)
{
    batch->progress->beats++;
    crew->host_reserved -= task_bytes(batch);
    reserve_heap(crew, crew->heap_reserved - batch->heap_bytes);
    if (--batch->in_flight == 0)
        pthread_cond_signal(&batch->ended);
    pthread_cond_signal(&crew->can_load);
}

/* Takes the lock, and returns holding it. `err` is NULL for a task that went well. */
static void end_task(struct ge_crew *crew, struct ge_task *task, const struct ge_error *err)
{
    struct ge_batch *batch = task->batch;
    ge_buffer_give(&task->host);
    free(task);
    pthread_mutex_lock(&crew->lock);
    if (err)
        ge_batch_fail(crew, batch, err);
    else if (!batch->error.status)
        batch->progress->done = GE_MIN(batch->progress->done + batch->worth, 1);
    leave_batch(crew, batch);
}

/* Takes the lock, and returns holding it. */
static void put_aside(struct ge_crew *crew, struct ge_task *task)
{
    ge_buffer_give(&task->host);
    task->yielded = false;
    task->yields++;
    pthread_mutex_lock(&crew->lock);
    TAILQ_INSERT_TAIL(&task->batch->put_aside, task, link);
    leave_batch(crew, task->batch);
}

static int call(int (*op)(struct ge_task *, struct ge_error *), struct ge_task *task,
                struct ge_error *err)
{
    return op ? op(task, err) : 0;
}

static int compute_here(struct ge_hand *hand, struct ge_task *task, struct ge_error *err)
{
    task->lane = &hand->lane;
    task->worker = hand->index;
    ge_lane_watch(task->lane, ge_task_beat, task);
    int status = task->batch->ops->queue(task, err);
    if (!status && task->batch->ops->timed)
        task->batch->ops->timed(task, 1);
    return status;
}

/* Loads a task and sends it on, or sees it through. Returns holding the lock. */
static void advance(struct ge_hand *hand, struct ge_task *task)
{
    struct ge_crew *crew = hand->crew;
    const struct ge_task_ops *ops = task->batch->ops;
    struct ge_error err;
    double start = ge_now();
    loading = task->batch;
    int status = call(ops->load, task, &err);
    loading = NULL;
    if (!status && ops->queue && crew->spec.workers) {
        pthread_mutex_lock(&crew->lock);
        task->reload = false;
        if (task->batch->error.status) {
            ge_task_finished(crew, task);
        } else {
            enqueue(&crew->ready, task);
            pthread_cond_broadcast(&crew->can_queue);
        }
        return;
    }
    if (!status && ops->queue)
        status = compute_here(hand, task, &err);
    if (status == GE_ERR_CANCELLED && task->yielded) {
        put_aside(crew, task);
        return;
    }
    if (!status)
        status = call(ops->deliver, task, &err);
    end_task(crew, task, status ? &err : NULL);
    if (!crew->spec.workers) {
        crew->worker[0].tiles += ops->queue != NULL;
        crew->worker[0].busy_seconds += (ge_now() - start) / crew->spec.threads;
    }
}

/* Memory is pinned through one GPU for all. If that one is lost, the next takes over. */
static int take_pinned(struct ge_crew *crew, struct ge_task *task, struct ge_error *err)
{
    for (;;) {
        const struct ge_device *through = crew->host_pool.device;
        int status = ge_buffer_take(&task->host, &crew->host_pool, task->batch->host_bytes, err);
        if (status != GE_ERR_DEVICE && status != GE_ERR_RESTART)
            return status;
        pthread_mutex_lock(&crew->lock);
        ge_site_lost(crew, (int)(through - crew->spec.site_device), err);
        bool hopeless = crew->fatal.status;
        pthread_mutex_unlock(&crew->lock);
        if (hopeless)
            return status;
    }
}

/* `spare` is the part of host_cap that no task has reserved. Two pools share it. */
static int take_host_buffer(struct ge_crew *crew, struct ge_task *task, size_t spare,
                            struct ge_error *err)
{
    const struct ge_batch *batch = task->batch;
    if (!crew->spec.workers || !batch->host_bytes)
        return ge_buffer_take(&task->host, &crew->host_pool, batch->host_bytes, err);
    ge_pool_keep_idle(batch->ops->queue ? &crew->plain_pool : &crew->host_pool, spare / 2);
    return batch->ops->queue
               ? take_pinned(crew, task, err)
               : ge_buffer_take(&task->host, &crew->plain_pool, batch->host_bytes, err);
}

/* Called and returns with the lock held. */
static void start_task(struct ge_hand *hand, struct ge_batch *batch)
{
    struct ge_crew *crew = hand->crew;
    struct ge_task *task = TAILQ_FIRST(&batch->put_aside);
    if (task)
        TAILQ_REMOVE(&batch->put_aside, task, link);
    int64_t index = task ? task->index : batch->started++;
    batch->in_flight++;
    crew->host_reserved += task_bytes(batch);
    reserve_heap(crew, crew->heap_reserved + batch->heap_bytes);
    size_t spare = crew->spec.host_cap - GE_MIN(crew->spec.host_cap, crew->host_reserved);
    if (next_batch(crew))
        pthread_cond_signal(&crew->can_load);
    pthread_mutex_unlock(&crew->lock);

    struct ge_error err;
    if (!task && !(task = calloc(1, sizeof *task))) {
        (void)ge_fail_memory(&err);
        pthread_mutex_lock(&crew->lock);
        ge_batch_fail(crew, batch, &err);
        leave_batch(crew, batch);
        return;
    }
    task->batch = batch;
    task->index = index;
    if (take_host_buffer(crew, task, spare, &err))
        end_task(crew, task, &err);
    else
        advance(hand, task);
}

static void *run_reader(void *argument)
{
    struct ge_hand *hand = argument;
    struct ge_crew *crew = hand->crew;
    /* Readers fill every core. A GPU's worker or a file's writer that has to share one equally
     * holds up its whole job, and in the end the readers too. Linux nices only this thread. */
    if (crew->spec.workers)
        (void)!nice(READER_NICENESS);
    pthread_mutex_lock(&crew->lock);
    while (!crew->closing) {
        struct ge_batch *batch = next_batch(crew);
        if (batch)
            start_task(hand, batch);
        else
            pthread_cond_wait(&crew->can_load, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* Apart from the readers, so that waiting for the disk takes no thread from decoding. */
static void *run_finisher(void *argument)
{
    struct ge_hand *hand = argument;
    struct ge_crew *crew = hand->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->closing) {
        struct ge_task *task = TAILQ_FIRST(&crew->finished);
        if (!task) {
            pthread_cond_wait(&crew->can_deliver, &crew->lock);
            continue;
        }
        TAILQ_REMOVE(&crew->finished, task, link);
        bool dropped = task->batch->error.status;
        pthread_mutex_unlock(&crew->lock);
        struct ge_error err;
        if (!dropped && task->yielded)
            put_aside(crew, task);
        else if (!dropped && task->reload)
            advance(hand, task);
        else
            end_task(crew, task,
                     !dropped && call(task->batch->ops->deliver, task, &err) ? &err : NULL);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

int ge_crew_run(struct ge_crew *crew, struct ge_batch *batch, struct ge_error *err)
{
    batch->started = batch->in_flight = 0;
    batch->failed_on = batch->barred;
    batch->failed = batch->overtaken = false;
    TAILQ_INIT(&batch->put_aside);
    ge_cond_init(&batch->ended);

    pthread_mutex_lock(&crew->lock);
    batch->error = crew->fatal;
    if (!batch->error.status && batch->ops->queue && crew->live && !(crew->live & ~batch->barred))
        ge_error_set(&batch->error, GE_ERR_DEVICE, "the job's GPUs are out of service");
    struct ge_batch *later = TAILQ_FIRST(&crew->batches);
    while (later && !goes_before(batch->rank, later->rank))
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, batch, link);
    else
        TAILQ_INSERT_TAIL(&crew->batches, batch, link);
    pthread_cond_signal(&crew->can_load);
    for (double unpaused = ge_now(); batch->in_flight || has_tasks_left(batch);) {
        ge_cond_wait_for(&batch->ended, &crew->lock, CANCEL_POLL);
        notice_cancel(crew, batch);
        if (batch->rank.priority >= crew->paused_below)
            unpaused = ge_now();
        batch->overtaken = ge_now() - unpaused > GRACE;
        for (int i = 0; i < crew->spec.workers; i++)
            ge_worker_tend(&crew->worker[i], batch);
    }
    TAILQ_REMOVE(&crew->batches, batch, link);
    pthread_mutex_unlock(&crew->lock);

    for (struct ge_task *task = TAILQ_FIRST(&batch->put_aside), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        free(task);
    }
    pthread_cond_destroy(&batch->ended);
    if (batch->error.status)
        *err = batch->error;
    return (int)batch->error.status;
}

static int start_hand(struct ge_crew *crew, int index, struct ge_error *err)
{
    struct ge_hand *hand = &crew->hands[index];
    bool gpus = crew->spec.workers > 0, finisher = index >= crew->spec.threads;
    hand->crew = crew;
    hand->index = index;
    int status = gpus ? 0 : ge_lane_open(&hand->lane, crew->spec.cpu, err);
    if (status)
        return status;
    const char *name = finisher ? "ge-finisher" : gpus ? "ge-reader" : "ge-cpu";
    status = ge_thread_start(&hand->thread, name, finisher ? run_finisher : run_reader, hand, err);
    hand->started = !status;
    return status;
}

static int start_threads(struct ge_crew *crew, struct ge_error *err)
{
    const struct ge_crew_spec *spec = &crew->spec;
    int hands = spec->workers ? 2 * spec->threads : spec->threads, status = 0;
    crew->hands = calloc((size_t)hands, sizeof *crew->hands);
    if (!crew->hands)
        return ge_fail_memory(err);
    crew->hand_count = hands;
    for (int i = 0; i < spec->workers && !status; i++)
        status = ge_worker_start(&crew->worker[i], err);
    for (int i = 0; i < hands && !status; i++)
        status = start_hand(crew, i, err);
    return status;
}

int ge_crew_open(struct ge_crew **opened, const struct ge_crew_spec *spec, struct ge_error *err)
{
    struct ge_crew *crew = calloc(1, sizeof *crew);
    if (!crew)
        return ge_fail_memory(err);
    crew->spec = *spec;
    crew->paused_below = INT_MIN;
    crew->faulted_worker = -1;
    pthread_mutex_init(&crew->lock, NULL);
    ge_cond_init(&crew->can_load);
    ge_cond_init(&crew->can_queue);
    ge_cond_init(&crew->can_deliver);
    TAILQ_INIT(&crew->batches);
    TAILQ_INIT(&crew->ready);
    TAILQ_INIT(&crew->finished);
    ge_pool_init(&crew->host_pool, spec->sites ? spec->site_device : spec->cpu, spec->sites > 0,
                 spec->host_cap);
    ge_pool_init(&crew->plain_pool, spec->cpu, false, spec->host_cap);
    for (int i = 0; i < spec->sites; i++) {
        ge_pool_init(&crew->site[i].pool, &spec->site_device[i], false, spec->device_budget[i]);
        crew->site[i].cap = spec->device_cap[i];
    }
    for (int i = 0; i < spec->workers; i++) {
        crew->worker[i] =
            (struct ge_worker){.crew = crew, .index = i, .site = spec->worker_site[i]};
        crew->live |= UINT64_C(1) << i;
    }
    int status = start_threads(crew, err);
    if (status)
        ge_crew_close(crew);
    else
        *opened = crew;
    return status;
}

void ge_crew_close(struct ge_crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    pthread_cond_broadcast(&crew->can_load);
    pthread_cond_broadcast(&crew->can_queue);
    pthread_cond_broadcast(&crew->can_deliver);
    pthread_mutex_unlock(&crew->lock);
    for (struct ge_hand *hand = crew->hands; hand < crew->hands + crew->hand_count; hand++) {
        if (hand->started)
            pthread_join(hand->thread, NULL);
        ge_lane_close(&hand->lane);
    }
    for (int i = 0; i < crew->spec.workers; i++)
        ge_worker_join(&crew->worker[i]);
    for (int i = 0; i < crew->spec.sites; i++)
        ge_pool_destroy(&crew->site[i].pool);
    ge_pool_destroy(&crew->host_pool);
    ge_pool_destroy(&crew->plain_pool);
    pthread_cond_destroy(&crew->can_load);
    pthread_cond_destroy(&crew->can_queue);
    pthread_cond_destroy(&crew->can_deliver);
    pthread_mutex_destroy(&crew->lock);
    free(crew->hands);
    free(crew);
}

void ge_crew_limit(struct ge_crew *crew, int priority, size_t host_cap)
{
    pthread_mutex_lock(&crew->lock);
    crew->spec.host_cap = host_cap;
    cap_pool(crew);
    crew->paused_below = priority;
    struct ge_batch *batch;
    TAILQ_FOREACH(batch, &crew->batches, link)
    if (batch->rank.priority >= priority)
        batch->overtaken = false;
    if (next_batch(crew))
        pthread_cond_signal(&crew->can_load);
    pthread_mutex_unlock(&crew->lock);
}

uint64_t ge_crew_live_workers(struct ge_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    uint64_t live = crew->live;
    pthread_mutex_unlock(&crew->lock);
    return live;
}

void ge_crew_info(struct ge_crew *crew, struct ge_engine_info *info)
{
    pthread_mutex_lock(&crew->lock);
    info->faulted_worker = crew->faulted_worker;
    for (int i = 0; i < info->workers; i++) {
        info->worker[i].failed = crew->worker[i].retired;
        info->worker[i].tiles = crew->worker[i].tiles;
        info->worker[i].busy_seconds = crew->worker[i].busy_seconds;
    }
    pthread_mutex_unlock(&crew->lock);
}
