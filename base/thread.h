/* Named threads, and waits that a change of the date cannot stretch. */
#ifndef GE_BASE_THREAD_H
#define GE_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* Seconds for which a thread may spin, where work on a GPU is short against the time to wake it. */
#define GE_STAY_AWAKE 2e-3

/* The thread takes no asynchronous signals: those are the main thread's. */
int ge_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                    struct ge_error *err);

/* The address space that each such thread takes. */
size_t ge_thread_stack_bytes(void);

/* For conditions that ge_cond_wait_for() is used on. */
void ge_cond_init(pthread_cond_t *cond);
void ge_cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *lock, double seconds);

#endif
