/* Decoding on CUDA, against the host's libraries. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/forge.h"
#include "tests/support/streams.h"

static struct harness_case random_state = {.random = 16};
static struct harness_case *const rng = &random_state;

static struct ge_chunk_coding one_row(enum ge_compress compress, int bytes)
{
    return (struct ge_chunk_coding){compress, GE_PREDICT_NONE, .sample_bytes = 1, 1, bytes, 1};
}

static void check_all_pass(void **state, const struct ge_chunk_coding *coding,
                           struct stored_chunk *chunks, int count)
{
    decoding_compare(harness_lane(state), rng, coding, chunks, count);
    for (int i = 0; i < count; i++)
        assert_true(chunks[i].decoded);
}

/* Returns the chunk with its verdicts. */
static struct stored_chunk decode_row(void **state, enum ge_compress compress, int bytes,
                                      struct stored_chunk chunk)
{
    const struct ge_chunk_coding coding = one_row(compress, bytes);
    chunk.columns = bytes;
    chunk.rows = 1;
    decoding_compare(harness_lane(state), rng, &coding, &chunk, 1);
    return chunk;
}

static struct stored_chunk encode_new(enum stream_encoder encoder, enum byte_texture texture,
                                      size_t size)
{
    uint8_t *bytes = streams_draw_bytes(rng, texture, size);
    struct stored_chunk chunk = streams_encode(rng, encoder, bytes, size);
    free(bytes);
    return chunk;
}

static void every_encoder_and_texture(void **state)
{
    harness_lane(state);
    for (enum stream_encoder encoder = 0; encoder < STREAM_ENCODERS; encoder++) {
        const bool slow = encoder == ENCODER_ZLIB_TINY_BLOCKS || encoder == ENCODER_ZLIB_FLUSHED;
        const struct ge_chunk_coding coding = {streams_compress(encoder),
                                               GE_PREDICT_INTEGERS,
                                               .tiled = true,
                                               2,
                                               1,
                                               256,
                                               slow ? 16 : 208};
        struct stored_chunk chunks[TEXTURE_MIXED + 1];
        for (int i = 0; i < GE_COUNT(chunks); i++)
            chunks[i] = streams_draw_chunk(rng, encoder, i, &coding);
        check_all_pass(state, &coding, chunks, GE_COUNT(chunks));
    }
}

static void every_layout(void **state)
{
    static const enum stream_encoder encoders[] = {ENCODER_LIBDEFLATE, ENCODER_LIBTIFF,
                                                   ENCODER_NONE};
    harness_lane(state);
    for (int i = 0; i < 90; i++) {
        const enum stream_encoder encoder = encoders[i % 3];
        const struct ge_chunk_coding coding =
            streams_draw_coding(rng, streams_compress(encoder), i % 5 ? 9000 : 150000);
        struct stored_chunk chunk = streams_draw_chunk(rng, encoder, TEXTURE_MIXED, &coding);
        check_all_pass(state, &coding, &chunk, 1);
    }
}

/* The shared memory of an A10 and of a T4. More chunks than blocks of threads, too. */
static void smaller_gpus(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_device *real = lane->device;
    struct ge_device small = *real;
    small.multiprocessors = 1;
    for (size_t kib = 99; kib >= 64; kib -= 35) {
        const struct ge_chunk_coding coding = {
            GE_DEFLATE, GE_PREDICT_INTEGERS, .sample_bytes = 2, 1, 333, 150};
        struct stored_chunk chunks[3];
        for (int i = 0; i < GE_COUNT(chunks); i++)
            chunks[i] =
                streams_draw_chunk(rng, ENCODER_ZLIB, i ? TEXTURE_MIXED : TEXTURE_GROUND, &coding);
        small.shared_memory = GE_MIN(kib * GE_KIB, real->shared_memory);
        lane->device = &small;
        check_all_pass(state, &coding, chunks, GE_COUNT(chunks));
        lane->device = real;
    }
}

