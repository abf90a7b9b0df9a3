/* Denoise against its reference, which is slow, so scenes are just large enough to meet seams. */
#include "tests/support/terrain.h"

static void draw(struct harness_case *test)
{
    harness_set(test, "strength = %.3f", harness_real(test, 0.5, 2));
    int given = harness_int(test, 0, 3);
    if (given >= 2)
        harness_set(test, "sigma = %.3f%%", harness_real(test, 0.5, 4));
    if (given == 3)
        harness_set(test, "sigma_white = %.3f%%", harness_real(test, 4, 9));
    test->height = GE_CLAMP(20000 / test->width / test->bands, 1, test->height);
}

static void random_scenes(void **state)
{
    harness_skip_on_slow_opencl(state);
    struct harness_case base = {.stage = "denoise", .width = 300, .height = 300, .bands = 6};
    harness_check_random(state, &base, 6, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "denoise"});
    HARNESS_CHECK(state, "denoise", "sigma = 3%", 7, 5, 2, .bound = 1e-3);
}

static void seams_of_tiles_and_blocks(void **state)
{
    HARNESS_CHECK(state, "denoise", "", 560, 21, 1);
    HARNESS_CHECK(state, "denoise", "", 22, 560, 2, HARNESS_SPECKS | HARNESS_BRIGHT);
}

/* Three materials, noise that grows with the signal, and a dead band, a copy and a rare spectrum.
 */
static void paint_cube(const struct harness_case *test, float *samples, struct ge_range *range)
{
    struct harness_case dice = *test;
    const ptrdiff_t area = (ptrdiff_t)test->width * test->height;
    for (int band = 0; band < test->bands; band++) {
        range[band] = (struct ge_range){0, 4000};
        for (int at = 0; at < area; at++) {
            int x = at % test->width, y = at / test->width;
            double value = 1500 + 900 * sin(x / 9.0) * cos(band / 7.0) +
                           500 * ((x / 11 + y / 7) % 2) * sin(band / 3.0) +
                           (at == area / 2 ? 600 * (band % 2) : 0);
            value += sqrt(value) * harness_real(&dice, -1, 1);
            float *sample = samples + band * area + at;
            if (!isnan(*sample))
                *sample = band == 1 ? 0 : band == 3 ? sample[-area] : (float)value;
        }
    }
}

static void cubes(void **state)
{
    HARNESS_CHECK(state, "denoise", "", 90, 60, 5, .paint = paint_cube);
    HARNESS_CHECK(state, "denoise", "", 36, 24, 29, HARNESS_SPECKS, .paint = paint_cube);
}

static void groups_of_bands_with_few_pixels(void **state)
{
    harness_skip_on_slow_opencl(state);
#ifdef GE_EMULATED /* which is too slow for the products of so many bands */
    if (*(enum ge_kind *)*state == GE_CUDA)
        skip();
#endif
    HARNESS_CHECK(state, "denoise", "sigma = 30", 9, 8, 515, .paint = paint_cube);
}

static void given_components_and_a_band_left_alone(void **state)
{
    HARNESS_CHECK(state, "denoise", "sigma = 2%, 0, 3%\ncomponents = 0.6 0 0.8, 0 1 0, 0.8 0 -0.6",
                  50, 40, 3, HARNESS_COLLAR);
}

static void outliers_and_limits(void **state)
{
    struct harness_case test = {"denoise", "", 70, 50, 1, .features = HARNESS_BRIGHT};
    test.paint = terrain_paint_targets;
    harness_check(state, &test);
    test.paint = terrain_paint_largest_floats;
    harness_check(state, &test);
    HARNESS_CHECK(state, "denoise", "strength = 1e-30", 40, 30, 2);
    HARNESS_CHECK(state, "denoise", "strength = 1e20", 40, 30, 2);
}

static void pieces_do_not_show(void **state)
{
    harness_check_in_pieces(state,
                            &(struct harness_case){"denoise", "", 14, 140, 2, .bound = 1e-3});
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "denoise", "sigma = 3%", 9, 8, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(seams_of_tiles_and_blocks),
        HARNESS_TEST(cubes),
        HARNESS_TEST(groups_of_bands_with_few_pixels),
        HARNESS_TEST(given_components_and_a_band_left_alone),
        HARNESS_TEST(outliers_and_limits),
        OPENCL_TEST(pieces_do_not_show),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
