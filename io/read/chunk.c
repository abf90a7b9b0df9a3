/* The chunk grid, and the way from rasters' rows to a chunk's planes. */
#include <string.h>

#include "io/read/stack.h"
#include "io/remote/storage.h"

#define LEAST_PLANE (256 * GE_KIB) /* strips are grouped up to this, */
#define MOST_GROUPED (4 * GE_MIB)  /* unless all planes together would pass this */
#define MOST_MIXED (16 * GE_MIB)   /* a plane, where files have different blocks */
#define LEAST_SIDE 256             /* small tiles are grouped up to this */

/* A pixel's state while the mask is gathered. */
enum { HIDDEN = 1, NOT_KEY = 2 };

static int count_chunk_planes(const struct ge_source *source, const struct ge_part *part)
{
    int copies = source->scene.bands + source->scene.alpha, longest = 1;
    int planes = GE_MIN(part->planes, copies - part->plane);
    for (int i = part->plane + 1, run = 1; i < part->plane + planes; i++) {
        run = ge_picks_decode_together(&source->picks[i], &source->picks[i - 1]) ? run + 1 : 1;
        longest = GE_MAX(longest, run);
    }
    bool all = longest == planes && (planes > 1 || source->keyed);
    return all ? part->planes : longest;
}

static bool fills(const struct ge_pick *pick, const struct ge_part *part)
{
    return pick->plane >= part->plane && pick->plane < part->plane + part->planes;
}

static void plan_part(struct ge_source *source, struct ge_part *part)
{
    struct ge_scene *scene = &source->scene;
    int w = 1, h = 1, width = part->rect.x + part->rect.w, height = part->rect.y + part->rect.h;
    size_t pixel = 0, unit = 0; /* the most that any raster decodes */
    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_raster *raster = source->picks[i].raster;
        if (!fills(&source->picks[i], part))
            continue;
        w = GE_MAX(w, raster->unit_w);
        h = GE_MAX(h, raster->unit_h);
        pixel = GE_MAX(pixel, ge_raster_pixel_bytes(raster));
        unit = GE_MAX(unit, (size_t)raster->unit_w * (size_t)raster->unit_h);
        scene->sequential |= raster->sequential;
    }
    if (source->quality.raster && part->plane + part->planes == ge_scene_planes(scene)) {
        w = GE_MAX(w, source->quality.unit_w);
        h = GE_MAX(h, source->quality.unit_h);
        scene->sequential |= source->quality.raster->sequential;
    }
    part->chunk_planes = count_chunk_planes(source, part);
    size_t size = ge_type_size(scene->type);
    pixel = GE_MAX(pixel, size * (size_t)part->chunk_planes);
    while (h > 1 && (size_t)w * (size_t)h > GE_MAX(unit, MOST_MIXED / size))
        h = GE_DIV_UP(h, 2);
    while (w < GE_MIN(width, LEAST_SIDE) && 2 * pixel * (size_t)w * (size_t)h <= MOST_GROUPED)
        w *= 2;
    bool strips = w >= width;
    while (h < height && 2 * pixel * (size_t)w * (size_t)h <= MOST_GROUPED &&
           (strips ? size * (size_t)w * (size_t)h < LEAST_PLANE : h < LEAST_SIDE))
        h *= 2;
    part->chunk_w = GE_MIN(w, width);
    part->chunk_h = GE_MIN(h, height);
}

static int64_t chunk_samples(const struct ge_part *part)
{
    return ge_rect_area(ge_part_chunk_room(part)) * part->chunk_planes;
}

/* Every chunk takes as much of a cache as the largest, so smaller ones are grouped. */
static void group_chunks(struct ge_part *part, int64_t largest)
{
    while (2 * chunk_samples(part) <= largest) {
        struct ge_rect cells = ge_rect_cover(part->rect, part->chunk_w, part->chunk_h);
        if (cells.w > 1 && (cells.h == 1 || part->chunk_w <= part->chunk_h))
            part->chunk_w *= 2;
        else if (cells.h > 1)
            part->chunk_h *= 2;
        else
            break;
    }
}

