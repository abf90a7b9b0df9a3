/* Inflates a gzip file from start to end. libarchive's own filter is slower, and ignores the
 * checksums. */
#ifndef GE_IO_ARCHIVE_GUNZIP_H
#define GE_IO_ARCHIVE_GUNZIP_H

#include "io/read/folder.h"

#define GE_GZIP_MAGIC "\x1f\x8b\x08"

struct ge_gunzip;

/* NULL without memory. free() closes it. */
struct ge_gunzip *ge_gunzip_new(const struct ge_input *file);

/* Fills `out` with up to *size bytes, which may be none, and sets *size to their number. */
int ge_gunzip_read(struct ge_gunzip *gunzip, void *out, size_t *size, struct ge_error *err);

/* Whether the last of the file's gzip members has ended, with the right checksum. */
bool ge_gunzip_ended(const struct ge_gunzip *gunzip);

#endif
