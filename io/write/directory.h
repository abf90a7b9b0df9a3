/* The start of a TIFF file: its header, every directory, and the tables of blocks. */
#ifndef GE_IO_WRITE_DIRECTORY_H
#define GE_IO_WRITE_DIRECTORY_H

#include "io/write/layout.h"

struct ge_directories {
    const struct ge_writer_spec *spec;
    const struct ge_grid *grid;
    bool big;
    const struct ge_block_place *placements; /* may be NULL while measuring */
};

/* Fills `to`, which is zeroed, or only measures if it is NULL. Returns the size, which does not
 * depend on the placements, or 0 without memory. */
size_t ge_directories_write(const struct ge_directories *directories, uint8_t *to);

#endif
