#include "daemon/daemon.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "daemon/dispatch.h"
#include "daemon/gpus.h"
#include "daemon/recover.h"
#include "daemon/scanner.h"
#include "daemon/status.h"
#include "daemon/web/routes.h"
#include "spool/disk.h"
#include "spool/snapshot.h"

static const char *typed_value(const struct ge_setup *setup, const char *section, const char *key)
{
    const struct ge_entry *entry = ge_config_find(setup->config, section, key);
    return entry ? entry->value : "auto";
}

static void warn_of_fixed_keys(const struct ge_setup *old, const struct ge_setup *new)
{
    static const char *const fixed[][2] = {
        {"spool", "dir"},     {"engine", "devices"},       {"engine", "threads"},
        {"engine", "memory"}, {"engine", "device_memory"}, {"http", "listen"}};
    for (int i = 0; i < GE_COUNT(fixed); i++) {
        const char *section = fixed[i][0], *key = fixed[i][1];
        if (strcmp(typed_value(old, section, key), typed_value(new, section, key)) != 0)
            ge_log(GE_LOG_WARNING, "%s.%s has changed, which takes a restart", section, key);
    }
}

static void reload(struct ge_daemon *daemon)
{
    struct ge_setup *old = daemon->setup, *new = NULL;
    struct ge_error err;
    sd_notify(0, "RELOADING=1");
    if (ge_setup_new(&new, &old->options, &err) == 0) {
        warn_of_fixed_keys(old, new);
        pthread_mutex_lock(&daemon->lock);
        daemon->setup = new;
        pthread_mutex_unlock(&daemon->lock);
        ge_setup_release(old);
        ge_wake(daemon->wake_scanner);
        ge_log(GE_LOG_NOTICE, "reloaded the settings");
    } else {
        ge_log(GE_LOG_ERROR, "%s (the old settings stay)", err.text);
    }
    sd_notify(0, "READY=1");
}

static void take_signals(struct ge_daemon *daemon, int signals)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGHUP) {
            reload(daemon);
            continue;
        }
        pthread_mutex_lock(&daemon->lock);
        ge_daemon_stop(daemon);
        pthread_mutex_unlock(&daemon->lock);
    }
}

struct watchdog {
    double period, due;
    uint64_t work; /* at the last check */
};

static struct watchdog watchdog_new(void)
{
    uint64_t micros = 0;
    if (sd_watchdog_enabled(0, &micros) <= 0)
        return (struct watchdog){.due = INFINITY};
    return (struct watchdog){.period = fmin(1e-6 * (double)micros / 4, 10)};
}

/* With the lock. Idling and waiting are healthy; running without progress is not, nor is a scan
 * that hangs. One stuck job shows as soon as the others have ended. */
static void watchdog_check(struct watchdog *watchdog, const struct ge_daemon *daemon, int running)
{
    double now = ge_now(), scan_began = daemon->scan_began;
    if (now < watchdog->due)
        return;
    uint64_t work = daemon->done + daemon->failed;
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next)
        work += entry->progress.beats;
    if ((!running || work != watchdog->work) &&
        (scan_began == 0 || now - scan_began < watchdog->period))
        sd_notify(0, "WATCHDOG=1");
    watchdog->work = work;
    watchdog->due = now + watchdog->period;
}

/* With the lock. */
static bool once_is_over(const struct ge_daemon *daemon)
{
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next)
        if (entry->running || entry->waiting_since == 0
                ? ge_job_table_find_name(&daemon->table, entry->path.text) == entry
                : entry->not_before - entry->waiting_since <= GE_ONCE_TIMEOUT)
            return false;
    return daemon->drained;
}

static void announce_stop(int running)
{
    sd_notify(0, "STOPPING=1\nSTATUS=Stopping");
    if (running)
        ge_log(GE_LOG_NOTICE, "stopping; unfinished jobs will run at the next start");
}

static void serve(struct ge_daemon *daemon, int signals)
{
    struct watchdog watchdog = watchdog_new();
    for (bool announced = false;;) {
        eventfd_t count;
        eventfd_read(daemon->wake_main, &count);
        take_signals(daemon, signals);

        pthread_mutex_lock(&daemon->lock);
        int running = ge_dispatch_reap(daemon);
        if (daemon->once && !daemon->stopping && once_is_over(daemon))
            ge_daemon_stop(daemon);
        bool stopping = daemon->stopping;
        double due = stopping ? INFINITY : ge_dispatch_start(daemon);
        watchdog_check(&watchdog, daemon, running);
        pthread_mutex_unlock(&daemon->lock);

        if (stopping && !announced)
            announce_stop(running);
        announced = stopping;
        if (stopping && !running)
            return;
        struct pollfd wakers[] = {{signals, POLLIN, 0}, {daemon->wake_main, POLLIN, 0}};
        poll(wakers, GE_COUNT(wakers), ge_poll_time(fmin(due, watchdog.due)));
    }
}

