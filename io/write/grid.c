#include "io/write/grid.h"

struct ge_grid ge_grid_of(const struct ge_writer_spec *spec)
{
    struct ge_grid grid = {.format = spec->blocks, .levels = spec->levels};
    const struct ge_block_format *format = &grid.format;
    if (ge_writer_is_lossy(spec))
        grid.format.mask = spec->blocks.has_nodata;
    grid.layers = format->interleaved ? 1 : format->bands + format->alpha;
    for (int level = spec->levels - 1; level >= 0; level--) {
        struct ge_grid_level *at = &grid.level[level];
        at->width = ge_level_size(spec->width, level);
        at->height = ge_level_size(spec->height, level);
        at->columns = GE_DIV_UP(at->width, format->block);
        at->rows = GE_DIV_UP(at->height, format->block);
        at->first = grid.count;
        at->count = at->columns * at->rows * (grid.layers + format->mask);
        grid.count += at->count;
    }
    return grid;
}

int ge_grid_index(const struct ge_grid *grid, const struct ge_block *block)
{
    if (block->level < 0 || block->level >= grid->levels)
        return -1;
    const struct ge_grid_level *at = &grid->level[block->level];
    bool mask = block->plane == GE_MASK_PLANE;
    if (mask ? !grid->format.mask : block->plane < 0 || block->plane >= grid->layers)
        return -1;
    if (block->column < 0 || block->column >= at->columns || block->row < 0 ||
        block->row >= at->rows)
        return -1;
    if (!block->encoded && block->size != ge_block_bytes(&grid->format, block->plane))
        return -1;
    int layer = mask ? grid->layers : block->plane;
    return at->first + (layer * at->rows + block->row) * at->columns + block->column;
}

struct ge_block ge_grid_block(const struct ge_grid *grid, int index)
{
    struct ge_block block = {0};
    while (index < grid->level[block.level].first)
        block.level++;
    const struct ge_grid_level *at = &grid->level[block.level];
    index -= at->first;
    int layer = index / at->columns / at->rows;
    block.plane = layer == grid->layers ? GE_MASK_PLANE : layer;
    block.column = index % at->columns;
    block.row = index / at->columns % at->rows;
    block.size = ge_block_bytes(&grid->format, block.plane);
    return block;
}
