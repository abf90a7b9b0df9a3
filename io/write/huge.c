#include "io/write/huge.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* from Linux 6.1; older kernels refuse it */
#endif

#define SPAN (4 * GE_HUGE_PAGE) /* each request disturbs every core, so it asks for several */
#define SPARE_SPANS 8           /* that may be made however little has been written */
#define PLAIN_SPANS 2           /* small files would gain nothing */

enum { UNTOUCHED, MAKING, HUGE_PAGES, SMALL_PAGES };

void ge_huge_open(struct ge_huge *huge, int fd)
{
    *huge = (struct ge_huge){.fd = fd};
    pthread_mutex_init(&huge->lock, NULL);
    pthread_cond_init(&huge->made, NULL);
}

void ge_huge_close(struct ge_huge *huge)
{
    pthread_cond_destroy(&huge->made);
    pthread_mutex_destroy(&huge->lock);
    free(huge->state);
}

char *ge_map_huge(int fd, uint64_t offset, size_t size, struct iovec *mapping)
{
    size_t skip = offset % GE_HUGE_PAGE, length = GE_ROUND_UP(skip + size, GE_HUGE_PAGE);
    char *room = mmap(NULL, length + GE_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    *mapping = (struct iovec){room, length + GE_HUGE_PAGE};
    char *pages = mmap(room + -(uintptr_t)room % GE_HUGE_PAGE, length, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED, fd, (off_t)(offset - skip));
    if (pages != MAP_FAILED)
        return pages + skip;
    munmap(room, mapping->iov_len);
    return NULL;
}

/* The kernel collapses only an aligned mapping, and only where it finds a small page. */
static bool make_span(int fd, uint64_t offset)
{
    for (uint64_t end = offset + SPAN; end > offset; end -= GE_HUGE_PAGE)
        if (fallocate(fd, 0, (off_t)end - 1, 1) != 0)
            return false;
    struct iovec mapping;
    char *pages = ge_map_huge(fd, offset, SPAN, &mapping);
    if (!pages)
        return false;
    bool made = madvise(pages, SPAN, MADV_COLLAPSE) == 0;
    munmap(mapping.iov_base, mapping.iov_len);
    return made;
}

static bool track(struct ge_huge *huge, size_t spans)
{
    if (spans <= huge->spans)
        return true;
    uint8_t *state = realloc(huge->state, 2 * spans);
    if (!state)
        return false;
    memset(state + huge->spans, UNTOUCHED, 2 * spans - huge->spans);
    huge->state = state;
    huge->spans = 2 * spans;
    return true;
}

/* Writers wait for a span that is being made, so the kernel never has to move their data. */
bool ge_huge_prepare(struct ge_huge *huge, uint64_t offset, size_t size)
{
    size_t first = GE_MAX(offset / SPAN, PLAIN_SPANS), end = GE_DIV_UP(offset + size, SPAN);
    pthread_mutex_lock(&huge->lock);
    huge->refused = huge->refused || !track(huge, end);
    huge->written += size;
    for (size_t span = first; span < end && !huge->refused; span++) {
        if (huge->state[span] != UNTOUCHED)
            continue;
        /* Writes that are scattered over many planes would take far more memory than they fill. */
        huge->state[span] =
            huge->taken < SPARE_SPANS + 2 * huge->written / SPAN ? MAKING : SMALL_PAGES;
        if (huge->state[span] == SMALL_PAGES)
            continue;
        huge->taken++;
        pthread_mutex_unlock(&huge->lock);
        bool made = make_span(huge->fd, span * SPAN);
        pthread_mutex_lock(&huge->lock);
        huge->state[span] = made ? HUGE_PAGES : SMALL_PAGES;
        huge->refused |= !made;
        pthread_cond_broadcast(&huge->made);
    }
    bool granted = first * SPAN <= offset && end <= huge->spans;
    for (size_t span = first; span < GE_MIN(end, huge->spans); span++) {
        while (huge->state[span] == MAKING)
            pthread_cond_wait(&huge->made, &huge->lock);
        granted &= huge->state[span] == HUGE_PAGES;
    }
    pthread_mutex_unlock(&huge->lock);
    return granted;
}
