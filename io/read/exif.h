/* A camera's EXIF and GPS directories, which TIFF, JPEG and PNG all store in TIFF's form. */
#ifndef GE_IO_READ_EXIF_H
#define GE_IO_READ_EXIF_H

#include "io/meta.h"
#include "io/read/folder.h"

/* Keeps the two that a directory points to, and its own tags about the camera, unless `meta` has
 * them. `file` starts with a TIFF header; 0 stands for its first directory. Returns false if they
 * are damaged. */
bool ge_read_exif(struct ge_meta *meta, const struct ge_input *file, uint64_t directory);

/* The same for a JPEG file, which need not have any. */
bool ge_read_jpeg_exif(struct ge_meta *meta, const struct ge_input *file);

void ge_warn_of_exif(struct ge_warnings *warnings, const struct ge_input *file);

#endif
