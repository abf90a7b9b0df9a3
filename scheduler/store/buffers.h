/* Keeps buffers for reuse, because pinning, device allocation and page faults are all slow.
 * It never refuses for its cap: users are admitted against the budget before they come here. */
#ifndef GE_SCHEDULER_STORE_BUFFERS_H
#define GE_SCHEDULER_STORE_BUFFERS_H

#include <pthread.h>

#include "kernels/backend/backend.h"

struct ge_buffer_pool {
    pthread_mutex_t lock;
    const struct ge_device *_Atomic device; /* a pinned pool may be moved to another */
    bool pinned;
    size_t cap; /* idle buffers are freed to keep the total within this */
    size_t used, idle, peak;
    struct ge_idle_buffer *oldest;
};

struct ge_buffer {
    struct ge_buffer_pool *pool;
    char *data;
    size_t size;
};

void ge_buffer_pool_init(struct ge_buffer_pool *pool, const struct ge_device *device, bool pinned,
                         size_t cap);
void ge_buffer_pool_destroy(struct ge_buffer_pool *pool);

/* Holds from the next ge_buffer_take() on. */
void ge_buffer_pool_set_cap(struct ge_buffer_pool *pool, size_t cap);

/* Frees the oldest idle buffers, down to `most` bytes of them. */
void ge_buffer_pool_keep_idle(struct ge_buffer_pool *pool, size_t most);

/* The bytes that it has, in use or idle. */
size_t ge_buffer_pool_held(struct ge_buffer_pool *pool);

/* What a request really takes. Sizes are rounded up so that similar jobs share buffers. */
size_t ge_buffer_size(size_t size);

/* Thread-safe. The memory holds anything. A size of 0 gives an empty buffer. */
int ge_buffer_take(struct ge_buffer *buffer, struct ge_buffer_pool *pool, size_t size,
                   struct ge_error *err);

/* Empties the buffer, which may be empty already. */
void ge_buffer_give(struct ge_buffer *buffer);

#endif
