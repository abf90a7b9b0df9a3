#include "io/write/codec.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

#include "config/param.h"
#include "io/write/lzw.h"

#define LIBDEFLATE_MAX_LEVEL 12

/* A thread does not keep the high levels' tables: they are large, and cheap beside their work. */
#define LIBDEFLATE_LARGE_LEVEL 10
#define LIBDEFLATE_LARGE_BYTES (9 * GE_MIB)
#define ZSTD_LARGE_LEVEL 4
#define MOST_KEPT (2 * GE_MIB)

struct encoders {
    struct isal {
        struct isal_zstream stream;
        uint8_t tokens[ISAL_DEF_LVL1_DEFAULT];
    } * isal;
    struct libdeflate_compressor *libdeflate;
    int libdeflate_level;
    ZSTD_CCtx *zstd;
    uint8_t *buffer;
    size_t buffer_size;
};

static pthread_key_t key;
static bool have_key;

static void free_encoders(void *value)
{
    struct encoders *encoders = value;
    free(encoders->isal);
    free(encoders->buffer);
    libdeflate_free_compressor(encoders->libdeflate);
    ZSTD_freeCCtx(encoders->zstd);
    free(encoders);
}

static void make_key(void)
{
    have_key = pthread_key_create(&key, free_encoders) == 0;
}

static struct encoders *this_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (!have_key)
        return NULL;
    struct encoders *encoders = pthread_getspecific(key);
    if (encoders)
        return encoders;
    encoders = calloc(1, sizeof *encoders);
    if (encoders && pthread_setspecific(key, encoders) != 0) {
        free(encoders);
        return NULL;
    }
    return encoders;
}

static size_t with_isal(struct encoders *encoders, const void *from, size_t size, void *to)
{
    if (!encoders->isal)
        encoders->isal = calloc(1, sizeof *encoders->isal);
    if (!encoders->isal)
        return 0;
    struct isal_zstream *stream = &encoders->isal->stream;
    isal_deflate_stateless_init(stream);
    /* The lowest level that fits its Huffman codes to the data, and a window that sees only runs:
     * after a predictor, distant matches cost much time and save little. */
    stream->level = 1;
    stream->hist_bits = 1;
    stream->level_buf = encoders->isal->tokens;
    stream->level_buf_size = sizeof encoders->isal->tokens;
    stream->gzip_flag = IGZIP_ZLIB;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)from;
    stream->avail_in = (uint32_t)size;
    stream->next_out = to;
    stream->avail_out = (uint32_t)ge_encode_bound(GE_DEFLATE, size);
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

static size_t with_libdeflate(struct encoders *encoders, int level, const void *from, size_t size,
                              void *to)
{
    if (!encoders->libdeflate || encoders->libdeflate_level != level) {
        libdeflate_free_compressor(encoders->libdeflate);
        encoders->libdeflate = libdeflate_alloc_compressor(GE_MIN(level, LIBDEFLATE_MAX_LEVEL));
        encoders->libdeflate_level = level;
    }
    if (!encoders->libdeflate)
        return 0;
    size_t made = libdeflate_zlib_compress(encoders->libdeflate, from, size, to,
                                           ge_encode_bound(GE_DEFLATE, size));
    if (level >= LIBDEFLATE_LARGE_LEVEL) {
        libdeflate_free_compressor(encoders->libdeflate);
        encoders->libdeflate = NULL;
    }
    return made;
}

static size_t with_zstd(struct encoders *encoders, int level, const void *from, size_t size,
                        void *to)
{
    if (!encoders->zstd)
        encoders->zstd = ZSTD_createCCtx();
    if (!encoders->zstd)
        return 0;
    size_t made = ZSTD_compressCCtx(encoders->zstd, to, ge_encode_bound(GE_ZSTD, size), from, size,
                                    level == GE_AUTO ? 1 : level);
    if (ZSTD_sizeof_CCtx(encoders->zstd) > MOST_KEPT) {
        ZSTD_freeCCtx(encoders->zstd);
        encoders->zstd = NULL;
    }
    return ZSTD_isError(made) ? 0 : made;
}

uint8_t *ge_encode_buffer(size_t size)
{
    struct encoders *encoders = this_thread();
    if (!encoders)
        return NULL;
    if (size > encoders->buffer_size || size < encoders->buffer_size / 4) {
        free(encoders->buffer);
        encoders->buffer = malloc(size);
        encoders->buffer_size = encoders->buffer ? size : 0;
    }
    return encoders->buffer;
}

size_t ge_encode_bound(enum ge_compress compress, size_t size)
{
    switch (compress) {
    case GE_DEFLATE:
        return size + size / 512 + 512;
    case GE_ZSTD:
        return ZSTD_compressBound(size);
    case GE_LZW:
        return ge_lzw_bound(size);
    case GE_JPEG: /* noise of black and white at quality 100 takes about 2 bytes a sample */
    case GE_WEBP:
        return 3 * size;
    default:
        return size;
    }
}

size_t ge_encode_memory(enum ge_compress compress, int level, size_t size)
{
    if (compress == GE_DEFLATE && level >= LIBDEFLATE_LARGE_LEVEL)
        return LIBDEFLATE_LARGE_BYTES;
    if (compress == GE_JPEG || compress == GE_WEBP) /* coefficients or tokens of a whole block */
        return GE_MIB + 6 * size;
    if (compress != GE_ZSTD || level < ZSTD_LARGE_LEVEL)
        return 0;
    /* Two tables, which grow with the level until each has 8 bytes for a byte of the input. */
    return MOST_KEPT + GE_MIN(16 * size, (size_t)64 * GE_KIB << level);
}

size_t ge_encode(enum ge_compress compress, int level, const void *from, size_t size, void *to)
{
    if (compress == GE_LZW)
        return ge_lzw_encode(from, size, to);
    struct encoders *encoders = this_thread();
    if (!encoders)
        return 0;
    if (compress == GE_ZSTD)
        return with_zstd(encoders, level, from, size, to);
    return level == GE_AUTO ? with_isal(encoders, from, size, to)
                            : with_libdeflate(encoders, level, from, size, to);
}
