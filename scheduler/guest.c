#include "scheduler/guest.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/exit.h"
#include "base/fork.h"
#include "base/system.h"
#include "base/thread.h"
#include "io/remote/transfer.h"
#include "scheduler/run/active_job.h"

#define IDLE 2.0  /* seconds without a job, after which memory goes back */
#define FRESH 0.1 /* seconds for which a GPU's free memory is not asked for again */

/* With less, a job would be refused for its settings, though it is the GPU that is full. */
#define LEAST_FREE (256 * GE_MIB)

struct ge_guest_engine {
    struct ge_engine *engine;
    size_t device_memory;
    pthread_t thread;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    int jobs;
    bool holds_memory, closing;
    double idle_since, measured_at;
};

static atomic_int open_engines;

GE_AFTER_FORK(forget_engines)
{
    open_engines = 0;
}

/* A job may start meanwhile. */
static void give_back(struct ge_engine *engine)
{
    struct ge_exit_guard guard;
    atomic_bool unheeded;
    ge_exit_guard_begin(&guard, &unheeded);
    if (!ge_exiting()) {
        ge_jpeg2000_pool_trim(engine->jpeg2000);
        ge_thread_pool_trim(engine->thread_pool);
        ge_buffer_pool_keep_idle(&engine->job_buffers, 0);
        malloc_trim(0); /* what decoders and GDAL's cache have freed */
    }
    ge_exit_guard_end(&guard);
}

/* Jobs in a steady loop never wake it. */
static void *watch_idleness(void *argument)
{
    struct ge_guest_engine *guest = argument;
    pthread_mutex_lock(&guest->lock);
    while (!guest->closing) {
        double left = guest->jobs ? IDLE : guest->idle_since + IDLE - ge_now();
        if (!guest->holds_memory) {
            pthread_cond_wait(&guest->changed, &guest->lock);
        } else if (left > 0) {
            ge_cond_wait_for(&guest->changed, &guest->lock, left);
        } else {
            guest->holds_memory = false;
            pthread_mutex_unlock(&guest->lock);
            give_back(guest->engine);
            pthread_mutex_lock(&guest->lock);
        }
    }
    pthread_mutex_unlock(&guest->lock);
    return NULL;
}

static void destroy(struct ge_guest_engine *guest)
{
    pthread_cond_destroy(&guest->changed);
    pthread_mutex_destroy(&guest->lock);
    free(guest);
}

int ge_guest_engine_open(struct ge_guest_engine **opened, struct ge_engine *engine,
                         size_t device_memory, struct ge_error *err)
{
    struct ge_guest_engine *guest = malloc(sizeof *guest);
    if (!guest)
        return ge_fail_memory(err);
    *guest = (struct ge_guest_engine){.engine = engine, .device_memory = device_memory};
    pthread_mutex_init(&guest->lock, NULL);
    ge_cond_init(&guest->changed);
    if (ge_thread_start(&guest->thread, "ge-idle", watch_idleness, guest, err)) {
        destroy(guest);
        return (int)err->status;
    }
    open_engines++;
    *opened = guest;
    return 0;
}

void ge_guest_engine_close(struct ge_guest_engine *guest)
{
    if (!guest)
        return;
    pthread_mutex_lock(&guest->lock);
    guest->closing = true;
    pthread_cond_signal(&guest->changed);
    pthread_mutex_unlock(&guest->lock);
    pthread_join(guest->thread, NULL);
    if (guest->holds_memory)
        malloc_trim(0);
    destroy(guest);
    if (--open_engines == 0)
        ge_transfers_stop();
}

static void follow_free_memory(const struct ge_guest_engine *guest)
{
    struct ge_engine *engine = guest->engine;
    size_t most = 0;
    for (int i = 0; i < engine->gpu_count; i++) {
        const struct ge_device *gpu = &engine->gpu[i];
        struct ge_budget *budget = &engine->gpu_budget[i];
        size_t left = gpu->backend->free_memory ? gpu->backend->free_memory(gpu) : 0;
        if (left) {
            left += ge_buffer_pool_held(ge_thread_pool_buffers(engine->thread_pool, i));
            budget->device_memory =
                ge_device_budget(guest->device_memory, GE_MAX(left, LEAST_FREE));
            ge_thread_pool_budget(engine->thread_pool, i, ge_budget_device_tiles(budget),
                                  budget->device_memory);
        }
        most = GE_MAX(most, budget->device_memory);
    }
    engine->budget.device_memory = most;
}

struct ge_budget ge_guest_engine_budget(struct ge_engine *engine)
{
    if (!engine->guest)
        return engine->budget;
    pthread_mutex_lock(&engine->guest->lock);
    struct ge_budget budget = engine->budget;
    pthread_mutex_unlock(&engine->guest->lock);
    return budget;
}

void ge_guest_engine_begin_job(struct ge_guest_engine *guest)
{
    if (!guest)
        return;
    pthread_mutex_lock(&guest->lock);
    if (!guest->jobs++ && ge_now() - guest->measured_at > FRESH) {
        follow_free_memory(guest);
        guest->measured_at = ge_now();
    }
    pthread_mutex_unlock(&guest->lock);
}

void ge_guest_engine_end_job(struct ge_guest_engine *guest, int status)
{
    if (!guest)
        return;
    pthread_mutex_lock(&guest->lock);
    guest->jobs--;
    guest->idle_since = ge_now();
    if (status) /* the host may now make room and try again */
        guest->measured_at = 0;
    if (!guest->holds_memory)
        pthread_cond_signal(&guest->changed);
    guest->holds_memory = true;
    pthread_mutex_unlock(&guest->lock);
}
