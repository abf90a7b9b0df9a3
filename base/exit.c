#include "base/exit.h"

#include <stdlib.h>

#include "base/fork.h"
#include "base/guest.h"
#include "base/system.h"

#define PATIENCE 10.0 /* seconds; the work may be stuck, or be what called exit() */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ge_exit_guard) guards;

GE_AFTER_FORK(forget_guards)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&guards);
}

/* Returns whether there was any. */
static bool cancel_work(void)
{
    pthread_mutex_lock(&lock);
    struct ge_exit_guard *guard;
    LIST_FOREACH(guard, &guards, link)
    {
        *guard->cancel = true;
    }
    bool any = !LIST_EMPTY(&guards);
    pthread_mutex_unlock(&lock);
    return any;
}

static void end_work(void)
{
    static double deadline;
    if (!deadline)
        deadline = ge_now() + PATIENCE;
    while (cancel_work() && ge_now() < deadline)
        ge_sleep(1e-3);
}

/* Handlers run in the reverse order of these calls. */
void ge_exit_guard_renew(void)
{
    if (ge_is_guest())
        (void)atexit(end_work);
}

void ge_exit_guard_begin(struct ge_exit_guard *guard, atomic_bool *cancel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ge_exit_guard_renew);
    guard->cancel = cancel;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&guards, guard, link);
    pthread_mutex_unlock(&lock);
}

void ge_exit_guard_end(struct ge_exit_guard *guard)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(guard, link);
    pthread_mutex_unlock(&lock);
}
