/* The daemon's state. The disk is the truth; this is what it takes to share out the work.
 *
 * The main thread starts and joins a thread for each attempt at a job, and talks to systemd.
 * The scanner keeps the queue in step with the disk, and the reporter writes the status. None of
 * them touches the disk while it holds the lock. */
#ifndef GE_DAEMON_DAEMON_H
#define GE_DAEMON_DAEMON_H

#include <pthread.h>
#include <signal.h>

#include "daemon/setup.h"
#include "daemon/web/history.h"
#include "scheduler/engine.h"
#include "spool/scan.h"

#define GE_MAX_TICKETS 512   /* with so many jobs in work/, no more are claimed */
#define GE_RECENT_JOBS 10    /* in the status */
#define GE_ONCE_PATIENCE 60. /* the seconds for which --once waits for anything */

/* Times here are those of ge_now(). */

/* What is known of an arrival beyond one scan. */
struct ge_place {
    /* The scanner's. */
    double since;  /* unchanged from then on */
    bool settled;  /* and `priority` has been read */
    bool reported; /* as a stray */
    int priority;

    /* Under the lock. */
    bool taken; /* a ticket has it */
    bool cancelled;
    struct ge_hold {
        char *why; /* a ticket handed it back; NULL otherwise */
        double since, until;
        bool stray;
        bool cancelled; /* it was so already */
    } hold;
};

struct ge_queue {
    struct ge_scan scan;
    struct ge_place *place; /* for each arrival */
    int offers, next;       /* those before `next` are taken */
    int *offer;             /* the arrivals that may start, in the order in which they should */
};

enum ge_verdict {
    GE_JOB_DONE,
    GE_JOB_FAILED,
    GE_JOB_WAITS,    /* in work/ */
    GE_JOB_RETURNED, /* it stays in incoming/ for now */
    GE_JOB_STRAY,    /* it stays there for good */
    GE_JOB_GONE,
};

/* A job that has a journal, or is about to get one. */
struct ge_ticket {
    /* Fixed. */
    struct ge_daemon *daemon;
    struct ge_id id;
    struct ge_path path; /* below incoming/ */
    int priority;
    bool large;
    bool alone; /* nothing else may run beside it */

    /* Under the lock. */
    struct ge_ticket *next; /* the list is in the order of the IDs */
    bool running, ended;
    pthread_t thread;
    double started, not_before, waiting_since;
    struct ge_path output;   /* the name that it has reserved below output/, less the extension */
    enum ge_verdict verdict; /* of the last attempt at its delivery */
    struct ge_error why;     /* it waits */
    uint64_t strict;         /* the arrival's, when it was taken */

    /* Its thread's. */
    struct ge_delivery fresh; /* until there is a journal */
    uint64_t stamp;           /* of its files, which have been so ... */
    double since;             /* ... from then on */
    double backoff;
    int errors;           /* of reading or writing, which may pass */
    uint64_t space_short; /* a full disk cut the result off at this size */

    atomic_bool cancelled;
    struct ge_progress progress;
};

struct ge_recent {
    struct ge_id id;
    struct ge_path scene, result; /* below incoming/ and output/ */
    time_t finished;
    double seconds;
    struct ge_warnings warnings;
};

struct ge_daemon {
    /* Fixed. */
    struct ge_path root;
    bool once;
    time_t started;
    struct ge_engine *engine;
    struct ge_gpus *gpus;
    struct ge_web *web;          /* NULL unless http.listen is set */
    int threads;                 /* the engine's */
    int wake_main, wake_scanner; /* for ge_wake() */

    int spool_lock;            /* the scanner's */
    _Atomic double scan_began; /* 0 between scans */

    pthread_mutex_t lock;
    pthread_cond_t stop; /* ends the rests of the scanner and the reporter */
    struct ge_setup *setup;
    struct ge_queue queue;
    struct ge_ticket *tickets;
    int ticket_count;
    uint64_t ended; /* attempts so far */
    bool drained;   /* since the last of those, a scan has found nothing to wait for */
    bool stopping;
    struct ge_error fatal;   /* why the process must end */
    struct ge_error trouble; /* with the spool as a whole */
    uint64_t done, failed;
    struct ge_recent recent[GE_RECENT_JOBS]; /* job n is at n % GE_RECENT_JOBS */
    struct ge_history history;
};

/* Serves the spool until a signal or, with `once`, until it is drained. */
int ge_daemon_run(const struct ge_options *options, bool once, struct ge_error *err);

/* Blocks the signals that ge_daemon_run() handles, so that they wait for it, and returns them. */
sigset_t ge_daemon_hold_signals(void);

/* Ends the process cleanly, with `why` as its error. Takes the lock. */
void ge_daemon_abort(struct ge_daemon *daemon, const struct ge_error *why);

/* The settings in force, to be released. Takes the lock. */
struct ge_setup *ge_daemon_setup(struct ge_daemon *daemon);

void ge_wake(int event);

/* The milliseconds until `due`, for poll(). */
int ge_poll_time(double due);

#endif
