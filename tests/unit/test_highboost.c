/* High-boost against a direct convolution. That is slow, so large radii get thin scenes. */
#include "tests/support/terrain.h"

static void check(void **state, const char *settings, int width, int height, int bands,
                  unsigned features)
{
    struct harness_case test = {.stage = "highboost",
                                .width = width,
                                .height = height,
                                .bands = bands,
                                .features = features};
    harness_set(&test, "%s", settings);
    harness_check(state, &test);
}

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
    harness_check_random(state, &(struct harness_case){.stage = "highboost"}, 8, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "highboost"});
}

static void blocks_meet_without_seams(void **state)
{
    check(state, "radius = 9", 1010, 530, 1, HARNESS_COLLAR);
    check(state, "", 1000, 40, 2, HARNESS_BRIGHT);
    check(state, "filter = ideal", 30, 930, 3, HARNESS_GAPS);
}

static void wide_taps(void **state)
{
    check(state, "filter = gaussian\ncutoff = 0.02", 700, 9, 2, HARNESS_BRIGHT);
    check(state, "order = 3\ncutoff = 0.03", 7, 800, 1, HARNESS_SPECKS);
    check(state, "filter = log\ncutoff = 0.008", 1100, 5, 1, HARNESS_SPECKS | HARNESS_BRIGHT);
}

static void strongest_boost_beside_bright_targets(void **state)
{
    check(state, "boost = 10", 200, 120, 1, HARNESS_BRIGHT | HARNESS_SPECKS);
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
    harness_check(state, &(struct harness_case){"highboost", "boost = 4", 150, 90,
                                                .features = HARNESS_SPECKS, .paint = paint_offset});
}

/* A fill value that nobody declared as nodata swamps its block, as in any transform. So only
 * validity is checked. */
static void largest_floats_stay_valid(void **state)
{
    harness_check(state, &(struct harness_case){"highboost", "radius = 8", 70, 70,
                                                .features = HARNESS_SPECKS, .no_reference = true,
                                                .paint = terrain_paint_largest_floats});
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
        HARNESS_TEST(largest_floats_stay_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
