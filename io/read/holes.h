/* The parts of a file that were never written, and so read as zeros. */
#ifndef GE_IO_READ_HOLES_H
#define GE_IO_READ_HOLES_H

#include "base/arena.h"

struct ge_hole {
    uint64_t start, end;
};

struct ge_holes {
    size_t count;
    const struct ge_hole *at; /* in order, and apart */
    uint64_t granule;         /* the file system pads what was written to a multiple of this */
    bool preallocated;        /* some have their space on the disk, as no sparse copy's do */
};

/* A file system that cannot tell has none. Returns false if memory ran out. */
bool ge_holes_find(struct ge_holes *holes, int fd, uint64_t size, struct ge_arena *arena);

/* The first that overlaps these bytes, or NULL. */
const struct ge_hole *ge_hole_in(const struct ge_holes *holes, uint64_t offset, uint64_t size);

#endif
