/* Admits jobs against the memory budgets, by priority and then in turn, and gives each the GPUs
 * that have room for it. */
#include <limits.h>
#include <string.h>

#include "base/thread.h"
#include "scheduler/run/run.h"

static uint64_t workers_of(const struct ge_engine *engine, int site)
{
    uint64_t workers = 0;
    for (int i = 0; i < engine->info.workers; i++)
        workers |= (uint64_t)(engine->worker_site[i] == site) << i;
    return workers;
}

struct ge_budget ge_engine_budget(struct ge_engine *engine)
{
    struct ge_budget budget = engine->budget;
    uint64_t live = ge_crew_live_workers(engine->crew);
    size_t most = 0;
    for (int i = 0; i < engine->sites; i++)
        if (workers_of(engine, i) & live)
            most = GE_MAX(most, engine->gpu_budget[i].device_memory);
    if (most)
        budget.device_memory = most;
    return budget;
}

static bool can_hold(const struct ge_run *run, int site)
{
    const struct ge_budget *budget = &run->engine->gpu_budget[site];
    if (run->job->only_gpu)
        return strcmp(run->engine->site[site].uuid, run->job->only_gpu) == 0;
    return run->plan.task_device <= ge_budget_device_tiles(budget) &&
           run->plan.device_bytes <= ge_budget_device_tables(budget);
}

/* Sets run->barred. Returns false if the job must wait for other jobs' tables to go. */
static bool choose_gpus(struct ge_run *run)
{
    const struct ge_engine *engine = run->engine;
    uint64_t live = ge_crew_live_workers(run->crew), able = 0, ready = 0;
    for (int i = 0; i < engine->sites; i++) {
        size_t reserved = engine->device_reserved[i];
        uint64_t workers = can_hold(run, i) ? workers_of(engine, i) & live : 0;
        able |= workers;
        if (!reserved ||
            reserved + run->plan.device_bytes <= ge_budget_device_tables(&engine->gpu_budget[i]))
            ready |= workers;
    }
    run->barred = ~ready;
    return ready || !able;
}

static bool outranks_a_running_job(const struct ge_run *run)
{
    const struct ge_run *other;
    TAILQ_FOREACH(other, &run->engine->running, link)
    if (other->rank.priority < run->rank.priority)
        return true;
    return false;
}

/* Rather than wait for a long job to end, an urgent one streams what it would have kept. Its tiles
 * and tables stay as they are, and so do its pixels. */
static bool squeeze(struct ge_plan *plan, size_t room)
{
    struct ge_plan lean = *plan;
    struct ge_error too_little;
    double share = (double)room / (double)ge_budget_jobs(&plan->budget);
    lean.budget.memory = (size_t)(share * (double)plan->budget.memory);
    if (ge_plan_memory(&lean, &too_little) || lean.host_bytes > room)
        return false;
    lean.budget = plan->budget;
    *plan = lean;
    return true;
}

static size_t unreserved(const struct ge_engine *engine, size_t share)
{
    return share - GE_MIN(share, engine->host_reserved);
}

static bool make_room(struct ge_run *run)
{
    const struct ge_engine *engine = run->engine;
    struct ge_plan *plan = &run->plan;
    size_t share = ge_budget_jobs(&engine->budget), tiles = ge_budget_tiles(&engine->budget);
    if (!choose_gpus(run))
        return false;
    if (plan->host_bytes <= unreserved(engine, share))
        return true;
    /* The jobs that it pauses need no tiles, so it may borrow from those. */
    size_t room = unreserved(engine, share + tiles - GE_CLAMP(plan->task_host, tiles / 2, tiles));
    return outranks_a_running_job(run) && (plan->host_bytes <= room || squeeze(plan, room));
}

/* Stopping a tile wastes its work, so lower priorities start none even between a higher's passes.
 */
static void tell_crew(struct ge_engine *engine)
{
    int highest = INT_MIN;
    const struct ge_run *run;
    TAILQ_FOREACH(run, &engine->running, link)
    if (run->crew == engine->crew)
        highest = GE_MAX(highest, run->rank.priority);
    size_t share = ge_budget_jobs(&engine->budget);
    size_t borrowed = engine->host_reserved - GE_MIN(engine->host_reserved, share);
    size_t tiles = ge_budget_in_flight(&engine->budget);
    ge_crew_limit(engine->crew, highest, tiles - GE_MIN(tiles, borrowed));
}

static bool uses_gpu(const struct ge_run *run, int site)
{
    return workers_of(run->engine, site) & ~run->barred;
}

static void reserve(struct ge_run *run)
{
    struct ge_engine *engine = run->engine;
    engine->host_reserved += run->plan.host_bytes;
    for (int i = 0; i < engine->sites; i++)
        engine->device_reserved[i] += uses_gpu(run, i) ? run->plan.device_bytes : 0;
    run->rank.order = ++engine->admitted;
    TAILQ_INSERT_TAIL(&engine->running, run, link);
    tell_crew(engine);
}

static void join_queue(struct ge_run *run)
{
    struct ge_engine *engine = run->engine;
    run->rank.priority = run->job->recipe->settings.job.priority;
    struct ge_run *later = TAILQ_FIRST(&engine->waiting);
    while (later && later->rank.priority >= run->rank.priority)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, run, link);
    else
        TAILQ_INSERT_TAIL(&engine->waiting, run, link);
}

int ge_engine_admit(struct ge_run *run, struct ge_error *err)
{
    struct ge_engine *engine = run->engine;
    bool admitted = false;
    pthread_mutex_lock(&engine->lock);
    join_queue(run);
    while (!run->progress->cancel &&
           !(admitted = TAILQ_FIRST(&engine->waiting) == run && make_room(run))) {
        run->progress->wants_memory = true;
        ge_cond_wait_for(&engine->released, &engine->lock, 0.1);
    }
    run->progress->wants_memory = false;
    TAILQ_REMOVE(&engine->waiting, run, link);
    if (admitted)
        reserve(run);
    pthread_cond_broadcast(&engine->released);
    pthread_mutex_unlock(&engine->lock);
    return admitted ? 0 : ge_fail(err, GE_ERR_CANCELLED, "cancelled");
}

void ge_engine_trim(struct ge_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    size_t spare = unreserved(engine, ge_budget_jobs(&engine->budget));
    pthread_mutex_unlock(&engine->lock);
    ge_pool_keep_idle(&engine->job_pool, spare);
}

void ge_engine_release(struct ge_run *run)
{
    struct ge_engine *engine = run->engine;
    if (!run->rank.order)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->host_reserved -= run->plan.host_bytes;
    for (int i = 0; i < engine->sites; i++)
        engine->device_reserved[i] -= uses_gpu(run, i) ? run->plan.device_bytes : 0;
    TAILQ_REMOVE(&engine->running, run, link);
    tell_crew(engine);
    pthread_cond_broadcast(&engine->released);
    pthread_mutex_unlock(&engine->lock);
}