static void count_reader_bytes(struct ge_source *source, const struct ge_part *part)
{
    struct ge_scene *scene = &source->scene;
    int h = part->chunk_h;
    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_raster *raster = source->picks[i].raster;
        int rows = GE_ROUND_UP(h, raster->unit_h) +
                   (h % raster->unit_h || raster->upside_down ? raster->unit_h : 0);
        size_t bytes = (size_t)raster->unit_w * (size_t)rows * ge_raster_pixel_bytes(raster) +
                       raster->work_bytes +
                       (scene->mask || source->keyed) * (size_t)part->chunk_w * (size_t)h;
        if (fills(&source->picks[i], part))
            scene->reader_bytes = GE_MAX(scene->reader_bytes, bytes);
    }
}

void ge_plan_chunks(struct ge_source *source)
{
    struct ge_scene *scene = &source->scene;
    struct ge_part whole = ge_scene_part(scene, 0);
    struct ge_part *parts = scene->parts ? source->parts : &whole;
    struct ge_part *end = parts + ge_scene_parts(scene);
    int64_t largest = 0;
    for (struct ge_part *part = parts; part < end; part++) {
        plan_part(source, part);
        largest = GE_MAX(largest, chunk_samples(part));
    }
    for (struct ge_part *part = parts; part < end; part++) {
        group_chunks(part, largest);
        count_reader_bytes(source, part);
        struct ge_rect room = ge_part_chunk_room(part);
        scene->chunk_w = GE_MAX(scene->chunk_w, room.w);
        scene->chunk_h = GE_MAX(scene->chunk_h, room.h);
        scene->chunk_planes = GE_MAX(scene->chunk_planes, part->chunk_planes);
    }
    if (source->quality.raster)
        scene->reader_bytes +=
            source->quality.reader_bytes + (size_t)scene->chunk_w * (size_t)scene->chunk_h;
}

struct chunk_request {
    struct ge_source *source;
    struct ge_reader *reader;
    struct ge_rect rect; /* in the files' pixels */
    struct ge_rect room; /* of each plane */
    int first_plane, planes;
    uint8_t *samples;
};

/* Where a pixel of the files lies in each plane of the chunk, in samples. */
static size_t place_of(const struct chunk_request *chunk, int x, int y)
{
    return (size_t)(y - chunk->rect.y) * (size_t)chunk->room.w + (size_t)(x - chunk->rect.x);
}

static uint8_t *address_of(const struct chunk_request *chunk, int plane, size_t place)
{
    const struct ge_scene *scene = &chunk->source->scene;
    size_t area = (size_t)ge_rect_area(chunk->room);
    return chunk->samples +
           ((size_t)(plane - chunk->first_plane) * area + place) * ge_type_size(scene->type);
}

static void apply_mask(uint8_t *states, const void *values, size_t count,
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

static bool hides_bands(const struct chunk_request *chunk, const struct ge_pick *pick)
{
    return pick->use != GE_PICK_COPY && pick->plane < chunk->source->scene.bands;
}

/* Puts nodata into the pick's planes, where a pixel's state is not NOT_KEY. */
static void hide_bands(const struct chunk_request *chunk, const struct ge_pick *pick,
                       const uint8_t *states, size_t count, size_t place)
{
    const struct ge_scene *scene = &chunk->source->scene;
    int end = GE_MIN(pick->plane + pick->planes, chunk->first_plane + chunk->planes);
    for (int plane = GE_MAX(pick->plane, chunk->first_plane); plane < end; plane++) {
        void *samples = address_of(chunk, plane, place);
        float nodata = scene->nodata[plane];
        for (size_t i = 0; i < count; i++) {
            if (states[i] == NOT_KEY)
                continue;
            if (scene->type == GE_FLOAT32)
                ((float *)samples)[i] = nodata;
            else if (scene->type == GE_UINT8)
                ((uint8_t *)samples)[i] = (uint8_t)nodata;
            else
                ((uint16_t *)samples)[i] = (uint16_t)(int)nodata;
        }
    }
}

void ge_note_rounding(struct ge_source *source, const struct ge_raster *raster)
{
    if (!source->rounded && !atomic_exchange(&source->rounded, true) && !source->exact)
        ge_warn(source->fileset.warnings,
                "%s: float32 cannot hold its %d-bit samples exactly; they are rounded to a "
                "precision of about 7 digits",
                source->scene.name, raster->coding.bits);
}

int ge_check_rounding(const struct ge_source *source, struct ge_error *err)
{
    if (!source->exact || !source->rounded)
        return 0;
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: no output type holds its %d-bit samples exactly; to have them rounded "
                   "to about 7 digits, set output.type = float32",
                   source->scene.name, source->scene.bits);
}

