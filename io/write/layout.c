#include "io/write/layout.h"

#include <stdlib.h>

/* An output that cannot pass this size waits whole, and is written in perfect order. */
#define SMALL_OUTPUT (96 * GE_MIB)

/* Enough blocks to forecast from. */
#define FIRST_SAMPLE (8 * GE_MIB)

/* Overviews have more detail to a pixel than the scene, so they compress less. */
#define MARGIN 1.5

#define DEAD_SHARE 0.025

/* The raw bytes of a block that lie inside the scene: its padding compresses to nothing. */
static double raw_inside(const struct ge_grid *grid, const struct ge_block *block)
{
    const struct ge_grid_level *at = &grid->level[block->level];
    int side = grid->format.block;
    double w = GE_MIN(side, at->width - block->column * side);
    double h = GE_MIN(side, at->height - block->row * side);
    return (double)block->size * w * h / side / side;
}

bool ge_layout_init(struct ge_cog_layout *layout, const struct ge_grid *grid, uint64_t start,
                    uint64_t worst, size_t memory)
{
    *layout = (struct ge_cog_layout){.grid = grid, .start = start, .memory = memory};
    layout->sample_bytes = GE_MIN(memory, worst <= SMALL_OUTPUT ? SMALL_OUTPUT : FIRST_SAMPLE);
    for (int level = 0; level < grid->levels; level++)
        layout->extent[level].head = GE_NO_BLOCK;
    double padded = 0;
    for (int index = 0; index < grid->count; index++) {
        struct ge_block block = ge_grid_block(grid, index);
        layout->extent[block.level].raw_left += raw_inside(grid, &block);
        padded += (double)block.size;
    }
    layout->worst_ratio = (double)worst / padded;
    layout->placements = calloc((size_t)GE_MAX(grid->count, 1), sizeof *layout->placements);
    return layout->placements != NULL;
}

void ge_layout_free(struct ge_cog_layout *layout)
{
    free(layout->placements);
}

static void count_in(struct ge_cog_layout *layout, const struct ge_block *block, uint32_t size)
{
    struct ge_extent *extent = &layout->extent[block->level];
    double raw = raw_inside(layout->grid, block);
    extent->bytes += size;
    extent->raw_left = GE_MAX(extent->raw_left - raw, 0);
    layout->bytes += size;
    layout->dense += size * GE_MIN(size / raw, layout->worst_ratio);
}

/* Where `level` and all coarser ones end, if what is still to come compresses by `ratio`. */
static uint64_t forecast(const struct ge_cog_layout *layout, int level, double ratio)
{
    uint64_t end = layout->start;
    for (; level < layout->grid->levels; level++)
        end += layout->extent[level].bytes + (uint64_t)(layout->extent[level].raw_left * ratio);
    return end;
}

static uint64_t floor_of(const struct ge_cog_layout *layout, int level)
{
    double generous = GE_MIN(MARGIN * layout->dense / layout->bytes, layout->worst_ratio);
    uint64_t floor = forecast(layout, level + 1, generous);
    floor += (uint64_t)((double)(floor - layout->start) * DEAD_SHARE); /* their own gaps */
    while (++level < layout->grid->levels)
        floor = GE_MAX(floor, layout->extent[level].hi);
    return floor;
}

static uint64_t ceiling_of(const struct ge_cog_layout *layout, int level)
{
    while (--level >= 0)
        if (layout->extent[level].hi)
            return layout->extent[level].lo;
    return UINT64_MAX;
}

/* Grows an extent by `size`, but not beyond `end`. Returns the offset, or 0. */
static uint64_t grow(struct ge_cog_layout *layout, int level, uint32_t size, uint64_t end)
{
    struct ge_extent *extent = &layout->extent[level];
    uint64_t floor = floor_of(layout, level);
    if (extent->lo >= floor + size) {
        extent->lo -= size;
        return extent->lo;
    }
    uint64_t offset = extent->hi ? extent->hi : floor;
    if (offset + size > GE_MIN(end, ceiling_of(layout, level)))
        return 0;
    if (!extent->hi)
        extent->lo = offset;
    extent->hi = offset + size;
    return offset;
}

/* Only as far as the level is sure to reach, unless memory presses. */
static uint64_t find_room(struct ge_cog_layout *layout, int level, uint32_t size, bool pressed)
{
    if (layout->bytes <= (double)layout->sample_bytes)
        return 0;
    uint64_t end = pressed ? UINT64_MAX : forecast(layout, level, 0);
    return grow(layout, level, size, end);
}

