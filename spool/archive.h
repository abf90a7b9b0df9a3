/* done/ and failed/: where a job's originals end. */
#ifndef GE_SPOOL_ARCHIVE_H
#define GE_SPOOL_ARCHIVE_H

#include <jansson.h>

#include "spool/journal.h"

/* Moves work/ID to done/, or to failed/ if the journal holds a failure. It can be repeated. */
int ge_archive_job(const char *root, const char *id, const struct ge_journal *journal,
                   struct ge_error *err);

/* Hands failed/ID back to the daemon, in one step. */
int ge_archive_retry(const char *root, const char *id, struct ge_error *err);

struct ge_failure {
    struct ge_path scene; /* below incoming/ */
    char cause[sizeof(struct ge_error)];
    time_t when;
};

/* Returns whether failed/ID is a failed job. */
bool ge_archive_failure(const char *root, const char *id, struct ge_failure *failure);

/* {"count": N, "latest": [...]}, or NULL without memory. */
json_t *ge_archive_failures(const char *root);

/* Deletes from done/ what is older than `days`, for about `seconds`. Returns whether it got
 * through. */
bool ge_archive_expire(const char *root, double days, double seconds);

#endif
