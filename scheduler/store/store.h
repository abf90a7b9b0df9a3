/* A whole scene of which any rectangle can be had in bounded memory, by many threads at once:
 * a source behind a cache of decoded chunks, or what an earlier pass put aside. */
#ifndef GE_SCHEDULER_STORE_STORE_H
#define GE_SCHEDULER_STORE_STORE_H

#include "io/source.h"

/* Some planes of a scene, in the store's sample type. */
struct ge_patch {
    void *data;
    struct ge_rect rect;
    int plane, planes;
    size_t pitch, stride; /* samples from row to row, and from plane to plane */

    /* For reading. Above 1, only the samples at its multiples: ge_rect_cells(rect, step). */
    int step;

    /* For reading. Only a GPU will look at the samples, so they need not pass the CPU's caches. */
    bool for_device;

    /* For reading; optional. No later read needs what lies wholly before all three. */
    struct {
        int x, y, plane;
    } spent;

    /* For reading; optional. In place of a copy, it is shown each chunk where that lies. */
    void (*visit)(const struct ge_patch *patch, const struct ge_patch *chunk);
    void *context;
};

struct ge_store {
    int width, height, planes;
    enum ge_type type;
    int chunk_w, chunk_h, chunk_planes; /* the cheapest unit to read */
    int (*read)(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err);
    /* NULL for a source. */
    int (*write)(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err);
    void (*close)(struct ge_store *store);
};

size_t ge_chunk_bytes(const struct ge_scene *scene);
int64_t ge_chunk_count(const struct ge_scene *scene);

/* Keeps decoded chunks in `memory`, which holds at least one and stays the caller's.
 * At most `decoders` threads decode at once. */
int ge_cache_open(struct ge_store **store, struct ge_source *source, void *memory, size_t size,
                  int decoders, struct ge_error *err);

/* How many chunks a cache has decoded, and the thread time that took. */
int64_t ge_cache_decoded(struct ge_store *store, double *seconds);

size_t ge_spill_bytes(int width, int height, int planes, enum ge_type type);

/* Lives in `memory` of ge_spill_bytes(), the caller's; or if that is NULL, in a nameless file. */
int ge_spill_open(struct ge_store **store, int width, int height, int planes, enum ge_type type,
                  void *memory, const char *folder, struct ge_error *err);

void ge_store_close(struct ge_store *store);

/* Copies what `from`, which has every sample of its rectangle, shares with `to`. */
void ge_patch_copy(const struct ge_patch *to, const struct ge_patch *from, enum ge_type type);

/* The store's chunks that a patch touches, numbered plane by plane and then in row order. */
int64_t ge_store_chunks(const struct ge_store *store, const struct ge_patch *patch);

/* One of those: its whole extent and layout, with no data. Returns its number in the store. */
int64_t ge_store_chunk(const struct ge_store *store, const struct ge_patch *patch, int64_t index,
                       struct ge_patch *chunk);

/* Whether the patch takes any sample from the chunk. */
bool ge_patch_needs(const struct ge_patch *patch, const struct ge_patch *chunk);

#endif
