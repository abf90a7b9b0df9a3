/* The PNG driver. Rows are streamed, except those of an interlaced file, which is held whole. */
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiff.h>

#include "io/read/exif.h"
#include "io/read/raster.h"

struct png_decoder {
    struct ge_raster *raster;
    png_structp png;
    png_infop info;
    uint64_t position;
    int passes;
    int row; /* the next row to decode */
    uint8_t *whole;
    struct ge_error err;
};

static void on_error(png_structp png, const char *message)
{
    struct png_decoder *decoder = png_get_error_ptr(png);
    if (!decoder->err.status)
        ge_fail_damaged(decoder->raster->file, message, &decoder->err);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep data, size_t size)
{
    struct png_decoder *decoder = png_get_io_ptr(png);
    if (ge_input_read(decoder->raster->file, data, size, decoder->position, &decoder->err))
        png_longjmp(png, 1);
    decoder->position += size;
}

static void stop(struct ge_raster *raster)
{
    struct png_decoder *decoder = raster->state;
    png_destroy_read_struct(&decoder->png, &decoder->info, NULL);
    free(decoder->whole);
    *decoder = (struct png_decoder){.raster = raster};
}

static int fail(struct png_decoder *decoder, struct ge_error *err)
{
    *err = decoder->err;
    stop(decoder->raster);
    return (int)err->status;
}

static int start(struct png_decoder *decoder, struct ge_error *err)
{
    stop(decoder->raster);
    decoder->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, decoder, on_error, on_warning);
    decoder->info = decoder->png ? png_create_info_struct(decoder->png) : NULL;
    if (!decoder->info) {
        stop(decoder->raster);
        return ge_fail_memory(err);
    }
    if (setjmp(png_jmpbuf(decoder->png)))
        return fail(decoder, err);
    png_set_read_fn(decoder->png, decoder, read_bytes);
    png_set_user_limits(decoder->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours have messages */
    png_set_chunk_cache_max(decoder->png, 64);
    png_set_chunk_malloc_max(decoder->png, 4 * GE_MIB);
    png_read_info(decoder->png, decoder->info);
    png_set_packing(decoder->png);
    png_set_swap(decoder->png);
    if (decoder->raster->mask == decoder->raster)
        png_set_tRNS_to_alpha(decoder->png);
    decoder->passes = png_set_interlace_handling(decoder->png);
    return 0;
}

static size_t row_bytes(const struct ge_raster *raster)
{
    return (size_t)raster->width * ge_raster_pixel_bytes(raster);
}

/* Decodes up to the end of `area`. Rows before it pass through the start of `out`. */
static int decode(struct png_decoder *decoder, struct ge_rect area, uint8_t *out,
                  struct ge_error *err)
{
    if (setjmp(png_jmpbuf(decoder->png)))
        return fail(decoder, err);
    size_t pitch = row_bytes(decoder->raster);
    if (decoder->row == 0) {
        png_read_update_info(decoder->png, decoder->info);
        if (png_get_rowbytes(decoder->png, decoder->info) != pitch)
            png_error(decoder->png, "it changed while it was read");
    }
    for (int pass = 0; pass < decoder->passes; pass++)
        for (int y = decoder->row; y < area.y + area.h; y++)
            png_read_row(decoder->png, out + (size_t)GE_MAX(y - area.y, 0) * pitch, NULL);
    decoder->row = area.y + area.h;
    if (decoder->row == decoder->raster->height)
        png_read_end(decoder->png, NULL);
    return 0;
}

static int read_rows(struct ge_raster *raster, struct ge_reader *reader, struct ge_rect area,
                     int sample, void *out, struct ge_error *err)
{
    (void)reader, (void)sample;
    struct png_decoder *decoder = raster->state;
    int status = 0;
    if (!decoder->whole && (!decoder->png || decoder->row > area.y) &&
        (status = start(decoder, err)))
        return status;
    size_t pitch = row_bytes(raster);
    if (decoder->passes == 1)
        status = decode(decoder, area, out, err);
    else if (decoder->whole)
        status = 0;
    else if ((decoder->whole = calloc((size_t)raster->height, pitch)))
        status = decode(decoder, (struct ge_rect){.h = raster->height}, decoder->whole, err);
    else
        status = ge_fail_memory(err);
    if (!status && decoder->whole)
        memcpy(out, decoder->whole + (size_t)area.y * pitch, (size_t)area.h * pitch);
    if (area.y + area.h == raster->height)
        stop(raster);
    return status;
}

