#include "io/write/backlog.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/pages.h"

bool ge_backlog_open(struct ge_backlog *backlog, void *buffer, size_t memory, size_t slab_bytes)
{
    int slabs = (int)(memory / slab_bytes);
    *backlog = (struct ge_backlog){
        .slab_bytes = slab_bytes,
        .memory = buffer || !slabs ? buffer : ge_pages_alloc((size_t)slabs * slab_bytes),
        .owns_memory = !buffer,
        .scratch = -1,
        .in_memory.limit = slabs,
        .in_scratch.limit = INT_MAX,
    };
    return backlog->memory || !slabs;
}

void ge_backlog_close(struct ge_backlog *backlog)
{
    if (backlog->memory && backlog->owns_memory)
        ge_pages_free(backlog->memory, (size_t)backlog->in_memory.limit * backlog->slab_bytes);
    if (backlog->scratch >= 0)
        close(backlog->scratch);
    free(backlog->in_memory.blocks);
    free(backlog->in_scratch.blocks);
}

/* The first empty slab is taken, so that no more pages are touched than need be. */
static bool reserve(struct ge_slabs *slabs, size_t slab_bytes, size_t size, uint64_t *offset)
{
    if (!slabs->count || slabs->used + size > slab_bytes) {
        int empty = 0;
        while (empty < slabs->count && slabs->blocks[empty])
            empty++;
        if (empty == slabs->count) {
            int *blocks =
                empty < slabs->limit ? ge_grow(slabs->blocks, empty, sizeof *blocks) : NULL;
            if (!blocks)
                return false;
            slabs->blocks = blocks;
            slabs->blocks[slabs->count++] = 0;
        }
        slabs->current = empty;
        slabs->used = 0;
    }
    *offset = (uint64_t)slabs->current * slab_bytes + slabs->used;
    slabs->used += size;
    slabs->blocks[slabs->current]++;
    return true;
}

bool ge_backlog_reserve(struct ge_backlog *backlog, size_t size, struct ge_backlog_slot *slot)
{
    slot->spilled = false;
    return reserve(&backlog->in_memory, backlog->slab_bytes, size, &slot->offset);
}

int ge_backlog_reserve_scratch(struct ge_backlog *backlog, const char *folder, size_t size,
                               struct ge_backlog_slot *slot)
{
    if (backlog->scratch < 0 && (backlog->scratch = ge_scratch_file(folder)) < 0)
        return -1;
    slot->spilled = true;
    return reserve(&backlog->in_scratch, backlog->slab_bytes, size, &slot->offset) ? 0 : -1;
}

int ge_backlog_store(const struct ge_backlog *backlog, struct ge_backlog_slot slot,
                     const void *data, size_t size)
{
    if (slot.spilled)
        return ge_pwrite_all(backlog->scratch, data, size, slot.offset);
    memcpy(backlog->memory + slot.offset, data, size);
    return 0;
}

int ge_backlog_load(const struct ge_backlog *backlog, struct ge_backlog_slot slot, size_t size,
                    const uint8_t **data)
{
    if (!slot.spilled) {
        *data = backlog->memory + slot.offset;
        return 0;
    }
    uint8_t *copy = malloc(size);
    *data = copy;
    return copy ? ge_pread_all(backlog->scratch, copy, size, slot.offset) : -1;
}

void ge_backlog_release(struct ge_backlog *backlog, struct ge_backlog_slot slot)
{
    (slot.spilled ? &backlog->in_scratch : &backlog->in_memory)
        ->blocks[slot.offset / backlog->slab_bytes]--;
}
