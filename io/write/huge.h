/* Gives a file on tmpfs huge pages just before they are written. Making small pages is most of
 * the cost of writing there, and a file admits one writer at a time; any thread can make these. */
#ifndef GE_IO_WRITE_HUGE_H
#define GE_IO_WRITE_HUGE_H

#include <pthread.h>
#include <sys/uio.h>

#include "base/common.h"

struct ge_huge {
    int fd;
    pthread_mutex_t lock;
    pthread_cond_t made;
    bool refused;        /* by the kernel, which is then not asked again */
    uint8_t *state;      /* of each span of the file */
    size_t spans, taken; /* how many have a state, and how many were asked for */
    uint64_t written;    /* bytes announced so far */
};

void ge_huge_open(struct ge_huge *huge, int fd);
void ge_huge_close(struct ge_huge *huge);

/* Call it before each write. It may lengthen the file. Returns whether all of these bytes lie
 * in huge pages; a refusal costs only speed. */
bool ge_huge_prepare(struct ge_huge *huge, uint64_t offset, size_t size);

/* Maps these bytes of a file so that its huge pages stay whole. Returns their address, or NULL.
 * `mapping` receives what to unmap. */
char *ge_map_huge(int fd, uint64_t offset, size_t size, struct iovec *mapping);

#endif
