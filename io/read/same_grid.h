/* Whether the files of a stack show the same ground. */
#ifndef GE_IO_READ_SAME_GRID_H
#define GE_IO_READ_SAME_GRID_H

#include "io/read/raster.h"

/* Fails unless they do. The first speaks for all, and takes from the other what it does not know.
 */
int ge_join_grid(struct ge_raster *first, const struct ge_raster *other, struct ge_error *err);

#endif
