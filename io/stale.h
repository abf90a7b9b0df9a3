/* Sidecars that an earlier file left beside a new result. GDAL prefers them to the result's own
 * tags, masks and overviews. */
#ifndef GE_IO_STALE_H
#define GE_IO_STALE_H

#include "io/source.h"

/* Call once `name` is published in `folder`. If it `replaced` a file, that file's own sidecars
 * are deleted; any that may be somebody's only copy is renamed or just named in a warning.
 * The files of `source`, which may be NULL, are never touched. */
void ge_clear_stale_sidecars(int folder, const char *name, bool replaced,
                             const struct ge_source *source, struct ge_warnings *warnings);

#endif
