#include "base/malloc_budget.h"

#include <malloc.h>

#define MOST_MMAP_THRESHOLD (32 * GE_MIB) /* that glibc takes */

static bool enabled;

void ge_malloc_budget_enable(void)
{
    enabled = true;
}

/* By default each thread gets an arena, which reuses only its own blocks and keeps up to 64 MiB of
 * them. Returning every large block instead would cost a page fault for each 4 KiB. So under a
 * tight budget threads share a few arenas, and only the largest blocks go back at once. */
void ge_malloc_budget_set(size_t spare, int threads)
{
    if (!enabled)
        return;
    size_t arenas = GE_CLAMP(spare / MOST_MMAP_THRESHOLD, 1, 4 * (size_t)threads);
    size_t large = GE_CLAMP(spare / (size_t)threads, 128 * GE_KIB, MOST_MMAP_THRESHOLD);
    mallopt(M_ARENA_MAX, (int)arenas);
    mallopt(M_MMAP_THRESHOLD, (int)large);
    mallopt(M_TRIM_THRESHOLD, (int)GE_MIN(spare / arenas, 2 * MOST_MMAP_THRESHOLD));
}
