/* The geometry that all stores share. */
#include "scheduler/store/store.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define LINE 64 /* bytes in a line of the cache */

size_t ge_chunk_bytes(const struct ge_scene *scene)
{
    int64_t most = 0;
    for (int i = 0; i < ge_scene_parts(scene); i++) {
        struct ge_part part = ge_scene_part(scene, i);
        most = GE_MAX(most, ge_rect_area(ge_part_chunk_room(&part)) * part.chunk_planes);
    }
    return GE_ROUND_UP((size_t)most * ge_type_size(scene->type), 64);
}

int64_t ge_chunk_count(const struct ge_scene *scene)
{
    struct ge_store shape = ge_scene_shape(scene);
    return ge_store_chunks(&shape,
                           &(struct ge_patch){.rect = GE_ALL_PIXELS, .planes = shape.planes});
}

int64_t ge_stored_samples(const struct ge_scene *scene)
{
    int64_t samples = 0;
    for (int i = 0; i < ge_scene_parts(scene); i++) {
        struct ge_part part = ge_scene_part(scene, i);
        samples += ge_rect_area(part.rect) * part.planes;
    }
    return samples;
}

size_t ge_touched_bytes(const struct ge_scene *scene, int width, int height)
{
    int64_t chunks = 0;
    for (int i = 0; i < ge_scene_parts(scene); i++) {
        struct ge_part part = ge_scene_part(scene, i);
        struct ge_rect all = ge_rect_cover(part.rect, part.chunk_w, part.chunk_h);
        struct ge_rect some = {0, 0, width, height};
        if (scene->placement)
            some = ge_placement_most(&scene->placement[part.plane], width, height);
        chunks += (int64_t)GE_MIN(some.w / part.chunk_w + 2, all.w) *
                  GE_MIN(some.h / part.chunk_h + 2, all.h) * ge_part_layers(&part);
    }
    return (size_t)chunks * ge_chunk_bytes(scene);
}

struct ge_store ge_scene_shape(const struct ge_scene *scene)
{
    return (struct ge_store){scene->width,
                             scene->height,
                             ge_scene_planes(scene),
                             scene->type,
                             scene->chunk_w,
                             scene->chunk_h,
                             .chunk_planes = scene->chunk_planes,
                             .parts = scene->parts,
                             .part = scene->part};
}

int ge_decode_chunk(void *source, const struct ge_patch *chunk, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_part part = ge_scene_part(scene, 0);
    int layer = 0;
    for (int next = 1; chunk->plane >= part.plane + part.planes; next++) {
        layer += ge_part_layers(&part);
        part = ge_scene_part(scene, next);
    }
    return ge_source_read(source, chunk->rect.x / part.chunk_w, chunk->rect.y / part.chunk_h,
                          layer + (chunk->plane - part.plane) / part.chunk_planes, chunk->data,
                          err);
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

static struct ge_part part_of(const struct ge_store *store, int index)
{
    struct ge_part whole = {0,
                            store->planes,
                            {0, 0, store->width, store->height},
                            store->chunk_w,
                            store->chunk_h,
                            store->chunk_planes};
    return store->parts ? store->part[index] : whole;
}

/* Some of a part's chunks. */
struct chunk_range {
    struct ge_rect cells;
    int layer;
    int64_t count;
};

static struct chunk_range range_of(const struct ge_part *part, struct ge_rect rect, int plane,
                                   int planes)
{
    int first = GE_MAX(plane - part->plane, 0);
    int end = GE_MIN(plane + planes - part->plane, part->planes);
    rect = ge_rect_clip(rect, part->rect);
    struct chunk_range range = {ge_rect_cover(rect, part->chunk_w, part->chunk_h),
                                first / part->chunk_planes, 0};
    if (first < end && !ge_rect_empty(rect))
        range.count =
            (GE_DIV_UP(end, part->chunk_planes) - range.layer) * ge_rect_area(range.cells);
    return range;
}

int64_t ge_store_chunks(const struct ge_store *store, const struct ge_patch *patch)
{
    struct ge_rect rect = store->unplaced ? GE_ALL_PIXELS : patch->rect;
    const struct ge_store *own = store->unplaced ? store->unplaced : store;
    int64_t count = 0;
    for (int i = 0; i < GE_MAX(own->parts, 1); i++) {
        struct ge_part part = part_of(own, i);
        count += range_of(&part, rect, patch->plane, patch->planes).count;
    }
    return count;
}

int64_t ge_store_chunk(const struct ge_store *store, const struct ge_patch *patch, int64_t index,
                       struct ge_patch *chunk)
{
    struct ge_rect rect = store->unplaced ? GE_ALL_PIXELS : patch->rect;
    const struct ge_store *own = store->unplaced ? store->unplaced : store;
    struct ge_part part;
    struct chunk_range some, all;
    int64_t before = 0;
    for (int i = 0;; i++, index -= some.count, before += all.count) {
        part = part_of(own, i);
        some = range_of(&part, rect, patch->plane, patch->planes);
        all = range_of(&part, part.rect, part.plane, part.planes);
        if (index < some.count)
            break;
    }
    struct ge_rect cover = some.cells, room = ge_part_chunk_room(&part);
    int column = cover.x + (int)(index % cover.w), row = cover.y + (int)(index / cover.w % cover.h);
    int layer = some.layer + (int)(index / ge_rect_area(cover));
    *chunk = (struct ge_patch){
        .rect = ge_part_chunk(&part, column, row),
        .plane = part.plane + layer * part.chunk_planes,
        .planes = GE_MIN(part.chunk_planes, part.planes - layer * part.chunk_planes),
        .pitch = (size_t)room.w,
        .stride = (size_t)ge_rect_area(room),
    };
    if (store->unplaced)
        chunk->rect = ge_store_footprint(store, chunk);
    return before + ((int64_t)layer * all.cells.h + row - all.cells.y) * all.cells.w + column -
           all.cells.x;
}

/* The samples at a file's edge also stand for what lies beyond it. */
static int border_pixel(const struct ge_axis *axis, int sample, int pixels)
{
    return sample == axis->first ? 0
           : sample == axis->end ? pixels
                                 : ge_axis_first_pixel(axis, sample, pixels);
}

struct ge_rect ge_store_footprint(const struct ge_store *store, const struct ge_patch *chunk)
{
    const struct ge_placement *placement = &store->placement[chunk->plane];
    struct ge_rect rect = chunk->rect;
    int x = border_pixel(&placement->x, rect.x, store->width);
    int y = border_pixel(&placement->y, rect.y, store->height);
    return (struct ge_rect){x, y, border_pixel(&placement->x, rect.x + rect.w, store->width) - x,
                            border_pixel(&placement->y, rect.y + rect.h, store->height) - y};
}
