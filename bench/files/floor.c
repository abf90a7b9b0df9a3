#include "bench/files/floor.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "base/thread.h"
#include "io/source.h"
#include "io/write/sink.h"

#define MAX_THREADS 256
#define DECODE_TRIES 3
#define PIECE (4 * GE_MIB)
#define MAX_FILES 4

/* Threads take the indices below `count` in turn. Each has a buffer of its own. */
struct parallel_loop {
    int (*body)(struct parallel_loop *loop, int index, void *buffer, struct ge_error *err);
    void *context;
    int count;
    size_t buffer_bytes;
    atomic_int next;
    atomic_bool failed;
    struct ge_error *err;
};

static void *take_indices(void *argument)
{
    struct parallel_loop *loop = argument;
    struct ge_error err;
    void *buffer = malloc(loop->buffer_bytes + 1);
    int status = buffer ? 0 : ge_fail_memory(&err);
    for (int index; !status && (index = loop->next++) < loop->count;)
        status = loop->body(loop, index, buffer, &err);
    if (status && !atomic_exchange(&loop->failed, true))
        *loop->err = err;
    free(buffer);
    return NULL;
}

static int run_loop(struct parallel_loop *loop, int threads)
{
    pthread_t thread[MAX_THREADS];
    struct ge_error err;
    int started = 0, status = 0;
    while (started < GE_MIN(threads, MAX_THREADS) &&
           !(status = ge_thread_start(&thread[started], "floor", take_indices, loop, &err)))
        started++;
    while (started)
        pthread_join(thread[--started], NULL);
    if (status)
        *loop->err = err;
    return status || loop->failed ? (int)loop->err->status : 0;
}

static int decode_chunk(struct parallel_loop *loop, int index, void *buffer, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(loop->context);
    int columns = GE_DIV_UP(scene->width, scene->chunk_w);
    return ge_source_read(loop->context, index % columns, index / columns, 0, buffer, err);
}

int ge_floor_decode(const char *scene, double *seconds, struct ge_error *err)
{
    struct ge_warnings warnings = {0};
    struct ge_source *source;
    int status = ge_source_open(&source, scene, &(struct ge_input_settings){0}, 0, &warnings, err);
    if (status)
        return status;
    const struct ge_scene *layout = ge_source_scene(source);
    *seconds = INFINITY;
    for (int i = 0; !status && i < DECODE_TRIES; i++) {
        struct parallel_loop loop = {
            .body = decode_chunk,
            .context = source,
            .count = GE_DIV_UP(layout->width, layout->chunk_w) *
                     GE_DIV_UP(layout->height, layout->chunk_h),
            .buffer_bytes =
                ge_type_size(layout->type) * (size_t)layout->chunk_w * (size_t)layout->chunk_h,
            .err = err,
        };
        double start = ge_now();
        status = run_loop(&loop, ge_cpu_count());
        *seconds = fmin(*seconds, ge_now() - start);
    }
    ge_source_close(source);
    return status;
}

static const struct write_method {
    const char *name;
    int threads, files;
    bool direct;
} methods[] = {
    {"buffered into one file", 4, 1, false},
    {"buffered into four files", MAX_FILES, MAX_FILES, false},
    {"O_DIRECT", 8, 1, true},
};

struct floor_files {
    const struct write_method *method;
    struct ge_sink sink[MAX_FILES];
    struct iovec piece;
};

static int write_piece(struct parallel_loop *loop, int index, void *buffer, struct ge_error *err)
{
    (void)buffer;
    struct floor_files *writing = loop->context;
    struct ge_sink *sink = &writing->sink[index % writing->method->files];
    struct iovec piece = writing->piece;
    uint64_t offset = PIECE * (uint64_t)(index / writing->method->files);
    int failed = writing->method->direct ? ge_pwrite_all(sink->fd, piece.iov_base, PIECE, offset)
                                         : ge_sink_write(sink, &piece, 1, offset);
    return failed ? ge_fail_errno(err, GE_ERR_IO, "cannot write the floor's file") : 0;
}

/* Leaves `seconds` alone if the file system has no O_DIRECT. */
static int time_writing(struct floor_files *writing, int pieces, double *seconds,
                        struct ge_error *err)
{
    const struct write_method *method = writing->method;
    uint64_t each = PIECE * (uint64_t)(pieces / GE_MAX(method->files, 1));
    double start = ge_now();
    int fd = writing->sink[0].fd;
    if (method->direct && (fcntl(fd, F_SETFL, O_DIRECT) || fallocate(fd, 0, 0, (off_t)each)))
        return 0;
    struct parallel_loop loop = {
        .body = write_piece, .context = writing, .count = pieces, .err = err};
    int status = run_loop(&loop, method->threads);
    for (int i = 0; !status && i < method->files; i++)
        if (ge_sink_finish(&writing->sink[i], each) != 0)
            status = ge_fail_errno(err, GE_ERR_IO, "cannot sync the floor's file");
    *seconds = ge_now() - start;
    return status;
}

static int try_method(const struct ge_workdir *dir, struct floor_files *writing, int pieces,
                      double *seconds, struct ge_error *err)
{
    int opened = 0, fd;
    while (opened < writing->method->files && (fd = ge_scratch_file(dir->path.text)) >= 0)
        ge_sink_open(&writing->sink[opened++], fd);
    int status = opened == writing->method->files
                     ? time_writing(writing, pieces, seconds, err)
                     : ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create", dir->path.text);
    while (opened--) {
        close(writing->sink[opened].fd);
        ge_sink_close(&writing->sink[opened]);
    }
    return status;
}

int ge_floor_write(const struct ge_workdir *dir, size_t bytes, double *seconds, const char **method,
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
        struct floor_files writing = {.method = &methods[i], .piece = {noise, PIECE}};
        double took = INFINITY;
        status = try_method(dir, &writing, pieces, &took, err);
        took *= (double)bytes / (double)(PIECE * (size_t)pieces);
        if (took < *seconds) {
            *seconds = took;
            *method = methods[i].name;
        }
    }
    free(noise);
    return status;
}
