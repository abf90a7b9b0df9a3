/* Which of an archive's members a job means, as far as their names tell. */
#ifndef GE_IO_ARCHIVE_CHOICE_H
#define GE_IO_ARCHIVE_CHOICE_H

#include "config/settings.h"
#include "io/archive/index.h"

/* What a job will open. Fill in the first part, and zero the rest. */
struct ge_member_forecast {
    const struct ge_input_settings *input;
    const char *scene; /* the one member that was named, or NULL */

    int best_rank, best_depth; /* of the likeliest scene that has been passed */
};

/* For struct ge_expansion, with a forecast as its context. */
bool ge_member_is_expected(const char *name, enum ge_archive_kind kind, void *forecast);

/* Finds the one scene in a subfolder ("" or "sub/"), at any depth. `mask` is input.mask, or NULL.
 * `path` is for messages. */
int ge_archive_only_scene(const struct ge_archive *archive, const char *subfolder, const char *mask,
                          const char *path, const char **name, struct ge_error *err);

#endif