static void strange_but_valid_streams_pass(void **state)
{
    harness_lane(state);
    for (int i = 0; i < 24; i++) {
        const int size = harness_int(rng, 16, i % 4 ? 4000 : 80000);
        assert_true(decode_row(state, GE_DEFLATE, size, forge_deflate(rng, (size_t)size, FLAW_NONE))
                        .decoded);
        assert_true(
            decode_row(state, GE_LZW, size, forge_lzw(rng, (size_t)size, i % 4 ? 600 : 4095))
                .decoded);
    }
}

static void every_flaw_is_refused(void **state)
{
    harness_lane(state);
    for (enum deflate_flaw flaw = FLAW_NONE + 1; flaw < DEFLATE_FLAWS; flaw++)
        for (int i = 0; i < 2; i++)
            if (decode_row(state, GE_DEFLATE, 300, forge_deflate(rng, 300, flaw)).valid)
                fail_msg("flaw %d is none to zlib", flaw);
}

/* The flawed chunk would get its zeros, and so the right checksum, from the chunk before. */
static void matches_cannot_reach_another_chunk(void **state)
{
    enum { SIZE = 32768 };
    static const uint8_t zeros[SIZE];
    struct ge_lane *lane = harness_lane(state);
    const struct ge_device *real = lane->device;
    struct ge_device small = *real;
    small.multiprocessors = 1;
    const struct ge_chunk_coding coding = one_row(GE_DEFLATE, SIZE);
    struct stored_chunk chunks[3];
    for (int i = 0; i < 3; i++) {
        chunks[i] = i < 2 ? streams_encode(rng, ENCODER_ZLIB, zeros, SIZE)
                          : forge_deflate(rng, SIZE, FLAW_FAR_DISTANCE);
        chunks[i].columns = SIZE;
        chunks[i].rows = 1;
    }
    lane->device = &small;
    decoding_compare(lane, rng, &coding, chunks, 3);
    lane->device = real;
    assert_true(chunks[0].decoded && chunks[1].decoded && !chunks[2].decoded);
}

/* With rows far longer than a window. */
static void large_chunks(void **state)
{
    static const enum stream_encoder encoders[] = {ENCODER_LIBDEFLATE, ENCODER_OWN_LZW};
#ifdef GE_EMULATED
    const int rows = 10;
#else
    const int rows = GE_DECODE_MAX_BYTES / (4 * 65536);
#endif
    harness_lane(state);
    for (int i = 0; i < GE_COUNT(encoders); i++) {
        const struct ge_chunk_coding coding = {
            streams_compress(encoders[i]), GE_PREDICT_FLOATS, .tiled = true, 4, 1, 65536, rows};
        struct stored_chunk chunk = streams_draw_chunk(rng, encoders[i], TEXTURE_MIXED, &coding);
        assert_true(ge_decode_supports(&coding));
        check_all_pass(state, &coding, &chunk, 1);
    }
}

static bool literal_stream_passes(void **state, enum ge_compress compress, int bytes,
                                  const char *stream, size_t size)
{
    const struct stored_chunk chunk = {memcpy(malloc(size), stream, size), .size = size};
    return decode_row(state, compress, bytes, chunk).decoded;
}

/* Each ends in a zero, which is also what lies beyond a stream. */
static void the_last_byte_is_needed(void **state)
{
    harness_lane(state);
    for (size_t cut = 0; cut <= 1; cut++) {
        /* The byte 255; and Clear and 0. */
        assert_int_equal(
            literal_stream_passes(state, GE_DEFLATE, 1, "\x78\x9c\xfb\x0f\0\1\0\1\0", 9 - cut),
            !cut);
        assert_int_equal(literal_stream_passes(state, GE_LZW, 1, "\x80\0\0", 3 - cut), !cut);
    }
}

/* Clear, 0, and then the string that is just being defined, or the one after it. */
static void lzw_codes_must_exist(void **state)
{
    harness_lane(state);
    assert_true(literal_stream_passes(state, GE_LZW, 3, "\x80\0\x20\x40", 4));
    assert_false(literal_stream_passes(state, GE_LZW, 3, "\x80\0\x20\x60", 4));
}

