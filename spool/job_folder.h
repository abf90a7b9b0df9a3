/* A job folder without input.files holds one scene, among whatever else a product comes with. */
#ifndef GE_SPOOL_JOB_FOLDER_H
#define GE_SPOOL_JOB_FOLDER_H

#include "base/error.h"
#include "spool/disk.h"

/* Sets `scene` to its path below `job`, which is in `folder`. `mask` is input.mask. */
int ge_find_only_scene(int folder, const char *job, const char *mask, struct ge_path *scene,
                       struct ge_warnings *warnings, struct ge_error *err);

#endif
