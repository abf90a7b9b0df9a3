/* The readers' row operations, against their definitions. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "io/read/samples.h"

enum { MOST = 70 * 20 * 8, UNTOUCHED = 0xa5 };

/* Calls `check` for rows on both sides of every vector boundary. */
static void for_each_shape(void (*check)(const uint8_t *row, size_t count, size_t size,
                                         size_t stride))
{
    uint8_t row[MOST];
    unsigned seed = 1;
    for (size_t i = 0; i < MOST; i++)
        row[i] = (uint8_t)(rand_r(&seed) >> 8);
    for (size_t size = 1; size <= 8; size *= 2)
        for (size_t stride = 1; stride <= 19; stride++)
            for (size_t pixels = 1; pixels <= 70; pixels++)
                check(row, pixels * stride, size, stride);
}

static void take_differences(uint8_t *row, size_t count, size_t size, size_t stride)
{
    for (size_t i = count - 1; i >= stride; i--) {
        uint64_t sample = 0, before = 0;
        memcpy(&sample, row + i * size, size);
        memcpy(&before, row + (i - stride) * size, size);
        sample -= before;
        memcpy(row + i * size, &sample, size);
    }
}

static void check_predictors(const uint8_t *row, size_t count, size_t size, size_t stride)
{
    uint8_t coded[MOST], decoded[MOST];
    size_t bytes = count * size;
    memcpy(coded, row, bytes + 1);
    take_differences(coded, count, size, stride);
    ge_undo_differences(coded, count, size, stride);
    assert_memory_equal(coded, row, bytes + 1);

    for (size_t i = 0; i < bytes; i++)
        coded[(size - 1 - i % size) * count + i / size] = row[i];
    take_differences(coded, bytes, 1, stride);
    ge_undo_float_differences(decoded, coded, count, size, stride);
    assert_memory_equal(decoded, row, bytes);
}

static void check_moves(const uint8_t *row, size_t count, size_t size, size_t stride)
{
    uint8_t got[MOST], want[MOST];
    size_t bytes = count * size, index = count / stride % stride;
    for (size_t i = 0; i < bytes; i++)
        want[i] = row[i / size * size + size - 1 - i % size];
    ge_swap_bytes(memcpy(got, row, bytes), count, size);
    assert_memory_equal(got, want, bytes);

    bytes /= stride;
    for (size_t i = 0; i < bytes; i++)
        want[i] = row[(i / size * stride + index) * size + i % size];
    got[bytes] = want[bytes] = UNTOUCHED;
    ge_gather(got, row, count / stride, size, stride, index);
    assert_memory_equal(got, want, bytes + 1);
}

static void predictors_are_undone(void **state)
{
    (void)state;
    for_each_shape(check_predictors);
}

static void bytes_swap_and_samples_gather(void **state)
{
    (void)state;
    for_each_shape(check_moves);
}

static void signed_fields_extend(void **state)
{
    (void)state;
    int16_t got[3];
    ge_unpack_bits(got, (uint8_t[]){0x80, 0x07, 0xff, 0xff, 0xf0}, 3,
                   (struct ge_coding){GE_SIGNED, 12});
    assert_memory_equal(got, ((int16_t[]){-2048, 2047, -1}), sizeof got);
}

static void small_floats_widen(void **state)
{
    (void)state;
    float got[5];
    const uint16_t halves[] = {0x3c00, 0xfbff, 0x0001, 0x7c00, 0x8000};
    ge_unpack_bits(got, (const uint8_t *)halves, 5, (struct ge_coding){GE_REAL, 16});
    assert_memory_equal(got, ((float[]){1, -65504, 0x1p-24F, INFINITY, -0.0F}), sizeof got);
    ge_unpack_bits(got, (uint8_t[]){0x00, 0x80, 0xbf, 0x01, 0x00, 0x00}, 2,
                   (struct ge_coding){GE_REAL, 24});
    assert_memory_equal(got, ((float[]){-1.5F, 0x1p-78F}), 2 * sizeof *got);
}

static void valid_doubles_stay_valid(void **state)
{
    (void)state;
    struct ge_conversion conversion = {{GE_REAL, 64}, GE_FLOAT32, .has_nodata = true, .nodata = 0};
    float got[3];
    assert_false(ge_convert(got, (double[]){0, -1e-300, 1e300}, 3, &conversion));
    assert_true(got[0] == 0 && got[1] < 0 && isfinite(got[2]));
    assert_true(ge_convert(got, (double[]){0.5, NAN, INFINITY}, 3, &conversion));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(predictors_are_undone),    cmocka_unit_test(bytes_swap_and_samples_gather),
        cmocka_unit_test(signed_fields_extend),     cmocka_unit_test(small_floats_widen),
        cmocka_unit_test(valid_doubles_stay_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
