#include "tests/support/streams.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "io/write/lzw.h"

struct ge_chunk_coding streams_draw_coding(struct harness_case *random, enum ge_compress compress,
                                           int most_bytes)
{
    struct ge_chunk_coding coding = {.compress = compress};
    coding.predictor = harness_int(random, GE_PREDICT_NONE, GE_PREDICT_FLOATS);
    coding.big_endian = harness_int(random, 0, 1);
    coding.tiled = harness_int(random, 0, 1);
    coding.sample_bytes =
        coding.predictor == GE_PREDICT_FLOATS ? 4 : 1 << harness_int(random, 0, 2);
    coding.samples = harness_int(random, 0, 1) ? 1 : harness_int(random, 2, 7);
    const int pixels = GE_MAX(most_bytes / coding.samples / coding.sample_bytes, 16);
    coding.width = harness_int(random, 1, 1 + (pixels >> harness_int(random, 0, 7)));
    coding.width = coding.tiled ? GE_ROUND_UP(coding.width, 16) : coding.width;
    coding.height = harness_int(random, 1, GE_MAX(pixels / coding.width, 1));
    return coding;
}

static void fill(struct harness_case *random, enum byte_texture texture, uint8_t *bytes,
                 size_t size)
{
    const size_t period = texture == TEXTURE_CONSTANT ? 1
                          : texture == TEXTURE_PATTERN
                              ? (size_t)harness_int(random, 2, 2 << harness_int(random, 0, 14))
                              : size;
    for (size_t i = 0; i < size; i++)
        bytes[i] = i < period ? (uint8_t)harness_int(random, 0, 255) : bytes[i - period];
    /* Differences of 16-bit samples: mostly small, with a long tail that gets long codes. */
    for (size_t i = 0; texture == TEXTURE_GROUND && i + 1 < size; i += 2) {
        const int reach = harness_int(random, 0, 30) ? 12 : 400;
        const int rise = harness_int(random, 0, reach);
        const int difference = rise - harness_int(random, 0, reach);
        bytes[i] = (uint8_t)difference;
        bytes[i + 1] = (uint8_t)(difference >> 8);
    }
}

uint8_t *streams_draw_bytes(struct harness_case *random, enum byte_texture texture, size_t size)
{
    uint8_t *bytes = malloc(size);
    const bool mixed = texture == TEXTURE_MIXED;
    for (size_t at = 0, part; at < size; at += part) {
        part = mixed ? (size_t)harness_int(random, 1, (int)GE_MIN(size - at, size / 3 + 1)) : size;
        fill(random, mixed ? (enum byte_texture)harness_int(random, 0, TEXTURE_MIXED - 1) : texture,
             bytes + at, part);
    }
    return bytes;
}

enum ge_compress streams_compress(enum stream_encoder encoder)
{
    return encoder < ENCODER_LIBTIFF ? GE_DEFLATE
           : encoder < ENCODER_NONE  ? GE_LZW
                                     : GE_UNCOMPRESSED;
}

static size_t by_zlib(struct harness_case *random, enum stream_encoder encoder,
                      const uint8_t *bytes, size_t size, uint8_t *to, size_t room)
{
    static const int strategies[STREAM_ENCODERS] = {[ENCODER_ZLIB_FIXED] = Z_FIXED,
                                                    [ENCODER_ZLIB_HUFFMAN] = Z_HUFFMAN_ONLY,
                                                    [ENCODER_ZLIB_RUNS] = Z_RLE};
    const int level = encoder == ENCODER_ZLIB_STORED ? 0 : harness_int(random, 1, 8);
    const int memory = encoder == ENCODER_ZLIB_TINY_BLOCKS ? 1 : harness_int(random, 8, 9);
    z_stream stream = {.next_in = (uint8_t *)bytes, .next_out = to, .avail_out = (uInt)room};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, 15, memory, strategies[encoder]),
                     Z_OK);
    while (encoder == ENCODER_ZLIB_FLUSHED && size - stream.total_in > 400) {
        stream.avail_in = (uInt)harness_int(random, 100, 400);
        assert_int_equal(deflate(&stream, harness_int(random, Z_PARTIAL_FLUSH, Z_FULL_FLUSH)),
                         Z_OK);
    }
    stream.avail_in = (uInt)(size - stream.total_in);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static size_t by_libdeflate(int level, const uint8_t *bytes, size_t size, uint8_t *to, size_t room)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    size = libdeflate_zlib_compress(compressor, bytes, size, to, room);
    libdeflate_free_compressor(compressor);
    return size;
}

