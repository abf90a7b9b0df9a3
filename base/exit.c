#include "base/exit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/guest.h"
#include "base/system.h"

#define PATIENCE 5.0 /* seconds; the work may be stuck, or be what called exit() */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ge_exit_guard) guards;
static _Atomic double deadline; /* 0 until exit() is called */

/* How glibc destroys a thread's C++ objects. */
extern int at_thread_exit(void (*run)(void *), void *argument,
                          void *address_in_library) __asm__("__cxa_thread_atexit_impl");

GE_AFTER_FORK(forget_guards)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&guards);
    deadline = 0;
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
    if (!deadline)
        deadline = ge_now() + PATIENCE;
    while (cancel_work() && ge_now() < deadline)
        ge_sleep(1e-3);
}

static void end_main_thread(void *unused)
{
    (void)unused;
    end_work();
}

/* Libraries add handlers as they run, and those come before any that we have added. But exit()
 * starts with its own thread's destructors, and the main thread's run at no other time. */
static void watch_main_thread(void)
{
    static _Thread_local bool asked;
    if (!asked && gettid() == getpid())
        at_thread_exit(end_main_thread, NULL, &guards);
    asked = true;
}

/* For an exit() on another thread. Handlers run in the reverse order of these calls. */
void ge_exit_guard_renew(void)
{
    if (ge_is_guest())
        (void)atexit(end_work);
}

bool ge_exiting(void)
{
    return deadline > 0;
}

void ge_exit_guard_begin(struct ge_exit_guard *guard, atomic_bool *cancel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ge_exit_guard_renew);
    watch_main_thread();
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
