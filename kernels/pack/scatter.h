/* From a tile of floats straight into an array, with the arithmetic of packing. */
#ifndef GE_KERNELS_PACK_SCATTER_H
#define GE_KERNELS_PACK_SCATTER_H

#include "base/strided.h"
#include "kernels/pack/pack.h"

/* Stores pack->samples, which are of level 0, in an array of the whole scene on the same device.
 * pack->out gets only their struct ge_counts. On the host, the mask is left to ge_scatter_mask().
 */
void ge_scatter_cpu(const struct ge_pack *pack, const struct ge_array *array);

/* For a tile that was packed into raw blocks of one band each: copies those into a host's array. */
void ge_scatter_blocks(const struct ge_block_format *format, const struct ge_block *blocks,
                       int count, const struct ge_array *array);

/* Marks the NaNs of bands from `band` on in the array's mask, on the host. */
void ge_scatter_mask(const struct ge_image *samples, int band, const struct ge_array *array);

#endif
