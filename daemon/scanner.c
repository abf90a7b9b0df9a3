#include "daemon/scanner.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/job_files.h"
#include "daemon/recover.h"
#include "spool/archive.h"
#include "spool/disk.h"
#include "spool/late.h"

/* A scan costs in proportion to the queue. Resting many times as long as it took keeps the cost
 * of draining a queue linear. */
enum { REST_FACTOR = 10 };
#define LEAST_REST 0.01
#define EXPIRY_SECONDS 0.5
#define SWEEP_INTERVAL (24 * 3600.)

struct scanner {
    struct ge_daemon *daemon;
    int inotify; /* or -1 */
    double next_expiry, next_sweep;
    const struct ge_setup *setup; /* of the scan under way */
};

static void watch(const char *path, void *context)
{
    const struct scanner *scanner = context;
    if (scanner->inotify >= 0)
        inotify_add_watch(scanner->inotify, path,
                          IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ATTRIB | IN_MOVE_SELF |
                              IN_ONLYDIR);
}

static struct ge_path read_mask(const char *path, int folder, const char *ini, void *context)
{
    const struct scanner *scanner = context;
    struct ge_defaults defaults = {0};
    struct ge_error err;
    struct ge_path mask = {""};
    if (ge_defaults_read(&defaults, scanner->daemon->root.text, path, &err) == 0)
        mask = ge_job_files_mask(scanner->setup, &defaults, folder, ini);
    ge_defaults_free(&defaults);
    return mask;
}

/* What the events say does not matter, so neither does an overflow. */
static void drain_events(const struct scanner *scanner)
{
    _Alignas(struct inotify_event) char events[16384];
    ssize_t size;
    while (scanner->inotify >= 0 && (size = read(scanner->inotify, events, sizeof events)) > 0) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            /* A claimed job folder would take its watch along to done/. */
            if (event->mask & IN_MOVE_SELF)
                inotify_rm_watch(scanner->inotify, event->wd);
            at += sizeof *event + event->len;
        }
    }
    eventfd_t count;
    eventfd_read(scanner->daemon->wake_scanner, &count);
}

static int scan_with_cancels(struct scanner *scanner, const struct ge_setup *setup, int folder,
                             struct ge_next_scan *next_scan, struct ge_error *err)
{
    struct ge_daemon *daemon = scanner->daemon;
    struct ge_entries requests = {0};
    ge_list(folder, ".", &requests);
    struct ge_cancels cancels = {requests.count,
                                 calloc((size_t)requests.count + 1, sizeof *cancels.at)};
    int status = cancels.at ? 0 : ge_fail_memory(err);
    for (int i = 0; !status && i < cancels.count; i++)
        if (ge_file_kind_of(requests.name[i]) == GE_FILE_IGNORED ||
            ge_read_file(folder, requests.name[i], PATH_MAX, &cancels.at[i].word) != 0)
            cancels.at[i].matched = true;

