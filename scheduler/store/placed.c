#include "scheduler/store/placed.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SLAB_W 512 /* pixels that are enlarged at a time, in the processor's cache */
#define SLAB_H 64

/* One read, of the planes that share a placement. */
struct placed_read {
    const struct ge_store *store;
    const struct ge_patch *patch;
    const struct ge_placement *placement;
};

static int passed_sample(const struct ge_axis *axis, int pixel, int reach)
{
    return pixel == INT_MAX ? INT_MAX : pixel <= 0 ? 0 : ge_axis_nearest(axis, pixel) - reach;
}

static struct ge_patch patch_under(const struct ge_placement *placement,
                                   const struct ge_patch *pixels, int reach)
{
    struct ge_image shape =
        ge_image_over(NULL, ge_placement_samples(placement, pixels->rect, reach), pixels->planes);
    return (struct ge_patch){
        .rect = shape.rect,
        .plane = pixels->plane,
        .planes = pixels->planes,
        .pitch = (size_t)shape.pitch,
        .stride = (size_t)shape.plane,
        .for_device = pixels->for_device,
        .passed = {passed_sample(&placement->x, pixels->passed.x, reach),
                   passed_sample(&placement->y, pixels->passed.y, reach), pixels->passed.plane},
    };
}

struct ge_patch ge_unplaced_patch(const struct ge_placement *placement,
                                  const struct ge_patch *pixels)
{
    return patch_under(placement, pixels, ge_placement_reach(placement));
}

struct ge_bounds ge_resampling_limits(const struct ge_scene *scene, enum ge_transform transform)
{
    enum ge_type type = scene->sample_type;
    if (transform == GE_TRANSFORM_NONE && type != GE_FLOAT32)
        return (struct ge_bounds){ge_type_min(type), ge_type_max(type)};
    return (struct ge_bounds){transform == GE_TRANSFORM_SQRT ? 0 : -FLT_MAX, FLT_MAX};
}

/* Inlined for each size, so that the copies become plain moves. */
static inline void repeat(char *to, const char *from, const int *columns, int count, size_t size)
{
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(to + i * size, from + (size_t)columns[i] * size, size);
}

static void pick_columns(char *to, const char *from, const int *columns, int count, size_t size)
{
    if (size == 1)
        repeat(to, from, columns, count, 1);
    else if (size == 2)
        repeat(to, from, columns, count, 2);
    else
        repeat(to, from, columns, count, 4);
}

static void enlarge(const struct ge_patch *slab, const struct ge_patch *chunk, const int *columns,
                    const struct ge_axis *down, enum ge_type type)
{
    size_t size = ge_type_size(type);
    struct ge_rect rect = slab->rect;
    for (int y = rect.y, last = -1; y < rect.y + rect.h; y++) {
        int row = ge_axis_clamp(down, ge_axis_nearest(down, y));
        const char *from = ge_patch_at(chunk, type, slab->plane, chunk->rect.x, row);
        char *to = ge_patch_at(slab, type, slab->plane, rect.x, y);
        if (row == last)
            memcpy(to, to - slab->pitch * size, (size_t)rect.w * size);
        else
            pick_columns(to, from, columns, rect.w, size);
        last = row;
    }
}

static void hand_on_enlarged(const struct placed_read *read, const struct ge_patch *chunk,
                             int plane, struct ge_rect area)
{
    const struct ge_axis *across = &read->placement->x;
    struct ge_patch to = *read->patch;
    if (to.visit) /* it would look for all its planes in the slab */
        to.plane = plane, to.planes = 1;
    float samples[SLAB_W * SLAB_H];
    int columns[SLAB_W];
    for (int x = area.x; x < area.x + area.w; x += SLAB_W) {
        int width = GE_MIN(SLAB_W, area.x + area.w - x);
        for (int i = 0; i < width; i++)
            columns[i] = ge_axis_clamp(across, ge_axis_nearest(across, x + i)) - chunk->rect.x;
        for (int y = area.y; y < area.y + area.h; y += SLAB_H) {
            struct ge_rect rect = {x, y, width, GE_MIN(SLAB_H, area.y + area.h - y)};
            struct ge_patch slab = {samples, rect, plane, 1, .pitch = SLAB_W};
            enlarge(&slab, chunk, columns, &read->placement->y, read->store->type);
            ge_patch_copy(&to, &slab, read->store->type);
        }
    }
}

