/* Whole copies of remote files, for the libraries of netCDF and HDF4, which read only local ones.
 */
#ifndef GE_IO_REMOTE_LOCAL_COPY_H
#define GE_IO_REMOTE_LOCAL_COPY_H

#include "io/read/raster.h"

bool ge_needs_local_copy(const struct ge_input *file);

/* Copies the file, and the sidecars that the file set has listed, into a new folder. They keep
 * their names, by which GDAL chooses a driver; nor does HDF5 open a file that has none. Sets
 * *folder as soon as there is one to remove. */
int ge_local_copy_make(struct ge_fileset *fileset, const struct ge_input *file, const char **folder,
                       struct ge_error *err);
void ge_local_copy_remove(const char *folder);

#endif
