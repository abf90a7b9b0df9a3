#include "base/guest.h"

#include <pthread.h>
#include <time.h>

static _Thread_local struct {
    bool guest, in_scope;
    void (*undo)(void *state);
    void *state;
} this_thread;

/* A write raises these in the thread that made it. */
static const int WRITE_SIGNALS[] = {SIGPIPE, SIGXFSZ};

/* Returns the former locale. glibc has the C locale ready, so nothing is allocated. */
static locale_t use_defaults(void)
{
    fesetenv(FE_DFL_ENV);
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static sigset_t write_signals_but(const sigset_t *blocked)
{
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < GE_COUNT(WRITE_SIGNALS); i++)
        if (!blocked || !sigismember(blocked, WRITE_SIGNALS[i]))
            sigaddset(&set, WRITE_SIGNALS[i]);
    return set;
}

void ge_guest_enter(struct ge_guest_scope *scope)
{
    scope->outermost = !this_thread.guest;
    if (!scope->outermost)
        return;
    this_thread.guest = this_thread.in_scope = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &scope->cancel_state);
    fegetenv(&scope->floating_point);
    scope->locale = use_defaults();
    sigset_t blocked = write_signals_but(NULL);
    pthread_sigmask(SIG_BLOCK, &blocked, &scope->mask);
}

void ge_guest_leave(struct ge_guest_scope *scope)
{
    if (!scope->outermost)
        return;
    if (this_thread.undo)
        this_thread.undo(this_thread.state);
    this_thread.undo = NULL;
    this_thread.guest = this_thread.in_scope = false;

    /* What the host had blocked itself may have been pending before. */
    sigset_t ours = write_signals_but(&scope->mask);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &scope->mask, NULL);
    uselocale(scope->locale);
    fesetenv(&scope->floating_point);
    pthread_setcancelstate(scope->cancel_state, NULL);
}

bool ge_is_guest(void)
{
    return this_thread.guest;
}

void ge_guest_start_driver(void (*start)(void))
{
    struct sigaction before[NSIG] = {0}, now;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    start();
    for (int number = 1; this_thread.guest && number < NSIG; number++)
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
}

void ge_guest_init_thread(bool guest)
{
    this_thread.guest = guest;
    use_defaults();
}

bool ge_guest_in_scope(void)
{
    return this_thread.in_scope;
}

bool ge_guest_lacks_undo(void)
{
    return this_thread.in_scope && !this_thread.undo;
}

void ge_guest_set_undo(void (*undo)(void *state), void *state)
{
    this_thread.undo = undo;
    this_thread.state = state;
}
