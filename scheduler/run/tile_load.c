/* Reads a tile's samples, and finds whether any is valid. */
#include <limits.h>
#include <string.h>

#include "kernels/pack/unpack.h"
#include "scheduler/fill/fill.h"
#include "scheduler/run/tile.h"

/* Whether a plane has one value all over `rect`, as it has in a collar. */
static bool is_uniform(const struct ge_patch *patch, int plane, struct ge_rect rect,
                       enum ge_type type, float *value)
{
    size_t size = ge_type_size(type), row_bytes = (size_t)rect.w * size;
    const char *first = (const char *)patch->data +
                        size * ((size_t)plane * patch->stride + (size_t)(rect.x - patch->rect.x) +
                                (size_t)(rect.y - patch->rect.y) * patch->pitch);
    *value = ge_sample_at(first, type, 0);
    if (memcmp(first, first + size, row_bytes - size) != 0)
        return false;
    for (int y = 1; y < rect.h; y++)
        if (memcmp(first, first + (size_t)y * patch->pitch * size, row_bytes) != 0)
            return false;
    return true;
}

static bool is_empty(const struct ge_tile *tile, const struct ge_raw_tile *raw)
{
    const struct ge_patch *bands = &raw->bands, *masks = &raw->masks;
    const struct ge_chain *chain = tile->io->plan->chain;
    const struct ge_pass *pass = tile->io->pass;
    if (pass->first == pass->last || ge_tile_bands(tile, pass->last) != bands->planes)
        return false;
    struct ge_rect rect = ge_tile_image(tile, pass->last).rect;
    float value;
    for (int i = 0; i < masks->planes; i++)
        if (is_uniform(masks, i, rect, tile->io->from->type, &value) && value == 0)
            return true;
    for (int i = 0; i < bands->planes; i++) {
        float nodata = pass->from == GE_FROM_SOURCE ? chain->scene->nodata[tile->band + i] : NAN;
        if (!is_uniform(bands, i, rect, tile->io->from->type, &value))
            return false;
        bool is_fill = raw->fill && ge_fill_fills(raw->fill, tile->band + i, rect, value);
        if (!isnan(value) && value != nodata && !is_fill)
            return false;
    }
    return true;
}

int ge_tile_load(struct ge_tile *tile, struct ge_error *err)
{
    const struct ge_chain *chain = tile->io->plan->chain;
    const struct ge_pass *pass = tile->io->pass;
    struct ge_raw_tile raw = ge_tile_raw(tile);
    /* The tiles to the right and below start to read a halo before this one ends. */
    int halo = ge_pass_halo(chain, pass, pass->first);
    int right = tile->rect.x + tile->rect.w, bottom = tile->rect.y + tile->rect.h;
    raw.bands.passed.x = right < pass->whole.w ? right - halo : INT_MAX;
    raw.bands.passed.y = bottom < pass->whole.h ? bottom - halo : INT_MAX;
    int next_band = tile->band + tile->bands;
    raw.bands.passed.plane = next_band < chain->scene->bands ? next_band : INT_MAX;
    raw.masks.passed = raw.bands.passed;

    struct ge_store *from = tile->io->from;
    if (from->read(from, &raw.bands, err) || from->read(from, &raw.masks, err))
        return (int)err->status;
    int32_t *outline = (int32_t *)((char *)raw.bands.data + raw.outlines_at);
    for (int i = 0; raw.bytes > raw.outlines_at && i < raw.bands.planes; i++)
        ge_fill_outline(raw.fill, raw.bands.plane + i, raw.bands.rect, 1,
                        outline + (size_t)i * ge_outline_length(raw.bands.rect));
    tile->empty = is_empty(tile, &raw);
    return 0;
}
