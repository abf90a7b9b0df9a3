/* Admits jobs against the memory budgets, by priority and then in turn, and gives each the GPUs
 * that have room for it. */
#include <limits.h>
#include <string.h>

#include "base/thread.h"
#include "scheduler/run/active_job.h"

static uint64_t workers_of(const struct ge_engine *engine, int gpu)
{
    uint64_t workers = 0;
    for (int i = 0; i < engine->info.workers; i++)
        workers |= (uint64_t)(engine->worker_gpu[i] == gpu) << i;
    return workers;
}

/* Kernels and FFT plans take memory of their own as they are first used. */
size_t ge_device_budget(size_t setting, size_t free_memory)
{
    size_t wanted = setting ? setting : free_memory / 5 * 4;
    return GE_CLAMP(wanted, 1, GE_MAX(free_memory, 1));
}

struct ge_budget ge_engine_budget(struct ge_engine *engine)
{
    struct ge_budget budget = engine->budget;
    uint64_t live = ge_thread_pool_live_workers(engine->thread_pool);
    size_t most = 0;
    for (int i = 0; i < engine->gpu_count; i++)
        if (workers_of(engine, i) & live)
            most = GE_MAX(most, engine->gpu_budget[i].device_memory);
    if (most)
        budget.device_memory = most;
    return budget;
}

const struct ge_device *ge_engine_gpu(const struct ge_engine *engine, int ordinal)
{
    for (const struct ge_device *gpu = engine->gpu; gpu < engine->gpu + engine->gpu_count; gpu++)
        if (gpu->backend->kind == GE_CUDA && (gpu->ordinal == ordinal || ordinal == GE_ON_HOST))
            return gpu;
    return NULL;
}

static bool can_hold(const struct ge_active_job *job, int gpu)
{
    const struct ge_budget *budget = &job->engine->gpu_budget[gpu];
    int device = ge_arrays_device(job->chain.scene->array, job->spec->array);
    if (device != GE_ON_HOST)
        return job->engine->gpu[gpu].ordinal == device;
    if (job->spec->only_gpu)
        return strcmp(job->engine->gpu[gpu].uuid, job->spec->only_gpu) == 0;
    return job->plan.task_device <= ge_budget_device_tiles(budget) &&
           job->plan.device_bytes <= ge_budget_device_tables(budget);
}

/* Sets job->excluded. Returns false if the job must wait for other jobs' tables or scenes to go. */
static bool choose_gpus(struct ge_active_job *job)
{
    const struct ge_engine *engine = job->engine;
    uint64_t live = ge_thread_pool_live_workers(job->thread_pool), able = 0, ready = 0;
    for (int i = 0; i < engine->gpu_count; i++) {
        size_t reserved = engine->device_reserved[i];
        uint64_t workers = can_hold(job, i) ? workers_of(engine, i) & live : 0;
        able |= workers;
        const struct ge_budget *budget = &engine->gpu_budget[i];
        size_t scenes = engine->scenes_reserved[i];
        if ((!reserved || reserved + job->plan.device_bytes <= ge_budget_device_tables(budget)) &&
            (!scenes || scenes + job->plan.task_device <= ge_budget_device_tiles(budget)))
            ready |= workers;
    }
    job->excluded = ~ready;
    return ready || !able;
}

