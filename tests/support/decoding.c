#include "tests/support/decoding.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "io/read/samples.h"

enum { UNTOUCHED = 0xa5, MARGIN = 256, MOST_PLANES = 5 };

static bool complained;

static void note_complaint(const char *module, const char *format, va_list arguments)
{
    (void)module, (void)format, (void)arguments;
    complained = true;
}

TIFF *decoding_lzw_file(const struct ge_chunk_coding *coding, const void *data, size_t size,
                        bool raw)
{
    TIFFSetErrorHandler(note_complaint);
    TIFFSetWarningHandler(note_complaint);
    int file = memfd_create("chunk", 0);
    TIFF *tiff = TIFFFdOpen(dup(file), "chunk", coding->big_endian ? "wb" : "wl");
    assert_non_null(tiff);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, coding->width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, coding->height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, coding->height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, coding->samples);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * coding->sample_bytes);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_LZW);
    TIFFSetField(tiff, TIFFTAG_PREDICTOR, coding->predictor);
    if (coding->predictor == GE_PREDICT_FLOATS)
        TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    assert_int_equal(
        (raw ? TIFFWriteRawStrip : TIFFWriteEncodedStrip)(tiff, 0, (void *)data, (tmsize_t)size),
        size);
    TIFFClose(tiff);
    lseek(file, 0, SEEK_SET);
    tiff = TIFFFdOpen(file, "chunk", "rm");
    assert_non_null(tiff);
    return tiff;
}

static bool host_lzw(const struct ge_chunk_coding *coding, const struct stored_chunk *chunk,
                     uint8_t *pixels)
{
    if (!chunk->size)
        return false;
    TIFF *tiff = decoding_lzw_file(coding, chunk->data, chunk->size, true);
    size_t size =
        ge_coded_row_bytes(coding) * (size_t)(coding->tiled ? coding->height : chunk->rows);
    complained = false; /* the reader takes a warning for damage */
    bool valid =
        TIFFReadFromUserBuffer(tiff, 0, chunk->data, (tmsize_t)chunk->size, pixels, (tmsize_t)size);
    TIFFClose(tiff);
    return valid && !complained;
}

/* How many bytes the stream gives, or 0 unless both libraries take it. */
static size_t host_inflate(const struct stored_chunk *chunk, uint8_t *bytes, size_t room)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t made;
    uLongf by_zlib = room;
    bool valid =
        !libdeflate_zlib_decompress(inflater, chunk->data, chunk->size, bytes, room, &made) &&
        uncompress(bytes, &by_zlib, chunk->data, chunk->size) == Z_OK;
    libdeflate_free_decompressor(inflater);
    return valid ? by_zlib : 0;
}

/* `pixels` has room for a whole chunk and one more row. */
static bool host_decode(const struct ge_chunk_coding *coding, const struct stored_chunk *chunk,
                        uint8_t *pixels)
{
    if (coding->compress == GE_LZW)
        return host_lzw(coding, chunk, pixels);
    const size_t row_bytes = ge_coded_row_bytes(coding), room = row_bytes * (size_t)coding->height;
    const size_t size = (size_t)coding->sample_bytes, stride = (size_t)coding->samples;
    size_t made = GE_MIN(chunk->size, room);
    if (coding->compress == GE_DEFLATE)
        made = host_inflate(chunk, pixels, room);
    else
        memcpy(pixels, chunk->data, made);
    if (made < row_bytes * (size_t)chunk->rows)
        return false;
    for (uint8_t *row = pixels; row < pixels + row_bytes * (size_t)chunk->rows; row += row_bytes) {
        if (coding->predictor == GE_PREDICT_FLOATS)
            ge_undo_float_differences(row, memcpy(pixels + room, row, row_bytes), row_bytes / size,
                                      size, stride);
        else if (coding->big_endian && size > 1)
            ge_swap_bytes(row, row_bytes / size, size);
        if (coding->predictor == GE_PREDICT_INTEGERS)
            ge_undo_differences(row, row_bytes / size, size, stride);
    }
    return true;
}

/* Exactly as large as its contents, so that sanitizers see any access beyond them. */
static uint8_t *upload(struct ge_lane *lane, const void *bytes, size_t size, size_t offset)
{
    const struct ge_backend *backend = lane->device->backend;
    struct ge_error err;
    void *memory;
    if (backend->alloc(lane->device, offset + size, &memory, &err) ||
        backend->copy(lane, (char *)memory + offset, bytes, size, &err) ||
        backend->wait(lane, &err))
        fail_msg("%s", err.text);
    return memory;
}

static void download(struct ge_lane *lane, void *bytes, void *memory, size_t size)
{
    const struct ge_backend *backend = lane->device->backend;
    struct ge_error err;
    if (backend->copy(lane, bytes, memory, size, &err) || backend->wait(lane, &err))
        fail_msg("%s", err.text);
    backend->free(lane->device, memory);
}

