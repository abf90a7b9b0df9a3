/* Decodes tiles of JPEG 2000 on a GPU, through nvJPEG2000 where that is installed. */
#ifndef GE_KERNELS_DECODE_JPEG2000_H
#define GE_KERNELS_DECODE_JPEG2000_H

#include "base/jpeg2000_tile.h"
#include "kernels/backend/backend.h"

/* For one thread at a time, and one tile. Zero it to start. */
struct ge_jpeg2000_decoder {
    struct ge_lane lane;
    void *library, *state, *stream, *params; /* nvJPEG2000's handles */
    void *on_device, *pinned;                /* a tile's pixels */
    size_t bytes;                            /* of each of those */
};

/* Loads the library on the first call. */
bool ge_jpeg2000_installed(void);

/* Returns whether the tile's pixels are there. `device` is a CUDA device, and always the same. */
bool ge_jpeg2000_decode(struct ge_jpeg2000_decoder *decoder, const struct ge_device *device,
                        const struct ge_jpeg2000_tile *tile);

/* Leaves it zeroed. */
void ge_jpeg2000_close(struct ge_jpeg2000_decoder *decoder);

#endif