static bool outranks_a_running_job(const struct ge_active_job *job)
{
    const struct ge_active_job *other;
    TAILQ_FOREACH(other, &job->engine->running, link)
    if (other->rank.priority < job->rank.priority)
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

static bool make_room(struct ge_active_job *job)
{
    const struct ge_engine *engine = job->engine;
    struct ge_plan *plan = &job->plan;
    size_t share = ge_budget_jobs(&engine->budget), tiles = ge_budget_tiles(&engine->budget);
    if (!choose_gpus(job))
        return false;
    if (plan->host_bytes <= unreserved(engine, share))
        return true;
    /* The jobs that it pauses need no tiles, so it may borrow from those. */
    size_t room = unreserved(engine, share + tiles - GE_CLAMP(plan->task_host, tiles / 2, tiles));
    return outranks_a_running_job(job) && (plan->host_bytes <= room || squeeze(plan, room));
}

/* Stopping a tile wastes its work, so lower priorities start none even between a higher's passes.
 */
static void limit_thread_pool(struct ge_engine *engine)
{
    int highest = INT_MIN;
    const struct ge_active_job *job;
    TAILQ_FOREACH(job, &engine->running, link)
    if (job->thread_pool == engine->thread_pool)
        highest = GE_MAX(highest, job->rank.priority);
    size_t share = ge_budget_jobs(&engine->budget);
    size_t borrowed = engine->host_reserved - GE_MIN(engine->host_reserved, share);
    size_t tiles = ge_budget_in_flight(&engine->budget);
    ge_thread_pool_limit(engine->thread_pool, highest, tiles - GE_MIN(tiles, borrowed));
}

static bool uses_gpu(const struct ge_active_job *job, int gpu)
{
    return workers_of(job->engine, gpu) & ~job->excluded;
}

/* What is left for scenes must not take the room of any running job's tile. */
static size_t room_for_scenes(const struct ge_active_job *job, int gpu)
{
    const struct ge_engine *engine = job->engine;
    size_t tiles = ge_budget_device_tiles(&engine->gpu_budget[gpu]), task = job->plan.task_device;
    const struct ge_active_job *other;
    TAILQ_FOREACH(other, &engine->running, link)
    if (uses_gpu(other, gpu))
        task = GE_MAX(task, other->plan.task_device);
    size_t room =
        GE_MIN(ge_budget_device_scenes(&engine->gpu_budget[gpu]), tiles - GE_MIN(tiles, task));
    return room - GE_MIN(room, engine->scenes_reserved[gpu]);
}

/* Lists the job's GPUs, those that hold least first, and returns how many of them are its fair
 * share. */
static int share_gpus(const struct ge_active_job *job, int *gpus)
{
    const struct ge_engine *engine = job->engine;
    uint64_t able = ge_thread_pool_live_workers(job->thread_pool) & ~job->excluded;
    int count = 0, others = 0;
    for (int gpu = 0; gpu < engine->gpu_count; gpu++) {
        if (!(workers_of(engine, gpu) & able))
            continue;

        int at = count++;
        for (; at && engine->scenes_reserved[gpus[at - 1]] > engine->scenes_reserved[gpu]; at--)
            gpus[at] = gpus[at - 1];
        gpus[at] = gpu;
    }
    const struct ge_active_job *other;
    TAILQ_FOREACH(other, &engine->running, link)
    others += other != job;
    return GE_DIV_UP(count, others + 1);
}

static void lend(struct ge_active_job *job, int gpu, size_t before, size_t now)
{
    job->engine->scenes_reserved[gpu] += now - before;
    ge_thread_pool_lend(job->thread_pool, gpu, job->engine->scenes_reserved[gpu]);
}

/* A job whose fair share is one GPU keeps its stores there, if that has room, and is held to it. */
static void place_stores(struct ge_active_job *job)
{
    int gpus[GE_MAX_WORKERS] = {0};
    size_t bytes = ge_plan_device_store_bytes(&job->plan);
    job->stores_on_gpu &=
        bytes && share_gpus(job, gpus) == 1 && bytes <= room_for_scenes(job, gpus[0]);
    if (!job->stores_on_gpu)
        return;
    job->store_gpu = gpus[0];
    job->excluded = ~workers_of(job->engine, job->store_gpu);
    lend(job, job->store_gpu, 0, bytes);
}

static void reserve(struct ge_active_job *job)
{
    struct ge_engine *engine = job->engine;
    place_stores(job);
    engine->host_reserved += job->plan.host_bytes;
    for (int i = 0; i < engine->gpu_count; i++)
        engine->device_reserved[i] += uses_gpu(job, i) ? job->plan.device_bytes : 0;
    job->rank.order = ++engine->admitted;
    TAILQ_INSERT_TAIL(&engine->running, job, link);
    limit_thread_pool(engine);
}

static void join_queue(struct ge_active_job *job)
{
    struct ge_engine *engine = job->engine;
    job->rank.priority = job->spec->recipe->settings.job.priority;
    struct ge_active_job *later = TAILQ_FIRST(&engine->waiting);
    while (later && later->rank.priority >= job->rank.priority)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, job, link);
    else
        TAILQ_INSERT_TAIL(&engine->waiting, job, link);
}

