/* Despeckle on OpenCL: the shapes of its groups, for the host and the kernels. */
#ifndef GE_KERNELS_DESPECKLE_OPENCL_H
#define GE_KERNELS_DESPECKLE_OPENCL_H

#include "kernels/despeckle/despeckle.h"
#include "kernels/opencl/pieces.h"

/* The pixels of a group. For the rough mean, an item has four columns of a few rows. */
#define GE_DESPECKLE_ROUGH_W 128
#define GE_DESPECKLE_ROUGH_H 16
#define GE_DESPECKLE_ROUGH_ROWS 4

/* For the last mean, it has four pixels of a row at a time. This takes 30 KiB of local memory. */
#define GE_DESPECKLE_TILE_W 64
#define GE_DESPECKLE_TILE_H 32
#define GE_DESPECKLE_ITEMS_Y 16

#endif
