/* The chunk grid, and the way from rasters' rows to a chunk's planes. */
#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "io/read/stack.h"

#define LEAST_PLANE (256 * GE_KIB) /* strips are grouped up to this, */
#define MOST_GROUPED (4 * GE_MIB)  /* unless all planes together would pass this */
#define MOST_MIXED (16 * GE_MIB)   /* a plane, where files have different blocks */
#define LEAST_SIDE 256             /* small tiles are grouped up to this */
#define HUGE_FILL 1e20F /* climate models' fill value; netCDF's and ArcGIS's are larger */

/* A pixel's state while the mask is gathered. */
enum { HIDDEN = 1, NOT_KEY = 2 };

static bool decode_together(const struct ge_pick *a, const struct ge_pick *b)
{
    return a->raster == b->raster && (a->raster->interleaved || a->sample == b->sample);
}

static int count_chunk_planes(const struct ge_source *source)
{
    int planes = source->scene.bands + source->scene.alpha, longest = 1;
    for (int i = 1, run = 1; i < planes; i++) {
        run = decode_together(&source->picks[i], &source->picks[i - 1]) ? run + 1 : 1;
        longest = GE_MAX(longest, run);
    }
    bool all = longest == planes && (planes > 1 || source->keyed);
    return all ? ge_scene_planes(&source->scene) : longest;
}

void ge_plan_chunks(struct ge_source *source)
{
    struct ge_scene *scene = &source->scene;
    int w = 1, h = 1;
    size_t pixel = 0, unit = 0; /* the most that any raster decodes */
    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_raster *raster = source->picks[i].raster;
        w = GE_MAX(w, raster->unit_w);
        h = GE_MAX(h, raster->unit_h);
        pixel = GE_MAX(pixel, ge_raster_pixel_bytes(raster));
        unit = GE_MAX(unit, (size_t)raster->unit_w * (size_t)raster->unit_h);
        scene->sequential |= raster->sequential;
    }
    scene->chunk_planes = count_chunk_planes(source);
    size_t size = ge_type_size(scene->type);
    pixel = GE_MAX(pixel, size * (size_t)scene->chunk_planes);
    while (h > 1 && (size_t)w * (size_t)h > GE_MAX(unit, MOST_MIXED / size))
        h = GE_DIV_UP(h, 2);
    while (w < GE_MIN(scene->width, LEAST_SIDE) &&
           2 * pixel * (size_t)w * (size_t)h <= MOST_GROUPED)
        w *= 2;
    bool strips = w >= scene->width;
    while (h < scene->height && 2 * pixel * (size_t)w * (size_t)h <= MOST_GROUPED &&
           (strips ? size * (size_t)w * (size_t)h < LEAST_PLANE : h < LEAST_SIDE))
        h *= 2;
    scene->chunk_w = GE_MIN(w, scene->width);
    scene->chunk_h = GE_MIN(h, scene->height);

    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_raster *raster = source->picks[i].raster;
        int rows = GE_ROUND_UP(h, raster->unit_h) + (h % raster->unit_h ? raster->unit_h : 0);
        size_t bytes = (size_t)raster->unit_w * (size_t)rows * ge_raster_pixel_bytes(raster) +
                       raster->work_bytes + scene->mask * (size_t)w * (size_t)h;
        scene->reader_bytes = GE_MAX(scene->reader_bytes, bytes);
    }
}

static struct ge_reader *borrow_reader(struct ge_source *source)
{
    pthread_mutex_lock(&source->pool_lock);
    struct ge_reader *reader = source->idle;
    if (reader)
        source->idle = reader->next;
    pthread_mutex_unlock(&source->pool_lock);
    return reader ? reader : calloc(1, sizeof *reader);
}

static void return_reader(struct ge_source *source, struct ge_reader *reader)
{
    pthread_mutex_lock(&source->pool_lock);
    reader->next = source->idle;
    source->idle = reader;
    pthread_mutex_unlock(&source->pool_lock);
}

void ge_free_readers(struct ge_source *source)
{
    while (source->idle) {
        struct ge_reader *reader = source->idle;
        source->idle = reader->next;
        ge_reader_drop_handle(reader);
        libdeflate_free_decompressor(reader->inflater);
        ZSTD_freeDCtx(reader->zstd);
        free(reader->stored.data);
        free(reader->packed.data);
        free(reader->row.data);
        free(reader->unpacked.data);
        free(reader->line.data);
        free(reader->cover.data);
        free(reader);
    }
}

