/* Decodes a TIFF strip of any size in bounded memory. libtiff would load it whole. */
#ifndef GE_IO_READ_STREAM_H
#define GE_IO_READ_STREAM_H

#include "io/read/folder.h"

struct ge_stream;

/* Whether the strip at `offset`, with this TIFF compression, can be streamed. */
bool ge_stream_decodes(int compression, const struct ge_input *file, uint64_t offset);

int ge_stream_open(struct ge_stream **stream, int compression, const struct ge_input *file,
                   uint64_t offset, uint64_t size, struct ge_error *err);

/* Gives exactly the next `size` bytes. */
int ge_stream_read(struct ge_stream *stream, uint8_t *out, size_t size, struct ge_error *err);

/* Goes on to the checksum, if the codec has one. */
int ge_stream_finish(struct ge_stream *stream, struct ge_error *err);

void ge_stream_close(struct ge_stream *stream);

#endif
