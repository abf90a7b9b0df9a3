/* Durable writing at the speed of the medium. These return 0, or -1 with errno set. */
#ifndef GE_IO_WRITE_SINK_H
#define GE_IO_WRITE_SINK_H

#include <pthread.h>
#include <sys/uio.h>

#include "io/write/huge.h"

#define GE_SINK_PARTS 768

struct ge_sink {
    int fd;
    bool in_memory; /* on tmpfs, and free to grow beyond its final size */
    struct ge_huge huge;
    pthread_mutex_t lock;
    pthread_cond_t turn;
    bool writing;          /* a thread is in the kernel's write */
    int free_mappers;      /* how many more may copy through a mapping meanwhile */
    _Atomic uint64_t room; /* the file is at least this long */
};

void ge_sink_open(struct ge_sink *sink, int fd);
void ge_sink_close(struct ge_sink *sink);

/* Writes up to GE_SINK_PARTS parts end to end, and starts them on their way to the disk.
 * Threads may write different ranges at once. */
int ge_sink_write(struct ge_sink *sink, const struct iovec *parts, int count, uint64_t offset);

/* Cuts the file to `size` and waits until it is on the disk. */
int ge_sink_finish(struct ge_sink *sink, uint64_t size);

#endif
