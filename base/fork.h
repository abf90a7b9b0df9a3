/* The child of a fork has all of our memory, but none of our threads. */
#ifndef GE_BASE_FORK_H
#define GE_BASE_FORK_H

#include <pthread.h>

#include "base/error.h"

/* How many forks lie between the program's start and this process. Safe in a signal handler. */
unsigned ge_fork_count(void);

/* Fails for what was made when ge_fork_count() was `made_at`, if that was in another process. Its
 * locks may be held for ever, so it cannot even be freed. */
int ge_fork_check(unsigned made_at, struct ge_error *err);

/* Call before starting a GPU's driver, with a static zero of its own. Fails if an ancestor did. */
int ge_fork_check_driver(unsigned *started, const char *name, struct ge_error *err);

/* Between a hold and its end, fork() waits, so that no child inherits a library's lock from this
 * thread. Holds may nest. A new hold lets a waiting fork go first, unless it is for work that other
 * holders may be waiting for. */
void ge_fork_hold(void);
void ge_fork_hold_for_others(void);
void ge_fork_allow(void);

/* Starts the definition of a function that runs in each child, to reset a file's static state. */
#define GE_AFTER_FORK(name)                                                                        \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        pthread_atfork(NULL, NULL, name);                                                          \
    }                                                                                              \
    static void name(void)

#endif