struct chunk {
    struct ge_source *source;
    struct ge_reader *reader;
    struct ge_rect rect; /* inside the scene */
    int first_plane, planes;
    uint8_t *samples;
};

/* Where a pixel of the scene lies in each plane of the chunk, in samples. */
static size_t place_of(const struct chunk *chunk, int x, int y)
{
    return (size_t)(y - chunk->rect.y) * (size_t)chunk->source->scene.chunk_w +
           (size_t)(x - chunk->rect.x);
}

static uint8_t *address_of(const struct chunk *chunk, int plane, size_t place)
{
    const struct ge_scene *scene = &chunk->source->scene;
    size_t area = (size_t)scene->chunk_w * (size_t)scene->chunk_h;
    return chunk->samples +
           ((size_t)(plane - chunk->first_plane) * area + place) * ge_type_size(scene->type);
}

static void apply_cover(uint8_t *states, const void *values, size_t count,
                        const struct ge_pick *pick)
{
    enum ge_type type = pick->conversion.to;
    if (pick->use == GE_PICK_KEY)
        for (size_t i = 0; i < count; i++)
            states[i] |= ge_sample_at(values, type, i) == pick->key ? 0 : NOT_KEY;
    else if (type == GE_UINT8)
        for (size_t i = 0; i < count; i++)
            states[i] |= ((const uint8_t *)values)[i] ? 0 : HIDDEN;
    else
        for (size_t i = 0; i < count; i++)
            states[i] |= ((const float *)values)[i] > 0 ? 0 : HIDDEN;
}

/* Takes one pick's samples from `count` pixels. */
static void take(const struct chunk *chunk, const struct ge_pick *pick, const uint8_t *pixels,
                 size_t count, size_t place)
{
    const struct ge_raster *raster = pick->raster;
    size_t size = ge_unpacked_size(raster->coding), stride = ge_raster_stride(raster);
    size_t index = raster->interleaved ? (size_t)pick->sample : 0;
    uint8_t *gathered = chunk->reader->line.data, *converted = gathered + 8 * count;
    uint8_t *to = pick->use == GE_PICK_COPY ? address_of(chunk, pick->plane, place) : converted;

    bool exact = true;
    if (ge_conversion_is_copy(&pick->conversion)) {
        ge_gather(to, pixels, count, size, stride, index);
    } else {
        ge_gather(gathered, pixels, count, size, stride, index);
        exact = ge_convert(to, gathered, count, &pick->conversion);
    }
    if (pick->use != GE_PICK_COPY)
        apply_cover(chunk->reader->cover.data + place, to, count, pick);
    else if (!exact && !chunk->source->rounded && !atomic_exchange(&chunk->source->rounded, true) &&
             !chunk->source->exact)
        ge_warn(chunk->source->delivery.warnings,
                "%s: float32 cannot hold its %d-bit samples exactly; they are rounded to a "
                "precision of about 7 digits",
                chunk->source->scene.name, raster->coding.bits);
}

static int read_raster(const struct chunk *chunk, const struct ge_pick *pick, struct ge_rect area,
                       void *out, struct ge_error *err)
{
    struct ge_raster *raster = pick->raster;
    if (raster->sequential)
        pthread_mutex_lock(&chunk->source->order_lock);
    int status =
        raster->read(raster, chunk->reader, area, raster->interleaved ? 0 : pick->sample, out, err);
    if (raster->sequential)
        pthread_mutex_unlock(&chunk->source->order_lock);
    return status;
}

/* Decodes once for picks that decode together, a column of units at a time. */
static int read_picks(const struct chunk *chunk, const struct ge_pick *picks, int count,
                      struct ge_error *err)
{
    const struct ge_scene *scene = &chunk->source->scene;
    const struct ge_raster *raster = picks->raster;
    struct ge_rect units = ge_rect_cover(chunk->rect, raster->unit_w, raster->unit_h);
    int top = units.y * raster->unit_h, rows = units.h * raster->unit_h;
    struct ge_rect area = {units.x * raster->unit_w, top, raster->unit_w,
                           GE_MIN(rows, raster->height - top)};
    if (count == 1 && picks->use == GE_PICK_COPY && ge_raster_stride(raster) == 1 &&
        ge_conversion_is_copy(&picks->conversion) && area.w == scene->chunk_w &&
        top == chunk->rect.y && rows <= scene->chunk_h)
        return read_raster(chunk, picks, area, address_of(chunk, picks->plane, 0), err);

