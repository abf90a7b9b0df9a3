/* status.json: the daemon's state, as docs/operations.md describes it. */
#ifndef GE_SPOOL_SNAPSHOT_H
#define GE_SPOOL_SNAPSHOT_H

#include <jansson.h>

#include "spool/layout.h"

#define GE_SNAPSHOT_VERSION 1
#define GE_SNAPSHOT_MAX_ENTRIES 50 /* the most entries of a list; the counts are whole */

/* Replaces the file, even on a full disk. Returns 0, or -1 with errno set. */
int ge_snapshot_write(const char *root, struct ge_text *text);

/* Replaces it with one that holds only a state other than running, if that can be done. Takes over
 * `more`, whose keys are added; it may be NULL. */
void ge_snapshot_write_state(const char *root, const char *state, json_t *more);

/* The running daemon's snapshot or, without one, what the folders hold. */
int ge_snapshot_read(const char *root, json_t **snapshot, struct ge_error *err);

/* The lists of a snapshot while it is built. */
enum ge_snapshot_list {
    GE_LIST_RUNNING,
    GE_LIST_WAITING,
    GE_LIST_QUEUED,
    GE_LIST_UNCLAIMED,
    GE_LISTS
};

struct ge_snapshot_lists {
    int count[GE_LISTS];
    json_t *items[GE_LISTS];
};

/* Counts one more entry, and returns its object for further fields, or NULL. `id` and `why` may be
 * NULL.
 */
json_t *ge_snapshot_lists_add(struct ge_snapshot_lists *lists, enum ge_snapshot_list list,
                              const char *id, const char *scene, const char *why);

/* Takes over the lists. Returns NULL without memory. */
json_t *ge_snapshot_new(const char *root, const char *state, struct ge_snapshot_lists *lists);

#endif
