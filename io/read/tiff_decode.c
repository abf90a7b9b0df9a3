/* From a TIFF's blocks to unpacked rows. */
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "io/read/stream.h"
#include "io/read/tiff.h"

/* Some rows of one block. */
struct block_rows {
    struct ge_raster *raster;
    struct ge_tiff *tiff;
    struct ge_reader *reader;
    uint32_t block;
    int sample;
    int x, y;        /* of the block, in the scene */
    int first, rows; /* within the block */
};

static int fail_block(const struct block_rows *piece, const char *cause, struct ge_error *err)
{
    char text[400];
    snprintf(text, sizeof text, "the %s at x %d, y %d: %s", piece->tiff->tiled ? "tile" : "strip",
             piece->x, piece->y, cause);
    const struct ge_raster *raster = piece->raster;
    /* Older libtiff fails on the masks that newer ones write into such blocks, as on damage. */
    if (piece->tiff->compression == COMPRESSION_LERC && raster->coding.number == GE_REAL &&
        ge_raster_stride(raster) > 1)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: cannot decode %s; LERC with interleaved float bands may need libtiff "
                       "4.7, so rewrite it with INTERLEAVE=BAND, or get a good copy if that fails",
                       raster->file->path, text);
    return ge_fail_damaged(raster->file, text, err);
}

static size_t piece_bytes(const struct block_rows *piece)
{
    return (size_t)piece->rows * piece->tiff->row_bytes;
}

static void fill_sparse(const struct block_rows *piece, uint8_t *out)
{
    const struct ge_raster *raster = piece->raster;
    size_t size = ge_unpacked_size(raster->coding), filled = ge_raster_pixel_bytes(raster);
    for (size_t i = 0; i < ge_raster_stride(raster); i++) {
        int sample = piece->sample + (int)i;
        bool has_nodata = sample < raster->meta.bands && raster->meta.band[sample].has_nodata;
        ge_store_sample(out + i * size, raster->coding,
                        has_nodata ? raster->meta.band[sample].nodata : 0);
    }
    for (size_t all = filled * (size_t)raster->unit_w * (size_t)piece->rows; filled < all;
         filled *= 2)
        memcpy(out + filled, out, GE_MIN(filled, all - filled));
}

static int read_stored(const struct block_rows *piece, struct ge_error *err)
{
    size_t size = piece->tiff->sizes[piece->block];
    if (!ge_read_buffer_reserve(&piece->reader->stored, size))
        return ge_fail_memory(err);
    return ge_input_read(piece->raster->file, piece->reader->stored.data, size,
                         piece->tiff->offsets[piece->block], err);
}

static int read_plain(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    const struct ge_tiff *tiff = piece->tiff;
    size_t skipped = (size_t)piece->first * tiff->row_bytes;
    int last = GE_MIN(piece->first + piece->rows, tiff->block_h);
    if (tiff->sizes[piece->block] < (size_t)last * tiff->row_bytes)
        return fail_block(piece, "it is too short", err);
    return ge_input_read(piece->raster->file, out, piece_bytes(piece),
                         tiff->offsets[piece->block] + skipped, err);
}

static int decode_direct(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    const struct ge_tiff *tiff = piece->tiff;
    struct ge_reader *reader = piece->reader;
    if (tiff->compression == COMPRESSION_NONE)
        return read_plain(piece, out, err);
    int status = read_stored(piece, err);
    if (status)
        return status;

    /* A block at the bottom may or may not hold the rows that lie outside the scene. */
    size_t size = tiff->sizes[piece->block], made = 0;
    size_t room = (size_t)tiff->block_h * tiff->row_bytes;
    if (tiff->compression == COMPRESSION_ZSTD) {
        if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
            return ge_fail_memory(err);
        size_t frame = ZSTD_findFrameCompressedSize(reader->stored.data, size);
        made = ZSTD_isError(frame)
                   ? frame
                   : ZSTD_decompressDCtx(reader->zstd, out, room, reader->stored.data, frame);
        if (ZSTD_isError(made))
            return fail_block(piece, "bad ZSTD data", err);
    } else {
        if (!reader->inflater && !(reader->inflater = libdeflate_alloc_decompressor()))
            return ge_fail_memory(err);
        enum libdeflate_result result = libdeflate_zlib_decompress(
            reader->inflater, reader->stored.data, size, out, room, &made);
        if (result != LIBDEFLATE_SUCCESS)
            return fail_block(piece, "bad Deflate data", err);
    }
    return made < piece_bytes(piece) ? fail_block(piece, "it is too short", err) : 0;
}

