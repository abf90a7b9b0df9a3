/* Remembers the sidecars of the folder that was listed last. Without it, opening each of n scenes
 * in one folder would list the folder n times. */
#ifndef GE_IO_READ_MEMO_H
#define GE_IO_READ_MEMO_H

#include "io/read/folder.h"

/* Appends the sidecars of `scene`, which lies directly in the folder. `plausible` picks what to
 * remember, and must always be the same. Thread-safe. */
int ge_memo_list_sidecars(struct ge_folder *folder, const char *scene,
                          bool (*plausible)(const char *name, const void *context),
                          struct ge_listing *listing, struct ge_error *err);

#endif
