#include "io/write/layout.h"

#include <stdlib.h>

#include "io/write/codec.h"

/* Smaller segments and files are cheap to copy, and get no padding. It thus stays under 2%. */
#define LEAST_ALIGNED_SEGMENT (256 * GE_KIB)
#define LEAST_ALIGNED_FILE (32 * GE_MIB)

size_t ge_layout_bound(const struct ge_grid *grid, enum ge_compress compress, int index)
{
    return ge_encode_bound(compress, ge_grid_block(grid, index).size) + 2 * GE_FRAME;
}

uint64_t ge_layout_most(const struct ge_grid *grid, enum ge_compress compress)
{
    uint64_t most = 0;
    for (const struct ge_grid_level *level = grid->level; level < grid->level + grid->levels;
         level++)
        for (int first = 0, count = level->columns * level->rows; first < level->count;
             first += count)
            most += (uint64_t)count * ge_layout_bound(grid, compress, level->first + first);
    return most;
}

bool ge_layout_init(struct ge_cog_layout *layout, const struct ge_grid *grid,
                    enum ge_compress compress, uint64_t start)
{
    *layout = (struct ge_cog_layout){
        .grid = grid,
        .fixed = compress == GE_UNCOMPRESSED,
        .start = start,
        .placements = calloc((size_t)grid->count, sizeof *layout->placements),
        .segment_count = grid->levels * (grid->layers + grid->format.mask),
        .first_due = GE_NO_BLOCK,
    };
    layout->segments = calloc((size_t)layout->segment_count, sizeof *layout->segments);
    if (!layout->placements || !layout->segments)
        return false;
    uint64_t at = start;
    for (int i = 0, first = 0; i < layout->segment_count; first += layout->segments[i++].count) {
        const struct ge_grid_level *level = &grid->level[ge_grid_block(grid, first).level];
        int count = level->columns * level->rows;
        if (i && !layout->fixed)
            at = GE_ROUND_UP(at, GE_SEGMENT_ALIGNMENT);
        layout->segments[i] = (struct ge_segment){first, count, .staged = at, .end = at};
        at += (uint64_t)count * ge_layout_bound(grid, compress, first);
    }
    layout->staged_end = at;
    return true;
}

void ge_layout_free(struct ge_cog_layout *layout)
{
    free(layout->placements);
    free(layout->segments);
}

static struct ge_segment *segment_of(const struct ge_cog_layout *layout, int index)
{
    const struct ge_grid *grid = layout->grid;
    struct ge_block block = ge_grid_block(grid, index);
    int layer = block.plane == GE_MASK_PLANE ? grid->layers : block.plane;
    return &layout->segments[(grid->levels - 1 - block.level) * (grid->layers + grid->format.mask) +
                             layer];
}

static void append(struct ge_cog_layout *layout, struct ge_segment *segment)
{
    struct ge_block_place *placement = &layout->placements[segment->first + segment->placed++];
    placement->offset = segment->end;
    segment->end += placement->size;
}

/* Places the held blocks that no longer lack a predecessor. */
static void advance(struct ge_cog_layout *layout, struct ge_segment *segment)
{
    for (int index = segment->first + segment->placed;
         segment->placed < segment->count && layout->placements[index].size; index++) {
        append(layout, segment);
        layout->placements[index].next = GE_NO_BLOCK;
        if (layout->first_due == GE_NO_BLOCK)
            layout->first_due = index;
        else
            layout->placements[layout->last_due].next = index;
        layout->last_due = index;
    }
}

uint64_t ge_layout_place(struct ge_cog_layout *layout, int index, uint32_t size)
{
    struct ge_segment *segment = segment_of(layout, index);
    struct ge_block_place *placement = &layout->placements[index];
    segment->size += size;
    if (layout->fixed) {
        *placement = (struct ge_block_place){
            segment->staged + (uint64_t)(index - segment->first) * size, size, GE_NO_BLOCK};
    } else if (layout->staged && index == segment->first + segment->placed) {
        placement->size = size;
        append(layout, segment);
        advance(layout, segment);
    }
    return placement->offset;
}

void ge_layout_hold(struct ge_cog_layout *layout, int index, uint32_t size)
{
    layout->placements[index].size = size;
    if (layout->staged)
        advance(layout, segment_of(layout, index));
}

int ge_layout_take_due(struct ge_cog_layout *layout)
{
    int index = layout->first_due;
    if (index != GE_NO_BLOCK)
        layout->first_due = layout->placements[index].next;
    return index;
}

uint64_t ge_layout_settle(struct ge_cog_layout *layout)
{
    struct ge_segment *segments = layout->segments, *end = segments + layout->segment_count;
    uint64_t total = 0, at = layout->start;
    for (const struct ge_segment *segment = segments; segment < end; segment++)
        total += segment->size;
    bool aligns = !layout->fixed && total >= LEAST_ALIGNED_FILE;
    for (struct ge_segment *segment = segments; segment < end; at += segment++->size) {
        if (aligns && segment > segments && segment->size >= LEAST_ALIGNED_SEGMENT)
            at = GE_ROUND_UP(at, GE_SEGMENT_ALIGNMENT);
        segment->settled = at;
        for (int i = 0; i < segment->placed; i++)
            layout->placements[segment->first + i].offset -= segment->staged - at;
        if (!layout->staged && !layout->fixed) {
            segment->staged = segment->end = at;
            advance(layout, segment);
        }
    }
    return at;
}