static uint8_t *untouched(size_t size)
{
    return memset(malloc(size), UNTOUCHED, size);
}

static void assert_untouched(const uint8_t *bytes, size_t size)
{
    assert_true(bytes[0] == UNTOUCHED && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Compares a chunk's part of the planes, and wipes it. */
static void check_planes(const struct ge_decode *call, const int32_t *samples,
                         struct stored_chunk *chunk, uint8_t *planes)
{
    const struct ge_chunk_coding *coding = &call->coding;
    const size_t size = (size_t)coding->sample_bytes, row_bytes = ge_coded_row_bytes(coding);
    uint8_t *pixels = malloc(row_bytes * ((size_t)coding->height + 1));
    chunk->valid = host_decode(coding, chunk, pixels);
    if (chunk->decoded && !chunk->valid)
        fail_msg("the device took a stream of %zu bytes that the host refuses", chunk->size);
    for (size_t plane = 0; plane < (size_t)call->planes; plane++)
        for (size_t y = 0; y < (size_t)chunk->rows; y++) {
            uint8_t *got = planes + (plane * call->plane_stride + y * call->pitch) * size;
            const uint8_t *wanted = pixels + y * row_bytes + (size_t)samples[plane] * size;
            for (size_t x = 0; chunk->decoded && x < (size_t)chunk->columns; x++)
                if (memcmp(got + x * size, wanted + x * size * (size_t)coding->samples, size) != 0)
                    fail_msg("plane %zu differs at x %zu, y %zu", plane, x, y);
            memset(got, UNTOUCHED, (size_t)chunk->columns * size);
        }
    free(pixels);
}

void decoding_compare(struct ge_lane *lane, struct harness_case *random,
                      const struct ge_chunk_coding *coding, struct stored_chunk *chunks, int count)
{
    const struct ge_backend *backend = lane->device->backend;
    const bool mapped = harness_int(random, 0, 1), aligned = harness_int(random, 0, 1);
    struct ge_decode call = {*coding, count, .planes = GE_MIN(coding->samples, MOST_PLANES)};
    call.planes = mapped ? harness_int(random, 1, MOST_PLANES) : call.planes;
    int32_t samples[MOST_PLANES];
    for (int i = 0; i < MOST_PLANES; i++)
        samples[i] = mapped ? harness_int(random, 0, coding->samples - 1) : i;
    call.pitch = (size_t)(aligned ? GE_ROUND_UP(coding->width, 16) : coding->width + 1);
    call.plane_stride = call.pitch * ((size_t)coding->height + 1);
    const size_t each = call.plane_stride * (size_t)(call.planes * coding->sample_bytes);
    const size_t out_bytes = MARGIN + each * (size_t)count,
                 table_bytes = sizeof *call.chunks * (size_t)count;
    const size_t scratch_bytes = backend->decode_scratch(lane->device, coding, count);

    uint8_t *out = untouched(out_bytes), *planes = upload(lane, out, out_bytes, 0);
    uint8_t *scratch = untouched(scratch_bytes + MARGIN),
            *failed = untouched((size_t)count + MARGIN);
    struct ge_coded_chunk *table = malloc(table_bytes);
    for (int i = 0; i < count; i++) {
        const size_t offset = aligned ? 0 : (size_t)harness_int(random, 0, 15);
        table[i] = (struct ge_coded_chunk){
            upload(lane, chunks[i].data, chunks[i].size, offset) + offset, chunks[i].size,
            planes + MARGIN + each * (size_t)i, chunks[i].columns, chunks[i].rows};
    }
    call.chunks = (void *)upload(lane, table, table_bytes, 0);
    call.plane_samples = mapped ? (void *)upload(lane, samples, sizeof samples, 0) : NULL;
    call.failed = upload(lane, failed, (size_t)count + MARGIN, 0);
    call.scratch = upload(lane, scratch, scratch_bytes + MARGIN, 0);
    struct ge_error err;
    if (backend->decode(lane, &call, &err))
        fail_msg("%s", err.text);
    download(lane, out, planes, out_bytes);
    download(lane, failed, call.failed, (size_t)count + MARGIN);
    download(lane, scratch, call.scratch, scratch_bytes + MARGIN);

    for (int i = 0; i < count; i++) {
        assert_in_range(failed[i], 0, 1);
        chunks[i].decoded = !failed[i];
        check_planes(&call, samples, &chunks[i], out + MARGIN + each * (size_t)i);
        backend->free(lane->device, (char *)table[i].data - (uintptr_t)table[i].data % 16);
        free(chunks[i].data);
    }
    assert_untouched(out, out_bytes);
    assert_untouched(failed + count, MARGIN);
    assert_untouched(scratch + scratch_bytes, MARGIN);
    backend->free(lane->device, (void *)call.chunks);
    backend->free(lane->device, (void *)call.plane_samples);
    free(out);
    free(scratch);
    free(failed);
    free(table);
}
