#include "scheduler/fill/fill.h"

#include <stdio.h>
#include <stdlib.h>

#define LEAST_SIDE 8 /* of a scene that can show a collar */

/* Samples of fewer bits are drawings or classes. */
bool ge_may_have_collar(const struct ge_scene *scene)
{
    return scene->bits >= 8 && GE_MIN(scene->width, scene->height) >= LEAST_SIDE;
}

static size_t own_bytes(const struct ge_scene *scene)
{
    return sizeof(struct ge_fill) + sizeof(struct ge_band_fill) * (size_t)scene->bands;
}

size_t ge_fill_bytes(const struct ge_scene *scene)
{
    size_t collars = ge_may_have_collar(scene) ? (size_t)scene->bands : 0;
    return own_bytes(scene) +
           ge_buffer_size(collars * ge_collar_bytes(scene->width, scene->height));
}

/* Gives each band the value that it may have a collar of, and returns how many have one. */
static int choose_candidates(struct ge_fill *fill, const void *samples)
{
    const struct ge_scene *scene = fill->scene;
    /* Alpha or a mask that hides a corner already tells the footprint. */
    int planes = ge_scene_planes(scene) - scene->mask_is_quality;
    for (int i = scene->bands * GE_CORNERS; i < planes * GE_CORNERS; i++)
        if (!(ge_sample_at(samples, scene->type, (size_t)i) > 0))
            return 0;
    int count = 0;
    for (int band = 0; band < scene->bands; band++) {
        float corners[GE_CORNERS];
        for (size_t i = 0; i < GE_CORNERS; i++)
            corners[i] = ge_sample_at(samples, scene->type, (size_t)band * GE_CORNERS + i);
        float value = ge_collar_candidate(corners, scene->sample_type, scene->nodata[band]);
        fill->band[band].collar.value = value;
        count += !isnan(value);
    }
    return count;
}

static int start_collars(struct ge_fill *fill, const void *corners, struct ge_buffer_pool *buffers,
                         struct ge_error *err)
{
    const struct ge_scene *scene = fill->scene;
    int count = choose_candidates(fill, corners);
    if (!count)
        return 0;

    bool in_all_bands = count == scene->bands;
    for (int band = 0; band < scene->bands; band++)
        in_all_bands &= !ge_collar_is_unlisted(fill->band[band].collar.value);
    size_t each = ge_collar_bytes(scene->width, scene->height), at = 0;
    int status = ge_buffer_take(&fill->memory, buffers, each * (size_t)count, err);
    for (int band = 0; band < scene->bands && !status; band++) {
        struct ge_collar *collar = &fill->band[band].collar;
        if (isnan(collar->value))
            continue;
        collar->in_all_bands = in_all_bands;
        collar->lossy = scene->lossy;
        ge_collar_start(collar, scene->width, scene->height, fill->memory.data + at);
        at += each;
    }
    fill->needs_scan = true;
    return status;
}

int ge_fill_open(struct ge_fill **opened, const struct ge_scene *scene, const void *corners,
                 struct ge_buffer_pool *buffers, struct ge_error *err)
{
    struct ge_fill *fill = *opened = calloc(1, own_bytes(scene));
    if (!fill)
        return ge_fail_memory(err);
    fill->scene = scene;
    fill->needs_scan = scene->sample_type != GE_UINT8; /* no sentinel fits a byte */
    for (int i = 0; i < GE_TRACE_LOCKS; i++)
        pthread_mutex_init(&fill->locks[i], NULL);
    for (int band = 0; band < scene->bands; band++)
        fill->band[band] = (struct ge_band_fill){
            .spread = ge_no_spread(), .collar.value = NAN, .kept = {-FLT_MAX, FLT_MAX}};
    return corners ? start_collars(fill, corners, buffers, err) : 0;
}

void ge_fill_close(struct ge_fill *fill)
{
    if (!fill)
        return;
    for (int i = 0; i < GE_TRACE_LOCKS; i++)
        pthread_mutex_destroy(&fill->locks[i]);
    ge_buffer_give(&fill->memory);
    free(fill);
}