int ge_engine_admit(struct ge_active_job *job, struct ge_error *err)
{
    struct ge_engine *engine = job->engine;
    bool admitted = false;
    pthread_mutex_lock(&engine->lock);
    join_queue(job);
    while (!job->progress->cancel &&
           !(admitted = TAILQ_FIRST(&engine->waiting) == job && make_room(job))) {
        job->progress->wants_memory = true;
        ge_cond_wait_for(&engine->released, &engine->lock, 0.1);
    }
    job->progress->wants_memory = false;
    TAILQ_REMOVE(&engine->waiting, job, link);
    if (admitted)
        reserve(job);
    pthread_cond_broadcast(&engine->released);
    pthread_mutex_unlock(&engine->lock);
    return admitted ? 0 : ge_fail_cancelled(err);
}

static void set_scene_bytes(struct ge_active_job *job, int gpu, size_t bytes)
{
    lend(job, gpu, job->scene_reserved[gpu], bytes);
    job->scene_reserved[gpu] = bytes;
}

bool ge_engine_reserve_scene(struct ge_active_job *job, struct ge_striping *striping)
{
    if (!ge_plan_suits_device_decoding(&job->plan, job->spec->source, job->decoder,
                                       job->stores_on_gpu ? 1 : job->engine->gpu_count))
        return false;
    int gpus[GE_MAX_WORKERS] = {0};
    size_t room = SIZE_MAX;
    pthread_mutex_lock(&job->engine->lock);
    int count = share_gpus(job, gpus);
    for (int i = 0; i < count; i++)
        room = GE_MIN(room, room_for_scenes(job, gpus[i]));
    bool fits = count && ge_plan_stripes(&job->plan, job->spec->source, count, room, striping);
    for (int i = 0; fits && i < striping->gpus; i++) {
        striping->gpu[i] = (uint8_t)gpus[i];
        set_scene_bytes(job, gpus[i], striping->bytes);
    }
    pthread_mutex_unlock(&job->engine->lock);
    return fits;
}

void ge_engine_release_scene(struct ge_active_job *job)
{
    pthread_mutex_lock(&job->engine->lock);
    for (int gpu = 0; gpu < job->engine->gpu_count; gpu++)
        if (job->scene_reserved[gpu])
            set_scene_bytes(job, gpu, 0);
    pthread_cond_broadcast(&job->engine->released);
    pthread_mutex_unlock(&job->engine->lock);
}

void ge_engine_trim(struct ge_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    size_t spare = unreserved(engine, ge_budget_jobs(&engine->budget));
    pthread_mutex_unlock(&engine->lock);
    ge_buffer_pool_keep_idle(&engine->job_buffers, spare);
}

void ge_engine_release(struct ge_active_job *job)
{
    struct ge_engine *engine = job->engine;
    if (!job->rank.order)
        return;
    pthread_mutex_lock(&engine->lock);
    if (job->stores_on_gpu)
        lend(job, job->store_gpu, ge_plan_device_store_bytes(&job->plan), 0);
    engine->host_reserved -= job->plan.host_bytes;
    for (int i = 0; i < engine->gpu_count; i++)
        engine->device_reserved[i] -= uses_gpu(job, i) ? job->plan.device_bytes : 0;
    TAILQ_REMOVE(&engine->running, job, link);
    limit_thread_pool(engine);
    pthread_cond_broadcast(&engine->released);
    pthread_mutex_unlock(&engine->lock);
}
