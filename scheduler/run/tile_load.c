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
    const char *first = ge_patch_at(patch, type, patch->plane + plane, rect.x, rect.y);
    *value = ge_sample_at(first, type, 0);
    if (memcmp(first, first + size, row_bytes - size) != 0)
        return false;
    for (int y = 1; y < rect.h; y++)
        if (memcmp(first, first + (size_t)y * patch->pitch * size, row_bytes) != 0)
            return false;
    return true;
}

/* Whether a band has only invalid samples in `rect`, where all of them are `value`. */
static bool is_invalid(const struct ge_tile *tile, const struct ge_raw_tile *raw, int band,
                       struct ge_rect rect, float value)
{
    bool source = tile->io->pass->from == GE_FROM_SOURCE;
    return isnan(value) || (source && value == tile->io->plan->chain->scene->nodata[band]) ||
           (raw->fill && ge_fill_fills(raw->fill, band, rect, value));
}

static bool parts_are_invalid(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                              struct ge_rect rect)
{
    struct ge_rect whole = tile->io->pass->whole;
    for (struct ge_raw_part part = {0}; ge_tile_next_part(tile, raw, &part);) {
        const struct ge_placement *at = &part.placement;
        if (ge_rect_empty(ge_rect_clip(rect, ge_placement_covered(at, whole.w, whole.h))))
            continue;
        struct ge_rect samples = at->resampled ? ge_placement_samples(at, rect, 0) : rect;
        /* A collar is known in the scene's pixels, and a sample may reach beyond the tile's. */
        int reach = at->resampled ? (int)(GE_AXIS_ONE / GE_MIN(at->x.step, at->y.step)) + 1 : 0;
        struct ge_rect pixels = ge_rect_clip(ge_rect_grow(rect, reach), whole);
        float value;
        for (int i = 0; i < part.samples.planes; i++)
            if (!is_uniform(&part.samples, i, samples, tile->io->from->type, &value) ||
                !is_invalid(tile, raw, part.samples.plane + i, pixels, value))
                return false;
    }
    return true;
}

/* Whether a plane of `rect` has only invalid samples, or for alpha and mask, hides every pixel. */
static bool samples_are_invalid(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                                const struct ge_patch *patch, int index, struct ge_rect rect)
{
    float value;
    if (!is_uniform(patch, index, rect, tile->io->from->type, &value))
        return false;
    return patch == &raw->masks ? value == 0
                                : is_invalid(tile, raw, tile->band + index, rect, value);
}

/* The same, from the extremes that the GPU found. */
static bool squares_are_invalid(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                                const struct ge_patch *patch, int index, struct ge_rect rect)
{
    const struct ge_resident *resident = tile->io->resident;
    struct ge_rect cells = ge_rect_cover(rect, GE_SQUARE_SIDE, GE_SQUARE_SIDE);
    for (int i = 0; i < cells.w * cells.h; i++) {
        struct ge_rect square = {(cells.x + i % cells.w) * GE_SQUARE_SIDE,
                                 (cells.y + i / cells.w) * GE_SQUARE_SIDE, GE_SQUARE_SIDE,
                                 GE_SQUARE_SIDE};
        if (!ge_resident_has_squares(resident, square.y))
            return false;
        struct ge_bounds valid =
            ge_resident_square(resident, patch->plane + index, square.x, square.y)->valid;
        bool invalid = patch == &raw->masks
                           ? valid.most <= 0
                           : valid.least > valid.most ||
                                 (valid.least == valid.most && raw->fill &&
                                  ge_fill_fills(raw->fill, tile->band + index,
                                                ge_rect_clip(square, rect), valid.least));
        if (!invalid)
            return false;
    }
    return true;
}

static bool is_empty(const struct ge_tile *tile, const struct ge_raw_tile *raw)
{
    const struct ge_pass *pass = tile->io->pass;
    if (pass->first == pass->last || ge_tile_bands(tile, pass->last) != raw->bands.planes)
        return false;
    struct ge_rect rect = ge_tile_image(tile, pass->last).rect;
    __auto_type are_invalid = tile->stripe ? squares_are_invalid : samples_are_invalid;
    for (int i = 0; i < raw->masks.planes; i++)
        if (are_invalid(tile, raw, &raw->masks, i, rect))
            return true;
    if (raw->in_parts)
        return parts_are_invalid(tile, raw, rect);
    for (int i = 0; i < raw->bands.planes; i++)
        if (!are_invalid(tile, raw, &raw->bands, i, rect))
            return false;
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
    if (!tile->stripe &&
        ((raw.in_parts ? ge_tile_load_parts(tile, &raw, err) : from->read(from, &raw.bands, err)) ||
         from->read(from, &raw.masks, err)))
        return (int)err->status;
    int32_t *outline = (int32_t *)((char *)raw.bands.data + raw.outlines_at);
    for (int i = 0; raw.bytes > raw.outlines_at && i < raw.bands.planes; i++)
        ge_fill_outline(raw.fill, raw.bands.plane + i, raw.bands.rect, 1,
                        outline + (size_t)i * ge_outline_length(raw.bands.rect));
    tile->empty = is_empty(tile, &raw);
    return 0;
}
