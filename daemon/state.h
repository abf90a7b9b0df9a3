/* What the daemon's threads share. The disk is the truth; this is for sharing out the work.
 *
 * The main thread starts and joins a thread for each job that may move on, and talks to systemd.
 * The scanner keeps the queue in step with the disk, and another thread writes the status. None of
 * them touches the disk while it holds the lock. Times are those of ge_now(). */
#ifndef GE_DAEMON_STATE_H
#define GE_DAEMON_STATE_H

#include "daemon/job_table.h"
#include "daemon/queue.h"
#include "daemon/web/history.h"
#include "job/settings.h"

#define GE_MAX_CLAIMED_JOBS 512 /* with so many jobs in work/, no more are claimed */
#define GE_RECENT_JOBS 10       /* in the status */
#define GE_ONCE_TIMEOUT 60.     /* the seconds for which --once waits for anything */

struct ge_recent_job {
    struct ge_id id;
    struct ge_path scene, result; /* below incoming/ and output/ */
    time_t finished;
    double seconds;
    struct ge_warnings warnings;
};

struct ge_daemon {
    /* Fixed once it has started. */
    struct ge_path root;
    bool once;
    time_t started;
    struct ge_engine *engine;
    struct ge_gpus *gpus;
    struct ge_web *web;          /* NULL unless http.listen is set */
    int threads;                 /* how many the engine has */
    int wake_main, wake_scanner; /* event descriptors, for ge_wake() */

    /* Only the scanner writes these. */
    int spool_lock;
    _Atomic double scan_began; /* 0 between scans */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t stop;  /* wakes the scanner and the status thread when the daemon stops */
    struct ge_setup *setup;
    struct ge_queue queue;
    struct ge_job_table table;
    uint64_t ended; /* how many job threads have ended */
    bool drained;   /* a scan since the last such end has found nothing to wait for */
    bool stopping;
    struct ge_error fatal;                       /* why the process must end */
    struct ge_error spool_error;                 /* what is wrong with the spool as a whole */
    uint64_t done, failed;                       /* counts of jobs */
    struct ge_recent_job recent[GE_RECENT_JOBS]; /* job n is at n % GE_RECENT_JOBS */
    struct ge_history history;
};

/* Reads the daemon's settings. A job shares them, and so keeps its own across a reload. */
int ge_setup_new(struct ge_setup **setup, const struct ge_options *options, struct ge_error *err);
struct ge_setup *ge_setup_share(struct ge_setup *setup);
void ge_setup_release(struct ge_setup *setup);

/* With the lock. A job that is publishing finishes; any other stays in work/ for the next start. */
void ge_daemon_stop(struct ge_daemon *daemon);

/* Ends the process cleanly, with `why` as its error. Takes the lock. */
void ge_daemon_abort(struct ge_daemon *daemon, const struct ge_error *why);

/* Waits for so long, or until the daemon stops. Returns whether it goes on, so 0 seconds only asks
 * that. Takes the lock. */
bool ge_daemon_rest(struct ge_daemon *daemon, double seconds);

void ge_wake(int event);

/* The milliseconds until `due`, for poll(). */
int ge_poll_time(double due);

#endif
