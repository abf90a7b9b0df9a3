/* Which file input.mask means, where a glob matches the masks of several scenes. A scene's own is
 * the one for which the glob's first * stands for the longest start of the scene's name. */
#ifndef GE_IO_MASK_NAMES_H
#define GE_IO_MASK_NAMES_H

#include "base/path.h"

#define GE_WILDCARDS "*?["

/* Whether the end of `path` is a file that the name or glob could mean, for whichever scene. */
bool ge_is_mask_name(const char *pattern, const char *path);

/* Narrows the glob to the next shorter start of the name `scene` that ends between words. Start
 * with *length at GE_WHOLE_NAME. A pattern with no * is given once, as it is. */
#define GE_WHOLE_NAME INT_MAX
bool ge_next_mask_pattern(const char *pattern, const char *scene, int *length,
                          struct ge_path *narrowed);

#endif
