/* The geometry that all stores share. */
#include "scheduler/store/store.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define LINE 64 /* bytes in a line of the cache */

size_t ge_chunk_bytes(const struct ge_scene *scene)
{
    size_t samples = (size_t)scene->chunk_w * (size_t)scene->chunk_h * (size_t)scene->chunk_planes;
    return GE_ROUND_UP(samples * ge_type_size(scene->type), 64);
}

int64_t ge_chunk_count(const struct ge_scene *scene)
{
    struct ge_rect all = {0, 0, scene->width, scene->height};
    return ge_rect_area(ge_rect_cover(all, scene->chunk_w, scene->chunk_h)) *
           GE_DIV_UP(ge_scene_planes(scene), scene->chunk_planes);
}

struct ge_store ge_scene_shape(const struct ge_scene *scene)
{
    return (struct ge_store){scene->width,
                             scene->height,
                             ge_scene_planes(scene),
                             scene->type,
                             scene->chunk_w,
                             scene->chunk_h,
                             .chunk_planes = scene->chunk_planes};
}

int ge_decode_chunk(void *source, const struct ge_patch *chunk, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(source);
    return ge_source_read(source, chunk->rect.x / scene->chunk_w, chunk->rect.y / scene->chunk_h,
                          chunk->plane / scene->chunk_planes, chunk->data, err);
}

void ge_store_close(struct ge_store *store)
{
    if (store)
        store->close(store);
}

static int step_of(const struct ge_patch *patch)
{
    return GE_MAX(patch->step, 1);
}

static struct ge_rect shared_cells(const struct ge_patch *patch, const struct ge_patch *other)
{
    return ge_rect_cells(ge_rect_clip(patch->rect, other->rect), step_of(patch));
}

bool ge_patch_needs(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    return !ge_rect_empty(shared_cells(patch, chunk));
}

/* Inlined for each size, so that the copies become plain moves. */
static inline void pick(char *to, const char *from, size_t count, size_t step, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * step * size, size);
}

/* An ordinary store first fetches its line from memory, and short rows far apart hide that from
 * the processor's prefetcher. These stores fetch nothing. */
static void stream_row(char *to, const char *from, size_t bytes)
{
#ifdef __SSE2__
    size_t head = GE_MIN(-(uintptr_t)to % LINE, bytes);
    memcpy(to, from, head);
    for (to += head, from += head, bytes -= head; bytes >= LINE; bytes -= LINE) {
        __builtin_prefetch(from + 32 * (ptrdiff_t)LINE);
        for (int i = 0; i < LINE / 16; i++, to += 16, from += 16)
            _mm_stream_si128((__m128i *)to, _mm_loadu_si128((const __m128i *)from));
    }
#endif
    memcpy(to, from, bytes);
}

static void finish_streaming(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

static void copy_row(char *to, const char *from, size_t count, size_t step, size_t size,
                     bool stream)
{
    if (step == 1 && stream)
        stream_row(to, from, count * size);
    else if (step == 1)
        memcpy(to, from, count * size);
    else if (size == 1)
        pick(to, from, count, step, 1);
    else if (size == 2)
        pick(to, from, count, step, 2);
    else
        pick(to, from, count, step, 4);
}

void ge_patch_copy(const struct ge_patch *to, const struct ge_patch *from, enum ge_type type)
{
    if (to->visit) {
        to->visit(to, from);
        return;
    }
    size_t size = ge_type_size(type);
    int step = step_of(to), end = GE_MIN(to->plane + to->planes, from->plane + from->planes);
    struct ge_rect cells = shared_cells(to, from), all = ge_rect_cells(to->rect, step);
    for (int plane = GE_MAX(to->plane, from->plane); plane < end; plane++) {
        size_t to_at = (size_t)(plane - to->plane) * to->stride + (size_t)(cells.x - all.x);
        size_t from_at =
            (size_t)(plane - from->plane) * from->stride + (size_t)(cells.x * step - from->rect.x);
        for (int y = cells.y; y < cells.y + cells.h && cells.w > 0; y++)
            copy_row((char *)to->data + size * (to_at + (size_t)(y - all.y) * to->pitch),
                     (const char *)from->data +
                         size * (from_at + (size_t)(y * step - from->rect.y) * from->pitch),
                     (size_t)cells.w, (size_t)step, size, to->for_device);
    }
    if (to->for_device)
        finish_streaming();
}

int64_t ge_store_chunks(const struct ge_store *store, const struct ge_patch *patch)
{
    if (patch->planes == 0)
        return 0;
    int layers = GE_DIV_UP(patch->plane + patch->planes, store->chunk_planes) -
                 patch->plane / store->chunk_planes;
    return layers * ge_rect_area(ge_rect_cover(patch->rect, store->chunk_w, store->chunk_h));
}

int64_t ge_store_chunk(const struct ge_store *store, const struct ge_patch *patch, int64_t index,
                       struct ge_patch *chunk)
{
    struct ge_rect cover = ge_rect_cover(patch->rect, store->chunk_w, store->chunk_h);
    int column = cover.x + (int)(index % cover.w), row = cover.y + (int)(index / cover.w % cover.h);
    int layer = patch->plane / store->chunk_planes + (int)(index / ge_rect_area(cover));
    struct ge_rect rect = {column * store->chunk_w, row * store->chunk_h, store->chunk_w,
                           store->chunk_h};
    *chunk = (struct ge_patch){
        .rect = ge_rect_clip(rect, (struct ge_rect){0, 0, store->width, store->height}),
        .plane = layer * store->chunk_planes,
        .planes = GE_MIN(store->chunk_planes, store->planes - layer * store->chunk_planes),
        .pitch = (size_t)store->chunk_w,
        .stride = (size_t)ge_rect_area(rect),
    };
    int64_t rows = GE_DIV_UP(store->height, store->chunk_h);
    return (layer * rows + row) * GE_DIV_UP(store->width, store->chunk_w) + column;
}