static void add_spread(struct ge_fill *fill, int band, const struct ge_spread *spread)
{
    pthread_mutex_lock(&fill->locks[band % GE_TRACE_LOCKS]);
    ge_spread_merge(&fill->band[band].spread, spread);
    pthread_mutex_unlock(&fill->locks[band % GE_TRACE_LOCKS]);
}

void ge_fill_scan(struct ge_fill *fill, int band, const struct ge_patch *chunk)
{
    struct ge_band_fill *own = &fill->band[band];
    enum ge_type type = fill->scene->type;
    size_t first = (size_t)(band - chunk->plane) * chunk->stride * ge_type_size(type);
    struct ge_plane plane = {(const char *)chunk->data + first, type, chunk->pitch, chunk->rect};
    struct ge_spread spread =
        ge_spread_of(&plane, (float[]){fill->scene->nodata[band], own->collar.value});
    add_spread(fill, band, &spread);
    if (!isnan(own->collar.value))
        ge_collar_trace(&own->collar, &plane, fill->locks);
}

bool ge_fill_scan_square(struct ge_fill *fill, int band, struct ge_rect rect,
                         struct ge_square square)
{
    struct ge_collar *collar = &fill->band[band].collar;
    struct ge_bounds valid = square.valid;
    /* A square that is all collar ends no run and adds no sample. */
    if (valid.least <= collar->value && collar->value <= valid.most)
        return valid.least == valid.most && !square.has_invalid;
    if (ge_may_be_sentinel(valid.least) || ge_may_be_sentinel(valid.most))
        return false;
    add_spread(fill, band, &(struct ge_spread){valid, valid, 0});
    if (!isnan(collar->value))
        ge_collar_trace_none(collar, rect, fill->locks);
    return true;
}

static bool is_kept(const struct ge_band_fill *own, float value)
{
    return value >= own->kept.least && value <= own->kept.most;
}

/* Sentinel-2 marks saturation as 65535, however dark the rest is. Fill would reach a corner. */
static float saturation_of(const struct ge_fill *fill, const struct ge_band_fill *own)
{
    return fill->scene->sample_type == GE_UINT16 && own->collar.value != UINT16_MAX ? UINT16_MAX
                                                                                    : NAN;
}

bool ge_fill_find_sentinels(struct ge_fill *fill, int band)
{
    struct ge_band_fill *own = &fill->band[band];
    struct ge_spread spread = own->spread;
    if (!isnan(own->collar.value))
        ge_spread_add(&spread, own->collar.value);
    own->sentinels =
        ge_sentinels_find(&spread, saturation_of(fill, own), own->sentinel, &own->kept);
    if (!is_kept(own, own->collar.value))
        return false;
    ge_collar_place_probes(&own->collar);
    return true;
}

int ge_fill_judge(struct ge_fill *fill, int band, struct ge_error *err)
{
    struct ge_band_fill *own = &fill->band[band];
    if (!is_kept(own, own->collar.value))
        return 0;
    struct ge_bounds others;
    ge_sentinels_find(&own->spread, saturation_of(fill, own), (float[GE_MAX_SENTINELS]){0},
                      &others);
    int status = ge_collar_judge(&own->collar, fill->scene->sample_type, others, &own->kind, err);
    if (own->kind == GE_EVERYWHERE)
        own->kept = others;
    return status;
}

static void list_fill(struct ge_fill *fill, float value, bool collar)
{
    int i = 0;
    while (i < fill->count && (fill->found[i].value != value || fill->found[i].collar != collar))
        i++;
    if (i == GE_MAX_FILLS)
        return;
    fill->found[i] = (struct ge_found_fill){value, collar, fill->found[i].bands + 1};
    fill->count = GE_MAX(fill->count, i + 1);
}

void ge_fill_finish(struct ge_fill *fill)
{
    struct ge_band_fill *own, *end = fill->band + fill->scene->bands;
    if (fill->finished)
        return;
    for (own = fill->band; own < end; own++) {
        if (own->kind != GE_NO_COLLAR)
            list_fill(fill, own->collar.value, own->kind == GE_OUTSIDE);
        fill->has_outline |= own->kind == GE_OUTSIDE;
    }
    /* A band of nothing but the others' fill has no border to judge, and no data either. */
    for (int i = 0, collars = fill->count; i < collars; i++) {
        for (own = fill->band; own < end; own++) {
            if (own->kept.least == fill->found[i].value && own->kept.most == own->kept.least) {
                own->kept = ge_no_bounds();
                fill->found[i].bands++;
            }
        }
    }
    for (own = fill->band; own < end; own++)
        for (int i = 0; i < own->sentinels; i++)
            list_fill(fill, own->sentinel[i], false);
    fill->finished = true;
}

