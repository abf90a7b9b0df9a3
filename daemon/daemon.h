/* The daemon's start, its main loop and its end. */
#ifndef GE_DAEMON_DAEMON_H
#define GE_DAEMON_DAEMON_H

#include <signal.h>

#include "job/settings.h"

/* Serves the spool until a signal or, with `once`, until it is drained. */
int ge_daemon_run(const struct ge_options *options, bool once, struct ge_error *err);

/* Blocks the signals that ge_daemon_run() handles, so that they wait for it, and returns them. */
sigset_t ge_daemon_hold_signals(void);

#endif
