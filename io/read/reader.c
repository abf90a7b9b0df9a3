#include "io/read/reader.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

void *ge_read_buffer_reserve(struct ge_read_buffer *buffer, size_t size)
{
    if (size > buffer->size || !buffer->data) {
        /* Compressed sizes vary: leave room for the next to be a little larger. */
        size += size / 8 + 64;
        free(buffer->data);
        buffer->data = malloc(size);
        buffer->size = buffer->data ? size : 0;
    }
    return buffer->data;
}

void ge_reader_drop_handle(struct ge_reader *reader)
{
    if (reader->handle)
        reader->close_handle(reader->handle);
    reader->handle = NULL;
    reader->owner = NULL;
}

void ge_reader_hold(struct ge_reader *reader, const struct ge_raster *owner, void *handle,
                    void (*close_handle)(void *handle))
{
    ge_reader_drop_handle(reader);
    reader->owner = owner;
    reader->handle = handle;
    reader->close_handle = close_handle;
}

struct ge_reader *ge_reader_borrow(struct ge_reader_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct ge_reader *reader = pool->idle;
    if (reader)
        pool->idle = reader->next;
    pthread_mutex_unlock(&pool->lock);
    return reader ? reader : calloc(1, sizeof *reader);
}

void ge_reader_return(struct ge_reader_pool *pool, struct ge_reader *reader)
{
    pthread_mutex_lock(&pool->lock);
    reader->next = pool->idle;
    pool->idle = reader;
    pthread_mutex_unlock(&pool->lock);
}

void ge_reader_pool_free(struct ge_reader_pool *pool)
{
    while (pool->idle) {
        struct ge_reader *reader = pool->idle;
        pool->idle = reader->next;
        ge_reader_drop_handle(reader);
        libdeflate_free_decompressor(reader->inflater);
        ZSTD_freeDCtx(reader->zstd);
        free(reader->stored.data);
        free(reader->packed.data);
        free(reader->row.data);
        free(reader->unpacked.data);
        free(reader->line.data);
        free(reader->mask.data);
        free(reader->picks.data);
        free(reader);
    }
    pthread_mutex_destroy(&pool->lock);
}
