#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ge_arena_chunk {
    struct ge_arena_chunk *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void *ge_arena_alloc(struct ge_arena *arena, size_t size)
{
    size = GE_ROUND_UP(size, alignof(max_align_t));
    struct ge_arena_chunk *chunk = arena->chunk;
    if (!chunk || size > chunk->size - chunk->used) {
        size_t room = GE_MAX(size, 4 * GE_KIB);
        chunk = calloc(1, sizeof *chunk + room);
        if (!chunk) {
            arena->failed = true;
            return NULL;
        }
        chunk->older = arena->chunk;
        chunk->size = room;
        arena->chunk = chunk;
    }
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}

void *ge_arena_copy(struct ge_arena *arena, const void *bytes, size_t length)
{
    void *copy = ge_arena_alloc(arena, length + 1);
    return copy && length ? memcpy(copy, bytes, length) : copy;
}

char *ge_arena_text(struct ge_arena *arena, const char *text)
{
    return ge_arena_copy(arena, text, strlen(text));
}

char *ge_arena_printf(struct ge_arena *arena, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    size_t size = (size_t)GE_MAX(length, 0) + 1;
    char *text = ge_arena_alloc(arena, size);
    if (text)
        vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return text;
}

void ge_arena_free(struct ge_arena *arena)
{
    while (arena->chunk) {
        struct ge_arena_chunk *older = arena->chunk->older;
        free(arena->chunk);
        arena->chunk = older;
    }
}