static void sizes_must_fit(void **state)
{
    harness_lane(state);
    for (int size = 4095; size <= 4097; size++) {
        assert_int_equal(decode_row(state, GE_DEFLATE, 4096,
                                    encode_new(ENCODER_ZLIB, TEXTURE_GROUND, (size_t)size))
                             .decoded,
                         size == 4096);
        assert_int_equal(decode_row(state, GE_LZW, 4096,
                                    encode_new(ENCODER_LIBTIFF, TEXTURE_GROUND, (size_t)size))
                             .decoded,
                         size >= 4096);
        assert_int_equal(decode_row(state, GE_UNCOMPRESSED, 4096,
                                    encode_new(ENCODER_NONE, TEXTURE_GROUND, (size_t)size))
                             .decoded,
                         size >= 4096);
    }
    /* libtiff wants a tile's rows below the scene, and libdeflate does not. */
    for (int lzw = 0; lzw <= 1; lzw++) {
        const struct ge_chunk_coding coding = {
            lzw ? GE_LZW : GE_DEFLATE, GE_PREDICT_NONE, .tiled = true, 1, 1, 16, 16};
        struct stored_chunk chunk =
            encode_new(lzw ? ENCODER_LIBTIFF : ENCODER_ZLIB, TEXTURE_GROUND, 160);
        chunk.columns = 16;
        chunk.rows = 10;
        decoding_compare(harness_lane(state), rng, &coding, &chunk, 1);
        assert_int_equal(chunk.decoded, !lzw);
    }
}

static void damage_is_judged_as_on_the_host(void **state)
{
    harness_lane(state);
    for (enum stream_encoder encoder = 0; encoder < ENCODER_NONE; encoder++) {
        const struct ge_chunk_coding coding =
            streams_draw_coding(rng, streams_compress(encoder), 12000);
        struct stored_chunk chunks[12];
        for (int i = 0; i < GE_COUNT(chunks); i++) {
            chunks[i] = streams_draw_chunk(rng, encoder, TEXTURE_MIXED, &coding);
            if (i % 4)
                streams_damage(rng, &chunks[i]);
        }
        chunks[1].size = 0;
        decoding_compare(harness_lane(state), rng, &coding, chunks, GE_COUNT(chunks));
        for (int i = 0; i < GE_COUNT(chunks); i += 4)
            assert_true(chunks[i].decoded);
    }
}

/* It is valid, but could keep a multiprocessor for minutes if it were longer. */
static void endless_empty_blocks_are_left_to_the_host(void **state)
{
    static const uint8_t empty[] = {0, 0, 0, 0xff, 0xff};
    harness_lane(state);
    for (size_t blocks = 500; blocks <= 5000; blocks *= 10) {
        struct stored_chunk chunk = encode_new(ENCODER_ZLIB, TEXTURE_GROUND, 100);
        chunk.data = realloc(chunk.data, chunk.size + blocks * sizeof empty);
        memmove(chunk.data + 2 + blocks * sizeof empty, chunk.data + 2, chunk.size - 2);
        for (size_t i = 0; i < blocks; i++, chunk.size += sizeof empty)
            memcpy(chunk.data + 2 + i * sizeof empty, empty, sizeof empty);
        chunk = decode_row(state, GE_DEFLATE, 100, chunk);
        assert_true(chunk.valid);
        assert_int_equal(chunk.decoded, blocks == 500);
    }
}

#define ON_CUDA(test) cmocka_unit_test_prestate(test, &harness_kinds[GE_CUDA])

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_CUDA(every_encoder_and_texture),
        ON_CUDA(every_layout),
        ON_CUDA(smaller_gpus),
        ON_CUDA(strange_but_valid_streams_pass),
        ON_CUDA(every_flaw_is_refused),
        ON_CUDA(matches_cannot_reach_another_chunk),
        ON_CUDA(large_chunks),
        ON_CUDA(the_last_byte_is_needed),
        ON_CUDA(lzw_codes_must_exist),
        ON_CUDA(sizes_must_fit),
        ON_CUDA(damage_is_judged_as_on_the_host),
        ON_CUDA(endless_empty_blocks_are_left_to_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
