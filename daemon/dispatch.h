/* Which job runs when. The main thread calls these, with the daemon's lock. */
#ifndef GE_DAEMON_DISPATCH_H
#define GE_DAEMON_DISPATCH_H

#include "daemon/state.h"

/* Joins the job threads that have ended, and acts on their states. Returns how many still run. */
int ge_dispatch_reap(struct ge_daemon *daemon);

/* Starts what may start. Returns when to call again, if nothing else happens. */
double ge_dispatch_start(struct ge_daemon *daemon);

#endif
