#include "bench/files/floor.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "base/thread.h"
#include "io/source.h"

#define MAX_THREADS 256
#define DECODE_TRIES 3
#define PIECE (4 * GE_MIB)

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

struct floor_files {
    const struct ge_workdir *dir;
    size_t bytes;
    uint64_t noise[PIECE / sizeof(uint64_t)];
    int fd[]; /* all stay open to the end, so that none is deleted while the clock runs */
};

static int write_file(struct parallel_loop *loop, int index, void *buffer, struct ge_error *err)
{
    (void)buffer;
    struct floor_files *files = loop->context;
    if (files->dir->progress->cancel)
        return ge_fail_cancelled(err);
    int fd = files->fd[index] = ge_scratch_file(files->dir->path.text), failed = fd < 0;
    for (size_t at = 0; !failed && at < files->bytes; at += PIECE)
        failed = ge_write_all(fd, files->noise, GE_MIN(PIECE, files->bytes - at));
    if (failed || fsync(fd) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write", files->dir->path.text);
    return 0;
}

int ge_floor_write(const struct ge_workdir *dir, int files, size_t bytes, int at_once,
                   double *seconds, struct ge_error *err)
{
    struct floor_files *set = malloc(sizeof *set + sizeof(int) * (size_t)files);
    if (!set)
        return ge_fail_memory(err);
    set->dir = dir;
    set->bytes = bytes;
    for (int i = 0; i < files; i++)
        set->fd[i] = -1;
    for (size_t i = 0; i < PIECE / sizeof(uint64_t); i++) /* some file systems compress */
        set->noise[i] = (i * i + 1) * 0x9e3779b97f4a7c15U;
    struct parallel_loop loop = {.body = write_file, .context = set, .count = files, .err = err};
    double start = ge_now();
    int status = run_loop(&loop, at_once);
    *seconds = (ge_now() - start) / files;
    for (int i = 0; i < files; i++)
        if (set->fd[i] >= 0)
            close(set->fd[i]);
    free(set);
    return status;
}
