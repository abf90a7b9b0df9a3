#include "scheduler/store/buffers.h"

#include <stdlib.h>

#include "base/pages.h"
#include "base/text.h"

struct ge_idle_buffer {
    struct ge_idle_buffer *next;
    void *data;
    size_t size;
};

void ge_buffer_pool_init(struct ge_buffer_pool *pool, const struct ge_device *device, bool pinned,
                         size_t cap)
{
    *pool = (struct ge_buffer_pool){.device = device, .pinned = pinned, .cap = cap};
    pthread_mutex_init(&pool->lock, NULL);
}

size_t ge_buffer_size(size_t size)
{
    size_t grain = 64 * GE_KIB;
    while (grain * 16 < size)
        grain *= 2;
    return GE_ROUND_UP(size, grain);
}

static bool is_plain(const struct ge_buffer_pool *pool)
{
    return pool->device->backend->is_host;
}

static int fail_plain(size_t size, struct ge_error *err)
{
    char bytes[16];
    return ge_fail(err, GE_ERR_NOMEM, "cannot allocate %s; lower engine.memory",
                   ge_format_bytes(bytes, size));
}

static int allocate(struct ge_buffer_pool *pool, size_t size, void **data, struct ge_error *err)
{
    const struct ge_device *device = pool->device;
    if (is_plain(pool))
        return (*data = ge_pages_alloc(size)) ? 0 : fail_plain(size, err);
    return (pool->pinned ? device->backend->alloc_pinned : device->backend->alloc)(device, size,
                                                                                   data, err);
}

static void release(struct ge_buffer_pool *pool, void *data, size_t size)
{
    const struct ge_device *device = pool->device;
    if (is_plain(pool))
        ge_pages_free(data, size);
    else if (pool->pinned)
        device->backend->free_pinned(device, data, size);
    else
        device->backend->free(device, data);
}

/* Takes out the oldest idle buffer, if the pool holds more than `total`. */
static struct ge_idle_buffer *evict(struct ge_buffer_pool *pool, size_t total)
{
    pthread_mutex_lock(&pool->lock);
    struct ge_idle_buffer *idle = pool->used + pool->idle > total ? pool->oldest : NULL;
    if (idle) {
        pool->oldest = idle->next;
        pool->idle -= idle->size;
    }
    pthread_mutex_unlock(&pool->lock);
    return idle;
}

/* Frees idle buffers until the pool holds at most `total`. Returns whether any went. */
static bool trim(struct ge_buffer_pool *pool, size_t total)
{
    bool freed = false;
    for (struct ge_idle_buffer *idle; (idle = evict(pool, total)); freed = true) {
        release(pool, idle->data, idle->size);
        free(idle);
    }
    return freed;
}

void ge_buffer_pool_set_cap(struct ge_buffer_pool *pool, size_t cap)
{
    pthread_mutex_lock(&pool->lock);
    pool->cap = cap;
    pthread_mutex_unlock(&pool->lock);
}

void ge_buffer_pool_keep_idle(struct ge_buffer_pool *pool, size_t most)
{
    pthread_mutex_lock(&pool->lock);
    size_t used = pool->used;
    pthread_mutex_unlock(&pool->lock);
    trim(pool, used + most);
}

size_t ge_buffer_pool_held(struct ge_buffer_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t held = pool->used + pool->idle;
    pthread_mutex_unlock(&pool->lock);
    return held;
}

/* Makes a buffer out of one that must go anyway. NULL if there is none. */
static void *recycle(struct ge_buffer_pool *pool, size_t size, size_t total)
{
    struct ge_idle_buffer *idle = is_plain(pool) ? evict(pool, total) : NULL;
    void *data = idle ? ge_pages_recycle(idle->data, idle->size, size) : NULL;
    free(idle);
    return data;
}

void ge_buffer_pool_destroy(struct ge_buffer_pool *pool)
{
    if (!pool->device)
        return;
    trim(pool, 0);
    pthread_mutex_destroy(&pool->lock);
    pool->device = NULL;
}

/* The newest idle buffer of this size, which is the likeliest to be in a cache. */
static void *reuse(struct ge_buffer_pool *pool, size_t size)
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

int ge_buffer_take(struct ge_buffer *buffer, struct ge_buffer_pool *pool, size_t size,
                   struct ge_error *err)
{
    *buffer = (struct ge_buffer){0};
    if (!size)
        return 0;
    size = ge_buffer_size(size);
    pthread_mutex_lock(&pool->lock);
    void *data = reuse(pool, size);
    pool->used += size;
    pool->peak = GE_MAX(pool->peak, pool->used);
    /* Scenes of ever new sizes must not fill a large budget with buffers that nothing wants. */
    size_t total = GE_MIN(pool->cap, 2 * pool->peak);
    pthread_mutex_unlock(&pool->lock);

    int status = 0;
    if (!data)
        data = recycle(pool, size, total);
    trim(pool, total);
    if (!data) {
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
    struct ge_buffer_pool *pool = buffer->pool;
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