static int open_decoder(const struct block_rows *piece, struct ge_tiff_handle **handle,
                        struct ge_error *err)
{
    const struct ge_tiff *state = piece->tiff;
    struct ge_tiff_handle *made;
    int status = ge_tiff_handle_open(&made, piece->raster->file, err);
    if (status)
        return status;
    if (TIFFCurrentDirOffset(made->tiff) != state->directory &&
        !TIFFSetSubDirectory(made->tiff, state->directory)) {
        status = ge_tiff_fail(made, err);
        ge_tiff_handle_close(made);
        return status;
    }
    if (state->compression == COMPRESSION_JPEG && state->photometric == PHOTOMETRIC_YCBCR &&
        state->method != GE_TIFF_COLOR)
        TIFFSetField(made->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    made->decoding = true;
    *made->first_error = '\0';
    *handle = made;
    return 0;
}

static int check_decoder(const struct block_rows *piece, const struct ge_tiff_handle *handle,
                         bool succeeded, struct ge_error *err)
{
    if (handle->io.status)
        return ge_tiff_fail(handle, err);
    if (succeeded && !*handle->first_error)
        return 0;
    return fail_block(piece, *handle->first_error ? handle->first_error : "it cannot be decoded",
                      err);
}

static bool decode_color(const struct block_rows *piece, TIFF *tiff, void *out)
{
    char why[1024];
    TIFFRGBAImage image;
    if (!TIFFRGBAImageBegin(&image, tiff, 1, why))
        return false;
    image.req_orientation = image.orientation; /* rows stay in their stored order */
    image.col_offset = piece->x;
    image.row_offset = piece->y;
    size_t pitch = 4 * (size_t)piece->raster->unit_w;
    size_t width = (size_t)GE_MIN(piece->raster->unit_w, piece->raster->width - piece->x);
    bool decoded = TIFFRGBAImageGet(&image, out, (uint32_t)width, (uint32_t)piece->rows);
    TIFFRGBAImageEnd(&image);
    for (size_t row = (size_t)piece->rows - 1; row > 0; row--)
        memmove((char *)out + row * pitch, (char *)out + row * 4 * width, 4 * width);
    return decoded;
}

static int decode_with_library(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    const struct ge_tiff *state = piece->tiff;
    struct ge_reader *reader = piece->reader;
    struct ge_tiff_handle *handle = reader->handle;
    int status;
    if (reader->owner != piece->raster) {
        if ((status = open_decoder(piece, &handle, err)))
            return status;
        ge_reader_hold(reader, piece->raster, handle, ge_tiff_handle_close);
    }
    size_t size = state->tiled ? (size_t)state->block_h * state->row_bytes : piece_bytes(piece);
    bool decoded;
    if (state->method == GE_TIFF_COLOR) {
        decoded = decode_color(piece, handle->tiff, out);
    } else if (state->compression == COMPRESSION_OJPEG) { /* it does its own reading */
        decoded = (state->tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                      handle->tiff, piece->block, out, (tmsize_t)size) >= 0;
    } else {
        if ((status = read_stored(piece, err)))
            return status;
        decoded = TIFFReadFromUserBuffer(handle->tiff, piece->block, reader->stored.data,
                                         (tmsize_t)state->sizes[piece->block], out, (tmsize_t)size);
    }
    status = check_decoder(piece, handle, decoded, err);
    if (status)
        ge_reader_drop_handle(reader);
    return status;
}

void ge_tiff_close(struct ge_raster *raster)
{
    struct ge_tiff_cursor *cursor = &((struct ge_tiff *)raster->state)->cursor;
    ge_stream_close(cursor->stream);
    ge_tiff_handle_close(cursor->handle);
    *cursor = (struct ge_tiff_cursor){0};
}

static int rewind_cursor(const struct block_rows *piece, struct ge_error *err)
{
    struct ge_tiff *state = piece->tiff;
    ge_tiff_close(piece->raster);
    state->cursor.block = piece->block;
    if (state->method == GE_TIFF_SCANLINES)
        return open_decoder(piece, &state->cursor.handle, err);
    return ge_stream_open(&state->cursor.stream, state->compression, piece->raster->file,
                          state->offsets[piece->block], state->sizes[piece->block], err);
}

static int next_row(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    struct ge_tiff_cursor *cursor = &piece->tiff->cursor;
    int y = piece->y + cursor->row++;
    if (cursor->stream)
        return ge_stream_read(cursor->stream, out, piece->tiff->row_bytes, err);
    int result = TIFFReadScanline(cursor->handle->tiff, out, (uint32_t)y, (uint16_t)piece->sample);
    return check_decoder(piece, cursor->handle, result >= 0, err);
}

static int decode_in_order(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    const struct ge_tiff *state = piece->tiff;
    const struct ge_tiff_cursor *cursor = &state->cursor;
    int status = 0;
    if ((!cursor->stream && !cursor->handle) || cursor->block != piece->block ||
        cursor->row > piece->first)
        status = rewind_cursor(piece, err);
    while (!status && cursor->row < piece->first + piece->rows) {
        size_t place = (size_t)GE_MAX(cursor->row - piece->first, 0); /* skipped rows pass by */
        status = next_row(piece, out + place * state->row_bytes, err);
    }
    bool ended = cursor->row == GE_MIN(state->block_h, piece->raster->height - piece->y);
    if (!status && ended && cursor->stream)
        status = ge_stream_finish(cursor->stream, err);
    if (status || ended)
        ge_tiff_close(piece->raster);
    return status;
}

/* Does what libtiff would have done after the codec. */
static int restore_rows(const struct block_rows *piece, uint8_t *rows, struct ge_error *err)
{
    const struct ge_tiff *state = piece->tiff;
    size_t size = (size_t)piece->raster->coding.bits / 8, stride = ge_raster_stride(piece->raster);
    size_t count = (size_t)piece->raster->unit_w * stride;
    bool floats = state->predictor == PREDICTOR_FLOATINGPOINT;
    bool swap = state->swapped && piece->raster->coding.bits % 8 == 0 && size > 1 && !floats;
    uint8_t *copy = floats ? ge_read_buffer_reserve(&piece->reader->row, state->row_bytes) : NULL;
    if (floats && !copy)
        return ge_fail_memory(err);
    for (int y = 0; y < piece->rows; y++, rows += state->row_bytes) {
        if (swap)
            ge_swap_bytes(rows, count, size);
        if (state->predictor == PREDICTOR_HORIZONTAL)
            ge_undo_differences(rows, count, size, stride);
        if (floats)
            ge_undo_float_differences(rows, memcpy(copy, rows, state->row_bytes), count, size,
                                      stride);
    }
    return 0;
}

static int decode(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    enum ge_tiff_method method = piece->tiff->method;
    int status = piece->raster->sequential  ? decode_in_order(piece, out, err)
                 : method == GE_TIFF_DIRECT ? decode_direct(piece, out, err)
                                            : decode_with_library(piece, out, err);
    if (!status && (method == GE_TIFF_DIRECT || method == GE_TIFF_STREAM))
        status = restore_rows(piece, out, err);
    return status;
}

static int read_piece(const struct block_rows *piece, uint8_t *out, struct ge_error *err)
{
    const struct ge_raster *raster = piece->raster;
    const struct ge_tiff *state = piece->tiff;
    if (!state->sizes[piece->block] && state->compression != COMPRESSION_OJPEG) {
        fill_sparse(piece, out);
        return 0;
    }
    size_t size = ge_unpacked_size(raster->coding);
    if ((size_t)raster->coding.bits == 8 * size)
        return decode(piece, out, err);

    size_t count = (size_t)raster->unit_w * ge_raster_stride(raster);
    uint8_t *packed = ge_read_buffer_reserve(
        &piece->reader->packed, (size_t)GE_MAX(piece->rows, raster->unit_h) * state->row_bytes);
    int status = packed ? decode(piece, packed, err) : ge_fail_memory(err);
    for (size_t y = 0; !status && y < (size_t)piece->rows; y++)
        ge_unpack_bits(out + y * count * size, packed + y * state->row_bytes, count,
                       raster->coding);
    return status;
}

/* Uncompressed strips that follow each other in the file make one read. */
static void join_strips(struct block_rows *piece, int wanted)
{
    const struct ge_tiff *state = piece->tiff;
    if (state->tiled || state->method != GE_TIFF_DIRECT || state->compression != COMPRESSION_NONE)
        return;
    size_t whole = (size_t)state->block_h * state->row_bytes;
    for (uint32_t i = piece->block; piece->rows < wanted; i++) {
        int more = GE_MIN(state->block_h, wanted - piece->rows);
        if (!state->sizes[i] || state->offsets[i + 1] != state->offsets[i] + whole ||
            state->sizes[i + 1] < (size_t)more * state->row_bytes)
            return;
        piece->rows += more;
    }
}

int ge_tiff_read(struct ge_raster *raster, struct ge_reader *reader, struct ge_rect area,
                 int sample, void *out, struct ge_error *err)
{
    struct ge_tiff *state = raster->state;
    size_t pitch = (size_t)raster->unit_w * ge_raster_pixel_bytes(raster);
    struct block_rows piece = {raster, state, reader, .sample = sample, .x = area.x};
    for (int done = 0; done < area.h; done += piece.rows) {
        int y = area.y + done;
        piece.block = (uint32_t)((sample * state->down + y / state->block_h) * state->across +
                                 area.x / raster->unit_w);
        piece.first = y % state->block_h;
        piece.y = y - piece.first;
        piece.rows = GE_MIN(state->block_h - piece.first, area.h - done);
        join_strips(&piece, area.h - done);
        int status = read_piece(&piece, (uint8_t *)out + (size_t)done * pitch, err);
        if (status)
            return status;
    }
    return 0;
}
