/* Coordinate systems, which GDAL turns into GeoKeys and back. All need ge_gdal_require() first. */
#ifndef GE_IO_READ_GDAL_SYSTEM_H
#define GE_IO_READ_GDAL_SYSTEM_H

#include "io/read/raster.h"

/* Gives the raster GeoKeys that GDAL reads as `system`, which may be NULL. Keys that do so already
 * stay. New ones may change geo.point to `point`, so set the transform or the GCPs afterwards. */
int ge_gdal_set_system(struct ge_raster *raster, void *system, bool point,
                       struct ge_warnings *warnings, struct ge_error *err);

/* Reorders a pair of coordinates from the order that `system` has for data to a GeoTIFF's. */
struct ge_axes {
    int from[2], sign[2];
};

struct ge_axes ge_gdal_axes(void *system);

/* The text of a .prj file as a system to release, or NULL. */
void *ge_gdal_parse_system(char *text);

/* Whether the keys of two files put the same coordinates in the same place. */
bool ge_gdal_same_system(const struct ge_raster *a, const struct ge_raster *b);

/* A TIFF of one pixel under the file's name, with these keys if there are any. Its bytes are in the
 * file set's arena, and NULL if memory ran out. */
struct ge_input ge_one_pixel_tiff(const struct ge_input *file, const struct ge_geo *geo);

#endif
