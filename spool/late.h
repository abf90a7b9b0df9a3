/* Tells a companion that came too late for one scene from one that came early for the next.
 *
 * Only times can: .claimed/ has an empty file for each name, dated at its latest claim. Every time
 * compared is the file system's own, so neither a restart nor a server's clock matters. */
#ifndef GE_SPOOL_LATE_H
#define GE_SPOOL_LATE_H

#include "spool/delivery.h"

/* Notes that the delivery was claimed when the file at `journal` was last written. Returns 0, or -1
 * with errno set. */
int ge_late_record_claim(const char *root, const struct ge_delivery *delivery, const char *journal);

/* Whether a member of the delivery in `folder` may have been meant for an earlier one. */
bool ge_is_late(const char *root, int folder, const struct ge_delivery *delivery, int member,
                double settle);

/* The same for the sidecars and the marker in a job folder, which a slow sender may have made anew
 * after its claim. Sets `name` to the oldest. */
bool ge_job_folder_has_late(const char *root, int folder, const struct ge_delivery *delivery,
                            double settle, struct ge_path *name);

/* Whether the companion at `path` below incoming/, which has no scene, follows one. If so, that
 * claim is remembered for as long as this is asked. */
bool ge_late_follows_claim(const char *root, const char *path);

/* Forgets old claims. */
void ge_late_expire(const char *root);

#endif
