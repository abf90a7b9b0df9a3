/* What no program can beat: decoding the input on every core, and writing the output durably. */
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "base/thread.h"
#include "bench/files/bench.h"
#include "io/source.h"
#include "io/write/codec.h"
#include "io/write/sink.h"

#define MAX_THREADS 256
#define DECODE_TRIES 3
#define PIECE (4 * GE_MIB)
#define MAX_FILES 4
#define SAMPLED_BLOCKS 64

/* Numbered tasks that threads share out. */
struct race {
    int (*task)(struct race *race, int index, void *buffer, struct ge_error *err);
    void *context;
    int tasks;
    size_t buffer_bytes;
    atomic_int next;
    atomic_bool failed;
    struct ge_error *err;
};

static void *run_tasks(void *argument)
{
    struct race *race = argument;
    struct ge_error err;
    void *buffer = malloc(race->buffer_bytes + 1);
    int status = buffer ? 0 : ge_fail_memory(&err);
    for (int index; !status && (index = race->next++) < race->tasks;)
        status = race->task(race, index, buffer, &err);
    if (status && !atomic_exchange(&race->failed, true))
        *race->err = err;
    free(buffer);
    return NULL;
}

static int run_race(struct race *race, int threads)
{
    pthread_t thread[MAX_THREADS];
    struct ge_error err;
    int started = 0, status = 0;
    while (started < GE_MIN(threads, MAX_THREADS) &&
           !(status = ge_thread_start(&thread[started], "floor", run_tasks, race, &err)))
        started++;
    while (started)
        pthread_join(thread[--started], NULL);
    if (status)
        *race->err = err;
    return status || race->failed ? (int)race->err->status : 0;
}

static int decode_chunk(struct race *race, int index, void *buffer, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(race->context);
    int columns = GE_DIV_UP(scene->width, scene->chunk_w);
    return ge_source_read(race->context, index % columns, index / columns, 0, buffer, err);
}

int ge_floor_decode(const char *scene, double *seconds, struct ge_error *err)
{
    struct ge_warnings warnings = {0};
    struct ge_source *source;
    int status = ge_source_open(&source, scene, &(struct ge_input_settings){0}, 0, &warnings, err);
    if (status)
        return status;
    const struct ge_scene *is = ge_source_scene(source);
    *seconds = INFINITY;
    for (int i = 0; !status && i < DECODE_TRIES; i++) {
        struct race race = {
            .task = decode_chunk,
            .context = source,
            .tasks = GE_DIV_UP(is->width, is->chunk_w) * GE_DIV_UP(is->height, is->chunk_h),
            .buffer_bytes = ge_type_size(is->type) * (size_t)is->chunk_w * (size_t)is->chunk_h,
            .err = err,
        };
        double start = ge_now();
        status = run_race(&race, ge_cpu_count());
        *seconds = fmin(*seconds, ge_now() - start);
    }
    ge_source_close(source);
    return status;
}

static const struct method {
    const char *name;
    int threads, files;
    bool direct;
} methods[] = {
    {"buffered into one file", 4, 1, false},
    {"buffered into four files", MAX_FILES, MAX_FILES, false},
    {"O_DIRECT", 8, 1, true},
};

struct writing {
    const struct method *method;
    struct ge_sink sink[MAX_FILES];
    struct iovec piece;
};

static int write_piece(struct race *race, int index, void *buffer, struct ge_error *err)
{
    (void)buffer;
    struct writing *writing = race->context;
    struct ge_sink *sink = &writing->sink[index % writing->method->files];
    struct iovec piece = writing->piece;
    uint64_t offset = PIECE * (uint64_t)(index / writing->method->files);
    int failed = writing->method->direct ? ge_pwrite_all(sink->fd, piece.iov_base, PIECE, offset)
                                         : ge_sink_write(sink, &piece, 1, offset);
    return failed ? ge_fail_errno(err, GE_ERR_IO, "cannot write the floor's file") : 0;
}

