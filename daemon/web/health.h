/* Whether the daemon can do its work. A bad scene, or an empty queue, is no ill health. */
#ifndef GE_DAEMON_WEB_HEALTH_H
#define GE_DAEMON_WEB_HEALTH_H

#include "daemon/state.h"

struct ge_health {
    double stall_seconds; /* the seconds for which anything may stand still */
    double checked, progressed;
    uint64_t work;
    struct ge_error fault; /* as of `checked` */
};

struct ge_health ge_health_new(void);

/* Call it often, with the daemon's lock. */
void ge_health_check(struct ge_health *health, const struct ge_daemon *daemon);

/* What is wrong, or NULL. It lasts until the next check. */
const char *ge_health_fault(const struct ge_health *health);

#endif
