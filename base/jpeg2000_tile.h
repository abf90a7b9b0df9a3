/* One tile of a lossless JPEG 2000 file: what a reader hands to a decoder on a device. */
#ifndef GE_BASE_JPEG2000_TILE_H
#define GE_BASE_JPEG2000_TILE_H

#include "base/sample.h"

#define GE_JPEG2000_MAX_SAMPLES (4 * GE_MIB) /* of a tile */

struct ge_jpeg2000_tile {
    const uint8_t *codestream; /* whole and valid, but every other tile is empty */
    size_t size;
    int index;
    int width, height, components;
    enum ge_type type;
    void *pixels; /* receives the rows, with their components interleaved */
    size_t pitch; /* in bytes */
};

/* Any number of threads may call `decode` at once. It returns false to leave a tile to the host. */
struct ge_jpeg2000_offload {
    bool (*decode)(void *context, const struct ge_jpeg2000_tile *tile);
    void *context;
};

#endif
