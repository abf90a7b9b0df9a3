/* Writes a PNG. It is one stream of whole rows, so the blocks wait, in memory or in a scratch
 * file, until all have come. Alpha and the mask become its alpha, and nodata its clear colour. */
#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "io/write/format.h"
#include "io/write/sink.h"

#define STRIP_BYTES (4 * GE_MIB)
#define CHUNK_BYTES GE_MIB
#define RUN_LENGTHS 3 /* zlib's Z_RLE: fast, and nearly as small on filtered imagery */

struct picture {
    uint8_t *memory; /* the blocks, by their index; or NULL */
    int scratch;     /* else they are here */
    size_t slot;

    struct ge_sink sink;
    uint64_t size;
    int error; /* errno of a failed write */

    int channels;
    size_t row_bytes;
    int strip_rows;
    uint8_t *strip, *part; /* rows of the picture, and the same rows of one block */
};

static int check_png(const struct ge_writer_spec *spec, struct ge_error *err)
{
    const struct ge_block_format *format = &spec->blocks;
    if (format->type != GE_UINT8 && format->type != GE_UINT16)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: PNG cannot hold %s samples; set output.type to uint8 or uint16",
                       spec->name, ge_type_name(format->type));
    if (format->bands != 1 && format->bands != 3)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: PNG holds one or three bands, not %d; choose them with input.bands",
                       spec->name, format->bands);
    if (format->predictor || spec->levels != 1)
        return ge_fail(err, GE_ERR_SETTING, "%s: PNG has neither predictor nor overviews",
                       spec->name);
    return 0;
}

static int open_png(struct ge_writer *writer, struct ge_error *err)
{
    const struct ge_block_format *format = &writer->grid.format;
    struct picture *picture = writer->own = calloc(1, sizeof *picture);
    if (!picture)
        return ge_fail_memory(err);
    picture->scratch = -1;
    ge_sink_open(&picture->sink, writer->spec.fd);
    picture->slot = ge_block_bytes(format, 0);
    picture->channels = format->bands + (format->alpha || format->mask);
    picture->row_bytes =
        (size_t)writer->spec.width * (size_t)picture->channels * ge_type_size(format->type);
    picture->strip_rows = format->block;
    while (picture->strip_rows > 1 && picture->row_bytes * picture->strip_rows > STRIP_BYTES)
        picture->strip_rows /= 2;
    picture->strip = malloc(picture->row_bytes * (size_t)picture->strip_rows);
    picture->part = malloc(picture->slot);
    if (!picture->strip || !picture->part)
        return ge_fail_memory(err);

    size_t all = picture->slot * (size_t)writer->grid.count;
    if (all <= writer->spec.memory) {
        picture->memory = malloc(all);
        return picture->memory ? 0 : ge_fail_memory(err);
    }
    picture->scratch = ge_scratch_file(writer->spec.scratch_dir);
    return picture->scratch < 0 ? ge_fail_scratch(writer, err) : 0;
}

static void free_png(struct ge_writer *writer)
{
    struct picture *picture = writer->own;
    if (picture->scratch >= 0)
        close(picture->scratch);
    ge_sink_close(&picture->sink);
    free(picture->memory);
    free(picture->strip);
    free(picture->part);
    free(picture);
}

static int put_png(struct ge_writer *writer, const struct ge_block *blocks, int count,
                   struct ge_error *err)
{
    const struct picture *picture = writer->own;
    for (const struct ge_block *block = blocks; block < blocks + count; block++) {
        size_t at = picture->slot * (size_t)ge_grid_index(&writer->grid, block);
        if (picture->memory)
            memcpy(picture->memory + at, block->data, block->size);
        else if (ge_pwrite_all(picture->scratch, block->data, block->size, at) != 0)
            return ge_fail_scratch(writer, err);
    }
    return 0;
}

/* Copies one row of a block to its pixels in `to`. The mask comes after alpha, and cuts it. */
static void interleave(const struct ge_block_format *format, int channels, int plane,
                       const uint8_t *from, size_t width, uint8_t *to)
{
    size_t sample = ge_type_size(format->type), pixel = sample * (size_t)channels;
    if (plane == GE_MASK_PLANE) {
        for (size_t x = 0; x < width; x++) {
            bool valid = from[x / 8] >> (7 - x % 8) & 1;
            if (!valid || !format->alpha)
                memset(to + (x + 1) * pixel - sample, valid ? 0xff : 0, sample);
        }
        return;
    }
    size_t given = format->interleaved ? sample * (size_t)(format->bands + format->alpha) : sample;
    if (given == pixel)
        memcpy(to, from, width * pixel);
    else
        for (size_t x = 0; x < width; x++)
            memcpy(to + x * pixel + (size_t)plane * sample, from + x * given, given);
}

