#include "tests/support/terrain.h"

static const struct harness_case tone = {.stage = "tone"};

/* Gives the bands one scale: ground from `dark` to `bright`, with highlights up to `top`. */
static void paint(const struct harness_case *test, float *samples, struct ge_range *range,
                  const double dark[3], const double bright[3], double top)
{
    size_t area = (size_t)test->width * (size_t)test->height;
    for (int band = 0; band < test->bands; band++) {
        double lo = range[band].lo, span = range[band].hi - lo;
        for (size_t i = 0; i < area; i++, samples++) {
            double ground =
                dark[band % 3] + (*samples - lo) / span * (bright[band % 3] - dark[band % 3]);
            *samples = (float)(top > 0 && i % 50 == 0 ? top - ground / 10 : ground);
        }
        range[band] = (struct ge_range){dark[band % 3], fmax(bright[band % 3], top)};
    }
}

static void paint_cloud(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint(test, samples, range, (double[]){6000, 7200, 7800}, (double[]){9000, 9300, 9400}, 40000);
}

static void paint_sand(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint(test, samples, range, (double[]){0.27, 0.2, 0.13}, (double[]){0.45, 0.3, 0.2}, 0);
}

static void paint_sea(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint(test, samples, range, (double[]){6100, 7000, 8600}, (double[]){6300, 7400, 9000}, 0);
}

static void paint_bytes(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint(test, samples, range, (double[]){27, 39, 55}, (double[]){110, 100, 105}, 250);
    for (int band = 0; band < test->bands; band++)
        range[band] = (struct ge_range){0, 255};
}

static void draw(struct harness_case *test)
{
    static const char *const colors[] = {"auto", "auto", "bands", "preserve"};
    harness_set(test, "brightness = %.2f\ncontrast = %.2f", exp(harness_real(test, -2.3, 2.3)),
                exp(harness_real(test, -1.38, 1.38)));
    harness_set(test, "saturation = %.2f\nhaze = %.2f", harness_real(test, 0, 4),
                harness_real(test, 0, 1));
    harness_set(test, "color = %s", colors[harness_int(test, 0, 3)]);
}

static void random_scenes(void **state)
{
    harness_check_random(
        state, &(struct harness_case){.stage = "tone", .width = 300, .height = 280}, 10, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &tone);
    HARNESS_CHECK(state, "tone", "", 90, 70, 3, .paint = terrain_paint_largest_floats);
}

static void kinds_of_ground(void **state)
{
    void (*const painters[])(const struct harness_case *, float *,
                             struct ge_range *) = {paint_cloud, paint_sand, paint_sea, paint_bytes};
    for (int i = 0; i < 2 * GE_COUNT(painters); i++)
        HARNESS_CHECK(state, "tone", "", 270, 40, i % 2 ? 1 : 3, HARNESS_SPECKS,
                      .paint = painters[i / 2]);
}

static void trimmed_fringe(void **state)
{
    struct harness_case test = {"tone", "fringe = trim", 70, 50, 3, .features = HARNESS_SPECKS};
    harness_check(state, &test);
    test.features |= HARNESS_EMPTY_BAND;
    harness_check(state, &test);
}

static void color_among_other_bands(void **state)
{
    harness_check_tagged(state, &(struct harness_case){.stage = "tone", .paint = paint_sea});
}

static void surveys_a_lattice_of_a_larger_scene(void **state)
{
    HARNESS_CHECK(state, "tone", "", 601, 503, 1, HARNESS_COLLAR);
}

static void percentiles_replace_the_survey(void **state)
{
    HARNESS_CHECK(state, "tone",
                  "percentiles = 10 30 60 90 200 255, 0 0 0 0 0 0, 20 20 70 90 180 240", 70, 50, 3,
                  .paint = paint_bytes);
}

/* Every OpenCL kernel but the survey's, at a size for Oclgrind. */
static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "tone", "percentiles = 10 30 60 90 200 255", 13, 5, 4, HARNESS_SPECKS,
                  .rgb = (const int[]){2, 1, 0}, .paint = paint_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(kinds_of_ground),
        HARNESS_TEST(trimmed_fringe),
        HARNESS_TEST(color_among_other_bands),
        HARNESS_TEST(surveys_a_lattice_of_a_larger_scene),
        HARNESS_TEST(percentiles_replace_the_survey),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
