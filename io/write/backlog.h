/* Room for blocks that cannot be written yet: in memory, and beyond that in a scratch file. Blocks
 * leave in about the order in which they came, so room is reused a slab at a time. The same pages
 * then serve a whole output, where malloc() would fault in fresh ones.
 *
 * Only copying in and out is thread-safe. */
#ifndef GE_IO_WRITE_BACKLOG_H
#define GE_IO_WRITE_BACKLOG_H

#include "base/common.h"

struct ge_backlog {
    size_t slab_bytes;
    uint8_t *memory;
    bool owns_memory;
    int scratch; /* -1 until it is needed */
    struct ge_slabs {
        int count, limit;
        int *blocks; /* for each slab, how many lie in it */
        int current; /* the slab that is being filled */
        size_t used; /* bytes of that one */
    } in_memory, in_scratch;
};

struct ge_backlog_slot {
    uint64_t offset;
    bool spilled; /* it is in the scratch file */
};

/* `buffer` has `memory` bytes, or is NULL. No block may be larger than a slab. Returns false
 * without memory, and must still be closed. */
bool ge_backlog_open(struct ge_backlog *backlog, void *buffer, size_t memory, size_t slab_bytes);
void ge_backlog_close(struct ge_backlog *backlog);

/* Returns whether memory has room. */
bool ge_backlog_reserve(struct ge_backlog *backlog, size_t size, struct ge_backlog_slot *slot);

/* This and the next two return 0, or -1 with errno set. */
int ge_backlog_reserve_scratch(struct ge_backlog *backlog, const char *folder, size_t size,
                               struct ge_backlog_slot *slot);
int ge_backlog_store(const struct ge_backlog *backlog, struct ge_backlog_slot slot,
                     const void *data, size_t size);

/* Points `data` at the block. A spilled one is read into memory that the caller frees. */
int ge_backlog_load(const struct ge_backlog *backlog, struct ge_backlog_slot slot, size_t size,
                    const uint8_t **data);

void ge_backlog_release(struct ge_backlog *backlog, struct ge_backlog_slot slot);

#endif
