/* High-boost on OpenCL: how a call is cut into blocks, which the host and the kernels both know. */
#ifndef GE_KERNELS_HIGHBOOST_OPENCL_H
#define GE_KERNELS_HIGHBOOST_OPENCL_H

#include "kernels/highboost/highboost.h"

/* A group transforms this many points, as whole rows or columns of a block. */
#define GE_BOOST_GROUP_POINTS GE_BOOST_MOST_SIZE

/* The bands of a call, each with its margins, are stacked, so that low bands share blocks. Blocks
 * overlap by two margins, and count row by row. */
struct ge_boost_stack {
    int size;   /* of a block */
    int margin; /* the radius, rounded up so that rows start at whole sectors of memory */
    int period; /* the rows of a band with its margins */
    int across, blocks;
};

GE_INLINE int ge_boost_stride(struct ge_boost_stack stack)
{
    return stack.size - 2 * stack.margin;
}

/* The groups that take a block. */
GE_INLINE int ge_boost_groups(int size)
{
    return size * size / GE_BOOST_GROUP_POINTS;
}

/* At the start of scratch memory. The flags of each pair of blocks follow it, as an int. The first
 * kernel of each call fills both. */
struct ge_boost_start {
    float roots[GE_BOOST_MOST_SIZE][2]; /* exp(-i pi k / n) at n + k, for each power of two n */
    int has_outlier;
};

#endif
