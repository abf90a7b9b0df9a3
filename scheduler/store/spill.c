/* A scene that one pass writes and later ones read, kept raw in square chunks. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "scheduler/store/store.h"

#define CHUNK 256 /* divides every tile, so writers never share a chunk's row */

struct spill {
    struct ge_store store;
    char *memory; /* or NULL, for `fd` */
    int fd;
    const char *folder;
    struct ge_part parts[];
};

static size_t chunk_bytes(const struct ge_store *shape)
{
    int width = shape->parts ? CHUNK : shape->width, height = shape->parts ? CHUNK : shape->height;
    return (size_t)GE_MIN(width, CHUNK) * (size_t)GE_MIN(height, CHUNK) * ge_type_size(shape->type);
}

size_t ge_spill_bytes(const struct ge_store *shape)
{
    size_t chunks =
        (size_t)GE_DIV_UP(shape->width, CHUNK) * (size_t)GE_DIV_UP(shape->height, CHUNK);
    return chunks * (size_t)shape->planes * chunk_bytes(shape);
}

static int fail_file(const struct spill *spill, struct ge_error *err)
{
    return ge_fail_errno(err, GE_ERR_IO,
                         "%s: scratch file (raise engine.memory or set engine.scratch_dir)",
                         spill->folder);
}

/* Moves the part of a chunk that the patch covers between the file and `chunk->data`. */
static int move_rows(const struct spill *spill, const struct ge_patch *patch,
                     const struct ge_patch *chunk, uint64_t offset, bool writing)
{
    size_t size = ge_type_size(spill->store.type), row_bytes = chunk->pitch * size;
    struct ge_rect part = ge_rect_clip(patch->rect, chunk->rect);
    size_t at =
        (size_t)(part.y - chunk->rect.y) * row_bytes + (size_t)(part.x - chunk->rect.x) * size;
    size_t used = (size_t)part.w * size, span = (size_t)(part.h - 1) * row_bytes + used;
    char *data = chunk->data;
    if (!writing)
        return ge_pread_all(spill->fd, data + at, span, offset + at);
    if (part.w == chunk->rect.w)
        return ge_pwrite_all(spill->fd, data + at, span, offset + at);
    for (int row = 0; row < part.h; row++, at += row_bytes)
        if (ge_pwrite_all(spill->fd, data + at, used, offset + at))
            return -1;
    return 0;
}

static int transfer(struct spill *spill, const struct ge_patch *patch, bool writing,
                    struct ge_error *err)
{
    const struct ge_store *store = &spill->store;
    size_t bytes = chunk_bytes(store);
    char *bounce = spill->memory ? NULL : calloc(1, bytes);
    if (!spill->memory && !bounce)
        return ge_fail_memory(err);
    int status = 0;
    for (int64_t i = 0, count = ge_store_chunks(store, patch); i < count && !status; i++) {
        struct ge_patch chunk;
        uint64_t offset = (uint64_t)ge_store_chunk(store, patch, i, &chunk) * bytes;
        chunk.data = bounce ? bounce : spill->memory + offset;
        if (!ge_patch_needs(patch, &chunk))
            continue;
        if (writing)
            ge_patch_copy(&chunk, patch, store->type);
        if (bounce && move_rows(spill, patch, &chunk, offset, writing))
            status = fail_file(spill, err);
        else if (!writing)
            ge_patch_copy(patch, &chunk, store->type);
    }
    free(bounce);
    return status;
}

static int spill_read(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    return transfer((struct spill *)store, patch, false, err);
}

static int spill_write(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    return transfer((struct spill *)store, patch, true, err);
}

static void spill_close(struct ge_store *store)
{
    struct spill *spill = (struct spill *)store;
    if (spill->fd >= 0)
        close(spill->fd);
    free(spill);
}

int ge_spill_open(struct ge_store **store, const struct ge_store *shape, void *memory,
                  const char *folder, struct ge_error *err)
{
    struct spill *spill = malloc(sizeof *spill + sizeof *spill->parts * (size_t)shape->parts);
    if (!spill)
        return ge_fail_memory(err);
    *spill = (struct spill){
        .store = {shape->width, shape->height, shape->planes, shape->type,
                  GE_MIN(shape->width, CHUNK), GE_MIN(shape->height, CHUNK), 1, spill_read,
                  spill_write, spill_close, .parts = shape->parts, .part = spill->parts},
        .memory = memory,
        .fd = memory ? -1 : ge_scratch_file(folder),
        .folder = folder,
    };
    for (int i = 0; i < shape->parts; i++) {
        const struct ge_part *part = &shape->part[i];
        spill->parts[i] = (struct ge_part){part->plane, part->planes, part->rect, CHUNK, CHUNK, 1};
    }
    if (!memory && spill->fd < 0) {
        int status = fail_file(spill, err);
        free(spill);
        return status;
    }
    *store = &spill->store;
    return 0;
}