static int add_to_strip(const struct ge_writer *writer, int index, int y)
{
    const struct picture *picture = writer->own;
    const struct ge_block_format *format = &writer->grid.format;
    struct ge_block block = ge_grid_block(&writer->grid, index);
    size_t pitch = block.size / (size_t)format->block, rows = (size_t)picture->strip_rows;
    size_t at = picture->slot * (size_t)index + pitch * (size_t)(y % format->block);
    if (!picture->memory && ge_pread_all(picture->scratch, picture->part, pitch * rows, at) != 0)
        return -1;
    const uint8_t *from = picture->memory ? picture->memory + at : picture->part;
    int x = block.column * format->block, width = GE_MIN(format->block, writer->spec.width - x);
    uint8_t *to = picture->strip + picture->row_bytes / (size_t)writer->spec.width * (size_t)x;
    for (size_t row = 0; row < rows; row++)
        interleave(format, picture->channels, block.plane, from + row * pitch, (size_t)width,
                   to + row * picture->row_bytes);
    return 0;
}

static int fill_strip(const struct ge_writer *writer, int y)
{
    const struct ge_grid_level *level = &writer->grid.level[0];
    int first = y / writer->grid.format.block * level->columns;
    for (; first < level->count; first += level->columns * level->rows)
        for (int column = 0; column < level->columns; column++)
            if (add_to_strip(writer, first + column, y) != 0)
                return -1;
    return 0;
}

static void on_error(png_structp png, png_const_charp message)
{
    (void)message;
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* Errors are noted and acted on between strips. Small writes are few: chunks are large. */
static void on_write(png_structp png, png_bytep data, size_t size)
{
    struct picture *picture = png_get_io_ptr(png);
    if (!picture->error &&
        ge_sink_write(&picture->sink, &(struct iovec){data, size}, 1, picture->size) != 0)
        picture->error = errno;
    picture->size += size;
}

static void on_flush(png_structp png)
{
    (void)png;
}

static void start_stream(const struct ge_writer *writer, png_structp png, png_infop info)
{
    const struct ge_writer_spec *spec = &writer->spec;
    const struct ge_block_format *format = &spec->blocks;
    bool alpha = format->alpha || format->mask;
    png_set_write_fn(png, writer->own, on_write, on_flush);
    png_set_user_limits(png, GE_MAX_SIDE, GE_MAX_SIDE);
    png_set_compression_buffer_size(png, CHUNK_BYTES);
    if (spec->level == GE_AUTO) {
        png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_PAETH);
        png_set_compression_strategy(png, RUN_LENGTHS);
    } else {
        png_set_compression_level(png, GE_MIN(spec->level, 9));
    }
    png_set_IHDR(png, info, (png_uint_32)spec->width, (png_uint_32)spec->height,
                 8 * (int)ge_type_size(format->type),
                 (format->bands == 3 ? PNG_COLOR_MASK_COLOR : 0) |
                     (alpha ? PNG_COLOR_MASK_ALPHA : 0),
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    if (format->has_nodata && isfinite(format->nodata) && !alpha) {
        png_uint_16 value = (png_uint_16)format->nodata;
        png_color_16 clear = {.red = value, .green = value, .blue = value, .gray = value};
        png_set_tRNS(png, info, NULL, 0, &clear);
    }
    png_write_info(png, info);
    png_set_swap(png);
}

static int write_stream(const struct ge_writer *writer, png_structp png, png_infop info,
                        struct ge_error *err)
{
    const struct picture *picture = writer->own;
    start_stream(writer, png, info);
    for (int y = 0; y < writer->spec.height; y++) {
        if (picture->error)
            return 0;
        if (ge_writer_beat(writer, err))
            return (int)err->status;
        int row = y % picture->strip_rows;
        if (row == 0 && fill_strip(writer, y) != 0)
            return ge_fail_scratch(writer, err);
        png_write_row(png, picture->strip + (size_t)row * picture->row_bytes);
    }
    png_write_end(png, NULL);
    return 0;
}

/* With valid arguments, libpng fails only for want of memory. */
static int write_guarded(const struct ge_writer *writer, png_structp png, png_infop info,
                         struct ge_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return ge_fail_memory(err);
    return write_stream(writer, png, info, err);
}

static int finish_png(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    struct picture *picture = writer->own;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    int status = info ? write_guarded(writer, png, info, err) : ge_fail_memory(err);
    png_destroy_write_struct(&png, &info);
    *file_size = picture->size;
    errno = picture->error;
    if (!status && (picture->error || ge_sink_finish(&picture->sink, picture->size) != 0))
        status = ge_fail_writing(writer, err);
    return status;
}

const struct ge_file_format ge_png_output = {check_png, open_png, put_png, finish_png, free_png};
