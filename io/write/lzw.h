/* TIFF's LZW. libtiff encodes only into a file of its own, one block at a time. */
#ifndef GE_IO_WRITE_LZW_H
#define GE_IO_WRITE_LZW_H

#include "base/common.h"

size_t ge_lzw_bound(size_t size);

/* Returns the encoded size. `size` is at least 1. */
size_t ge_lzw_encode(const uint8_t *from, size_t size, uint8_t *to);

#endif
