/* A spool's folders and its lock. `root` is always the spool's path. */
#ifndef GE_SPOOL_LAYOUT_H
#define GE_SPOOL_LAYOUT_H

#include "base/error.h"
#include "spool/disk.h"
#include "spool/id.h"

/* What failed/ID holds beside the originals: the cause, and what a retry must know. */
#define GE_ERROR_FILE "error.txt"
#define GE_ORIGIN_FILE ".journal"

/* Makes the folders that are missing, and checks that jobs can move between them. */
int ge_spool_make(const char *root, struct ge_error *err);

/* Takes the spool for this process. `lock` starts as -1; call again in case its file vanished. */
int ge_spool_lock(const char *root, int *lock, struct ge_error *err);
bool ge_spool_has_daemon(const char *root);

#endif
