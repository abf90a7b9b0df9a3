/* The quicklook, as libpng reads it. */
#include <png.h>
#include <stdlib.h>

#include "io/write/quicklook.h"
#include "tests/support/harness.h"

#define GUTTER 8

/* Returns RGB pixels. */
static uint8_t *draw(const struct ge_thumbnail *before, const struct ge_thumbnail *after,
                     png_uint_32 format)
{
    struct ge_text file = {0};
    struct ge_error err;
    assert_int_equal(ge_quicklook_png(before, after, &file, &err), 0);
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_memory(&image, file.data, file.length));
    assert_int_equal(image.width, before->width + GUTTER + after->width);
    assert_int_equal(image.height, before->height);
    assert_int_equal(image.format, format);
    image.format = PNG_FORMAT_RGB;
    uint8_t *pixels = malloc(3 * (size_t)image.width * image.height);
    assert_non_null(pixels);
    assert_true(png_image_finish_read(&image, NULL, pixels, 0, NULL));
    free(file.data);
    return pixels;
}

static void ranges_run_from_black_to_white(void **state)
{
    (void)state;
    struct ge_thumbnail colour = {2, 1, 3, (float[]){-5, 10, 150, NAN, 3e38F, 0},
                                  .range = {{0, 10}, {100, 300}, {-3e38, 3e38}}};
    struct ge_thumbnail grey = {2, 1, 1, (float[]){0.2F, 9}, .range = {{0, 1}}};
    uint8_t *pixels = draw(&colour, &grey, PNG_FORMAT_RGB);
    assert_memory_equal(pixels, ((uint8_t[]){0, 64, 255, 255, 0, 128}), 6);
    assert_memory_equal(pixels + 6 + 3 * (size_t)GUTTER, ((uint8_t[]){51, 51, 51, 255, 255, 255}),
                        6);
    free(pixels);
}

static void missing_data_is_chequered(void **state)
{
    (void)state;
    enum { SIDE = 16, PITCH = 3 * (2 * SIDE + GUTTER) };
    float samples[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        samples[i] = i == 1 ? 0 : NAN;
    struct ge_thumbnail picture = {SIDE, SIDE, 1, samples, .range = {{0, 1}}};
    uint8_t *pixels = draw(&picture, &picture, PNG_FORMAT_GRAY);
    const uint8_t *last_row = pixels + (size_t)PITCH * (SIDE - 1);
    int last = 3 * (SIDE - 1);
    assert_int_equal(pixels[3], 0);
    assert_int_not_equal(pixels[0], pixels[last]);
    assert_int_equal(pixels[0], last_row[last]);
    assert_int_equal(pixels[last], last_row[0]);
    free(pixels);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_run_from_black_to_white),
        cmocka_unit_test(missing_data_is_chequered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