/* Takes one pick's samples from `count` pixels. */
static void take(const struct chunk_request *chunk, const struct ge_pick *pick,
                 const uint8_t *pixels, size_t count, size_t place)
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
    if (pick->use == GE_PICK_MASK && hides_bands(chunk, pick)) {
        memset(gathered, NOT_KEY, count);
        apply_mask(gathered, to, count, pick);
        hide_bands(chunk, pick, gathered, count, place);
    } else if (pick->use != GE_PICK_COPY) {
        apply_mask(chunk->reader->mask.data + place, to, count, pick);
    } else if (!exact) {
        ge_note_rounding(chunk->source, raster);
    }
}

static int read_raster(const struct chunk_request *chunk, const struct ge_pick *pick,
                       struct ge_rect area, void *out, struct ge_error *err)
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
static int read_picks(const struct chunk_request *chunk, const struct ge_pick *picks, int count,
                      struct ge_error *err)
{
    const struct ge_raster *raster = picks->raster;
    const struct ge_rect stored = ge_raster_stored_rect(raster, chunk->rect);
    struct ge_rect units = ge_rect_cover(stored, raster->unit_w, raster->unit_h);
    int top = units.y * raster->unit_h, rows = units.h * raster->unit_h;
    struct ge_rect area = {units.x * raster->unit_w, top, raster->unit_w,
                           GE_MIN(rows, raster->height - top)};
    if (count == 1 && !raster->upside_down && picks->use == GE_PICK_COPY &&
        ge_raster_stride(raster) == 1 && ge_conversion_is_copy(&picks->conversion) &&
        area.w == chunk->room.w && area.x == chunk->rect.x && top == chunk->rect.y &&
        rows <= chunk->room.h)
        return read_raster(chunk, picks, area, address_of(chunk, picks->plane, 0), err);

    /* A run of pixels stays in the cache while all its samples are taken. */
    size_t pixel = ge_raster_pixel_bytes(raster), pitch = (size_t)area.w * pixel;
    int run = (int)GE_MAX(32 * GE_KIB / pixel, 256);
    uint8_t *unpacked = ge_read_buffer_reserve(&chunk->reader->unpacked, pitch * (size_t)rows);
    if (!unpacked || !ge_read_buffer_reserve(&chunk->reader->line, 12 * (size_t)run))
        return ge_fail_memory(err);
    for (int column = 0; column < units.w; column++, area.x += area.w) {
        int status = read_raster(chunk, picks, area, unpacked, err);
        if (status)
            return status;
        struct ge_rect part = ge_rect_clip(area, stored);
        for (int y = part.y; y < part.y + part.h; y++) {
            int row = raster->upside_down ? raster->height - 1 - y : y;
            for (int x = part.x; x < part.x + part.w; x += run)
                for (int i = 0; i < count; i++)
                    take(chunk, &picks[i],
                         unpacked + (size_t)(y - top) * pitch + (size_t)(x - area.x) * pixel,
                         (size_t)GE_MIN(run, part.x + part.w - x), place_of(chunk, x, row));
        }
    }
    return 0;
}

static int add_quality_mask(const struct chunk_request *chunk, struct ge_error *err)
{
    struct ge_source *source = chunk->source;
    if (source->quality.raster->sequential)
        pthread_mutex_lock(&source->order_lock);
    int status = ge_quality_mask_apply(&source->quality, chunk->reader, chunk->rect,
                                       chunk->reader->mask.data, (size_t)chunk->room.w, err);
    if (source->quality.raster->sequential)
        pthread_mutex_unlock(&source->order_lock);
    return status;
}

