#include "scheduler/store/array.h"

#include <stdlib.h>

#include "io/array.h"

enum { SLAB_W = 1024, SLAB_H = 32 }; /* what is converted at a time, in the processor's cache */

struct array_store {
    struct ge_store store;
    struct ge_source *source;
};

static void show_in_place(const struct ge_source *source, const struct ge_patch *patch)
{
    const struct ge_scene *scene = ge_source_scene(source);
    const struct ge_strided *samples = &scene->array->samples;
    struct ge_patch rows = {ge_strided_at(samples, ge_array_band_of(source, patch->plane),
                                          patch->rect.x, patch->rect.y),
                            patch->rect, patch->plane, 1,
                            .pitch = (size_t)samples->row / ge_type_size(scene->type)};
    ge_patch_copy(patch, &rows, scene->type);
}

static int show_in_slabs(struct ge_source *source, const struct ge_patch *patch,
                         struct ge_error *err)
{
    float samples[SLAB_W * SLAB_H];
    struct ge_rect rect = patch->rect;
    for (int y = rect.y; y < rect.y + rect.h; y += SLAB_H) {
        for (int x = rect.x; x < rect.x + rect.w; x += SLAB_W) {
            struct ge_patch slab = {samples,
                                    ge_rect_clip((struct ge_rect){x, y, SLAB_W, SLAB_H}, rect),
                                    patch->plane, 1, .pitch = SLAB_W};
            if (ge_array_read(source, slab.plane, slab.rect, samples, slab.pitch, err))
                return (int)err->status;
            ge_patch_copy(patch, &slab, ge_source_scene(source)->type);
        }
    }
    return 0;
}

static int read_array(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct ge_source *source = ((struct array_store *)store)->source;
    int status = 0;
    for (int i = 0; i < patch->planes && !status && !ge_rect_empty(patch->rect); i++) {
        struct ge_patch one = *patch;
        one.plane += i;
        one.planes = 1;
        if (!one.visit)
            one.data = ge_patch_at(patch, store->type, one.plane, one.rect.x, one.rect.y);
        if (ge_array_is_plain(source, one.plane))
            show_in_place(source, &one);
        else if (one.visit || one.step > 1)
            status = show_in_slabs(source, &one, err);
        else
            status = ge_array_read(source, one.plane, one.rect, one.data, one.pitch, err);
    }
    return status;
}

static void close_array(struct ge_store *store)
{
    free(store);
}

int ge_array_store_open(struct ge_store **store, struct ge_source *source, struct ge_error *err)
{
    struct array_store *made = malloc(sizeof *made);
    if (!made)
        return ge_fail_memory(err);
    *made = (struct array_store){ge_scene_shape(ge_source_scene(source)), source};
    made->store.read = read_array;
    made->store.close = close_array;
    *store = &made->store;
    return 0;
}
