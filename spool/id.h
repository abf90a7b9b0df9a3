/* The IDs of a spool's jobs, and the other words that users may name a job by. */
#ifndef GE_SPOOL_ID_H
#define GE_SPOOL_ID_H

#include "base/common.h"

/* "20260131-120000-123456": UTC to the microsecond, so that IDs sort by age. */
struct ge_id {
    char text[24];
};

struct ge_id ge_id_new(void);
bool ge_is_id(const char *text);

/* Whether `word`, as a user typed it, means the job with this ID (or NULL) and this path below
 * incoming/: it may be the ID, the path or the file's name, with or without the extension. */
bool ge_spool_job_matches(const char *word, const char *id, const char *path);

#endif
