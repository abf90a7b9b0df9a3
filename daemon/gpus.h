/* Keeps the triage of GPU faults in the spool, so that it outlasts the restarts they cause. */
#ifndef GE_DAEMON_GPUS_H
#define GE_DAEMON_GPUS_H

#include "daemon/spool_job.h"

/* Opens the daemon's engine without the bad GPUs, and has the jobs that a fault caught run alone.
 * Call it after recovery, and ge_gpus_close() also after a failure. */
int ge_gpus_open(struct ge_daemon *daemon, struct ge_error *err);
void ge_gpus_close(struct ge_daemon *daemon);

/* Runs the job under triage. A fault that the triage has saved is not counted as a crash. */
int ge_gpus_run(struct ge_spool_job *job);

#endif
