/* Which job runs when. Call these with the daemon's lock, except where there is no daemon yet. */
#ifndef GE_DAEMON_TICKETS_H
#define GE_DAEMON_TICKETS_H

#include "daemon/daemon.h"

/* Returns NULL without memory. Needs no lock. */
struct ge_ticket *ge_ticket_new(struct ge_daemon *daemon, struct ge_id id, const char *path,
                                int priority, uint64_t bytes);
void ge_ticket_free(struct ge_ticket *ticket);

void ge_tickets_add(struct ge_daemon *daemon, struct ge_ticket *ticket);

/* The oldest ticket whose result would have the same name as that of `path`, or NULL. */
struct ge_ticket *ge_tickets_namesake(const struct ge_daemon *daemon, const char *path);

/* Joins the threads that have ended, and acts on their verdicts. Returns how many still run. */
int ge_tickets_reap(struct ge_daemon *daemon);

/* Starts what may start. Returns when to call again, if nothing else happens. */
double ge_tickets_start(struct ge_daemon *daemon);

#endif
