/* The deliveries in incoming/, in the order in which they should start. Only the scanner makes
 * a queue. */
#ifndef GE_DAEMON_QUEUE_H
#define GE_DAEMON_QUEUE_H

#include "config/settings.h"
#include "spool/scan.h"

struct ge_daemon;
struct ge_setup;

/* What is known of an arrival beyond one scan. */
struct ge_arrival_state {
    /* Only the scanner writes these. */
    double since;  /* when its files last changed */
    bool settled;  /* they have stayed unchanged for long enough, and `priority` has been read */
    bool reported; /* the log has said that it is left alone */
    int priority;

    /* Under the daemon's lock. */
    bool taken; /* a job in the table has it */
    bool cancelled;
    struct ge_deferral {
        char *why; /* why its job left it in incoming/; NULL if none has */
        double since, until;
        bool unclaimed; /* it stays in incoming/ for good */
        bool cancelled; /* that job had been cancelled already */
    } deferral;
};

struct ge_queue {
    struct ge_scan scan;
    struct ge_arrival_state *state; /* for each arrival */
    int *ready;                     /* the arrivals that may start, in order */
    int ready_count, next;          /* those before `next` are taken */
};

struct ge_next_scan {
    double due;   /* when something in incoming/ will have waited long enough */
    bool pending; /* --once should not end yet */
};

/* What `gpuenh cancel` has asked for. Each request is a file in cancel/, which stays until no job
 * matches it any more. */
struct ge_cancels {
    int count;
    struct ge_cancel {
        struct ge_text word; /* a job's ID or a scene's name */
        bool matched;
    } * at;
};

/* Replaces the daemon's queue, and takes over the scan. */
int ge_queue_update(struct ge_daemon *daemon, const struct ge_setup *setup, struct ge_scan *scan,
                    struct ge_cancels *cancels, struct ge_next_scan *next_scan,
                    struct ge_error *err);
void ge_queue_free(struct ge_queue *queue);

/* Whether the arrival lacks a marker that it needs. */
bool ge_queue_awaits_marker(const struct ge_arrival *arrival,
                            const struct ge_spool_settings *spool);

#endif
