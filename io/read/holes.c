#include "io/read/holes.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"

enum { EXTENTS = 64, USUAL_GRANULE = 4096 };

static void add(struct ge_text *list, uint64_t start, uint64_t end)
{
    if (start < end)
        ge_text_add(list, &(struct ge_hole){start, end}, sizeof(struct ge_hole));
}

static void add_unallocated(struct ge_text *list, int fd, uint64_t size)
{
    for (off_t at = 0; at >= 0 && (uint64_t)at < size;) {
        off_t start = lseek(fd, at, SEEK_HOLE);
        if (start < 0)
            return;
        at = lseek(fd, start, SEEK_DATA);
        add(list, (uint64_t)start, at < 0 ? size : (uint64_t)at);
    }
}

/* lseek() takes preallocated space for data once anyone has read it. Returns whether there is any;
 * `list` may be NULL. */
static bool add_preallocated(struct ge_text *list, int fd, uint64_t size, uint32_t flags)
{
    union {
        struct fiemap map;
        char room[sizeof(struct fiemap) + EXTENTS * sizeof(struct fiemap_extent)];
    } query = {0};
    bool any = false;
    for (uint64_t at = 0; at < size;) {
        query.map = (struct fiemap){
            .fm_start = at, .fm_length = size - at, .fm_flags = flags, .fm_extent_count = EXTENTS};
        if (ioctl(fd, FS_IOC_FIEMAP, &query.map) != 0 || !query.map.fm_mapped_extents)
            break;
        for (uint32_t i = 0; i < query.map.fm_mapped_extents; i++) {
            const struct fiemap_extent *extent = &query.map.fm_extents[i];
            bool unwritten = extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN;
            at = extent->fe_logical + extent->fe_length;
            any |= unwritten;
            if (unwritten && list)
                add(list, extent->fe_logical, GE_MIN(at, size));
        }
    }
    return any;
}

static int by_start(const void *first, const void *second)
{
    const struct ge_hole *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static size_t merge(struct ge_hole *at, size_t count)
{
    qsort(at, count, sizeof *at, by_start);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (at[i].start <= at[last].end)
            at[last].end = GE_MAX(at[last].end, at[i].end);
        else
            at[++last] = at[i];
    }
    return last + 1;
}

/* NFS gives the size of its requests, and not of the server's blocks. */
static uint64_t granule_of(int fd)
{
    struct stat info;
    struct statfs system;
    if (fstat(fd, &info) != 0 || fstatfs(fd, &system) != 0 || system.f_type == NFS_SUPER_MAGIC)
        return USUAL_GRANULE;
    return (uint64_t)info.st_blksize;
}

bool ge_holes_find(struct ge_holes *holes, int fd, uint64_t size, struct ge_arena *arena)
{
    struct ge_text list = {0};
    add_unallocated(&list, fd, size);
    /* Data that has not reached the disk yet lies in such space too. */
    bool preallocated =
        add_preallocated(NULL, fd, size, 0) && add_preallocated(&list, fd, size, FIEMAP_FLAG_SYNC);
    *holes = (struct ge_holes){0};
    struct ge_hole *at = list.length ? ge_arena_copy(arena, list.data, list.length) : NULL;
    if (at)
        *holes = (struct ge_holes){merge(at, list.length / sizeof *at), at, granule_of(fd),
                                   preallocated};
    free(list.data);
    return !list.failed && !arena->failed;
}

const struct ge_hole *ge_hole_in(const struct ge_holes *holes, uint64_t offset, uint64_t size)
{
    size_t low = 0, high = holes->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (holes->at[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return size && low < holes->count && holes->at[low].start < offset + size ? &holes->at[low]
                                                                              : NULL;
}
