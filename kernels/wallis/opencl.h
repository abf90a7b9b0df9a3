/* The sizes that the host and the kernels of wallis agree on, for OpenCL. */
#ifndef GE_KERNELS_WALLIS_OPENCL_H
#define GE_KERNELS_WALLIS_OPENCL_H

#include "kernels/wallis/tables.h"

#define GE_CELL_ITEMS 128                 /* of a group that sums cells */
#define GE_CELL_STRIP (4 * GE_CELL_ITEMS) /* the columns that they take at once */
#define GE_CELL_PLACES 640                /* columns with padding: six planes fit in 32 KiB */

#define GE_RUN_ITEMS 256   /* of a group that makes nodes from runs */
#define GE_RUN_PLACES 1024 /* its nodes with padding, enough for the longest run */

/* That an item filters: more would take too many registers. */
#define GE_ITEM_ROWS(joint, aligned) (!(joint) && (aligned) ? 4 : 2)

#endif