    /* A run of pixels stays in the cache while all its samples are taken. */
    size_t pixel = ge_raster_pixel_bytes(raster), pitch = (size_t)area.w * pixel;
    int run = (int)GE_MAX(32 * GE_KIB / pixel, 256);
    uint8_t *unpacked = ge_buffer_reserve(&chunk->reader->unpacked, pitch * (size_t)rows);
    if (!unpacked || !ge_buffer_reserve(&chunk->reader->line, 12 * (size_t)run))
        return ge_fail_memory(err);
    for (int column = 0; column < units.w; column++, area.x += area.w) {
        int status = read_raster(chunk, picks, area, unpacked, err);
        if (status)
            return status;
        struct ge_rect part = ge_rect_clip(area, chunk->rect);
        for (int y = part.y; y < part.y + part.h; y++)
            for (int x = part.x; x < part.x + part.w; x += run)
                for (int i = 0; i < count; i++)
                    take(chunk, &picks[i],
                         unpacked + (size_t)(y - top) * pitch + (size_t)(x - area.x) * pixel,
                         (size_t)GE_MIN(run, part.x + part.w - x), place_of(chunk, x, y));
    }
    return 0;
}

static void store_mask(const struct chunk *chunk, size_t count)
{
    const struct ge_scene *scene = &chunk->source->scene;
    const uint8_t *states = chunk->reader->cover.data;
    void *plane = address_of(chunk, scene->bands + scene->alpha, 0);
    if (scene->type == GE_UINT8)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)plane)[i] = states[i] == NOT_KEY;
    else if (scene->type == GE_FLOAT32)
        for (size_t i = 0; i < count; i++)
            ((float *)plane)[i] = states[i] == NOT_KEY ? 1.0F : 0.0F;
    else
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)plane)[i] = states[i] == NOT_KEY;
}

static int read_planes(const struct chunk *chunk, struct ge_error *err)
{
    const struct ge_source *source = chunk->source;
    int end_plane = chunk->first_plane + chunk->planes;
    bool masked = source->scene.mask && end_plane == ge_scene_planes(&source->scene);
    size_t pixels = (size_t)source->scene.chunk_w * (size_t)chunk->rect.h;
    if (masked && !ge_buffer_reserve(&chunk->reader->cover, pixels))
        return ge_fail_memory(err);
    if (masked)
        memset(chunk->reader->cover.data, source->keyed ? 0 : NOT_KEY, pixels);

    /* Each plane has one pick, but for the mask, which is last. */
    int end = masked ? source->pick_count : end_plane;
    for (int first = chunk->first_plane, next; first < end; first = next) {
        next = first + 1;
        while (next < end && decode_together(&source->picks[first], &source->picks[next]))
            next++;
        int status = read_picks(chunk, &source->picks[first], next - first, err);
        if (status)
            return status;
    }
    if (masked)
        store_mask(chunk, pixels);
    return 0;
}

static float sample_of(const struct chunk *chunk, int plane, size_t place)
{
    return ge_sample_at(address_of(chunk, plane, place), chunk->source->scene.type, 0);
}

static bool is_constant(const struct chunk *chunk, struct ge_rect part)
{
    size_t size = ge_type_size(chunk->source->scene.type), bytes = (size_t)part.w * size;
    const uint8_t *first = address_of(chunk, 0, place_of(chunk, part.x, part.y));
    for (int plane = 0; plane < chunk->planes; plane++)
        for (int y = part.y; y < part.y + part.h; y++) {
            const uint8_t *row = address_of(chunk, plane, place_of(chunk, part.x, y));
            if (memcmp(row, first, size) != 0 || memcmp(row, row + size, bytes - size) != 0)
                return false;
        }
    return true;
}

/* Zero, or a value that producers choose because no measurement gives it. */
static bool is_usual_fill(float value)
{
    return isfinite(value) && (value == 0 || value <= -999 || value == INT16_MAX ||
                               value == UINT16_MAX || value >= (float)INT32_MAX);
}

/* The setting is compared with samples as they are stored, so it cannot always be spelled out. */
static void warn_of_fill(const struct chunk *chunk, int plane, const char *what, float value)
{
    const struct ge_source *source = chunk->source;
    const struct ge_conversion *conversion = &source->picks[plane].conversion;
    int exact_bits = conversion->from.number == GE_REAL ? 32 : 24;
    bool exact =
        !conversion->invert && (conversion->from.bits <= exact_bits || fabsf(value) < 1e6F);
    char number[32];
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(number, sizeof number, "%.*g", digits, value);
        if (strtof(number, NULL) == value)
            break;
    }
    ge_warn(source->delivery.warnings,
            "%s: looks as if it has %s of %s that its nodata value does not cover; if so, set "
            "input.nodata %s%s",
            source->scene.name, what, value == 0 ? "zeros" : number, exact ? "= " : "",
            exact ? number : "to that value, exactly as the file stores it");
}

