/* Keeps what malloc() holds back within a memory budget. The allocator's settings hold for the
 * whole process, so they change only for a program that asks. */
#ifndef GE_BASE_HEAP_H
#define GE_BASE_HEAP_H

#include "base/common.h"

/* For main(). */
void ge_heap_adopt(void);

/* Lets this many busy threads keep about `spare` bytes of freed memory in all. Call it before they
 * start. Does nothing unless the heap was adopted. */
void ge_heap_limit(size_t spare, int threads);

#endif
