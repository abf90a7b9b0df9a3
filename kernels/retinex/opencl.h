/* The shapes in which retinex's OpenCL kernels take their work. */
#ifndef GE_KERNELS_RETINEX_OPENCL_H
#define GE_KERNELS_RETINEX_OPENCL_H

/* A sweep's group, and an item's rows of four columns. More rows waste less on the halo, but twelve
 * would not leave a GPU registers for two groups, nor fit 32 KiB of local memory. They are even. */
#define GE_RETINEX_ACROSS 32
#define GE_RETINEX_DOWN 8
#define GE_RETINEX_ROWS 10

#define GE_RETINEX_TILE_WIDTH (4 * GE_RETINEX_ACROSS)
#define GE_RETINEX_TILE_HEIGHT (GE_RETINEX_ROWS * GE_RETINEX_DOWN)

#define GE_RETINEX_APEX_CELLS 256

#endif
