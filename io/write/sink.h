/* Durable writing at the speed of the medium. These return 0, or -1 with errno set. */
#ifndef GE_IO_WRITE_SINK_H
#define GE_IO_WRITE_SINK_H

#include <pthread.h>
#include <sys/uio.h>

#include "io/write/huge.h"

#define GE_SINK_PARTS 768

struct ge_sink {
    int fd;
    bool in_memory;         /* on tmpfs, and free to grow beyond its final size */
    bool fills_gaps;        /* the file system stores zeros for what was skipped */
    bool cuts;              /* it can cut a range out of a file */
    bool defers_write_back; /* the owner sets this while what is written may yet be moved */
    struct ge_huge huge;
    char *view; /* the whole file, mapped; or NULL */
    struct iovec view_mapping;
    pthread_mutex_t lock;
    pthread_cond_t turn;
    bool writing;          /* a thread is in the kernel's write */
    int mappers;           /* threads that copy through a mapping meanwhile */
    _Atomic uint64_t room; /* the file is at least this long */
    uint32_t *filled;      /* for each extent of the file, the bytes written to it */
    size_t extents;
};

/* The file must be empty. */
void ge_sink_open(struct ge_sink *sink, int fd);
void ge_sink_close(struct ge_sink *sink);

/* Whether the file system may lack the room for so many more bytes. */
bool ge_sink_is_tight(const struct ge_sink *sink, uint64_t size);

/* Promises that no write will pass `size`, which lets threads on tmpfs copy side by side. No write
 * may be under way. */
void ge_sink_expect(struct ge_sink *sink, uint64_t size);

/* Whether the file may reach `end` with gaps that take no space. */
bool ge_sink_allows_gaps(const struct ge_sink *sink, uint64_t end);

/* Writes up to GE_SINK_PARTS parts end to end, and starts them on their way to the disk.
 * Threads may write different ranges at once. */
int ge_sink_write(struct ge_sink *sink, const struct iovec *parts, int count, uint64_t offset);

/* Copies written bytes towards the start of the file, through `buffer` if need be. */
int ge_sink_copy(struct ge_sink *sink, uint64_t from, uint64_t to, size_t size, void *buffer);

/* Removes a range, so that all after it moves down. EINVAL says that the file system cannot, as
 * when the range is not whole blocks. */
int ge_sink_cut(struct ge_sink *sink, uint64_t offset, uint64_t size);

/* Gives back the space of a range that is no longer needed, where the file system can. */
void ge_sink_release(struct ge_sink *sink, uint64_t offset, uint64_t size);

/* Cuts the file to `size` and waits until it is on the disk. */
int ge_sink_finish(struct ge_sink *sink, uint64_t size);

#endif
