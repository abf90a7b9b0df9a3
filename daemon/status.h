/* The thread that keeps status.json and systemd's status line up to date. */
#ifndef GE_DAEMON_STATUS_H
#define GE_DAEMON_STATUS_H

/* Takes a ge_daemon, and runs until that is stopping. */
void *ge_status_run(void *argument);

#endif
