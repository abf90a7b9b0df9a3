/* Turns each scan of incoming/ into the queue. Only the scanner calls these. */
#ifndef GE_DAEMON_QUEUE_H
#define GE_DAEMON_QUEUE_H

#include "daemon/daemon.h"

struct ge_outlook {
    double due;   /* when something in incoming/ will have waited long enough */
    bool pending; /* --once should not end yet */
};

/* What `gpuenh cancel` has asked for. Each is a file in cancel/, which stays until nothing is
 * called so any more. */
struct ge_cancels {
    int count;
    struct ge_cancel {
        struct ge_text word;
        bool matched;
    } * at;
};

/* Takes over the scan. */
int ge_queue_update(struct ge_daemon *daemon, const struct ge_setup *setup, struct ge_scan *scan,
                    struct ge_cancels *cancels, struct ge_outlook *outlook, struct ge_error *err);
void ge_queue_free(struct ge_queue *queue);

/* Whether the arrival lacks a marker that it needs. */
bool ge_queue_awaits_marker(const struct ge_arrival *arrival,
                            const struct ge_spool_settings *spool);

#endif
