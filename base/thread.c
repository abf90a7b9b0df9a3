#include "base/thread.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/guest.h"
#include "base/system.h"

struct thread_start {
    void *(*run)(void *);
    void *argument;
    bool guest;
};

static void *begin(void *argument)
{
    struct thread_start start = *(struct thread_start *)argument;
    free(argument);
    ge_guest_init_thread(start.guest);
    return start.run(start.argument);
}

int ge_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                    struct ge_error *err)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct thread_start *start = malloc(sizeof *start);
    if (!start)
        return ge_fail_memory(err);
    *start = (struct thread_start){run, argument, ge_is_guest()};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (int i = 0; i < GE_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int code = pthread_create(thread, NULL, begin, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code) {
        free(start);
        errno = code;
        ge_fail_errno(err, GE_ERR_NOMEM, "cannot start a thread; lower engine.threads");
        return GE_ERR_NOMEM;
    }
    pthread_setname_np(*thread, name);
    return 0;
}

size_t ge_thread_stack_bytes(void)
{
    pthread_attr_t defaults;
    size_t bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &bytes);
    pthread_attr_destroy(&defaults);
    return bytes;
}

void ge_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

void ge_cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *lock, double seconds)
{
    double end = ge_now() + seconds;
    struct timespec until = {(time_t)end, (long)(1e9 * fmod(end, 1))};
    pthread_cond_timedwait(cond, lock, &until);
}