/* A collar shows as a corner of nothing but fill in a scene that has something else. */
static void watch_for_collar(const struct chunk *chunk)
{
    struct ge_source *source = chunk->source;
    int w = source->scene.width, h = source->scene.height;
    int side = GE_CLAMP(GE_MIN(w, h) / 32, 3, 16);
    for (int i = 0; i < 4; i++) {
        int x = i & 1 ? w - 1 : 0, y = i & 2 ? h - 1 : 0;
        struct ge_rect corner = {i & 1 ? w - side : 0, i & 2 ? h - side : 0, side, side};
        if (!ge_rect_has(chunk->rect, x, y))
            continue;
        float value = sample_of(chunk, 0, place_of(chunk, x, y));
        /* Where a scene declares another value, zeros are data. */
        bool declared =
            source->scene.has_nodata && (value == 0 || value == source->scene.nodata[0]);
        if (is_usual_fill(value) && !declared &&
            is_constant(chunk, ge_rect_clip(corner, chunk->rect))) {
            source->corner_value = value;
            source->empty_corner = true;
        }
    }
    if (!source->some_signal &&
        (!is_usual_fill(sample_of(chunk, 0, 0)) || !is_constant(chunk, chunk->rect)))
        source->some_signal = true;
    if (source->empty_corner && source->some_signal && atomic_exchange(&source->watch_fill, false))
        warn_of_fill(chunk, 0, "a collar", source->corner_value);
}

/* Returns one such sample, or 0. */
static float find_huge(const float *row, int count, float nodata)
{
    typedef float floats __attribute__((vector_size(16)));
    typedef int32_t flags __attribute__((vector_size(16)));
    flags any = {0};
    int i = 0;
    for (floats v; i + 4 <= count; i += 4) {
        memcpy(&v, row + i, sizeof v);
        any |= ((floats)((flags)v & INT32_MAX) >= HUGE_FILL) & (v != nodata);
    }
    for (i = any[0] | any[1] | any[2] | any[3] ? 0 : i; i < count; i++)
        if (isfinite(row[i]) && fabsf(row[i]) >= HUGE_FILL && row[i] != nodata)
            return row[i];
    return 0;
}

/* Even one such sample drowns its neighbours in a mean, and a whole block in a transform. */
static void watch_for_huge(const struct chunk *chunk)
{
    struct ge_source *source = chunk->source;
    for (int plane = chunk->first_plane; plane < chunk->first_plane + chunk->planes; plane++)
        for (int y = chunk->rect.y; y < chunk->rect.y + chunk->rect.h; y++) {
            const void *row = address_of(chunk, plane, place_of(chunk, chunk->rect.x, y));
            float value = find_huge(row, chunk->rect.w, source->scene.nodata[plane]);
            if (value == 0)
                continue;
            if (atomic_exchange(&source->watch_fill, false))
                warn_of_fill(chunk, plane, "fill values", value);
            return;
        }
}

int ge_source_read(struct ge_source *source, int column, int row, int layer, void *samples,
                   struct ge_error *err)
{
    const struct ge_scene *scene = &source->scene;
    struct ge_rect cell = {column * scene->chunk_w, row * scene->chunk_h, scene->chunk_w,
                           scene->chunk_h};
    int first = layer * scene->chunk_planes;
    struct chunk chunk = {
        .source = source,
        .reader = borrow_reader(source),
        .rect = ge_rect_clip(cell, (struct ge_rect){0, 0, scene->width, scene->height}),
        .first_plane = first,
        .planes = GE_MIN(scene->chunk_planes, ge_scene_planes(scene) - first),
        .samples = samples,
    };
    if (!chunk.reader)
        return ge_fail_memory(err);
    int status = read_planes(&chunk, err);
    return_reader(source, chunk.reader);
    if (!status && source->exact && source->rounded)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: no output type holds its %d-bit samples exactly; to have them rounded "
                       "to about 7 digits, set output.type = float32",
                       scene->name, scene->bits);
    if (!status && layer == 0 && source->watch_fill)
        watch_for_collar(&chunk);
    if (!status && scene->type == GE_FLOAT32 && source->watch_fill)
        watch_for_huge(&chunk);
    return status;
}
