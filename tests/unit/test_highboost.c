/* High-boost against a direct convolution. That is slow, so large radii get thin scenes. */
#include "base/text.h"
#include "tests/support/terrain.h"

static void draw(struct harness_case *test)
{
    static const char *const filters[] = {"ideal", "gaussian", "butterworth", "log"};
    int radius = harness_int(test, 8, harness_int(test, 0, 2) ? 20 : 90);
    harness_set(test, "filter = %s\nradius = %d", filters[harness_int(test, 0, 3)], radius);
    harness_set(test, "cutoff = %.4f", harness_real(test, 0.008, 0.5));
    harness_set(test, "order = %d", harness_int(test, 1, 8));
    harness_set(test, "boost = %.2f", harness_real(test, 0, 3));
    double each = 4.0 * radius * radius * test->bands * test->width;
    test->height = GE_CLAMP((int)(1.5e8 / each), 1, test->height);
}

static void random_scenes(void **state)
{
    harness_skip_on_slow_opencl(state);
    harness_check_random(state, &(struct harness_case){.stage = "highboost"}, 8, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "highboost"});
}

static void blocks_meet_without_seams(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "radius = 9", 1010, 530, 1, HARNESS_COLLAR);
    HARNESS_CHECK(state, "highboost", "", 1000, 40, 2, HARNESS_BRIGHT);
    HARNESS_CHECK(state, "highboost", "filter = ideal", 30, 930, 3, HARNESS_GAPS);
}

static void wide_taps(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "filter = gaussian\ncutoff = 0.02", 700, 9, 2,
                  HARNESS_BRIGHT);
    HARNESS_CHECK(state, "highboost", "order = 3\ncutoff = 0.03", 7, 800, 1, HARNESS_SPECKS);
    HARNESS_CHECK(state, "highboost", "filter = log\ncutoff = 0.008", 1100, 5, 1,
                  HARNESS_SPECKS | HARNESS_BRIGHT);
}

static void strongest_boost_beside_bright_targets(void **state)
{
    HARNESS_CHECK(state, "highboost", "boost = 10", 200, 120, 1, HARNESS_BRIGHT | HARNESS_SPECKS);
}

/* As in a scene of temperatures in kelvin. */
static void paint_offset(const struct harness_case *test, float *samples, struct ge_range *range)
{
    float offset = (float)(1000 * (range->hi - range->lo));
    for (int i = 0; i < test->width * test->height; i++)
        samples[i] += offset;
    *range = (struct ge_range){range->lo + offset, range->hi + offset};
}

static void range_far_from_zero(void **state)
{
    HARNESS_CHECK(state, "highboost", "boost = 4", 150, 90, 1, HARNESS_SPECKS,
                  .paint = paint_offset);
}

static void targets_80_db_over_the_clutter(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "", 300, 100, 2, HARNESS_BRIGHT,
                  .paint = terrain_paint_targets);
    HARNESS_CHECK(state, "highboost", "filter = gaussian\nradius = 12\nboost = 10", 530, 270, 1,
                  HARNESS_GAPS | HARNESS_BRIGHT, .paint = terrain_paint_targets);
    HARNESS_CHECK(state, "highboost", "filter = ideal\nradius = 70", 20, 400, 1,
                  HARNESS_SPECKS | HARNESS_BRIGHT, .paint = terrain_paint_targets);
    HARNESS_CHECK(state, "highboost", "radius = 260", 600, 3, 1, HARNESS_BRIGHT,
                  .paint = terrain_paint_targets);
}

/* The left third is one rough target, which fills the transforms with clamped samples. */
static void paint_city(const struct harness_case *test, float *samples, struct ge_range *range)
{
    for (int i = 0; i < test->width * test->height; i++)
        if (i % test->width < test->width / 3)
            samples[i] += (float)((range->hi - range->lo) * 1e5 * (double)(ge_hash_mix(i) % 1000));
}

static void a_crowd_of_targets(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "radius = 10", 520, 280, 1, HARNESS_BRIGHT,
                  .paint = paint_city);
    HARNESS_CHECK(state, "highboost", "radius = 8\nboost = 10\ncutoff = 0.5", 520, 280, 1,
                  HARNESS_SPECKS | HARNESS_BRIGHT, .paint = paint_city);
}

static void paint_narrow_range(const struct harness_case *test, float *samples,
                               struct ge_range *range)
{
    for (int i = 0; i < test->width * test->height; i++)
        samples[i] = (float)((samples[i] - range->lo) / (range->hi - range->lo) * 60000);
    *range = (struct ge_range){0, 0.01};
}

static void a_range_far_too_narrow(void **state)
{
    HARNESS_CHECK(state, "highboost", "radius = 12\nboost = 3", 300, 140, 1,
                  HARNESS_COLLAR | HARNESS_BRIGHT, .paint = paint_narrow_range);
}

/* Fill values that nobody declared, so far apart that none may hide the next. */
static void paint_fills(const struct harness_case *test, float *samples, struct ge_range *range)
{
    static const float fills[] = {-FLT_MAX, 9.97e36F, 1e30F, -1e20F, 1e12F, FLT_MAX};
    (void)range;
    for (int i = 0; i < GE_COUNT(fills); i++)
        samples[test->height / 2 * test->width + (5 + 24 * i) % test->width] = fills[i];
}

static void the_largest_floats(void **state)
{
    HARNESS_CHECK(state, "highboost", "radius = 8", 300, 40, 1, HARNESS_SPECKS | HARNESS_BRIGHT,
                  .paint = paint_fills);
    HARNESS_CHECK(state, "highboost", "radius = 8", 300, 40, 1, HARNESS_SPECKS | HARNESS_BRIGHT,
                  .paint = terrain_paint_largest_floats);
}

/* OpenCL takes the size of block that covers a call in the fewest points: here 64 to 2048. */
static void every_size_of_block(void **state)
{
    static const int cases[][3] = {{8, 90, 45},   {20, 150, 70}, {50, 250, 9},
                                   {100, 300, 5}, {250, 9, 4},   {505, 5, 5}};
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct harness_case test = {.stage = "highboost",
                                    .width = cases[i][1],
                                    .height = cases[i][2],
                                    .bands = i < 3 ? 2 : 1,
                                    .features = i < 4 ? HARNESS_SPECKS : 0};
        harness_set(&test, "radius = %d\ncutoff = 0.02", cases[i][0]);
        harness_check(state, &test);
    }
}

static void several_batches_of_blocks(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "radius = 8", 5700, 5700, 1, HARNESS_COLLAR | HARNESS_BRIGHT,
                  .no_reference = true);
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "highboost", "radius = 8", 39, 18, 2, HARNESS_SPECKS);
}

static void few_pixels_beside_a_target(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "highboost", "radius = 8", 21, 5, 1, HARNESS_SPECKS | HARNESS_BRIGHT,
                  .paint = terrain_paint_targets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(blocks_meet_without_seams),
        HARNESS_TEST(wide_taps),
        HARNESS_TEST(strongest_boost_beside_bright_targets),
        HARNESS_TEST(range_far_from_zero),
        HARNESS_TEST(targets_80_db_over_the_clutter),
        HARNESS_TEST(a_crowd_of_targets),
        HARNESS_TEST(a_range_far_too_narrow),
        HARNESS_TEST(the_largest_floats),
        OPENCL_TEST(every_size_of_block),
        OPENCL_TEST(several_batches_of_blocks),
        OPENCL_TEST(few_pixels),
        OPENCL_TEST(few_pixels_beside_a_target),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels* on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
