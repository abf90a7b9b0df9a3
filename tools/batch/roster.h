/* The scenes of a list or a folder, each with the name of its result. */
#ifndef GE_TOOLS_BATCH_ROSTER_H
#define GE_TOOLS_BATCH_ROSTER_H

#include "base/arena.h"
#include "config/settings.h"

struct ge_item {
    const char *in;
    const char *name; /* a path below the output folder */
};

/* Fill in the first part, and zero the rest. */
struct ge_roster {
    const struct ge_settings *settings;
    const char *outdir; /* never searched for scenes; may be NULL */

    int count;
    struct ge_item *item;
    struct ge_arena arena;
};

/* Adds the scenes of a folder, a list, or standard input for "-". Finding none is an error. */
int ge_roster_read(struct ge_roster *roster, const char *list, struct ge_error *err);

/* Adds one scene. Without a `name`, its result is called after it. */
int ge_roster_add(struct ge_roster *roster, const char *in, const char *name, struct ge_error *err);

/* Appends an item as a line of a list. Fails if no line can hold it. */
int ge_roster_format(const struct ge_item *item, struct ge_text *out, struct ge_error *err);

/* Drops scenes that are listed twice. Fails if a result would take the place of another, or of a
 * scene. */
int ge_roster_check(struct ge_roster *roster, struct ge_error *err);

/* Keeps share `index` of `shares`. An item's share depends on its name alone. */
void ge_roster_shard(struct ge_roster *roster, int index, int shares);

void ge_roster_free(struct ge_roster *roster);

#endif
