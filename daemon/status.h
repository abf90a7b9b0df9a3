/* The thread that keeps status.json and systemd's status line up to date. */
#ifndef GE_DAEMON_STATUS_H
#define GE_DAEMON_STATUS_H

#include <jansson.h>

struct ge_daemon;

/* The keys that `gpuenh submit` goes by. Needs the daemon's lock once its threads run. */
json_t *ge_status_for_senders(const struct ge_daemon *daemon);

/* Takes a ge_daemon, and runs until that is stopping. */
void *ge_status_run(void *argument);

#endif