static void hand_on(const struct ge_patch *samples, const struct ge_patch *chunk)
{
    const struct placed_read *read = samples->context;
    struct ge_patch moved = *chunk;
    moved.rect = ge_store_footprint(read->store, chunk);
    if (!read->placement->resampled) {
        ge_patch_copy(read->patch, &moved, read->store->type);
        return;
    }
    int end = GE_MIN(samples->plane + samples->planes, chunk->plane + chunk->planes);
    for (int plane = GE_MAX(samples->plane, chunk->plane); plane < end; plane++)
        hand_on_enlarged(read, chunk, plane, ge_rect_clip(moved.rect, read->patch->rect));
}

static int read_placed(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct ge_store *unplaced = store->unplaced;
    int status = 0, end = patch->plane + patch->planes;
    for (int i = 0; i < unplaced->parts && !status && !ge_rect_empty(patch->rect); i++) {
        const struct ge_part *part = &unplaced->part[i];
        struct placed_read read = {store, patch, &store->placement[part->plane]};
        struct ge_patch samples = patch_under(read.placement, patch, 0);
        samples.plane = GE_MAX(patch->plane, part->plane);
        samples.planes = GE_MIN(end, part->plane + part->planes) - samples.plane;
        samples.visit = hand_on;
        samples.context = &read;
        if (samples.planes > 0)
            status = unplaced->read(unplaced, &samples, err);
    }
    return status;
}

/* From samples to the pixels at their centres, or the nearest in the scene. */
struct centres {
    double gain, offset, last;
};

static struct centres centres_of(const struct ge_axis *axis, int pixels)
{
    double gain = 1 / ge_axis_scale(axis);
    return (struct centres){gain, (0.5 - ge_axis_shift(axis)) * gain, pixels - 1};
}

static int centre(struct centres centres, int sample)
{
    double pixel = sample * centres.gain + centres.offset;
    return (int)GE_CLAMP(pixel, 0, centres.last);
}

struct mask_picking {
    const struct ge_patch *samples;
    enum ge_type type;
    struct centres x, y;
};

static void pick_centres(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    const struct mask_picking *picking = patch->context;
    const struct ge_patch *samples = picking->samples;
    size_t size = ge_type_size(picking->type);
    int left = samples->rect.x, right = left + samples->rect.w, columns[SLAB_W];
    while (left < right && centre(picking->x, left) < chunk->rect.x)
        left++;
    while (right > left && centre(picking->x, right - 1) >= chunk->rect.x + chunk->rect.w)
        right--;
    for (int x = left; x < right; x += SLAB_W) {
        int count = GE_MIN(SLAB_W, right - x);
        for (int i = 0; i < count; i++)
            columns[i] = centre(picking->x, x + i) - chunk->rect.x;
        for (int y = samples->rect.y; y < samples->rect.y + samples->rect.h; y++) {
            int row = centre(picking->y, y);
            if (ge_rect_has(chunk->rect, chunk->rect.x, row))
                pick_columns(
                    ge_patch_at(samples, picking->type, samples->plane + samples->planes, x, y),
                    ge_patch_at(chunk, picking->type, patch->plane, chunk->rect.x, row), columns,
                    count, size);
        }
    }
}

int ge_read_mask_at_centres(struct ge_store *store, const struct ge_placement *placement,
                            const struct ge_patch *samples, struct ge_error *err)
{
    struct mask_picking picking = {samples, store->type, centres_of(&placement->x, store->width),
                                   centres_of(&placement->y, store->height)};
    struct ge_rect rect = samples->rect;
    int x = centre(picking.x, rect.x), y = centre(picking.y, rect.y);
    struct ge_patch mask = {.rect = {x, y, centre(picking.x, rect.x + rect.w - 1) + 1 - x,
                                     centre(picking.y, rect.y + rect.h - 1) + 1 - y},
                            .plane = store->planes - 1,
                            .planes = 1,
                            .visit = pick_centres,
                            .context = &picking};
    return store->read(store, &mask, err);
}

static void close_placed(struct ge_store *store)
{
    ge_store_close(store->unplaced);
    free(store);
}

int ge_place_store(struct ge_store **store, const struct ge_scene *scene, struct ge_error *err)
{
    if (!scene->placement)
        return 0;
    struct ge_store *placed = malloc(sizeof *placed);
    if (!placed)
        return ge_fail_memory(err);
    *placed = (struct ge_store){scene->width,           scene->height,
                                ge_scene_planes(scene), scene->type,
                                .read = read_placed,    .close = close_placed,
                                .unplaced = *store,     .placement = scene->placement};
    *store = placed;
    return 0;
}
