/* Deflate on the device. */
#ifndef GE_KERNELS_DEFLATE_CUH
#define GE_KERNELS_DEFLATE_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/pack/layout.h"
}

size_t ge_deflate_scratch(const ge_block_format &format, const ge_pack_layout &layout);

/* `raw` is device memory laid out as pack->out, with raw blocks, and is overwritten. `out` gets
 * its head, and a zlib stream and its size for each block. */
int ge_deflate(ge_lane *lane, const ge_block_format &format, const ge_pack_layout &layout,
               void *raw, void *scratch, void *out, ge_error *err);

#endif