/* A whole file has an IEND chunk, nearly always as its last bytes. */
static int check_end(const struct ge_input *file, struct ge_error *err)
{
    uint8_t head[8];
    if (!ge_input_read(file, head, sizeof head, file->size - 12, err) &&
        !memcmp(head + 4, "IEND", 4))
        return 0;
    for (uint64_t at = 8;; at += 12 + (uint64_t)png_get_uint_32(head)) {
        int status = ge_input_read(file, head, sizeof head, at, err);
        if (status)
            return status;
        if (!head[4] || at + 12 > file->size)
            return ge_fail_truncated(file, err);
        if (!memcmp(head + 4, "IEND", 4))
            return 0;
    }
}

static int read_palette(const struct png_decoder *decoder, struct ge_error *err)
{
    const struct ge_palette *palette = &decoder->raster->palette;
    int status = ge_raster_add_palette(decoder->raster, err), count = 0;
    if (status)
        return status;
    png_colorp colors;
    png_get_PLTE(decoder->png, decoder->info, &colors, &count);
    for (int i = 0; i < count; i++) {
        palette->table[0][i] = colors[i].red;
        palette->table[1][i] = colors[i].green;
        palette->table[2][i] = colors[i].blue;
    }
    png_bytep opacities;
    if (png_get_tRNS(decoder->png, decoder->info, &opacities, &count, NULL))
        memcpy(palette->table[3], opacities, (size_t)count);
    return 0;
}

/* A transparent grey is a nodata value. A transparent colour needs all three bands: a mask. */
static int read_colors(const struct png_decoder *decoder, struct ge_error *err)
{
    struct ge_raster *raster = decoder->raster;
    struct ge_meta *meta = &raster->meta;
    int type = png_get_color_type(decoder->png, decoder->info);
    if (type == PNG_COLOR_TYPE_PALETTE)
        return read_palette(decoder, err);
    if (type & PNG_COLOR_MASK_COLOR)
        ge_meta_set_rgb(meta);
    png_color_16p clear;
    if (type & PNG_COLOR_MASK_ALPHA) {
        meta->band[meta->bands - 1].color = "Alpha";
    } else if (png_get_tRNS(decoder->png, decoder->info, NULL, NULL, &clear)) {
        if (type == PNG_COLOR_TYPE_RGB)
            return ge_raster_set_mask(raster, raster, raster->samples++, 1, err);
        meta->band[0].has_nodata = true;
        meta->band[0].nodata = clear->gray;
    }
    return 0;
}

static void read_descriptions(const struct png_decoder *decoder, struct ge_warnings *warnings)
{
    struct ge_meta *meta = &decoder->raster->meta;
    png_textp texts;
    int count = png_get_text(decoder->png, decoder->info, &texts, NULL);
    for (int i = 0; i < count; i++)
        ge_item_add(meta->arena, &meta->items, "", texts[i].key, texts[i].text);

    png_charp name;
    png_bytep profile;
    png_uint_32 size;
    int compression;
    if (png_get_iCCP(decoder->png, decoder->info, &name, &compression, &profile, &size))
        meta->profile = (struct ge_tag){TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, size,
                                        ge_arena_copy(meta->arena, profile, size)};

    png_bytep exif;
    if (png_get_eXIf_1(decoder->png, decoder->info, &size, &exif)) {
        struct ge_input chunk = ge_input_over(decoder->raster->file, exif, size);
        if (!ge_read_exif(meta, &chunk, 0))
            ge_warn_of_exif(warnings, &chunk);
    }
}

static int read_header(const struct png_decoder *decoder, struct ge_warnings *warnings,
                       struct ge_error *err)
{
    struct ge_raster *raster = decoder->raster;
    int status = ge_raster_set_size(raster, png_get_image_width(decoder->png, decoder->info),
                                    png_get_image_height(decoder->png, decoder->info),
                                    png_get_channels(decoder->png, decoder->info), err);
    raster->coding =
        (struct ge_coding){GE_UNSIGNED, png_get_bit_depth(decoder->png, decoder->info)};
    if (status || (status = read_colors(decoder, err)))
        return status;
    read_descriptions(decoder, warnings);
    raster->interleaved = raster->sequential = true;
    raster->unit_w = raster->width;
    raster->unit_h = 1;
    raster->work_bytes = row_bytes(raster) * (size_t)(decoder->passes > 1 ? raster->height + 2 : 2);
    snprintf(raster->format, sizeof raster->format, "PNG%s",
             decoder->passes > 1 ? ", interlaced" : "");
    return ge_check_unit(raster, (double)raster->work_bytes, err);
}

int ge_png_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct png_decoder *decoder = ge_arena_alloc(&fileset->arena, sizeof *decoder);
    if (!decoder)
        return ge_fail_memory(err);
    decoder->raster = raster;
    raster->state = decoder;
    raster->driver = "PNG";
    raster->read = read_rows;
    raster->close = stop;
    int status = start(decoder, err);
    if (!status)
        status = read_header(decoder, fileset->warnings, err);
    stop(raster);
    return status ? status : check_end(raster->file, err);
}