/* Leaves `seconds` alone if the file system has no O_DIRECT. */
static int time_writing(struct writing *writing, int pieces, double *seconds, struct ge_error *err)
{
    const struct method *method = writing->method;
    uint64_t each = PIECE * (uint64_t)(pieces / GE_MAX(method->files, 1));
    double start = ge_now();
    int fd = writing->sink[0].fd;
    if (method->direct && (fcntl(fd, F_SETFL, O_DIRECT) || fallocate(fd, 0, 0, (off_t)each)))
        return 0;
    struct race race = {.task = write_piece, .context = writing, .tasks = pieces, .err = err};
    int status = run_race(&race, method->threads);
    for (int i = 0; !status && i < method->files; i++)
        if (ge_sink_finish(&writing->sink[i], each) != 0)
            status = ge_fail_errno(err, GE_ERR_IO, "cannot sync the floor's file");
    *seconds = ge_now() - start;
    return status;
}

static int try_method(const struct ge_site *site, struct writing *writing, int pieces,
                      double *seconds, struct ge_error *err)
{
    int opened = 0, fd;
    while (opened < writing->method->files && (fd = ge_scratch_file(site->folder)) >= 0)
        ge_sink_open(&writing->sink[opened++], fd);
    int status = opened == writing->method->files
                     ? time_writing(writing, pieces, seconds, err)
                     : ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create", site->folder);
    while (opened--) {
        close(writing->sink[opened].fd);
        ge_sink_close(&writing->sink[opened]);
    }
    return status;
}

int ge_floor_write(const struct ge_site *site, size_t bytes, double *seconds, const char **method,
                   struct ge_error *err)
{
    uint64_t *noise = aligned_alloc(4096, PIECE);
    if (!noise)
        return ge_fail_memory(err);
    for (size_t i = 0; i < PIECE / sizeof *noise; i++) /* some file systems compress */
        noise[i] = (i * i + 1) * 0x9e3779b97f4a7c15U;
    int pieces = (int)GE_DIV_UP(bytes, PIECE * MAX_FILES) * MAX_FILES, status = 0;
    *seconds = INFINITY;
    for (int i = 0; !status && i < GE_COUNT(methods); i++) {
        struct writing writing = {.method = &methods[i], .piece = {noise, PIECE}};
        double took = INFINITY;
        status = try_method(site, &writing, pieces, &took, err);
        took *= (double)bytes / (double)(PIECE * (size_t)pieces);
        if (took < *seconds) {
            *seconds = took;
            *method = methods[i].name;
        }
    }
    free(noise);
    return status;
}

/* Adds the current directory's share. Returns false if a block cannot be read. */
static bool add_level_1(TIFF *tiff, struct libdeflate_decompressor *decoder, double *bytes)
{
    size_t raw = (size_t)TIFFTileSize(tiff), room = ge_encode_bound(GE_DEFLATE, raw);
    uint8_t *stream = ge_encode_buffer(room + raw);
    uint32_t tiles = TIFFNumberOfTiles(tiff), step = tiles / SAMPLED_BLOCKS | 1;
    double all = 0, was = 0, would_be = 0;
    for (uint32_t tile = 0; tile < tiles; tile++) {
        all += (double)TIFFGetStrileByteCount(tiff, tile);
        if (tile % step)
            continue;
        tmsize_t size = stream ? TIFFReadRawTile(tiff, tile, stream, (tmsize_t)room) : 0;
        if (size <= 0 || libdeflate_zlib_decompress(decoder, stream, (size_t)size, stream + room,
                                                    raw, NULL) != LIBDEFLATE_SUCCESS)
            return false;
        was += (double)size;
        would_be += (double)ge_encode(GE_DEFLATE, 1, stream + room, raw, stream);
    }
    *bytes += all * would_be / was;
    return true;
}

int ge_level_1_bytes(const char *path, double *bytes, struct ge_error *err)
{
    TIFFErrorHandler warner = TIFFSetWarningHandler(NULL); /* of GeoTIFF's tags */
    TIFF *tiff = TIFFOpen(path, "rm");
    struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
    bool read = tiff && decoder;
    *bytes = 0;
    while (read && (read = add_level_1(tiff, decoder, bytes)) && TIFFReadDirectory(tiff))
        continue;
    libdeflate_free_decompressor(decoder);
    if (tiff)
        TIFFClose(tiff);
    TIFFSetWarningHandler(warner);
    return read ? 0
                : ge_fail(err, GE_ERR_SETTING,
                          "%s: not a tiled Deflate TIFF; leave output.format and compress alone",
                          path);
}
