/* Where a tile's blocks lie in pack->out, which every back end fills in the same way. */
#ifndef GE_KERNELS_PACK_LAYOUT_H
#define GE_KERNELS_PACK_LAYOUT_H

#include "kernels/pack/pack.h"
#include "kernels/pack/quantise.h"

#define GE_PACK_MAX_LEVELS 16

/* pack->out starts with this and a 32-bit size for each block. Then come the slots of the blocks
 * of samples, and then those of the mask, each by level, layer, row and column. */
struct ge_pack_head {
    struct ge_counts counts;
    uint64_t encoded; /* if 0, the blocks are raw and the sizes are not filled in */
};

struct ge_pack_level {
    struct ge_rect rect; /* in that level's pixels */
    int columns, rows;
    int first_cell;
};

struct ge_pack_layout {
    int levels;
    int bands;   /* planes of pack->samples */
    int planes;  /* those, alpha and the mask */
    int layers;  /* blocks of samples at each cell of the grid */
    int stride;  /* samples to a pixel in such a block */
    bool mask;   /* the last plane is the mask */
    int cells;   /* cells of the grid, in all levels */
    size_t slot; /* bytes from block to block */
    size_t mask_slot;
    size_t first_slot;                                  /* from the start of pack->out */
    struct ge_pack_level level[GE_PACK_MAX_LEVELS + 1]; /* then the carry's rectangle */
};

struct ge_pack_layout ge_pack_layout_of(const struct ge_pack *pack);

GE_INLINE enum ge_plane_kind ge_kind_of_plane(const struct ge_pack_layout *layout, int plane)
{
    if (plane < layout->bands)
        return GE_PLANE_BAND;
    return layout->mask && plane == layout->planes - 1 ? GE_PLANE_MASK : GE_PLANE_ALPHA;
}

/* The number of the block that holds a part of `plane`. Column and row count from the tile's. */
GE_INLINE int ge_block_index(const struct ge_pack_layout *layout, int level, int plane, int column,
                             int row)
{
    const struct ge_pack_level *at = &layout->level[level];
    int cell = row * at->columns + column;
    if (ge_kind_of_plane(layout, plane) == GE_PLANE_MASK)
        return layout->cells * layout->layers + at->first_cell + cell;
    int layer = layout->stride > 1 ? 0 : plane;
    return at->first_cell * layout->layers + layer * at->columns * at->rows + cell;
}

/* Bytes from the first slot to that of a block. */
GE_INLINE size_t ge_slot_offset(const struct ge_pack_layout *layout, int index)
{
    int before = GE_MIN(index, layout->cells * layout->layers);
    return (size_t)before * layout->slot + (size_t)(index - before) * layout->mask_slot;
}

GE_INLINE int ge_pack_layout_blocks(const struct ge_pack_layout *layout)
{
    return layout->cells * (layout->layers + layout->mask);
}

/* One plane of what is packed, from the tile's corner. */
struct ge_pack_plane {
    const float *values;
    const float *weights; /* NULL at level 0 */
    int pitch, weight_pitch;
    float gain, offset;
    float black, white; /* NaN if not known */
};

GE_INLINE struct ge_pack_plane ge_pack_plane_at(const struct ge_pack *pack,
                                                const struct ge_pack_layout *layout, int plane)
{
    enum ge_plane_kind kind = ge_kind_of_plane(layout, plane);
    const struct ge_image *values = kind == GE_PLANE_BAND ? &pack->samples : &pack->masks;
    const struct ge_image *weights =
        kind == GE_PLANE_BAND ? &pack->sample_weights : &pack->mask_weights;
    int band = kind == GE_PLANE_BAND ? plane : plane - layout->bands;
    struct ge_rect rect = layout->level[0].rect;

    /* Adding -0 leaves every float as it is, -0 too. */
    struct ge_pack_plane found = {ge_image_at(values, band, rect.x, rect.y),
                                  NULL,
                                  values->pitch,
                                  weights->pitch,
                                  1,
                                  -0.0F,
                                  NAN,
                                  NAN};
    if (pack->level > 0) {
        found.weights = ge_image_at(weights, band, rect.x, rect.y);
    } else if (kind == GE_PLANE_ALPHA) {
        found.gain = pack->alpha_gain;
    } else if (kind == GE_PLANE_BAND && pack->scaling) {
        found.gain = pack->scaling[2 * (size_t)plane];
        found.offset = pack->scaling[2 * (size_t)plane + 1];
    }
    if (kind == GE_PLANE_BAND && pack->ends) {
        found.black = pack->ends[2 * (size_t)plane];
        found.white = pack->ends[2 * (size_t)plane + 1];
    }
    return found;
}

#endif
