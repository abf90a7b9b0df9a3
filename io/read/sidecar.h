/* Finds and loads the files beside a scene that describe it. */
#ifndef GE_IO_READ_SIDECAR_H
#define GE_IO_READ_SIDECAR_H

#include "io/read/raster.h"
#include "io/sidecar_names.h"

/* Opens the file's sidecar of this kind. *sidecar is NULL if there is none. */
int ge_open_sidecar(struct ge_fileset *fileset, const struct ge_raster *raster,
                    enum ge_sidecar kind, struct ge_input **sidecar, struct ge_error *err);

/* Gives its text as a string to free, also after a failure. */
int ge_load_sidecar(const struct ge_input *file, char **text, struct ge_error *err);

/* In the spool, fails if a text sidecar's coordinate system would have GDAL read another file. */
int ge_check_confined(const struct ge_input *file, const char *text, struct ge_error *err);

/* `cause` completes "this sidecar". */
int ge_fail_sidecar(const struct ge_input *file, const char *cause, struct ge_error *err);

#endif
