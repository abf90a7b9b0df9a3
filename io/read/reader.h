/* What one thread needs while it decodes. Readers are pooled, so that reads allocate nothing. */
#ifndef GE_IO_READ_READER_H
#define GE_IO_READ_READER_H

#include <pthread.h>

#include "base/common.h"

struct ge_read_buffer {
    uint8_t *data;
    size_t size;
};

/* Makes room, forgetting the contents. Returns NULL if memory runs out. */
void *ge_read_buffer_reserve(struct ge_read_buffer *buffer, size_t size);

struct ge_reader {
    struct ge_read_buffer stored, packed, row;         /* for the format's driver */
    struct ge_read_buffer unpacked, line, mask, picks; /* for putting a chunk together */
    struct libdeflate_decompressor *inflater;
    struct ZSTD_DCtx_s *zstd;

    /* A library's handle on the raster last read. One is enough, however many files there are. */
    const struct ge_raster *owner;
    void *handle;
    void (*close_handle)(void *handle);

    struct ge_reader *next;
};

void ge_reader_hold(struct ge_reader *reader, const struct ge_raster *owner, void *handle,
                    void (*close_handle)(void *handle));
void ge_reader_drop_handle(struct ge_reader *reader);

struct ge_reader_pool {
    pthread_mutex_t lock;
    struct ge_reader *idle;
};

/* Returns NULL if memory runs out. */
struct ge_reader *ge_reader_borrow(struct ge_reader_pool *pool);
void ge_reader_return(struct ge_reader_pool *pool, struct ge_reader *reader);
void ge_reader_pool_free(struct ge_reader_pool *pool);

#endif
