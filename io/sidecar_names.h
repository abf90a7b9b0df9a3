/* Which files belong beside a scene, by their names. All names here lack a folder. */
#ifndef GE_IO_SIDECAR_NAMES_H
#define GE_IO_SIDECAR_NAMES_H

#include "base/arena.h"
#include "io/names.h"

enum ge_sidecar {
    GE_NO_SIDECAR,
    /* RPCs, and the files that go with them. */
    GE_SIDECAR_RPB,
    GE_SIDECAR_RPC_TEXT,
    GE_SIDECAR_RPC,
    GE_SIDECAR_AIRBUS_RPC,
    GE_SIDECAR_ALOS_RPC,
    GE_SIDECAR_ALOS_HEADER,
    GE_SIDECAR_AIRBUS_PRODUCT,
    /* The others that GDAL reads. */
    GE_SIDECAR_AUX_XML,
    GE_SIDECAR_AUX,
    GE_SIDECAR_TAB,
    GE_SIDECAR_XML,
    GE_SIDECAR_IMD,
    GE_SIDECAR_HEADER,
    GE_SIDECAR_WORLD,
    /* Those that it does not get to see. */
    GE_SIDECAR_PRJ,
    GE_SIDECAR_MASK,
    GE_SIDECAR_UNREAD, /* travels with the scene, but says nothing that the output keeps */
};

/* Where a suffix goes in the name of a sidecar that GIS programs would apply to our results. */
enum { GE_AFTER_NAME = 1, GE_AFTER_STEM = 2 };

struct ge_sidecar_suffix {
    const char *text; /* NULL ends the table */
    enum ge_sidecar kind;
    unsigned affects_results;
};

extern const struct ge_sidecar_suffix ge_sidecar_suffixes[];

enum ge_sidecar ge_sidecar_kind(const char *name, const char *scene);

/* Of several sidecars of one kind, the one of the highest rank counts. */
size_t ge_sidecar_rank(const char *name, const char *scene, enum ge_sidecar kind);

/* The name under which GDAL looks for the sidecar `name`: that itself, or one in the arena. */
const char *ge_sidecar_usual_name(struct ge_arena *arena, const char *name, const char *scene,
                                  enum ge_sidecar kind);

/* Whether the name is that of a tile of an Airbus product, other than its first. */
bool ge_is_later_tile(const char *scene);

#endif
