/* The threads that see jobs through, one for each job that is running. They are kept for the next
 * jobs, since starting a thread and giving it a GPU's context take longer than a small job. */
#ifndef GE_LIBRARY_RUNNERS_H
#define GE_LIBRARY_RUNNERS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

/* Fill in the first part. It must stay until it has ended. */
struct ge_errand {
    void (*run)(void *context);
    void *context;
    double awake_until; /* until then, a thread that waits for it spins */

    atomic_bool ended;
    pthread_cond_t changed;
    struct ge_errand *next;
};

struct ge_runners {
    pthread_mutex_t lock;
    pthread_cond_t has_errand;
    struct ge_errand *waiting;
    int count, unclaimed; /* threads, and those that no errand is meant for */
    pthread_t *thread;
    bool closing;
};

void ge_runners_init(struct ge_runners *runners);

/* No errand may be running. */
void ge_runners_destroy(struct ge_runners *runners);

int ge_errand_start(struct ge_runners *runners, struct ge_errand *errand, struct ge_error *err);

/* Waits up to so many seconds, or without limit if they are negative. Returns whether it has ended,
 * and must not be called again after that. */
bool ge_errand_wait(struct ge_runners *runners, struct ge_errand *errand, double seconds);

#endif
