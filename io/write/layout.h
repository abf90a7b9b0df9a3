/* Decides where in a TIFF each block goes, before the sizes of the others are known.
 *
 * A segment is one plane, or the mask, of one level. The file holds the segments in the grid's
 * order, each with its blocks in row order and end to end, so its bytes depend only on the blocks.
 *
 *     staged:  | header | level 2   | level 1      ...    | level 0               ...        |
 *     settled: | header | level 2 | level 1     | level 0              |
 *
 * Where a segment starts is known only when all before it are complete. So each is first staged
 * beyond the most that those can take, and the gaps are closed at the end. A block that comes
 * before its predecessor waits for it. An output that is not staged waits whole.
 *
 * This does no I/O and takes no lock. */
#ifndef GE_IO_WRITE_LAYOUT_H
#define GE_IO_WRITE_LAYOUT_H

#include "io/write/grid.h"

#define GE_NO_BLOCK (-1)

/* As in GDAL's COGs, a block is led by its size and trailed by a copy of its last four bytes.
 * Offsets and sizes here include both. */
#define GE_FRAME ((size_t)4)

/* Large segments start on a multiple of this, so that a file system can cut out the gaps. */
#define GE_SEGMENT_ALIGNMENT (4 * GE_KIB)

struct ge_block_place {
    uint64_t offset; /* 0 until the block is placed */
    uint32_t size;   /* 0 until the block is placed or held */
    int next;        /* the next block in the queue of those that are due */
};

struct ge_segment {
    int first, count;         /* its blocks */
    int placed;               /* how many of them have offsets */
    uint64_t size;            /* of the blocks that have come */
    uint64_t staged, settled; /* its start while it is written, and in the end */
    uint64_t end;             /* of the blocks that have offsets */
};

struct ge_cog_layout {
    const struct ge_grid *grid;
    bool fixed;  /* blocks are uncompressed, so every offset is known from the start */
    bool staged; /* blocks get offsets as they come; set it, if at all, before the first */
    uint64_t start, staged_end; /* the end of the header, and the furthest that staging can reach */
    struct ge_block_place *placements; /* for each block */
    int segment_count;
    struct ge_segment *segments;
    int first_due, last_due; /* the queue of held blocks that now have offsets */
};

/* The most that a block can take. */
size_t ge_layout_bound(const struct ge_grid *grid, enum ge_compress compress, int index);

/* The most that all blocks can take. */
uint64_t ge_layout_most(const struct ge_grid *grid, enum ge_compress compress);

/* Returns false without memory. */
bool ge_layout_init(struct ge_cog_layout *layout, const struct ge_grid *grid,
                    enum ge_compress compress, uint64_t start);
void ge_layout_free(struct ge_cog_layout *layout);

/* A block has come. Returns its offset, or 0 if it must be kept and given to ge_layout_hold(). */
uint64_t ge_layout_place(struct ge_cog_layout *layout, int index, uint32_t size);
void ge_layout_hold(struct ge_cog_layout *layout, int index, uint32_t size);

/* Takes a held block that now has an offset, or returns GE_NO_BLOCK. */
int ge_layout_take_due(struct ge_cog_layout *layout);

/* Once all have come and none is due: gives each segment its settled start and each block its
 * final offset, and returns the size of the file. Blocks that were not staged become due. */
uint64_t ge_layout_settle(struct ge_cog_layout *layout);

#endif
