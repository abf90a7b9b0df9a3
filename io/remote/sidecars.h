/* Finds a remote file's sidecars in few requests. */
#ifndef GE_IO_REMOTE_SIDECARS_H
#define GE_IO_REMOTE_SIDECARS_H

#include "io/read/raster.h"

/* Appends their names. It takes a listing where there is one, and else tries the usual names. */
int ge_remote_list_sidecars(struct ge_folder *folder, const struct ge_raster *raster,
                            struct ge_listing *sidecars, struct ge_error *err);

#endif