static size_t by_isal(int level, const uint8_t *bytes, size_t size, uint8_t *to, size_t room)
{
    static uint8_t buffer[ISAL_DEF_LVL3_DEFAULT];
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.gzip_flag = IGZIP_ZLIB;
    stream.level = (uint32_t)level;
    stream.level_buf = buffer;
    stream.level_buf_size = sizeof buffer;
    stream.next_in = (uint8_t *)bytes;
    stream.avail_in = (uint32_t)size;
    stream.next_out = to;
    stream.avail_out = (uint32_t)room;
    assert_int_equal(isal_deflate_stateless(&stream), COMP_OK);
    return stream.total_out;
}

static size_t by_libtiff(const uint8_t *bytes, size_t size, uint8_t *to, size_t room)
{
    const struct ge_chunk_coding row = {GE_LZW, GE_PREDICT_NONE, .sample_bytes = 1,
                                        1,      (int)size,       1};
    TIFF *tiff = decoding_lzw_file(&row, bytes, size, false);
    size = (size_t)TIFFReadRawStrip(tiff, 0, to, (tmsize_t)room);
    TIFFClose(tiff);
    return size;
}

struct stored_chunk streams_encode(struct harness_case *random, enum stream_encoder encoder,
                                   const uint8_t *bytes, size_t size)
{
    const size_t room = 2 * size + 1024;
    uint8_t *to = malloc(room);
    if (encoder < ENCODER_LIBDEFLATE)
        size = by_zlib(random, encoder, bytes, size, to, room);
    else if (encoder == ENCODER_LIBDEFLATE)
        size = by_libdeflate(harness_int(random, 1, 10), bytes, size, to, room);
    else if (encoder == ENCODER_ISAL)
        size = by_isal(harness_int(random, 0, 3), bytes, size, to, room);
    else if (encoder == ENCODER_LIBTIFF)
        size = by_libtiff(bytes, size, to, room);
    else if (encoder == ENCODER_OWN_LZW)
        size = ge_lzw_encode(bytes, size, to);
    else
        memcpy(to, bytes, size);
    return (struct stored_chunk){to, .size = size};
}

struct stored_chunk streams_draw_chunk(struct harness_case *random, enum stream_encoder encoder,
                                       enum byte_texture texture,
                                       const struct ge_chunk_coding *coding)
{
    const int rows =
        harness_int(random, 0, 1) ? coding->height : harness_int(random, 1, coding->height);
    const bool padded = coding->tiled || harness_int(random, 0, 1);
    const size_t size = ge_coded_row_bytes(coding) * (size_t)(padded ? coding->height : rows);
    uint8_t *bytes = streams_draw_bytes(random, texture, size);
    struct stored_chunk chunk = streams_encode(random, encoder, bytes, size);
    chunk.rows = rows;
    chunk.columns = coding->tiled && harness_int(random, 0, 1)
                        ? harness_int(random, 1, coding->width)
                        : coding->width;
    free(bytes);
    return chunk;
}

void streams_damage(struct harness_case *random, struct stored_chunk *chunk)
{
    /* Headers and ends are small targets, so they get more than their share. */
    const int size = (int)chunk->size, reach = 8 << harness_int(random, 0, 20);
    const int near = harness_int(random, 0, GE_MIN(size - 1, reach));
    const int at = harness_int(random, 0, 2) ? near : size - 1 - near;
    const int longest = 1 << harness_int(random, 0, 10);
    const int length = harness_int(random, 1, GE_MIN(size - at, longest));
    switch (harness_int(random, 0, 5)) {
    case 0:
        chunk->size = (size_t)at;
        break;
    case 1:
        memset(chunk->data + at, harness_int(random, 0, 1) * 255, (size_t)length);
        break;
    case 2:
        fill(random, TEXTURE_NOISE, chunk->data + at, (size_t)length);
        break;
    case 3:
        memmove(chunk->data + at, chunk->data + harness_int(random, 0, size - length),
                (size_t)length);
        break;
    default:
        chunk->data[at] ^= 1 << harness_int(random, 0, 7);
    }
}
