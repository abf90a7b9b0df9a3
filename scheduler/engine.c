/* The engine's life and its budgets. */
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"
#include "base/malloc_budget.h"
#include "base/system.h"
#include "base/thread.h"
#include "scheduler/guest.h"
#include "scheduler/run/active_job.h"

#define LEAST_MEMORY_EACH (16 * GE_MIB)
#define FEW_THREADS 4

/* With the finishers, and the callers' threads for as many jobs as the engine takes at once. */
static size_t stack_bytes(int threads)
{
    return (size_t)(2 * threads + ge_auto_jobs(threads)) * ge_thread_stack_bytes();
}

static int auto_threads(void)
{
    int threads = ge_cpu_count();
    for (size_t room = ge_address_room(); threads > 1 && stack_bytes(threads) > room / 3;)
        threads--;
    return threads;
}

/* The other half is for the page cache, libraries loaded later, and whatever else runs here. */
static size_t auto_memory(int threads)
{
    size_t room = ge_address_room(), stacks = stack_bytes(threads), limit = ge_memory_limit();
    return GE_MIN(limit, room - GE_MIN(stacks, room / 4 * 3)) / 2;
}

/* Each thread keeps a codec and a job of its own. More would find no room for a tile anyway. */
static int threads_within(size_t memory, int threads)
{
    return (int)GE_MIN((size_t)threads, GE_MAX(memory / LEAST_MEMORY_EACH, FEW_THREADS));
}

static void set_budget(struct ge_engine *engine, const struct ge_engine_settings *settings)
{
    struct ge_budget *budget = &engine->budget;
    budget->backend = engine->gpu_count ? engine->gpu[0].backend : &ge_backend_cpu;
    budget->threads = engine->info.threads;
    ge_malloc_budget_set(budget->memory / 10, budget->threads);
    for (int i = 0; i < engine->gpu_count; i++) {
        size_t wanted = ge_device_budget(settings->device_memory, engine->gpu[i].free_memory);
        engine->gpu_budget[i] = *budget;
        engine->gpu_budget[i].device_memory = wanted;
        budget->device_memory = GE_MAX(budget->device_memory, wanted);
    }
    engine->info.memory = budget->memory;
    engine->info.device_memory = budget->device_memory;
}

static int start(struct ge_engine *engine, const struct ge_engine_settings *settings,
                 const struct ge_backend *gpus, const char *const *left_out, struct ge_error *err)
{
    int threads = settings->threads > 0 ? settings->threads : auto_threads();
    engine->budget.memory = settings->memory ? settings->memory : auto_memory(threads);
    engine->info.threads = threads_within(engine->budget.memory, threads);
    int status = ge_engine_choose_devices(engine, &settings->devices, gpus, left_out, err);
    if (status)
        return status;
    set_budget(engine, settings);
    ge_buffer_pool_init(&engine->job_buffers, &engine->cpu, false, ge_budget_jobs(&engine->budget));
    engine->rate_cache = ge_rate_cache_new();
    engine->jpeg2000 = ge_jpeg2000_pool_new(engine);
    if (!engine->rate_cache || !engine->jpeg2000)
        return ge_fail_memory(err);
    struct ge_thread_pool_spec spec = {
        .cpu = &engine->cpu,
        .threads = engine->budget.threads,
        .host_cap = ge_budget_in_flight(&engine->budget),
        .gpu_count = engine->gpu_count,
        .workers = engine->gpu_count ? engine->info.workers : 0,
        .gpu_device = engine->gpu,
        .worker_gpu = engine->worker_gpu,
    };
    for (int i = 0; i < engine->gpu_count; i++) {
        spec.device_cap[i] = ge_budget_device_tiles(&engine->gpu_budget[i]);
        spec.device_budget[i] = engine->gpu_budget[i].device_memory;
    }
    status = ge_thread_pool_open(&engine->thread_pool, &spec, err);
    if (status || !ge_is_guest())
        return status;
    return ge_guest_engine_open(&engine->guest, engine, settings->device_memory, err);
}

int ge_engine_open_without(struct ge_engine **opened, const struct ge_engine_settings *settings,
                           const struct ge_backend *gpus, const char *const *left_out,
                           struct ge_error *err)
{
    struct ge_engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return ge_fail_memory(err);
    pthread_mutex_init(&engine->lock, NULL);
    ge_cond_init(&engine->released);
    TAILQ_INIT(&engine->waiting);
    TAILQ_INIT(&engine->running);
    int status = start(engine, settings, gpus, left_out, err);
    if (status)
        ge_engine_close(engine);
    else
        *opened = engine;
    return status;
}

int ge_engine_open_on(struct ge_engine **engine, const struct ge_engine_settings *settings,
                      const struct ge_backend *gpus, struct ge_error *err)
{
    return ge_engine_open_without(engine, settings, gpus, NULL, err);
}

int ge_engine_open(struct ge_engine **engine, const struct ge_engine_settings *settings,
                   struct ge_error *err)
{
    return ge_engine_open_on(engine, settings, ge_backend_cuda(), err);
}

void ge_engine_close(struct ge_engine *engine)
{
    if (!engine)
        return;
    ge_guest_engine_close(engine->guest);
    ge_jpeg2000_pool_free(engine->jpeg2000);
    ge_thread_pool_close(engine->thread_pool);
    ge_rate_cache_free(engine->rate_cache);
    ge_buffer_pool_destroy(&engine->job_buffers);
    pthread_cond_destroy(&engine->released);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

void ge_engine_info(struct ge_engine *engine, struct ge_engine_info *info)
{
    *info = engine->info;
    ge_thread_pool_info(engine->thread_pool, info);
}

void ge_engine_retire(struct ge_engine *engine, const char *uuid, const char *cause)
{
    for (int i = 0; i < engine->gpu_count; i++)
        if (strcmp(engine->gpu[i].uuid, uuid) == 0)
            ge_thread_pool_retire(engine->thread_pool, i, cause);
}
