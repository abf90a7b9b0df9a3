/* The shapes in which msr's OpenCL kernels take their work. */
#ifndef GE_KERNELS_MSR_OPENCL_H
#define GE_KERNELS_MSR_OPENCL_H

/* From samples to level 2: a group's items, and the nodes that each makes down a column. The items
 * at either end of a row only lend their samples. */
#define GE_MSR_SHRINK_ACROSS 64
#define GE_MSR_SHRINK_DOWN 2
#define GE_MSR_SHRINK_NODES 4

/* The nodes that a group blurs. An item makes eight, and local memory bounds the height. */
#define GE_MSR_TILE_WIDTH 128
#define GE_MSR_TILE_HEIGHT 16

#endif
