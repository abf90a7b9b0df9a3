/* The GPU's Deflate, on chosen bytes: they go in as a uint8 scene with no predictor. */
#include <stdlib.h>

#include "tests/support/harness.h"
#include "tests/support/packing.h"

#define SIDE 256
#define BYTES (SIDE * SIDE)
#define CHUNK 32768

static struct harness_case random_state = {.random = 3};
static float bytes[BYTES];

static int draw(int least, int most)
{
    return harness_int(&random_state, least, most);
}

/* Returns the size of the stream. */
static size_t round_trip(void **state)
{
    struct packing packing = {
        {GE_UINT8, SIDE, .bands = 1}, SIDE, SIDE, bytes, .levels = 1, .deflate = true};
    struct packed packed = packing_run(harness_lane(state), &packing);
    const uint8_t *got = packed.blocks[0].data;
    for (int i = 0; i < BYTES; i++)
        assert_int_equal(got[i], bytes[i]);
    packed_free(&packed);
    return packed.stored_bytes;
}

static void shuffle(float *values, int count)
{
    for (int i = count - 1; i > 0; i--) {
        int other = draw(0, i);
        float value = values[i];
        values[i] = values[other];
        values[other] = value;
    }
}

static void constant_blocks_all_but_vanish(void **state)
{
    for (int value = 0; value <= 255; value += 255) {
        for (int i = 0; i < BYTES; i++)
            bytes[i] = (float)value;
        assert_in_range(round_trip(state), 1, BYTES / 200);
    }
}

static void noise_is_stored(void **state)
{
    for (int i = 0; i < BYTES; i++)
        bytes[i] = (float)draw(0, 255);
    assert_int_equal(round_trip(state), 2 + BYTES + 5 * (BYTES / CHUNK) + 4);

    /* A stored chunk before a coded one, and after. */
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < BYTES; i++)
            bytes[i] = (float)draw(0, i / CHUNK == half ? 255 : 1);
        assert_in_range(round_trip(state), CHUNK, CHUNK + CHUNK / 4);
    }
}

/* Fibonacci counts make the deepest tree there is: unlimited, it would have codes of 19 bits.
 * A symbol in every other place keeps runs from flattening it. */
static void codes_keep_to_15_bits(void **state)
{
    static float half[CHUNK / 2];
    int at = 0;
    for (int symbol = 1, count = 1, next = 2; at < CHUNK / 2; symbol++) {
        for (int i = 0; i < count && at < CHUNK / 2; i++)
            half[at++] = (float)(symbol * 11);
        next += count;
        count = next - count;
    }
    shuffle(half, CHUNK / 2);
    for (int i = 0; i < BYTES; i++)
        bytes[i] = i % 2 ? half[i % CHUNK / 2] : 0;
    assert_in_range(round_trip(state), 1, BYTES * 2.4 / 8);
}

static void sizes_are_near_the_entropy(void **state)
{
    for (int bits = 3; bits < 8; bits++) {
        for (int i = 0; i < BYTES; i++)
            bytes[i] = (float)draw(0, (1 << bits) - 1);
        assert_in_range(round_trip(state), BYTES / 8 * bits, BYTES / 8 * bits + BYTES / 50);
    }
}

static void runs_of_every_length(void **state)
{
    for (int i = 0, length = 1; i < BYTES; length++)
        for (int end = GE_MIN(i + length, BYTES), value = draw(0, 255); i < end; i++)
            bytes[i] = (float)value;
    assert_in_range(round_trip(state), 1, BYTES / 16);
}

/* Gaps and stretches of equal code lengths, which the header has three ways to shorten. */
static void any_alphabet(void **state)
{
    for (int round = 0; round < 12; round++) {
        int at = 0, longest = 1 << draw(1, 8);
        for (int symbol = 0; symbol < 256;) {
            int count = symbol && draw(0, 1) ? 0 : 1 << draw(0, 7);
            for (int end = symbol + draw(1, longest); symbol < GE_MIN(end, 256); symbol++)
                for (int i = 0; i < count; i++)
                    bytes[at++] = (float)symbol;
        }
        for (int i = at; i < BYTES; i++)
            bytes[i] = i < CHUNK ? 0 : bytes[i % at];
        shuffle(bytes, at);
        round_trip(state);
    }
}

#define ON_CUDA(test) cmocka_unit_test_prestate(test, &harness_kinds[GE_CUDA])

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_CUDA(constant_blocks_all_but_vanish), ON_CUDA(noise_is_stored),
        ON_CUDA(codes_keep_to_15_bits),          ON_CUDA(sizes_are_near_the_entropy),
        ON_CUDA(runs_of_every_length),           ON_CUDA(any_alphabet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
