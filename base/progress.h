/* How a job is followed and stopped from outside. */
#ifndef GE_BASE_PROGRESS_H
#define GE_BASE_PROGRESS_H

#include <stdatomic.h>

/* Shared with other threads, or a signal handler, while a job runs. Zero it to start. */
struct ge_progress {
    atomic_bool cancel;         /* set it, and the job soon ends with GE_ERR_CANCELLED */
    atomic_uint_fast64_t beats; /* rises whenever any work gets done, for a watchdog */
    _Atomic double done;        /* 0 to 1 */
    atomic_bool wants_memory;   /* the job is waiting for others to release the budget */
};

#endif
