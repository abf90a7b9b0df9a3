/* Many small allocations that are freed together. */
#ifndef GE_BASE_ARENA_H
#define GE_BASE_ARENA_H

#include "base/common.h"

/* Zero it to start. */
struct ge_arena {
    struct ge_arena_chunk *chunk;
    bool failed; /* some allocation has returned NULL */
};

/* Zeroed, and aligned for any type. */
void *ge_arena_alloc(struct ge_arena *arena, size_t size);

/* A NUL-terminated copy. */
char *ge_arena_copy(struct ge_arena *arena, const char *bytes, size_t length);

void ge_arena_free(struct ge_arena *arena);

#endif
