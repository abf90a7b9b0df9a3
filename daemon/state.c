#include "daemon/state.h"

#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/system.h"
#include "base/thread.h"

struct shared_setup {
    struct ge_setup setup;
    atomic_int users;
};

int ge_setup_new(struct ge_setup **setup, const struct ge_options *options, struct ge_error *err)
{
    struct shared_setup *shared = calloc(1, sizeof *shared);
    if (!shared)
        return ge_fail_memory(err);
    shared->users = 1;
    int status =
        ge_setup_load(&shared->setup, options, GE_SETUP_DAEMON_FILE | GE_SETUP_GUARD_KERNELS, err);
    if (status)
        ge_setup_release(&shared->setup);
    else
        *setup = &shared->setup;
    return status;
}

struct ge_setup *ge_setup_share(struct ge_setup *setup)
{
    ((struct shared_setup *)setup)->users++;
    return setup;
}

void ge_setup_release(struct ge_setup *setup)
{
    if (setup && --((struct shared_setup *)setup)->users == 0) {
        ge_setup_close(setup);
        free(setup);
    }
}

void ge_daemon_stop(struct ge_daemon *daemon)
{
    daemon->stopping = true;
    for (struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next)
        entry->progress.cancel = true;
    pthread_cond_broadcast(&daemon->stop);
    ge_wake(daemon->wake_scanner);
    ge_wake(daemon->wake_main);
}

void ge_daemon_abort(struct ge_daemon *daemon, const struct ge_error *why)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->stopping)
        daemon->fatal = *why;
    ge_daemon_stop(daemon);
    pthread_mutex_unlock(&daemon->lock);
}

bool ge_daemon_rest(struct ge_daemon *daemon, double seconds)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->stopping)
        ge_cond_wait_for(&daemon->stop, &daemon->lock, seconds);
    bool goes_on = !daemon->stopping;
    pthread_mutex_unlock(&daemon->lock);
    return goes_on;
}

void ge_wake(int event)
{
    eventfd_write(event, 1);
}

int ge_poll_time(double due)
{
    return (int)ceil(1000 * GE_CLAMP(due - ge_now(), 0, 3600));
}
