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

    /* The rest is optional, and only for reading. */
    int step;        /* if above 1, only every step-th sample is read: ge_rect_cells(rect, step) */
    bool for_device; /* only a GPU will use the samples, so they need not pass the CPU's caches */
    struct {
        int x, y, plane;
    } passed; /* no later read needs the chunks that lie wholly before all three */
    /* In place of a copy, this function is shown each chunk where the store keeps it. */
    void (*visit)(const struct ge_patch *patch, const struct ge_patch *chunk);
    void *context;
};

static inline char *ge_patch_at(const struct ge_patch *patch, enum ge_type type, int plane, int x,
                                int y)
{
    return (char *)patch->data +
           ge_type_size(type) *
               ((size_t)(plane - patch->plane) * patch->stride +
                (size_t)(y - patch->rect.y) * patch->pitch + (size_t)(x - patch->rect.x));
}

struct ge_store {
    int width, height, planes;
    enum ge_type type;
    int chunk_w, chunk_h, chunk_planes; /* the cheapest unit to read */
    int (*read)(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err);
    /* NULL in a cache. */
    int (*write)(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err);
    void (*close)(struct ge_store *store);

    /* If there are parts, they replace the size and the chunks above, and a patch is in the pixels
     * of its planes' part. */
    int parts;
    const struct ge_part *part;

    /* Only in a store that ge_place_store() made: one of parts, and each plane's place in that. */
    struct ge_store *unplaced;
    const struct ge_placement *placement;
};

/* For a patch that takes all of every part. */
#define GE_ALL_PIXELS ((struct ge_rect){0, 0, GE_MAX_SIDE, GE_MAX_SIDE})

size_t ge_chunk_bytes(const struct ge_scene *scene);
int64_t ge_chunk_count(const struct ge_scene *scene);
int64_t ge_stored_samples(const struct ge_scene *scene);

/* Decoded bytes in all the chunks that a rectangle of this size may touch. */
size_t ge_touched_bytes(const struct ge_scene *scene, int width, int height);

/* Fills the data of a patch that is one whole chunk. */
typedef int ge_chunk_reader(void *context, const struct ge_patch *chunk, struct ge_error *err);

/* The ge_chunk_reader that decodes from a ge_source. */
int ge_decode_chunk(void *source, const struct ge_patch *chunk, struct ge_error *err);

/* The size and the chunk grid of a scene, as a store that cannot be read. */
struct ge_store ge_scene_shape(const struct ge_scene *scene);

/* Keeps the chunks that `read` gives in `memory`, which holds at least one and stays the caller's.
 * At most `decoders` threads call `read` at once. */
int ge_cache_open(struct ge_store **store, const struct ge_scene *scene, ge_chunk_reader *read,
                  void *context, void *memory, size_t size, int decoders, struct ge_error *err);

/* These two take the size, planes and type from `shape`. Only a file can hold one of parts. */
size_t ge_spill_bytes(const struct ge_store *shape);

/* Lives in `memory` of ge_spill_bytes(), the caller's; or if that is NULL, in a nameless file. */
int ge_spill_open(struct ge_store **store, const struct ge_store *shape, void *memory,
                  const char *folder, struct ge_error *err);

void ge_store_close(struct ge_store *store);

/* Copies what `from`, which has every sample of its rectangle, shares with `to`. */
void ge_patch_copy(const struct ge_patch *to, const struct ge_patch *from, enum ge_type type);

/* The store's chunks that a patch touches, numbered plane by plane and then in row order. Those of
 * a placed store are the footprints of the chunks under it, and the patch must be whole planes. */
int64_t ge_store_chunks(const struct ge_store *store, const struct ge_patch *patch);

/* One of those: its whole extent and layout, with no data. Returns its number in the store. */
int64_t ge_store_chunk(const struct ge_store *store, const struct ge_patch *patch, int64_t index,
                       struct ge_patch *chunk);

/* The pixels of a placed store that have their samples in a chunk under it. May be empty. */
struct ge_rect ge_store_footprint(const struct ge_store *store, const struct ge_patch *chunk);

/* Whether the patch takes any sample from the chunk. */
bool ge_patch_needs(const struct ge_patch *patch, const struct ge_patch *chunk);

#endif
