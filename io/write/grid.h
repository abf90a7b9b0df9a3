/* Numbers an output's blocks in the order of the file: coarsest level first, and in each the
 * planes, then the mask, row by row. */
#ifndef GE_IO_WRITE_GRID_H
#define GE_IO_WRITE_GRID_H

#include "io/writer.h"

#define GE_MAX_LEVELS 21

struct ge_grid {
    struct ge_block_format format; /* with the mask that a lossy codec adds */
    int levels;
    int layers; /* blocks of samples at each cell */
    int count;
    struct ge_grid_level {
        int width, height;
        int columns, rows;
        int first, count;
    } level[GE_MAX_LEVELS];
};

struct ge_grid ge_grid_of(const struct ge_writer_spec *spec);

/* -1 if the output has no such block, or if a raw one has the wrong size. */
int ge_grid_index(const struct ge_grid *grid, const struct ge_block *block);

/* The level, plane, column, row and raw size of a block. */
struct ge_block ge_grid_block(const struct ge_grid *grid, int index);

#endif
