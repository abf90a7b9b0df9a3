/* Keeps what malloc() holds back within a memory budget. The allocator's settings hold for the
 * whole process, so they change only for a program that asks. */
#ifndef GE_BASE_MALLOC_BUDGET_H
#define GE_BASE_MALLOC_BUDGET_H

#include "base/common.h"

/* For main(). */
void ge_malloc_budget_enable(void);

/* Lets this many busy threads keep about `spare` bytes of freed memory in all. Call it before they
 * start. Does nothing unless the budget is enabled. */
void ge_malloc_budget_set(size_t spare, int threads);

#endif
