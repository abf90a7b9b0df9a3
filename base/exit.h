/* A host may call exit() while our threads work. That destroys CUDA's runtime, GDAL and the like,
 * so the work must end first. */
#ifndef GE_BASE_EXIT_H
#define GE_BASE_EXIT_H

#include "base/common.h"

/* Call once a library has started, so that exit() waits before it runs that library's handlers. */
void ge_exit_guard_renew(void);

#ifndef __cplusplus

#include <stdatomic.h>
#include <sys/queue.h>

struct ge_exit_guard {
    atomic_bool *cancel;
    LIST_ENTRY(ge_exit_guard) link;
};

/* Between these, which any two threads may call, exit() sets *cancel and waits some seconds. */
void ge_exit_guard_begin(struct ge_exit_guard *guard, atomic_bool *cancel);
void ge_exit_guard_end(struct ge_exit_guard *guard);

/* Whether exit() has begun, so that a guard may be too late. */
bool ge_exiting(void);

#endif
#endif
