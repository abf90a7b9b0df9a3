/* A TIFF in JPEG or WebP. Such a codec keeps no value exactly, so the nodata of the blocks that
 * come in is turned into a mask. Both are encoded here, and handed on to the TIFF's writer. */
#include <string.h>

#include "io/write/codec.h"
#include "io/write/format.h"
#include "io/write/inpaint.h"
#include "io/write/picture.h"

int ge_lossy_check(const struct ge_writer_spec *spec, struct ge_error *err)
{
    const struct ge_block_format *format = &spec->blocks;
    bool webp = spec->compress == GE_WEBP;
    if (format->type != GE_UINT8)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: %s cannot hold %s samples; set output.type = uint8, or use the preset "
                       "basemap",
                       spec->name, webp ? "WebP" : "JPEG", ge_type_name(format->type));
    if (webp && format->bands != 3)
        return ge_fail(err, GE_ERR_SETTING, "%s: WebP holds three bands, not %d; %s", spec->name,
                       format->bands,
                       format->bands < 3 ? "set output.compress = jpeg"
                                         : "set input.bands = rgb, or list three");
    if (format->bands > GE_MAX_PICTURE_BANDS)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: JPEG holds up to four bands, not %d; set input.bands = rgb, or list "
                       "them",
                       spec->name, format->bands);
    return 0;
}

/* A pixel is valid if any of its samples is. Returns how many are. */
static int find_valid_in_row(const struct ge_block_format *format, const uint8_t *row, int width,
                             uint8_t *valid)
{
    size_t bands = (size_t)format->bands, bytes = (size_t)width * bands;
    uint8_t nodata = format->has_nodata ? (uint8_t)format->nodata : 0;
    if (!format->has_nodata || !memchr(row, nodata, bytes)) {
        memset(valid, 1, (size_t)width);
        return width;
    }
    if (row[0] == nodata && memcmp(row, row + 1, bytes - 1) == 0)
        return 0;
    int count = 0;
    for (int x = 0; x < width; x++, row += bands) {
        bool any = row[0] != nodata;
        for (size_t band = 1; !any && band < bands; band++)
            any = row[band] != nodata;
        valid[x] = any;
        count += any;
    }
    return count;
}

/* Fills a byte for each pixel, with the padding as invalid. Returns whether all are valid. */
static bool find_valid(const struct ge_grid *grid, const struct ge_block *block,
                       const struct ge_block_format *format, uint8_t *valid)
{
    const struct ge_grid_level *level = &grid->level[block->level];
    int side = format->block, count = 0;
    int width = GE_MIN(side, level->width - block->column * side);
    int height = GE_MIN(side, level->height - block->row * side);
    memset(valid, 0, (size_t)side * (size_t)side);
    for (size_t at = 0; at < (size_t)height * (size_t)side; at += (size_t)side)
        count += find_valid_in_row(
            format, (const uint8_t *)block->data + at * (size_t)format->bands, width, valid + at);
    return count == side * side;
}

static void pack_bits(const uint8_t *flags, size_t bytes, uint8_t *bits)
{
    for (size_t i = 0; i < bytes; i++) {
        uint64_t eight;
        memcpy(&eight, flags + 8 * i, sizeof eight);
        bits[i] = (uint8_t)((eight * 0x8040201008040201U) >> 56); /* the first pixel leads */
    }
}

static int put_picture(struct ge_writer *writer, const struct ge_block *block, struct ge_error *err)
{
    const struct ge_writer_spec *spec = &writer->spec;
    const struct ge_block_format *format = &spec->blocks;
    size_t mask_bytes = ge_block_bytes(format, GE_MASK_PLANE);
    size_t mask_bound = ge_encode_bound(GE_DEFLATE, mask_bytes);
    uint8_t *valid = ge_encode_buffer(9 * mask_bytes + mask_bound + block->size +
                                      ge_encode_bound(spec->compress, block->size));
    if (!valid)
        return ge_fail_memory(err);
    uint8_t *bits = valid + 8 * mask_bytes, *encoded_mask = bits + mask_bytes;
    uint8_t *painted = encoded_mask + mask_bound, *encoded = painted + block->size;

    struct ge_block made[] = {
        {block->level, 0, block->column, block->row, encoded, 0, true},
        {block->level, GE_MASK_PLANE, block->column, block->row, encoded_mask, 0, true}};
    bool all_valid = find_valid(&writer->grid, block, format, valid);
    bool masked = writer->grid.format.mask;
    if (masked) {
        pack_bits(valid, mask_bytes, bits);
        made[1].size = ge_encode(GE_DEFLATE, GE_AUTO, bits, mask_bytes, encoded_mask);
        writer->arrived[ge_grid_index(&writer->grid, &made[1])] = true;
    }
    if (!all_valid)
        ge_inpaint(&(struct ge_canvas){memcpy(painted, block->data, block->size), valid,
                                       format->block, format->bands});
    const uint8_t *pixels = all_valid ? block->data : painted;
    made[0].size = spec->compress == GE_WEBP ? ge_webp_encode(spec, pixels, encoded)
                                             : ge_jpeg_encode(spec, pixels, encoded);
    if (!made[0].size || (masked && !made[1].size))
        return ge_fail_memory(err);
    return ge_tiff_output.put(writer, made, 1 + masked, err);
}

int ge_lossy_put(struct ge_writer *writer, const struct ge_block *blocks, int count,
                 struct ge_error *err)
{
    for (int i = 0; i < count; i++)
        if (ge_writer_beat(writer, err) || put_picture(writer, &blocks[i], err))
            return (int)err->status;
    return 0;
}