void ge_fill_warn(const struct ge_fill *fill, struct ge_warnings *warnings)
{
    const struct ge_scene *scene = fill->scene;
    for (const struct ge_found_fill *found = fill->found; found < fill->found + fill->count;
         found++) {
        char bands[48] = "";
        if (found->bands < scene->bands)
            snprintf(bands, sizeof bands, " in %d of %d bands", found->bands, scene->bands);
        ge_warn(warnings,
                "%s: masked %s of %.7g%s as undeclared fill; if that is data, set input.nodata",
                scene->name, found->collar ? "a collar" : "every sample", found->value, bands);
    }
}

struct ge_nodata ge_fill_setting(const struct ge_fill *fill)
{
    const struct ge_scene *scene = fill->scene;
    const struct ge_found_fill *found = fill->found;
    if (!fill->count)
        return scene->nodata_setting;
    bool one_value = fill->count == 1 && !found->collar && found->bands == scene->bands &&
                     !ge_sentinel_is_huge(found->value) && scene->verbatim &&
                     scene->nodata_setting.mode == GE_NODATA_NONE;
    return (struct ge_nodata){one_value ? GE_NODATA_VALUE : GE_NODATA_AUTO, found->value};
}

void ge_fill_outline(const struct ge_fill *fill, int band, struct ge_rect cells, int step,
                     int32_t *outline)
{
    const struct ge_band_fill *own = &fill->band[band];
    for (int side = 0; side < GE_SIDES; side++) {
        bool rows = side <= GE_RIGHT, far = side == GE_RIGHT || side == GE_BOTTOM;
        int first = rows ? cells.y : cells.x, end = first + (rows ? cells.h : cells.w);
        int across = rows ? fill->scene->width : fill->scene->height;
        for (ptrdiff_t line = first; line < end; line++) {
            int depth = own->kind == GE_OUTSIDE ? own->collar.depth[side][line * step] : 0;
            *outline++ = GE_DIV_UP(far ? across - depth : depth, step);
        }
    }
}

/* The collar was traced on nearest samples, so each line of those is some lines of pixels. */
void ge_fill_unplaced_outline(const struct ge_fill *fill, int band,
                              const struct ge_placement *placement, struct ge_rect samples,
                              int32_t *outline)
{
    const struct ge_band_fill *own = &fill->band[band];
    for (int side = 0; side < GE_SIDES; side++) {
        bool rows = side <= GE_RIGHT, far = side == GE_RIGHT || side == GE_BOTTOM;
        const struct ge_axis *lines = rows ? &placement->y : &placement->x;
        const struct ge_axis *along = rows ? &placement->x : &placement->y;
        int count = rows ? fill->scene->height : fill->scene->width;
        int across = rows ? fill->scene->width : fill->scene->height;
        int first = rows ? samples.y : samples.x, end = first + (rows ? samples.h : samples.w);
        for (int line = first; line < end; line++) {
            int pixel = GE_MIN(ge_axis_first_pixel(lines, line, count), count - 1);
            int depth = own->kind == GE_OUTSIDE ? own->collar.depth[side][pixel] : 0;
            *outline++ = far ? ge_axis_nearest(along, across - depth - 1) + 1
                             : ge_axis_nearest(along, depth);
        }
    }
}

bool ge_fill_fills(const struct ge_fill *fill, int band, struct ge_rect rect, float value)
{
    const struct ge_band_fill *own = &fill->band[band];
    if (!is_kept(own, value))
        return true;
    bool masks = own->kind == GE_OUTSIDE;
    for (int y = rect.y; y < rect.y + rect.h && masks; y++)
        masks = own->collar.depth[GE_LEFT][y] >= rect.x + rect.w ||
                own->collar.depth[GE_RIGHT][y] >= fill->scene->width - rect.x;
    return masks;
}