static int store_mask(const struct chunk_request *chunk, size_t count, struct ge_error *err)
{
    const struct ge_scene *scene = &chunk->source->scene;
    uint8_t *states = chunk->reader->mask.data;
    bool all_valid = scene->mask_is_quality;
    for (size_t i = 0; i < count; i++)
        states[i] = all_valid | (states[i] == NOT_KEY);
    if (chunk->source->quality.raster && add_quality_mask(chunk, err))
        return (int)err->status;
    void *plane = address_of(chunk, scene->bands + scene->alpha, 0);
    if (scene->type == GE_UINT8)
        memcpy(plane, states, count);
    else if (scene->type == GE_FLOAT32)
        for (size_t i = 0; i < count; i++)
            ((float *)plane)[i] = states[i];
    else
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)plane)[i] = states[i];
    return 0;
}

/* Lists the chunk's picks. Those that hide pixels follow the planes of their own file, with which
 * they may decode together. */
static int list_picks(const struct chunk_request *chunk, struct ge_pick *list)
{
    const struct ge_source *source = chunk->source;
    const struct ge_pick *picks = source->picks;
    int copies = source->scene.bands + source->scene.alpha, count = 0;
    int end = chunk->first_plane + chunk->planes;
    for (int first = chunk->first_plane, next; first < end; first = next) {
        for (next = first; next < GE_MIN(end, copies) && picks[next].raster == picks[first].raster;
             next++)
            list[count++] = picks[next];
        next = GE_MAX(next, first + 1);
        for (int i = copies; i < source->pick_count; i++)
            if (picks[i].plane < next && picks[i].plane + picks[i].planes > first)
                list[count++] = picks[i];
    }
    return count;
}

static int read_planes(const struct chunk_request *chunk, struct ge_error *err)
{
    const struct ge_source *source = chunk->source;
    struct ge_reader *reader = chunk->reader;
    bool masked =
        source->scene.mask && chunk->first_plane + chunk->planes == ge_scene_planes(&source->scene);
    size_t pixels = (size_t)chunk->room.w * (size_t)chunk->rect.h;
    struct ge_pick *picks =
        ge_read_buffer_reserve(&reader->picks, sizeof *picks * (size_t)source->pick_count);
    if (!picks || ((masked || source->keyed) && !ge_read_buffer_reserve(&reader->mask, pixels)))
        return ge_fail_memory(err);
    if (masked || source->keyed)
        memset(reader->mask.data, source->keyed ? 0 : NOT_KEY, pixels);

    int count = list_picks(chunk, picks);
    for (int first = 0, next; first < count; first = next) {
        next = first + 1;
        while (next < count && ge_picks_decode_together(&picks[first], &picks[next]))
            next++;
        int status = read_picks(chunk, &picks[first], next - first, err);
        if (status)
            return status;
        const struct ge_pick *last = &picks[next - 1];
        if (last->use == GE_PICK_KEY && hides_bands(chunk, last) &&
            (next == count || picks[next].use != GE_PICK_KEY)) {
            hide_bands(chunk, last, reader->mask.data, pixels, 0);
            memset(reader->mask.data, 0, pixels);
        }
    }
    return masked ? store_mask(chunk, pixels, err) : 0;
}

int ge_source_read(struct ge_source *source, int column, int row, int layer, void *samples,
                   struct ge_error *err)
{
    const struct ge_scene *scene = &source->scene;
    struct ge_part part = ge_scene_part(scene, 0);
    for (int next = 1; layer >= ge_part_layers(&part); next++) {
        layer -= ge_part_layers(&part);
        part = ge_scene_part(scene, next);
    }
    int before = layer * part.chunk_planes;
    struct chunk_request chunk = {
        .source = source,
        .reader = ge_reader_borrow(&source->readers),
        .rect = ge_part_chunk(&part, column, row),
        .room = ge_part_chunk_room(&part),
        .first_plane = part.plane + before,
        .planes = GE_MIN(part.chunk_planes, part.planes - before),
        .samples = samples,
    };
    if (!chunk.reader)
        return ge_fail_memory(err);
    int status = ge_remote_status(&source->fileset.folder, read_planes(&chunk, err), err);
    ge_reader_return(&source->readers, chunk.reader);
    return status ? status : ge_check_rounding(source, err);
}
