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

/* Starts the definition of a function that runs in each child, to reset a file's static state. */
#define GE_AFTER_FORK(name)                                                                        \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        pthread_atfork(NULL, NULL, name);                                                          \
    }                                                                                              \
    static void name(void)

#endif
