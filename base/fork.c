#include "base/fork.h"

#include <stdatomic.h>

#include "base/system.h"

#define PATIENCE                                                                                   \
    5.0 /* seconds; a holder that takes longer is waiting, and is in no library's lock */
#define POLL 1e-3

static unsigned forks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held through each fork */
static atomic_int holders, waiting_forks;
static _Thread_local int holds;

static void before_fork(void)
{
    double deadline = ge_now() + PATIENCE;
    waiting_forks++;
    for (;;) {
        pthread_mutex_lock(&lock);
        if (holders == (holds > 0) || ge_now() > deadline)
            return;
        pthread_mutex_unlock(&lock);
        ge_sleep(POLL);
    }
}

static void in_parent(void)
{
    waiting_forks--;
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    forks++;
    waiting_forks = 0;
    holders = holds > 0;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void ge_fork_hold_for_others(void)
{
    if (holds++)
        return;
    pthread_mutex_lock(&lock);
    holders++;
    pthread_mutex_unlock(&lock);
}

/* Busy threads would otherwise never all be out at once. */
void ge_fork_hold(void)
{
    while (!holds && waiting_forks)
        ge_sleep(POLL);
    ge_fork_hold_for_others();
}

void ge_fork_allow(void)
{
    if (!--holds)
        holders--;
}

unsigned ge_fork_count(void)
{
    return forks;
}

int ge_fork_check(unsigned made_at, struct ge_error *err)
{
    if (made_at == forks)
        return 0;
    return ge_fail(err, GE_ERR_USAGE,
                   "the engine was opened before this process was forked, and its threads stayed "
                   "in the parent; open a new engine here, or use the spawn start method");
}

int ge_fork_check_driver(unsigned *started, const char *name, struct ge_error *err)
{
    pthread_mutex_lock(&lock);
    if (!*started)
        *started = forks + 1;
    pthread_mutex_unlock(&lock);
    if (*started == forks + 1)
        return 0;
    return ge_fail(err, GE_ERR_DEVICE,
                   "%s was started before this process was forked, and cannot run in the child; "
                   "use the spawn start method",
                   name);
}