uint64_t ge_layout_place(struct ge_cog_layout *layout, int index, uint32_t size)
{
    struct ge_block block = ge_grid_block(layout->grid, index);
    count_in(layout, &block, size);
    uint64_t offset = find_room(layout, block.level, size, layout->waiting + size > layout->memory);
    layout->placements[index] = (struct ge_placement){offset, size, GE_NO_BLOCK};
    return offset;
}

void ge_layout_hold(struct ge_cog_layout *layout, int index)
{
    struct ge_extent *extent = &layout->extent[ge_grid_block(layout->grid, index).level];
    if (extent->head == GE_NO_BLOCK)
        extent->head = index;
    else
        layout->placements[extent->tail].next = index;
    extent->tail = index;
    layout->waiting += layout->placements[index].size;
}

static int release(struct ge_cog_layout *layout, int level, uint64_t offset)
{
    int index = layout->extent[level].head;
    struct ge_placement *placement = &layout->placements[index];
    placement->offset = offset;
    layout->extent[level].head = placement->next;
    layout->waiting -= placement->size;
    return index;
}

static int place_any(struct ge_cog_layout *layout, bool pressed)
{
    for (int level = 0; level < layout->grid->levels; level++) {
        int index = layout->extent[level].head;
        if (index == GE_NO_BLOCK)
            continue;
        uint64_t offset = find_room(layout, level, layout->placements[index].size, pressed);
        if (offset)
            return release(layout, level, offset);
    }
    return GE_NO_BLOCK;
}

int ge_layout_next(struct ge_cog_layout *layout)
{
    int index = place_any(layout, false);
    if (index != GE_NO_BLOCK || layout->waiting <= layout->memory)
        return index;
    index = place_any(layout, true);
    for (int level = 0; index == GE_NO_BLOCK; level++)
        if (layout->extent[level].head != GE_NO_BLOCK)
            index = release(layout, level, 0);
    return index;
}

/* The blocks of one level, while they settle. */
struct level_blocks {
    const struct ge_placement *placements;
    uint64_t *offsets;
    int *order; /* by offset, so those with none come first */
    int count;
};

static int by_offset(const void *a, const void *b, void *context)
{
    const struct ge_placement *placements = context;
    int i = *(const int *)a, j = *(const int *)b;
    if (placements[i].offset != placements[j].offset)
        return placements[i].offset < placements[j].offset ? -1 : 1;
    return i - j;
}

/* Puts a block at `*at` if it ends by `limit`. */
static bool plug(const struct level_blocks *level, int i, uint64_t *at, uint64_t limit)
{
    int index = level->order[i];
    bool fits = *at + level->placements[index].size <= limit;
    level->offsets[index] = fits ? *at : 0;
    *at += fits ? level->placements[index].size : 0;
    return fits;
}

/* Leaves the written blocks where they are, as far as it can, and fills the gap between `start`
 * and them down to `slack`. Returns the level's end, or 0 if it is best written anew. */
static uint64_t settle_around(const struct level_blocks *level, uint64_t start, uint64_t slack)
{
    int loose = 0, kept_end = level->count;
    while (loose < level->count && level->placements[level->order[loose]].offset < start)
        loose++;
    if (loose == level->count)
        return 0;
    uint64_t at = start, lo = level->placements[level->order[loose]].offset;
    for (int i = 0; i < loose; i++)
        plug(level, i, &at, lo);
    while (lo - at > slack)
        if (--kept_end == loose || !plug(level, kept_end, &at, lo))
            return 0;

    at = lo;
    for (int i = loose; i < kept_end; i++)
        plug(level, i, &at, UINT64_MAX);
    for (int i = 0; i < loose; i++)
        if (!level->offsets[level->order[i]])
            plug(level, i, &at, UINT64_MAX);
    return at;
}

uint64_t ge_layout_settle(const struct ge_cog_layout *layout, uint64_t *offsets)
{
    const struct ge_grid *grid = layout->grid;
    int *order = malloc(sizeof *order * (size_t)grid->level[0].count);
    if (!order)
        return 0;
    uint64_t at = layout->start, used = at;
    for (int level = grid->levels - 1; level >= 0; level--) {
        int first = grid->level[level].first, count = grid->level[level].count;
        for (int i = 0; i < count; i++)
            order[i] = first + i;
        qsort_r(order, (size_t)count, sizeof *order, by_offset, layout->placements);
        uint64_t dead = at - used;
        used += layout->extent[level].bytes;
        uint64_t slack = (uint64_t)((double)used * DEAD_SHARE) - dead;
        uint64_t end = settle_around(
            &(struct level_blocks){layout->placements, offsets, order, count}, at, slack);
        for (int index = first; !end && index < first + count; index++) {
            offsets[index] = at;
            at += layout->placements[index].size;
        }
        at = end ? end : at;
    }
    free(order);
    return at;
}
