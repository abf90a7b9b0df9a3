/* Lends the engine's JPEG 2000 decoders to the threads that read. Each thread has one tile on a GPU
 * at a time, and its pixels come back to the host's cache like any other chunk's: decoding them
 * takes far longer than that trip. */
#include "kernels/decode/jpeg2000.h"

#include <stdlib.h>

#include "scheduler/run/active_job.h"

/* A tile takes long but fills little of a GPU, so many must be on it at once. More than this
 * only contend for the driver. */
#define IN_FLIGHT 16
#define FOR_EACH_THREAD                                                                            \
    8 /* the threads that wait for them also parse, and decode what is refused */

/* About what a decoder keeps for tiles of 1024 x 1024. */
#define HOST_BYTES (8 * GE_MIB)
#define DEVICE_BYTES (32 * GE_MIB)

/* Decoder i is on the GPU i % gpu_count. */
struct ge_jpeg2000_pool {
    struct ge_engine *engine;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    int count;
    struct {
        struct ge_jpeg2000_decoder decoder;
        bool busy;
    } at[];
};

struct ge_jpeg2000_pool *ge_jpeg2000_pool_new(struct ge_engine *engine)
{
    size_t count = GE_MIN(
        (size_t)GE_MIN(IN_FLIGHT * engine->gpu_count, FOR_EACH_THREAD * engine->budget.threads),
        engine->budget.memory / 20 / HOST_BYTES);
    for (int gpu = 0; gpu < engine->gpu_count; gpu++)
        count = GE_MIN(count, engine->gpu_budget[gpu].device_memory / 8 / DEVICE_BYTES *
                                  (size_t)engine->gpu_count);
    struct ge_jpeg2000_pool *pool = calloc(1, sizeof *pool + count * sizeof pool->at[0]);
    if (!pool)
        return NULL;
    pool->engine = engine;
    pool->count = (int)count;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->returned, NULL);
    return pool;
}

void ge_jpeg2000_pool_free(struct ge_jpeg2000_pool *pool)
{
    if (!pool)
        return;
    for (int i = 0; i < pool->count; i++)
        ge_jpeg2000_close(&pool->at[i].decoder);
    pthread_cond_destroy(&pool->returned);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void ge_jpeg2000_pool_trim(struct ge_jpeg2000_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    for (int i = 0; i < pool->count; i++)
        if (!pool->at[i].busy)
            ge_jpeg2000_close(&pool->at[i].decoder);
    pthread_mutex_unlock(&pool->lock);
}

/* Waits for a decoder. Returns -1 if none is on a GPU that is still in service. */
static int borrow(struct ge_jpeg2000_pool *pool)
{
    const struct ge_engine *engine = pool->engine;
    int chosen = -1;
    pthread_mutex_lock(&pool->lock);
    for (bool any = true; chosen < 0 && any;) {
        any = false;
        for (int i = 0; i < pool->count && chosen < 0; i++) {
            bool live =
                !ge_thread_pool_downloader(engine->thread_pool, i % engine->gpu_count)->retired;
            any |= live;
            chosen = live && !pool->at[i].busy ? i : -1;
        }
        if (chosen >= 0)
            pool->at[chosen].busy = true;
        else if (any)
            pthread_cond_wait(&pool->returned, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return chosen;
}

static bool decode_tile(void *context, const struct ge_jpeg2000_tile *tile)
{
    struct ge_jpeg2000_pool *pool = context;
    int i = borrow(pool);
    if (i < 0)
        return false;
    bool decoded = ge_jpeg2000_decode(&pool->at[i].decoder,
                                      &pool->engine->gpu[i % pool->engine->gpu_count], tile);
    pthread_mutex_lock(&pool->lock);
    pool->at[i].busy = false;
    pthread_cond_broadcast(&pool->returned);
    pthread_mutex_unlock(&pool->lock);
    return decoded;
}

int ge_jpeg2000_decoders(const struct ge_jpeg2000_pool *pool)
{
    return pool->count;
}

bool ge_jpeg2000_suits(const struct ge_active_job *job)
{
    return job->decoder != GE_DECODER_HOST && job->plan.budget.backend == ge_backend_cuda() &&
           job->engine->jpeg2000->count && ge_source_has_jpeg2000(job->spec->source) &&
           ge_jpeg2000_installed();
}

void ge_jpeg2000_switch(struct ge_active_job *job, bool on_gpus)
{
    if (on_gpus != job->offloads_jpeg2000)
        ge_source_offload_jpeg2000(
            job->spec->source,
            (struct ge_jpeg2000_offload){on_gpus ? decode_tile : NULL, job->engine->jpeg2000});
    job->offloads_jpeg2000 = on_gpus;
}
