/* The speedup log: a CSV file that threads and processes may share, and logrotate may move. */
#ifndef GE_JOB_SPEEDLOG_H
#define GE_JOB_SPEEDLOG_H

#include "job/report.h"

/* Appends a job's rows to `rows`, one line each. */
int ge_speedlog_format(const struct ge_outcome *outcome, struct ge_text *rows,
                       struct ge_error *err);

/* Adds all of `rows` to the log or none, after the header if the log is new, and syncs it. */
int ge_speedlog_append(const char *path, const char *rows, struct ge_error *err);

/* The same after a try that may have been cut short anywhere: adds only the rows that are neither
 * in the log nor in a rotated copy beside it. */
int ge_speedlog_complete(const char *path, const char *rows, struct ge_error *err);

#endif
