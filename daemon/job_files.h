/* The INI files of a delivery: each default.ini above it, and its own. */
#ifndef GE_DAEMON_JOB_FILES_H
#define GE_DAEMON_JOB_FILES_H

#include "job/job.h"
#include "spool/journal.h"

/* Reads each default.ini from incoming/ down to `folder`. */
int ge_defaults_read(struct ge_defaults *defaults, const char *root, const char *folder,
                     struct ge_error *err);

/* Binds the job with the files of the delivery in `folder`. A job folder without job.ini gives
 * GE_ERR_NOINPUT. */
int ge_job_files_bind(struct ge_job *job, const struct ge_defaults *defaults,
                      const struct ge_delivery *delivery, int folder, struct ge_error *err);

/* The priority alone. A mistake in the settings is left for the job itself to report. */
int ge_job_files_priority(const struct ge_setup *setup, const struct ge_defaults *defaults,
                          const struct ge_delivery *delivery, int folder);

/* Likewise input.mask, for a scene whose INI in `folder` is `ini`. That may be NULL. */
struct ge_path ge_job_files_mask(const struct ge_setup *setup, const struct ge_defaults *defaults,
                                 int folder, const char *ini);

#endif
