/* Whether the files of a stack show the same ground, and how their grids lie on one another. */
#ifndef GE_IO_READ_SAME_GRID_H
#define GE_IO_READ_SAME_GRID_H

#include "io/read/raster.h"

/* Sets each raster's placement against the finest, or fails by the name of one that has none. The
 * finest speaks for all, and takes from the others what it does not know. */
int ge_join_grids(struct ge_raster *const *rasters, int count, struct ge_raster **finest,
                  struct ge_error *err);

/* Sets whether their coordinate systems are the same. A file with none agrees with any. */
int ge_compare_systems(const struct ge_raster *first, const struct ge_raster *other, bool *same,
                       struct ge_error *err);

#endif
