#include "tests/support/packing.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "tests/support/guard.h"
#include "tests/support/harness.h"

#define MARGIN 256
#define UNTOUCHED 0xa5

static struct ge_error err;

static void must(int status)
{
    if (status)
        fail_msg("%s", err.text);
}

static void *host_memory(size_t size)
{
    void *memory = calloc(1, size);
    assert_non_null(memory);
    return memory;
}

static void *device_memory(struct ge_lane *lane, size_t size, const void *contents)
{
    void *memory;
    must(lane->device->backend->alloc(lane->device, size, &memory, &err));
    if (contents)
        must(lane->device->backend->copy(lane, memory, contents, size, &err));
    else
        must(guard_fill(lane, memory, size / 4 * 4, GUARD_POISON, &err));
    must(lane->device->backend->wait(lane, &err));
    return memory;
}

static struct ge_image device_image(struct ge_lane *lane, int width, int height, int bands,
                                    const float *planes)
{
    size_t size = ge_image_bytes(width, height, bands);
    struct ge_image image =
        ge_image_over(host_memory(size), (struct ge_rect){0, 0, width, height}, bands);
    for (size_t i = 0; i < size / sizeof(float); i++) {
        size_t x = i % (size_t)image.pitch, row = i / (size_t)image.pitch;
        image.data[i] = planes && x < (size_t)width ? planes[row * width + x] : GUARD_POISON;
    }
    float *host = image.data;
    image.data = device_memory(lane, size, host);
    free(host);
    return image;
}

static void inflate_twice(const struct ge_block *block, void *raw, size_t size)
{
    uLongf made = size;
    uLong used = block->size;
    assert_int_equal(uncompress2(raw, &made, block->data, &used), Z_OK);
    assert_int_equal(made, size);
    assert_int_equal(used, block->size);

    void *again = host_memory(size);
    struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
    assert_int_equal(
        libdeflate_zlib_decompress(decoder, block->data, block->size, again, size, NULL),
        LIBDEFLATE_SUCCESS);
    assert_int_equal(memcmp(again, raw, size), 0);
    libdeflate_free_decompressor(decoder);
    free(again);
}

static void collect(const struct ge_pack *pack, struct packed *packed)
{
    int first = packed->count;
    packed->count += ge_pack_block_count(pack);
    struct ge_block *blocks = realloc(packed->blocks, sizeof *blocks * (size_t)packed->count);
    assert_non_null(blocks);
    packed->blocks = blocks;
    ge_counts_add(&packed->counts, ge_pack_blocks(pack, blocks + first));
    for (struct ge_block *block = blocks + first; block < blocks + packed->count; block++) {
        size_t size = ge_block_bytes(&pack->format, block->plane);
        void *raw = host_memory(size);
        if (block->encoded)
            inflate_twice(block, raw, size);
        else
            memcpy(raw, block->data, size);
        packed->stored_bytes += block->size;
        block->data = raw;
        block->size = size;
        block->encoded = false;
    }
}

static void call(struct ge_lane *lane, struct ge_pack *pack, struct packed *packed)
{
    const struct ge_backend *backend = lane->device->backend;
    size_t size = ge_pack_out_bytes(pack);
    pack->scratch = device_memory(lane, backend->pack_scratch(pack), NULL);
    must(backend->alloc_pinned(lane->device, size + MARGIN, &pack->out, &err));
    memset(pack->out, UNTOUCHED, size + MARGIN);
    must(backend->pack(lane, pack, &err));
    must(backend->wait(lane, &err));
    for (size_t i = size; i < size + MARGIN; i++)
        assert_int_equal(((uint8_t *)pack->out)[i], UNTOUCHED);
    collect(pack, packed);
    backend->free_pinned(lane->device, pack->out, size + MARGIN);
    backend->free(lane->device, pack->scratch);
}

/* Above level 0, planes hold a mean and a weight in turn. `which` chooses between them. */
static struct ge_image planes_of(const struct ge_image *scene, struct ge_rect tile, int level,
                                 int first, int count, int which)
{
    if (!count || (which && !level))
        return (struct ge_image){0};
    int step = level ? 2 : 1;
    struct ge_image view = ge_image_view(scene, tile, step * first + which, count);
    view.plane *= step;
    return view;
}

static void pack_tile(struct ge_lane *lane, const struct packing *packing, struct ge_pack base,
                      const struct ge_image *scene, struct ge_rect tile, struct packed *packed)
{
    int bands = base.format.bands, group = packing->by_band ? 1 : bands;
    for (int band = 0; band < bands; band += group) {
        int masks = band + group == bands ? base.format.alpha + base.format.mask : 0;
        struct ge_pack pack = base;
        pack.band = band;
        pack.scaling = base.scaling ? base.scaling + 2 * (size_t)band : NULL;
        pack.ends = base.ends ? base.ends + 2 * (size_t)band : NULL;
        pack.samples = planes_of(scene, tile, base.level, band, group, 0);
        pack.sample_weights = planes_of(scene, tile, base.level, band, group, 1);
        pack.masks = planes_of(scene, tile, base.level, bands, masks, 0);
        pack.mask_weights = planes_of(scene, tile, base.level, bands, masks, 1);
        if (base.carry.bands)
            pack.carry = ge_image_view(&base.carry, base.carry.rect, 2 * band, 2 * (group + masks));
        call(lane, &pack, packed);
    }
}