    scanner->setup = setup;
    struct ge_scan scan = {.settle = setup->recipe.settings.spool.settle,
                           .previous = &daemon->queue.scan,
                           .entering = watch,
                           .read_mask = read_mask,
                           .mask = setup->recipe.settings.input.mask,
                           .context = scanner};
    if (!status && ge_scan_incoming(daemon->root.text, &scan) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s/incoming: cannot read", daemon->root.text);
    if (!status)
        status = ge_queue_update(daemon, setup, &scan, &cancels, next_scan, err);
    for (int i = 0; cancels.at && i < cancels.count; i++) {
        if (!status && !cancels.at[i].matched)
            unlinkat(folder, requests.name[i], 0);
        free(cancels.at[i].word.data);
    }
    free(cancels.at);
    ge_entries_free(&requests);
    return status;
}

/* A missing folder or a job that cannot be taken up is an error, but stops no other work. */
static int scan_spool(struct scanner *scanner, const struct ge_setup *setup,
                      struct ge_next_scan *next_scan, struct ge_error *err)
{
    struct ge_daemon *daemon = scanner->daemon;
    const char *root = daemon->root.text;
    struct ge_error cause;
    int status = ge_spool_make(root, err);
    if (ge_spool_lock(root, &daemon->spool_lock, &cause) != 0) {
        *err = cause;
        if (cause.status == GE_ERR_RESTART)
            ge_daemon_abort(daemon, err);
        return (int)cause.status;
    }
    if (ge_recover(daemon, setup, false, &cause) != 0 && !status) {
        *err = cause;
        status = (int)cause.status;
    }
    /* gpuenh retry touches cancel/ too. */
    struct ge_path cancel = ge_path_of("%s/cancel", root);
    watch(cancel.text, scanner);
    int folder = ge_open_below(cancel.text, "");
    int scanned = scan_with_cancels(scanner, setup, folder, next_scan, status ? &cause : err);
    if (folder >= 0)
        close(folder);
    return status ? status : scanned;
}

static void expire(struct scanner *scanner, const struct ge_spool_settings *spool)
{
    if (ge_now() >= scanner->next_sweep) {
        ge_late_expire(scanner->daemon->root.text);
        scanner->next_sweep = ge_now() + SWEEP_INTERVAL;
    }
    double began = ge_now();
    if (spool->keep_done < 0 || began < scanner->next_expiry)
        return;
    bool through = ge_archive_expire(scanner->daemon->root.text, spool->keep_done, EXPIRY_SECONDS);
    double rest = REST_FACTOR * (ge_now() - began);
    scanner->next_expiry =
        began + (through ? fmax(spool->scan_interval, REST_FACTOR * rest) : rest);
}

/* Returns when the next scan is due. */
static double scan_once(struct scanner *scanner)
{
    struct ge_daemon *daemon = scanner->daemon;
    pthread_mutex_lock(&daemon->lock);
    struct ge_setup *setup = ge_setup_share(daemon->setup);
    uint64_t ended = daemon->ended;
    pthread_mutex_unlock(&daemon->lock);

    const struct ge_spool_settings *spool = &setup->recipe.settings.spool;
    struct ge_next_scan next_scan = {INFINITY, false};
    struct ge_error err = {0};
    if (scan_spool(scanner, setup, &next_scan, &err) == 0)
        err = (struct ge_error){0};
    else if (strcmp(err.text, daemon->spool_error.text) != 0)
        ge_log(GE_LOG_ERROR, "%s", err.text);
    ge_wake(daemon->wake_main);
    expire(scanner, spool);

    pthread_mutex_lock(&daemon->lock);
    daemon->spool_error = err;
    daemon->drained = !next_scan.pending && err.status != GE_ERR_NOMEM && ended == daemon->ended;
    pthread_mutex_unlock(&daemon->lock);
    ge_wake(daemon->wake_main);
    double interval = err.status ? fmin(spool->scan_interval, 1) : spool->scan_interval;
    ge_setup_release(setup);
    return fmin(next_scan.due, ge_now() + interval);
}

void *ge_scanner_run(void *argument)
{
    struct ge_daemon *daemon = argument;
    struct scanner scanner = {daemon, inotify_init1(IN_NONBLOCK | IN_CLOEXEC), 0, 0, NULL};
    if (scanner.inotify < 0)
        ge_log(GE_LOG_NOTICE, "no inotify (%m): deliveries are found every spool.scan_interval");
    for (drain_events(&scanner); ge_daemon_rest(daemon, 0); drain_events(&scanner)) {
        daemon->scan_began = ge_now();
        double cost = ge_thread_time();
        double due = scan_once(&scanner);
        cost = ge_thread_time() - cost;
        daemon->scan_began = 0;

        ge_daemon_rest(daemon, fmax(REST_FACTOR * cost, LEAST_REST));
        struct pollfd wakers[] = {{daemon->wake_scanner, POLLIN, 0}, {scanner.inotify, POLLIN, 0}};
        poll(wakers, GE_COUNT(wakers), ge_poll_time(due));
    }
    if (scanner.inotify >= 0)
        close(scanner.inotify);
    return NULL;
}
