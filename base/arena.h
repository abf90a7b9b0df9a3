/* Many small allocations that are freed together. */
#ifndef GE_BASE_ARENA_H
#define GE_BASE_ARENA_H

#include "base/common.h"

/* Zero it to start. A failed allocation gives NULL and sets `failed`, so that a parser can go on
 * and its caller check once. */
struct ge_arena {
    struct ge_arena_chunk *chunk;
    bool failed;
};

/* Zeroed, and aligned for any type. */
void *ge_arena_alloc(struct ge_arena *arena, size_t size);

/* Each of these is followed by a NUL. */
void *ge_arena_copy(struct ge_arena *arena, const void *bytes, size_t length);
char *ge_arena_text(struct ge_arena *arena, const char *text);
char *ge_arena_printf(struct ge_arena *arena, const char *format, ...) GE_PRINTF(2, 3);

void ge_arena_free(struct ge_arena *arena);

#endif
