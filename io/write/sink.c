/* On a disk, buffered writes whose write-back starts at once are as fast as O_DIRECT, and need no
 * alignment. The kernel admits one writer to a file at a time and lets the others spin, so here
 * they sleep. On tmpfs that one writer is the limit, and huge pages lighten its work. Without them
 * a few more writers go round it through mappings. Those cost more CPU time, so they are used only
 * while no other file is being written. */
#include "io/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* from Linux 5.14; older kernels refuse it */
#endif

#define MAPPERS 3 /* more only contend for the file's index of pages */
#define LEAST_MAPPED (128 * GE_KIB)
#define GROWTH (256 * GE_MIB)

static atomic_int open_sinks;

/* Huge pages and mappings need the file longer than it will be, which a size limit would punish. */
static bool suits_mapping(int fd)
{
    struct statfs system;
    struct rlimit limit;
    return fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

void ge_sink_open(struct ge_sink *sink, int fd)
{
    *sink = (struct ge_sink){.fd = fd, .in_memory = suits_mapping(fd), .free_mappers = MAPPERS};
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
}

/* Waits for a way into the file, and returns whether it is a mapping. */
static bool enter(struct ge_sink *sink, bool may_map)
{
    pthread_mutex_lock(&sink->lock);
    while (sink->writing && !(may_map && sink->free_mappers && open_sinks == 1))
        pthread_cond_wait(&sink->turn, &sink->lock);
    bool mapping = sink->writing;
    sink->free_mappers -= mapping;
    sink->writing = true;
    pthread_mutex_unlock(&sink->lock);
    return mapping;
}

static void leave(struct ge_sink *sink, bool mapping)
{
    pthread_mutex_lock(&sink->lock);
    sink->free_mappers += mapping;
    sink->writing &= mapping;
    pthread_cond_signal(&sink->turn);
    pthread_mutex_unlock(&sink->lock);
}

/* Returns whether it could. Pages are made before the copy, so a full tmpfs raises no SIGBUS. */
static bool write_mapped(struct ge_sink *sink, const struct iovec *parts, int count,
                         uint64_t offset, size_t size)
{
    if (offset + size > sink->room) {
        uint64_t room = offset + size + GROWTH;
        if (fallocate(sink->fd, 0, (off_t)room - 1, 1) != 0) /* unlike ftruncate, never shrinks */
            return false;
        sink->room = room;
    }
    size_t skip = offset % (size_t)getpagesize();
    char *pages = mmap(NULL, skip + size, PROT_READ | PROT_WRITE, MAP_SHARED, sink->fd,
                       (off_t)(offset - skip));
    if (pages == MAP_FAILED)
        return false;
    bool made = madvise(pages, skip + size, MADV_POPULATE_WRITE) == 0;
    char *to = pages + skip;
    for (int i = 0; made && i < count; i++)
        to = mempcpy(to, parts[i].iov_base, parts[i].iov_len);
    munmap(pages, skip + size);
    return made;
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

/* Only whole pages: a neighbour would have to wait for a shared one, and then dirty it again.
 * This is a hint, and the final sync reports any error. */
static void start_write_back(int fd, uint64_t offset, size_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t first = GE_ROUND_UP(offset, page), end = (offset + size) / page * page;
    if (end > first)
        sync_file_range(fd, (off_t)first, (off_t)(end - first), SYNC_FILE_RANGE_WRITE);
}

int ge_sink_write(struct ge_sink *sink, const struct iovec *parts, int count, uint64_t offset)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    bool small_pages = sink->in_memory && !ge_huge_prepare(&sink->huge, offset, size);
    bool mapping = enter(sink, small_pages && size >= LEAST_MAPPED);
    int result = 0;
    if (!mapping || !write_mapped(sink, parts, count, offset, size))
        result = write_plainly(sink->fd, parts, count, offset);
    leave(sink, mapping);
    if (result == 0)
        start_write_back(sink->fd, offset, size);
    return result;
}

int ge_sink_finish(struct ge_sink *sink, uint64_t size)
{
    return ftruncate(sink->fd, (off_t)size) != 0 ? -1 : fdatasync(sink->fd);
}
