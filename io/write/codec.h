/* The encoders of blocks. Each thread keeps its own state from call to call. */
#ifndef GE_IO_WRITE_CODEC_H
#define GE_IO_WRITE_CODEC_H

#include "base/sample.h"

/* The most that `size` bytes can become, on the GPU too. */
size_t ge_encode_bound(enum ge_compress compress, size_t size);

/* For Deflate, ZSTD and LZW. Deflate makes a zlib stream. `level` may be GE_AUTO, and `to` has
 * ge_encode_bound() bytes. Returns the encoded size, or 0 without memory. */
size_t ge_encode(enum ge_compress compress, int level, const void *from, size_t size, void *to);

/* About the most that a thread takes while it encodes `size` bytes, beyond what it keeps. */
size_t ge_encode_memory(enum ge_compress compress, int level, size_t size);

/* At least `size` bytes to encode into, which are this thread's until it asks again. Reusing them
 * saves the page faults of fresh memory. NULL without memory. */
uint8_t *ge_encode_buffer(size_t size);

#endif
