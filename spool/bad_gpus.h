/* bad-gpus/: a file for each GPU that the daemon keeps off, named by its UUID, with the cause.
 * The operator deletes or adds one. */
#ifndef GE_SPOOL_BAD_GPUS_H
#define GE_SPOOL_BAD_GPUS_H

#include <jansson.h>

#include "spool/disk.h"

#define GE_BAD_GPUS "bad-gpus"

/* Returns 0, or -1 with errno set. */
int ge_bad_gpus_add(const char *root, const char *uuid, const char *cause);

/* [{"uuid": ..., "cause": ...}, ...], or NULL if the folder is there and cannot be listed. */
json_t *ge_bad_gpus_list(const char *root);

#endif
