/* Batches, and the host threads that start and end their tasks. */
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "scheduler/crew_internal.h"

#define CANCEL_POLL 0.05 /* seconds; a signal handler can set a flag but wake nobody */
#define READER_NICENESS 5

struct ge_hand {
    struct ge_crew *crew;
    int index;
    pthread_t thread;
    bool started;
    struct ge_lane lane; /* on the CPU */
};

void ge_task_finished(struct ge_crew *crew, struct ge_task *task)
{
    TAILQ_INSERT_TAIL(&crew->finished, task, link);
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

bool ge_batch_beat(void *context)
{
    struct ge_batch *batch = context;
    batch->progress->beats++;
    return !batch->failed;
}

static void notice_cancel(struct ge_crew *crew, struct ge_batch *batch)
{
    static const struct ge_error cancelled = {GE_ERR_CANCELLED, "cancelled"};
    if (batch->progress->cancel)
        ge_batch_fail(crew, batch, &cancelled);
}

/* The oldest batch that can start a task now. */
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
        if (batch->error.status || batch->started == batch->count || batch->in_flight >= most)
            continue;
        if (!batch->host_bytes)
            return batch;
        size_t reserved = crew->host_reserved;
        /* Younger batches with smaller tasks must not starve one that is waiting for memory. */
        memory_is_taken |=
            reserved && reserved + ge_pool_size(batch->host_bytes) > crew->spec.host_cap;
        if (!memory_is_taken)
            return batch;
    }
    return NULL;
}

static void leave_batch(struct ge_crew *crew, struct ge_batch *batch, const struct ge_error *err)
{
    if (err)
        ge_batch_fail(crew, batch, err);
    else if (!batch->error.status)
        batch->progress->done = GE_MIN(batch->progress->done + batch->worth, 1);
    batch->progress->beats++;
    crew->host_reserved -= ge_pool_size(batch->host_bytes);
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
    leave_batch(crew, batch, err);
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
    ge_lane_watch(task->lane, ge_batch_beat, task->batch);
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
    int status = call(ops->load, task, &err);
    if (!status && ops->queue && crew->spec.workers) {
        pthread_mutex_lock(&crew->lock);
        task->reload = false;
        if (task->batch->error.status) {
            ge_task_finished(crew, task);
        } else {
            TAILQ_INSERT_TAIL(&crew->ready, task, link);
            pthread_cond_broadcast(&crew->can_queue);
        }
        return;
    }
    if (!status && ops->queue)
        status = compute_here(hand, task, &err);
    if (!status)
        status = call(ops->deliver, task, &err);
    end_task(crew, task, status ? &err : NULL);
    if (!crew->spec.workers) {
        crew->worker[0].tiles += ops->queue != NULL;
        crew->worker[0].busy_seconds += (ge_now() - start) / crew->spec.threads;
    }
}

/* Called and returns with the lock held. */
static void start_task(struct ge_hand *hand, struct ge_batch *batch)
{
    struct ge_crew *crew = hand->crew;
    int64_t index = batch->started++;
    batch->in_flight++;
    crew->host_reserved += ge_pool_size(batch->host_bytes);
    if (next_batch(crew))
        pthread_cond_signal(&crew->can_load);
    pthread_mutex_unlock(&crew->lock);

    struct ge_error err;
    struct ge_task *task = calloc(1, sizeof *task);
    if (!task) {
        (void)ge_fail_memory(&err);
        pthread_mutex_lock(&crew->lock);
        leave_batch(crew, batch, &err);
        return;
    }
    task->batch = batch;
    task->index = index;
    if (ge_buffer_take(&task->host, &crew->host_pool, batch->host_bytes, &err))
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
        if (!dropped && task->reload)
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
    batch->failed_on = 0;
    batch->failed = false;
    ge_cond_init(&batch->ended);

    pthread_mutex_lock(&crew->lock);
    batch->error = crew->fatal;
    struct ge_batch *later = TAILQ_FIRST(&crew->batches);
    while (later && later->rank <= batch->rank)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, batch, link);
    else
        TAILQ_INSERT_TAIL(&crew->batches, batch, link);
    pthread_cond_signal(&crew->can_load);
    while (batch->in_flight || (!batch->error.status && batch->started < batch->count)) {
        ge_cond_wait_for(&batch->ended, &crew->lock, CANCEL_POLL);
        notice_cancel(crew, batch);
        for (int i = 0; i < crew->spec.workers; i++)
            ge_worker_tend(&crew->worker[i], batch);
    }
    TAILQ_REMOVE(&crew->batches, batch, link);
    pthread_mutex_unlock(&crew->lock);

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
    pthread_mutex_init(&crew->lock, NULL);
    ge_cond_init(&crew->can_load);
    ge_cond_init(&crew->can_queue);
    ge_cond_init(&crew->can_deliver);
    TAILQ_INIT(&crew->batches);
    TAILQ_INIT(&crew->ready);
    TAILQ_INIT(&crew->finished);
    ge_pool_init(&crew->host_pool, spec->sites ? spec->site_device : spec->cpu, spec->sites > 0,
                 spec->host_cap);
    for (int i = 0; i < spec->sites; i++) {
        ge_pool_init(&crew->site[i].pool, &spec->site_device[i], false, spec->device_budget);
        crew->site[i].cap = spec->device_cap;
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
    pthread_cond_destroy(&crew->can_load);
    pthread_cond_destroy(&crew->can_queue);
    pthread_cond_destroy(&crew->can_deliver);
    pthread_mutex_destroy(&crew->lock);
    free(crew->hands);
    free(crew);
}

void ge_crew_worker_info(struct ge_crew *crew, int worker, struct ge_worker_info *info)
{
    pthread_mutex_lock(&crew->lock);
    info->failed = crew->worker[worker].retired;
    info->tiles = crew->worker[worker].tiles;
    info->busy_seconds = crew->worker[worker].busy_seconds;
    pthread_mutex_unlock(&crew->lock);
}
