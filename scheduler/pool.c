#include "scheduler/pool.h"

#include <stdlib.h>

struct ge_idle_buffer {
    struct ge_idle_buffer *next;
    void *data;
    size_t size;
};

void ge_pool_init(struct ge_pool *pool, const struct ge_device *device, bool pinned, size_t cap)
{
    *pool = (struct ge_pool){.device = device, .pinned = pinned, .cap = cap};
    pthread_mutex_init(&pool->lock, NULL);
}

size_t ge_pool_size(size_t size)
{
    size_t grain = 64 * GE_KIB;
    while (grain * 16 < size)
        grain *= 2;
    return GE_ROUND_UP(size, grain);
}

static int allocate(struct ge_pool *pool, size_t size, void **data, struct ge_error *err)
{
    const struct ge_backend *backend = pool->device->backend;
    return (pool->pinned ? backend->alloc_pinned : backend->alloc)(pool->device, size, data, err);
}

static void release(struct ge_pool *pool, void *data, size_t size)
{
    if (pool->pinned)
        pool->device->backend->free_pinned(pool->device, data, size);
    else
        pool->device->backend->free(pool->device, data);
}

/* Frees the oldest idle buffers until the pool holds at most `total`. Returns whether any went. */
static bool trim(struct ge_pool *pool, size_t total)
{
    for (bool freed = false;; freed = true) {
        pthread_mutex_lock(&pool->lock);
        struct ge_idle_buffer *idle = pool->used + pool->idle > total ? pool->oldest : NULL;
        if (idle) {
            pool->oldest = idle->next;
            pool->idle -= idle->size;
        }
        pthread_mutex_unlock(&pool->lock);
        if (!idle)
            return freed;
        release(pool, idle->data, idle->size);
        free(idle);
    }
}

void ge_pool_destroy(struct ge_pool *pool)
{
    if (!pool->device)
        return;
    trim(pool, 0);
    pthread_mutex_destroy(&pool->lock);
    pool->device = NULL;
}

/* The newest idle buffer of this size, which is the likeliest to be in a cache. */
static void *reuse(struct ge_pool *pool, size_t size)
{
    struct ge_idle_buffer **found = NULL;
    for (struct ge_idle_buffer **link = &pool->oldest; *link; link = &(*link)->next)
        if ((*link)->size == size)
            found = link;
    if (!found)
        return NULL;
    struct ge_idle_buffer *idle = *found;
    void *data = idle->data;
    *found = idle->next;
    pool->idle -= size;
    free(idle);
    return data;
}

int ge_buffer_take(struct ge_buffer *buffer, struct ge_pool *pool, size_t size,
                   struct ge_error *err)
{
    *buffer = (struct ge_buffer){0};
    if (!size)
        return 0;
    size = ge_pool_size(size);
    pthread_mutex_lock(&pool->lock);
    void *data = reuse(pool, size);
    pool->used += size;
    pool->peak = GE_MAX(pool->peak, pool->used);
    /* Scenes of ever new sizes must not fill a large budget with buffers that nothing wants. */
    size_t total = GE_MIN(pool->cap, 2 * pool->peak);
    pthread_mutex_unlock(&pool->lock);

    int status = 0;
    if (!data) {
        trim(pool, total);
        status = allocate(pool, size, &data, err);
        if (status && trim(pool, 0))
            status = allocate(pool, size, &data, err);
    }
    if (status) {
        pthread_mutex_lock(&pool->lock);
        pool->used -= size;
        pthread_mutex_unlock(&pool->lock);
        return status;
    }
    *buffer = (struct ge_buffer){pool, data, size};
    return 0;
}

void ge_buffer_give(struct ge_buffer *buffer)
{
    struct ge_pool *pool = buffer->pool;
    if (!buffer->data)
        return;
    struct ge_idle_buffer *idle = malloc(sizeof *idle);
    if (!idle)
        release(pool, buffer->data, buffer->size);
    pthread_mutex_lock(&pool->lock);
    pool->used -= buffer->size;
    if (idle) {
        *idle = (struct ge_idle_buffer){NULL, buffer->data, buffer->size};
        struct ge_idle_buffer **link = &pool->oldest;
        while (*link)
            link = &(*link)->next;
        *link = idle;
        pool->idle += idle->size;
    }
    pthread_mutex_unlock(&pool->lock);
    *buffer = (struct ge_buffer){0};
}