struct packed packing_run(struct ge_lane *lane, const struct packing *packing)
{
    const struct ge_block_format *format = &packing->format;
    int planes = format->bands + format->alpha + format->mask;
    struct packed packed = {0};
    struct ge_pack pack = {
        .format = *format, .deflate = packing->deflate, .nearest = packing->nearest};
    pack.alpha_gain = packing->alpha_gain;
    if (packing->ends)
        pack.ends = device_memory(lane, 2 * sizeof(float) * format->bands, packing->ends);
    if (packing->scaling)
        pack.scaling = device_memory(lane, 2 * sizeof(float) * format->bands, packing->scaling);

    struct ge_image scene =
        device_image(lane, packing->width, packing->height, planes, packing->planes);
    for (; pack.level < packing->levels; pack.level += pack.levels) {
        int left = packing->levels - pack.level;
        pack.levels = packing->tile_levels ? GE_MIN(packing->tile_levels, left) : left;
        pack.carry = (struct ge_image){0};
        if (pack.levels < left)
            pack.carry = device_image(lane, ge_level_size(scene.rect.w, pack.levels),
                                      ge_level_size(scene.rect.h, pack.levels), 2 * planes, NULL);
        int side = packing->tile_levels ? format->block << (pack.levels - 1) : GE_MAX_SIDE;
        for (int y = 0; y < scene.rect.h; y += side)
            for (int x = 0; x < scene.rect.w; x += side)
                pack_tile(lane, packing, pack, &scene,
                          ge_rect_clip((struct ge_rect){x, y, side, side}, scene.rect), &packed);
        lane->device->backend->free(lane->device, scene.data);
        scene = pack.carry;
    }
    if (pack.ends)
        lane->device->backend->free(lane->device, (void *)pack.ends);
    if (pack.scaling)
        lane->device->backend->free(lane->device, (void *)pack.scaling);
    return packed;
}

void packed_free(struct packed *packed)
{
    for (int i = 0; i < packed->count; i++)
        free((void *)packed->blocks[i].data);
    free(packed->blocks);
}

/* Undoes the predictor in one row of `count` samples, as TIFF's technical note 3 has it. */
static void unpredict(enum ge_type type, size_t count, size_t stride, uint8_t *row, uint8_t *to)
{
    size_t bytes = count * ge_type_size(type);
    if (ge_type_size(type) == 2)
        for (size_t i = stride; i < count; i++)
            ((uint16_t *)row)[i] += ((uint16_t *)row)[i - stride];
    else
        for (size_t i = stride; i < bytes; i++)
            row[i] += row[i - stride];
    for (size_t i = 0; i < bytes; i++)
        to[i] = type == GE_FLOAT32 ? row[(3 - i % 4) * count + i / 4] : row[i];
}

static void read_row(const struct ge_block_format *format, const struct ge_block *block, int plane,
                     int y, int width, float *to)
{
    size_t pitch = block->size / (size_t)format->block;
    const uint8_t *from = (const uint8_t *)block->data + pitch * (size_t)y;
    if (block->plane == GE_MASK_PLANE) {
        for (int x = 0; x < width; x++)
            to[x] = (float)(from[x / 8] >> (7 - x % 8) & 1);
        return;
    }
    size_t stride = format->interleaved ? (size_t)format->bands + format->alpha : 1;
    uint8_t *row = memcpy(host_memory(2 * pitch), from, pitch);
    if (format->predictor)
        unpredict(format->type, stride * (size_t)format->block, stride, row, row + pitch);
    for (int x = 0; x < width; x++)
        to[x] = ge_sample_at(format->predictor ? row + pitch : row, format->type,
                             (size_t)x * stride + (format->interleaved ? (size_t)plane : 0));
    free(row);
}

float *packed_plane(const struct packing *packing, const struct packed *packed, int level,
                    int plane)
{
    const struct ge_block_format *format = &packing->format;
    int width = ge_level_size(packing->width, level), side = format->block, found = 0;
    int height = ge_level_size(packing->height, level);
    int named = plane == format->bands + format->alpha ? GE_MASK_PLANE
                : format->interleaved                  ? 0
                                                       : plane;
    float *samples = host_memory(sizeof(float) * (size_t)width * (size_t)height);
    for (const struct ge_block *b = packed->blocks; b < packed->blocks + packed->count; b++) {
        if (b->level != level || b->plane != named)
            continue;
        found++;
        int x = b->column * side, top = b->row * side;
        for (int y = top; y < GE_MIN(top + side, height); y++)
            read_row(format, b, plane, y - top, GE_MIN(side, width - x),
                     samples + (size_t)y * width + x);
    }
    assert_int_equal(found, GE_DIV_UP(width, side) * GE_DIV_UP(height, side));
    return samples;
}
