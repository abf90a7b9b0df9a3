/* On a disk, buffered writes whose write-back starts early are as fast as O_DIRECT, and need no
 * alignment. The kernel admits one writer to a file at a time and lets the others spin, so here
 * they sleep. On tmpfs others go round it through mappings. Huge pages are reached through one view
 * of the whole file. Small ones cost CPU time to map, so that is done only while no other file is
 * being written. */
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
#include "base/system.h"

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
    if (sink->view)
        munmap(sink->view_mapping.iov_base, sink->view_mapping.iov_len);
}

bool ge_sink_allows_gaps(const struct ge_sink *sink, uint64_t end)
{
    return !sink->fills_gaps && end <= size_limit();
}

bool ge_sink_is_tight(const struct ge_sink *sink, uint64_t size)
{
    struct statfs system;
    /* A tmpfs with no limit has no blocks. The margin is for other writers. */
    return fstatfs(sink->fd, &system) == 0 && system.f_blocks &&
           system.f_bavail * (uint64_t)system.f_bsize / 2 < size;
}

void ge_sink_expect(struct ge_sink *sink, uint64_t size)
{
    sink->huge.refused |= sink->in_memory && ge_sink_is_tight(sink, size); /* they overshoot */
    if (sink->in_memory && ge_address_room() == SIZE_MAX)
        sink->view = ge_map_huge(sink->fd, 0, size, &sink->view_mapping);
}

/* The pages stay the file's, but no longer count as this process's memory. */
static void leave_view(const struct ge_sink *sink, uint64_t offset, size_t size)
{
    size_t skip = offset % GE_HUGE_PAGE;
    madvise(sink->view + offset - skip, GE_ROUND_UP(skip + size, GE_HUGE_PAGE), MADV_DONTNEED);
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
static bool copy_to_pages(char *to, const struct iovec *parts, int count, size_t size)
{
    size_t skip = (uintptr_t)to % (size_t)getpagesize();
    bool made = madvise(to - skip, skip + size, MADV_POPULATE_WRITE) == 0;
    for (int i = 0; made && i < count; i++)
        to = mempcpy(to, parts[i].iov_base, parts[i].iov_len);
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

static bool write_mapped(struct ge_sink *sink, const struct iovec *parts, int count,
                         uint64_t offset, size_t size, bool in_view)
{
    if (in_view) {
        bool written = copy_to_pages(sink->view + offset, parts, count, size);
        leave_view(sink, offset, size);
        return written;
    }
    struct iovec mapping;
    char *to = lengthen(sink, offset + size) ? ge_map_huge(sink->fd, offset, size, &mapping) : NULL;
    if (!to)
        return false;
    bool written = copy_to_pages(to, parts, count, size);
    munmap(mapping.iov_base, mapping.iov_len);
    return written;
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
    bool mapping =
        enter(sink, sink->in_memory && size >= LEAST_MAPPED && (sink->view || !huge), huge);
    bool written = mapping && write_mapped(sink, parts, count, offset, size, huge);
    int result = written ? 0 : write_plainly(sink->fd, parts, count, offset);
    leave(sink, mapping);
    if (result == 0 && !sink->in_memory && !sink->defers_write_back)
        start_write_back(sink, offset, offset + size);
    return result;
}

int ge_sink_copy(struct ge_sink *sink, uint64_t from, uint64_t to, size_t size, void *buffer)
{
    if (!sink->view || from < to + size) {
        struct iovec part = {buffer, size};
        return ge_pread_all(sink->fd, buffer, size, from) != 0 ? -1
                                                               : ge_sink_write(sink, &part, 1, to);
    }
    int result = ge_sink_write(sink, &(struct iovec){sink->view + from, size}, 1, to);
    leave_view(sink, from, size);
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

void ge_sink_release(struct ge_sink *sink, uint64_t offset, uint64_t size)
{
    fallocate(sink->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

int ge_sink_finish(struct ge_sink *sink, uint64_t size)
{
    return ftruncate(sink->fd, (off_t)size) != 0 ? -1 : fdatasync(sink->fd);
}
