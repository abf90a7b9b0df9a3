#include "tests/support/terrain.h"

static const struct harness_case wallis = {.stage = "wallis"};

static void draw(struct harness_case *test)
{
    int window = 2 * harness_int(test, 1, 3 << harness_int(test, 0, 5)) + 1;
    int fine = GE_DIV_UP(window, 12); /* finer grids take the reference too long */
    harness_set(test, "window = %d\ngrid = %d", window,
                harness_int(test, fine, harness_int(test, 0, 1) ? window : GE_DIV_UP(window, 3)));
    harness_set(test, "contrast = %.3f\nbrightness = %.3f", harness_real(test, 0.05, 0.95),
                harness_real(test, 0, 1));
    harness_set(test, "mean = %d%%\nstddev = %d%%", harness_int(test, 0, 100),
                harness_int(test, 5, 60));
    harness_set(test, "formula = %s", harness_int(test, 0, 3) ? "classic" : "damped");
    harness_set(test, "color = %s", harness_int(test, 0, 2) ? "bands" : "preserve");
}

static void random_scenes(void **state)
{
    const int cases = *(enum ge_kind *)*state == GE_OPENCL ? 10 : 24; /* PoCL is slow */
    harness_check_random(
        state, &(struct harness_case){.stage = "wallis", .width = 420, .height = 330, .bands = 3},
        cases, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &wallis);
    harness_check_extremes(
        state, &(struct harness_case){.stage = "wallis", .settings = "window = 11\ngrid = 2"});
}

static void windows_and_grids_at_their_limits(void **state)
{
    static const struct {
        int window, grid, width, height;
    } cases[] = {
        {3, 1, 300, 70},      {3, 3, 70, 300},      {63, 3, 600, 40},    {63, 16, 530, 300},
        {1023, 1, 1100, 3},   {1023, 1, 3, 1100},   {1023, 64, 700, 40}, {1023, 1023, 1100, 270},
        {601, 300, 40, 900},  {1023, 512, 1100, 9}, {1023, 2, 1100, 5},  {509, 509, 1100, 5},
        {1021, 511, 1100, 5}, {3, 2, 1100, 5},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct harness_case test = {
            .stage = "wallis", .width = cases[i].width, .height = cases[i].height, .bands = 1};
        test.features = HARNESS_GAPS | HARNESS_BRIGHT;
        harness_set(&test, "window = %d\ngrid = %d", cases[i].window, cases[i].grid);
        harness_check(state, &test);
    }
}

/* CUDA has a kernel for each count up to four, and another for more. */
static void windows_of_one_to_five_cells(void **state)
{
    for (int window = 5; window <= 27; window += 2) {
        struct harness_case test = {.stage = "wallis", .width = 270, .height = 40};
        test.features = HARNESS_SPECKS;
        harness_set(&test, "window = %d\ngrid = 5", window);
        harness_check(state, &test);
    }
}

static void levels_for_each_band(void **state)
{
    struct harness_case test = {.stage = "wallis",
                                .settings = "mean = 127, 40%, 900\nstddev = 20%, 60, 35%",
                                .width = 90,
                                .height = 80,
                                .bands = 3};
    harness_check(state, &test);
    harness_set(&test, "color = bands");
    harness_check(state, &test);
}

/* Snow beside dark ground. With a sparse grid, the snow's gain reaches the dark pixels. */
static void paint_snow(const struct harness_case *test, float *samples, struct ge_range *range)
{
    *range = (struct ge_range){100, 4000};
    for (int i = 0; i < test->width * test->height; i++)
        samples[i] = i % test->width < 116 ? (float)(60000 + (i % 97 == 0)) : (float)(200 + i % 31);
}

static void flat_bright_ground_keeps_its_variance(void **state)
{
    HARNESS_CHECK(state, "wallis", "window = 21\ngrid = 21\ncontrast = 0.95", 300, 280, 1,
                  .paint = paint_snow);
}

static void targets_80_db_over_the_clutter(void **state)
{
    struct harness_case test = {
        "wallis", "", 300, 280, .features = HARNESS_BRIGHT, .paint = terrain_paint_targets};
    harness_check(state, &test);
    test.bands = 3;
    harness_check(state, &test);
    harness_set(&test, "window = 15\ngrid = 1\ncolor = bands");
    harness_check(state, &test);
}

/* The lowest float is a common nodata value, and scenes arrive with its tag lost. */
static void paint_lowest(const struct harness_case *test, float *samples, struct ge_range *range)
{
    *range = (struct ge_range){0, 0.5};
    for (int i = 0; i < test->width * test->height; i++)
        samples[i] = i % test->width < 40 ? -FLT_MAX : (float)(i % 31) / 62;
}

static void huge_samples_stay_valid(void **state)
{
    /* Only a change of validity, or an infinity, exceeds this bound. */
    HARNESS_CHECK(state, "wallis", "contrast = 0.999", 300, 70, 1, .bound = DBL_MAX,
                  .paint = paint_lowest);
}

static void color_among_other_bands(void **state)
{
    harness_check_tagged(state, &(struct harness_case){.stage = "wallis"});
}

/* Every OpenCL kernel, and a cell that takes two strips, at a size for Oclgrind. */
static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "wallis", "window = 15\ngrid = 8", 21, 11, 1, HARNESS_SPECKS);
    HARNESS_CHECK(state, "wallis", "window = 9\ngrid = 8", 9, 5, 3, HARNESS_SPECKS);
    HARNESS_CHECK(state, "wallis", "window = 11\ngrid = 2", 13, 2, 1, HARNESS_SPECKS);
    HARNESS_CHECK(state, "wallis", "window = 515\ngrid = 513", 6, 3, 3, HARNESS_SPECKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(color_among_other_bands),
        HARNESS_TEST(windows_and_grids_at_their_limits),
        HARNESS_TEST(windows_of_one_to_five_cells),
        HARNESS_TEST(levels_for_each_band),
        HARNESS_TEST(flat_bright_ground_keeps_its_variance),
        HARNESS_TEST(targets_80_db_over_the_clutter),
        HARNESS_TEST(huge_samples_stay_valid),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