static int run_threads(struct ge_daemon *daemon, int signals, struct ge_error *err)
{
    pthread_t scanner, writer;
    int status = ge_thread_start(&scanner, "scanner", ge_scanner_run, daemon, err);
    if (status)
        return status;
    status = ge_thread_start(&writer, "status", ge_status_run, daemon, err);
    if (status) {
        ge_daemon_abort(daemon, err);
    } else {
        sd_notify(0, "READY=1");
        serve(daemon, signals);
        pthread_join(writer, NULL);
    }
    pthread_join(scanner, NULL);
    *err = daemon->fatal;
    if (!err->status && daemon->once && daemon->drained && daemon->spool_error.status)
        *err = daemon->spool_error;
    if (!err->status && daemon->once && daemon->drained && daemon->table.count)
        return ge_fail(err, GE_ERR_RESTART, "%d jobs are still waiting in work/; run again later",
                       daemon->table.count);
    return (int)err->status;
}

static int open_spool(struct ge_daemon *daemon, struct ge_error *err)
{
    const char *dir = daemon->setup->recipe.settings.spool.dir;
    if (ge_make_folders(dir) != 0 || !realpath(dir, daemon->root.text))
        return ge_fail_errno(err, GE_ERR_CREATE,
                             "%s: cannot make the spool (--spool names another)", dir);
    /* Below it come folders and names of any length that a sender likes. */
    if (strlen(daemon->root.text) > PATH_MAX - (GE_MAX_DEPTH + 4) * (NAME_MAX + 1))
        return ge_fail(err, GE_ERR_SETTING, "%s: the spool's path is too long", dir);
    int status = ge_spool_lock(daemon->root.text, &daemon->spool_lock, err);
    if (status)
        return status;
    ge_snapshot_write_state(daemon->root.text, "starting", ge_status_for_senders(daemon));
    status = ge_spool_make(daemon->root.text, err);
    return status ? status : ge_recover(daemon, daemon->setup, true, err);
}

static int open_engine(struct ge_daemon *daemon, struct ge_error *err)
{
    int status = ge_gpus_open(daemon, err);
    if (status)
        return status;
    struct ge_engine_info info;
    ge_engine_info(daemon->engine, &info);
    daemon->threads = info.threads;
    ge_log(GE_LOG_NOTICE, "version " GE_VERSION ", serving %s", daemon->root.text);
    ge_log(info.fell_back || info.incomplete ? GE_LOG_WARNING : GE_LOG_NOTICE, "%s", info.choice);
    return 0;
}

sigset_t ge_daemon_hold_signals(void)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    return handled;
}

/* Returns the descriptor that the signals arrive on. Call it before any thread starts. */
static int prepare_process(void)
{
    ge_allow_many_files();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* a writer has broken a lease */
    sigset_t handled = ge_daemon_hold_signals();
    return signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void close_daemon(struct ge_daemon *daemon, int signals)
{
    if (daemon->spool_lock >= 0)
        ge_snapshot_write_state(daemon->root.text, "stopped", NULL);
    ge_web_close(daemon->web);
    ge_gpus_close(daemon);
    for (struct ge_job_entry *entry; (entry = daemon->table.first);) {
        daemon->table.first = entry->next;
        ge_job_entry_free(entry);
    }
    ge_queue_free(&daemon->queue);
    ge_setup_release(daemon->setup);
    const int descriptors[] = {signals, daemon->wake_main, daemon->wake_scanner,
                               daemon->spool_lock};
    for (int i = 0; i < GE_COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    pthread_cond_destroy(&daemon->stop);
}

int ge_daemon_run(const struct ge_options *options, bool once, struct ge_error *err)
{
    struct ge_daemon daemon = {
        .once = once,
        .started = time(NULL),
        .wake_main = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .wake_scanner = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .spool_lock = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    ge_cond_init(&daemon.stop);
    int signals = prepare_process();
    int status = signals < 0 || daemon.wake_main < 0 || daemon.wake_scanner < 0
                     ? ge_fail_errno(err, GE_ERR_IO, "cannot start")
                     : ge_setup_new(&daemon.setup, options, err);
    if (!status)
        status = open_spool(&daemon, err);
    if (!status)
        status = open_engine(&daemon, err);
    if (!status)
        status = ge_web_open(&daemon, err);
    if (!status)
        status = run_threads(&daemon, signals, err);
    close_daemon(&daemon, signals);
    return status;
}
