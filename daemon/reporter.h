/* The thread that keeps status.json and systemd's status line up to date. */
#ifndef GE_DAEMON_REPORTER_H
#define GE_DAEMON_REPORTER_H

/* Takes a ge_daemon, and runs until that is stopping. */
void *ge_reporter_run(void *argument);

#endif
