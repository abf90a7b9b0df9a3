/* Finds the jobs in work/ that are not in the table: those of an earlier process, and retried ones.
 */
#ifndef GE_DAEMON_RECOVER_H
#define GE_DAEMON_RECOVER_H

#include "daemon/state.h"

/* `at_start`, when no job runs, counts crashes and reports what cannot be used. */
int ge_recover(struct ge_daemon *daemon, const struct ge_setup *setup, bool at_start,
               struct ge_error *err);

#endif
