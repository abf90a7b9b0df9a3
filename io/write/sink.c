/* On a disk, buffered writes whose write-back starts early are as fast as O_DIRECT, and need no
 * alignment. The kernel admits one writer to a file at a time and lets the others spin, so here
 * they sleep. On tmpfs others go round it through mappings. With huge pages that is free. With
 * small ones it costs CPU time, so it is done only while no other file is being written. */
#include "io/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* from Linux 5.14; older kernels refuse it */
#endif

#define HUGE_MAPPERS 7
#define SMALL_MAPPERS 3     /* more only contend for the file's index of pages */
#define EXTENT (4 * GE_MIB) /* write-back starts on whole ones, so the disk gets large requests */
#define LEAST_MAPPED (128 * GE_KIB)
#define GROWTH (256 * GE_MIB)

static atomic_int open_sinks;

static uint64_t size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

void ge_sink_open(struct ge_sink *sink, int fd)
{
    struct statfs system = {0};
    fstatfs(fd, &system);
    *sink = (struct ge_sink){
        .fd = fd,
        /* Huge pages and mappings need the file longer than it will be. */
        .in_memory = system.f_type == TMPFS_MAGIC && size_limit() == RLIM_INFINITY,
        .fills_gaps = system.f_type == MSDOS_SUPER_MAGIC || system.f_type == EXFAT_SUPER_MAGIC,
        /* There is nothing to cut from an empty file, which those that could have done so say. */
        .cuts = fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, 0, getpagesize()) != 0 && errno == EINVAL,
    };
    ge_huge_open(&sink->huge, fd);
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->turn, NULL);
    open_sinks++;
}

void ge_sink_close(struct ge_sink *sink)
{
    open_sinks--;
    ge_huge_close(&sink->huge);
    pthread_cond_destroy(&sink->turn);
    pthread_mutex_destroy(&sink->lock);
    free(sink->filled);
}

bool ge_sink_allows_gaps(const struct ge_sink *sink, uint64_t end)
{
    return !sink->fills_gaps && end <= size_limit();
}

/* Waits for a way into the file, and returns whether it is a mapping. */
static bool enter(struct ge_sink *sink, bool may_map, bool huge)
{
    pthread_mutex_lock(&sink->lock);
    while (sink->writing && !(may_map && sink->mappers < (huge              ? HUGE_MAPPERS
                                                          : open_sinks == 1 ? SMALL_MAPPERS
                                                                            : 0)))
        pthread_cond_wait(&sink->turn, &sink->lock);
    bool mapping = sink->writing;
    sink->mappers += mapping;
    sink->writing = true;
    pthread_mutex_unlock(&sink->lock);
    return mapping;
}

static void leave(struct ge_sink *sink, bool mapping)
{
    pthread_mutex_lock(&sink->lock);
    sink->mappers -= mapping;
    sink->writing &= mapping;
    pthread_cond_signal(&sink->turn);
    pthread_mutex_unlock(&sink->lock);
}

/* Returns whether it could. Pages are made before the copy, so a full tmpfs raises no SIGBUS. */
static bool write_mapped(int fd, const struct iovec *parts, int count, uint64_t offset, size_t size)
{
    struct iovec mapping;
    char *to = ge_map_huge(fd, offset, size, &mapping);
    if (!to)
        return false;
    size_t skip = offset % (size_t)getpagesize();
    bool made = madvise(to - skip, skip + size, MADV_POPULATE_WRITE) == 0;
    for (int i = 0; made && i < count; i++)
        to = mempcpy(to, parts[i].iov_base, parts[i].iov_len);
    munmap(mapping.iov_base, mapping.iov_len);
    return made;
}

/* Unlike ftruncate(), this never shrinks the file. Returns whether it is long enough. */
static bool lengthen(struct ge_sink *sink, uint64_t end)
{
    if (end <= sink->room)
        return true;
    if (fallocate(sink->fd, 0, (off_t)(end + GROWTH) - 1, 1) != 0)
        return false;
    sink->room = end + GROWTH;
    return true;
}

static int write_plainly(int fd, const struct iovec *parts, int count, uint64_t offset)
{
    ssize_t wrote = pwritev(fd, parts, count, (off_t)offset);
    if (wrote < 0 && errno != EINTR)
        return -1;
    uint64_t at = offset, reached = offset + (uint64_t)GE_MAX(wrote, 0);
    for (int i = 0; i < count; at += parts[i++].iov_len) {
        size_t size = parts[i].iov_len, done = reached > at ? GE_MIN(reached - at, size) : 0;
        if (ge_pwrite_all(fd, (char *)parts[i].iov_base + done, size - done, at + done) != 0)
            return -1;
    }
    return 0;
}

/* Returns whether these bytes fill the extent. */
static bool count_filled(struct ge_sink *sink, size_t extent, size_t bytes)
{
    pthread_mutex_lock(&sink->lock);
    uint32_t *grown =
        extent < sink->extents ? NULL : reallocarray(sink->filled, 2 * extent + 1, sizeof *grown);
    if (grown) {
        memset(grown + sink->extents, 0, (2 * extent + 1 - sink->extents) * sizeof *grown);
        sink->filled = grown;
        sink->extents = 2 * extent + 1;
    }
    bool full = extent < sink->extents && (sink->filled[extent] += (uint32_t)bytes) == EXTENT;
    pthread_mutex_unlock(&sink->lock);
    return full;
}

/* This is a hint, and the final sync reports any error. */
static void start_write_back(struct ge_sink *sink, uint64_t offset, uint64_t end)
{
    for (uint64_t start = offset / EXTENT * EXTENT; start < end; start += EXTENT)
        if (count_filled(sink, start / EXTENT, GE_MIN(end, start + EXTENT) - GE_MAX(offset, start)))
            sync_file_range(sink->fd, (off_t)start, EXTENT, SYNC_FILE_RANGE_WRITE);
}

int ge_sink_write(struct ge_sink *sink, const struct iovec *parts, int count, uint64_t offset)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    bool huge = sink->in_memory && ge_huge_prepare(&sink->huge, offset, size);
    bool mapping = enter(sink, sink->in_memory && size >= LEAST_MAPPED, huge);
    bool written = mapping && (huge || lengthen(sink, offset + size)) &&
                   write_mapped(sink->fd, parts, count, offset, size);
    int result = written ? 0 : write_plainly(sink->fd, parts, count, offset);
    leave(sink, mapping);
    if (result == 0 && !sink->in_memory && !sink->defers_write_back)
        start_write_back(sink, offset, offset + size);
    return result;
}

int ge_sink_cut(struct ge_sink *sink, uint64_t offset, uint64_t size)
{
    if (sink->cuts &&
        fallocate(sink->fd, FALLOC_FL_COLLAPSE_RANGE, (off_t)offset, (off_t)size) == 0)
        return 0;
    if (!sink->cuts || errno == EOPNOTSUPP)
        errno = EINVAL;
    return -1;
}

int ge_sink_finish(struct ge_sink *sink, uint64_t size)
{
    return ftruncate(sink->fd, (off_t)size) != 0 ? -1 : fdatasync(sink->fd);
}
