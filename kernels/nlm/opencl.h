/* Non-local means on OpenCL: how the work is cut up, for the host and the kernels. */
#ifndef GE_KERNELS_NLM_OPENCL_H
#define GE_KERNELS_NLM_OPENCL_H

#include "kernels/nlm/nlm.h"
#include "kernels/opencl/pieces.h"

/* The items of a group. Each has four columns, and as many rows as its registers hold: an even
 * number. These shapes take up to 31 KiB of local memory. */
#define GE_NLM_ITEMS_X 16
#define GE_NLM_ITEMS_Y 4
#define GE_NLM_ITEM_ROWS(patch) ((patch) <= 3 ? 8 : 4)

#define GE_NLM_TILE_W (4 * GE_NLM_ITEMS_X)
#define GE_NLM_TILE_H(patch) (GE_NLM_ITEM_ROWS(patch) * GE_NLM_ITEMS_Y)

/* A launch visits at most this many offsets on a side: one more than a multiple of four. */
#define GE_NLM_CHUNK 17

/* One launch's part of the search window. */
struct ge_nlm_chunk {
    struct ge_rect offsets;
    int is_first, is_last;
};

#endif
