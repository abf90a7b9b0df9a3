/* Decides where in a COG each block goes, before the sizes of the others are known.
 *
 *     | header | ... | level 2 |    <- level 1 ->    |        <- level 0 ->
 *
 * Levels must lie coarsest first, but the blocks of one level may lie in any order. So each level
 * is an extent that starts beyond a generous forecast of the coarser ones. As their true sizes come
 * in, the forecast shrinks and the extent grows down into the freed space; otherwise it grows up.
 * Blocks that might pass the level's end wait in memory while they can, to plug the last gap. Only
 * if that is not enough, as when a huge scene ends in a wide collar, does settling move some.
 *
 * This does no I/O and takes no lock. */
#ifndef GE_IO_WRITE_LAYOUT_H
#define GE_IO_WRITE_LAYOUT_H

#include "io/write/grid.h"

#define GE_NO_BLOCK (-1)

struct ge_placement {
    uint64_t offset; /* 0 until the block is placed */
    uint32_t size;   /* 0 until the block comes */
    int next;        /* the next block in the queue of those that wait */
};

struct ge_cog_layout {
    const struct ge_grid *grid;
    struct ge_placement *placements; /* for each block */
    uint64_t start;                  /* the end of the header */
    size_t memory;
    size_t waiting;      /* bytes of the blocks that wait */
    size_t sample_bytes; /* nothing is placed until more than this has come */
    double worst_ratio;  /* of encoded to raw size */
    double bytes;        /* of the blocks that have come */
    double dense;        /* the sum of size x ratio, in which empty blocks hardly count */
    struct ge_extent {
        uint64_t lo, hi;
        uint64_t bytes; /* of the level's blocks that have come */
        double raw_left;
        int head, tail; /* of the queue */
    } extent[GE_MAX_LEVELS];
};

/* `worst` is the most that all blocks can take. Returns false without memory. */
bool ge_layout_init(struct ge_cog_layout *layout, const struct ge_grid *grid, uint64_t start,
                    uint64_t worst, size_t memory);
void ge_layout_free(struct ge_cog_layout *layout);

/* A block has come. Returns its offset, or 0 if it must be handed to ge_layout_hold(). */
uint64_t ge_layout_place(struct ge_cog_layout *layout, int index, uint32_t size);
void ge_layout_hold(struct ge_cog_layout *layout, int index);

/* A block that need wait no longer, or GE_NO_BLOCK. If it was given no offset, there is room for
 * it neither in the file nor in memory, and it must be kept elsewhere until the end. */
int ge_layout_next(struct ge_cog_layout *layout);

/* Once all have come: fills in every block's final offset, leaving under 3% of the file unused.
 * Returns the size of the file, or 0 without memory. */
uint64_t ge_layout_settle(const struct ge_cog_layout *layout, uint64_t *offsets);

#endif
