#include "base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

/* The sanitizers watch only the heap. */
void *ge_pages_alloc(size_t size)
{
    void *pages;
    return posix_memalign(&pages, size >= GE_HUGE_PAGE ? GE_HUGE_PAGE : 256, size) ? NULL : pages;
}

void ge_pages_free(void *pages, size_t size)
{
    (void)size;
    free(pages);
}

void *ge_pages_recycle(void *pages, size_t old_size, size_t size)
{
    ge_pages_free(pages, old_size);
    return ge_pages_alloc(size);
}

#else

#include <unistd.h>

#include "base/guest.h"

static size_t whole_pages(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return GE_ROUND_UP(size, page);
}

/* Huge pages take fewer faults and TLB misses. A host's children have no use for our buffers, and
 * would keep copies of them. Only advice, so a refusal does not matter. */
static void *advise(void *pages, size_t size)
{
    if (size >= GE_HUGE_PAGE)
        madvise(pages, size, MADV_HUGEPAGE);
    if (ge_is_guest())
        madvise(pages, size, MADV_DONTFORK);
    return pages;
}

void *ge_pages_alloc(size_t size)
{
    size = whole_pages(size);
    size_t slack = size >= GE_HUGE_PAGE ? GE_HUGE_PAGE : 0;
    char *room =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = slack ? -(uintptr_t)room % GE_HUGE_PAGE : 0;
    if (before)
        munmap(room, before);
    if (slack)
        munmap(room + before + size, slack - before);
    return advise(room + before, size);
}

void ge_pages_free(void *pages, size_t size)
{
    munmap(pages, size);
}

void *ge_pages_recycle(void *pages, size_t old_size, size_t size)
{
    void *moved = mremap(pages, old_size, size, MREMAP_MAYMOVE);
    if (moved != MAP_FAILED)
        return advise(moved, size);
    ge_pages_free(pages, old_size);
    return NULL;
}

#endif
