#include "tests/support/terrain.h"

/* Turns the terrain into power with speckle of one or four looks, and a few reflectors. */
static void paint_power(const struct harness_case *test, float *samples, struct ge_range *range)
{
    struct harness_case dice = *test;
    int area = test->width * test->height;
    for (int band = 0; band < test->bands; band++, samples += area) {
        int looks = harness_int(&dice, 0, 1) ? 1 : 4;
        for (int i = 0; i < area; i++) {
            double share = (samples[i] - range[band].lo) / (range[band].hi - range[band].lo);
            double speckle = 0;
            for (int look = 0; look < looks; look++)
                speckle -= log(harness_real(&dice, 1e-9, 1)) / looks;
            double target = i % 1009 == 500 ? pow(10, harness_real(&dice, 1, 8)) : 1;
            samples[i] = (float)(0.01 * pow(30, GE_CLAMP(share, -1, 2)) * speckle * target);
        }
        range[band] = (struct ge_range){0, 1};
    }
}

static void paint_amplitude(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint_power(test, samples, range);
    for (int i = 0; i < test->width * test->height * test->bands; i++)
        samples[i] = sqrtf(samples[i]);
}

static void paint_db(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint_power(test, samples, range);
    for (int i = 0; i < test->width * test->height * test->bands; i++)
        samples[i] = 10 * log10f(samples[i]);
    for (int band = 0; band < test->bands; band++)
        range[band] = (struct ge_range){-25, 0};
}

/* Noise was subtracted, so many samples are negative. */
static void paint_denoised(const struct harness_case *test, float *samples, struct ge_range *range)
{
    paint_power(test, samples, range);
    for (int i = 0; i < test->width * test->height * test->bands; i++)
        samples[i] -= 0.03F;
}

static void draw(struct harness_case *test)
{
    static const struct {
        const char *units;
        void (*paint)(const struct harness_case *, float *, struct ge_range *);
    } kinds[] = {{"power", paint_power},
                 {"amplitude", paint_amplitude},
                 {"db", paint_db},
                 {"power", paint_denoised}};
    int kind = harness_int(test, 0, GE_COUNT(kinds) - 1);
    test->paint = kinds[kind].paint;
    test->features |= HARNESS_BRIGHT; /* for the reflectors, whose error is relative */
    if (harness_int(test, 0, 1))
        harness_set(test, "units = %s", kinds[kind].units);
    if (!harness_int(test, 0, 2))
        harness_set(test, "looks = %.2f", harness_real(test, 0.5, 12));
    if (!harness_int(test, 0, 2))
        harness_set(test, "correlation = %.2f", harness_real(test, 0, 0.9));
    if (!harness_int(test, 0, 2))
        harness_set(test, "floor = %.4f", harness_real(test, 0.001, 0.02));
    if (kind < 3 && !harness_int(test, 0, 2))
        harness_set(test, "result = view");
    harness_set(test, "strength = %.2f\ngrain = %.2f", harness_real(test, 0.5, 2),
                harness_real(test, 0, 0.3));
}

static void random_scenes(void **state)
{
    harness_check_random(
        state, &(struct harness_case){.stage = "despeckle", .width = 130, .height = 90, .bands = 2},
        8, draw);
}

static void several_tiles(void **state)
{
    HARNESS_CHECK(state, "despeckle", "", 301, 45, 2, HARNESS_SPECKS | HARNESS_BRIGHT,
                  .paint = paint_db);
    HARNESS_CHECK(state, "despeckle", "", 37, 290, 2, HARNESS_BRIGHT, .paint = paint_amplitude);
}

static void needs_no_survey_when_told_all(void **state)
{
    HARNESS_CHECK(state, "despeckle",
                  "units = power\nfloor = 0\n"
                  "looks = 1, 4\ncorrelation = 0.3, 0",
                  70, 50, 2, HARNESS_BRIGHT, .paint = paint_power);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "despeckle"});
}

static void largest_floats_stay_finite(void **state)
{
    static const char *const settings[] = {"units = power", "units = amplitude", "units = db"};
    for (int i = 0; i < GE_COUNT(settings); i++) {
        struct harness_case test = {.stage = "despeckle",
                                    .width = 60,
                                    .height = 40,
                                    .bands = 1,
                                    .paint = terrain_paint_largest_floats};
        harness_set(&test, "%s", settings[i]);
        harness_check(state, &test);
    }
}

static void pieces_do_not_show(void **state)
{
    harness_check_in_pieces(state, &(struct harness_case){"despeckle", "", 14, 70, 2,
                                                          HARNESS_BRIGHT, .paint = paint_power});
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "despeckle", "units = power\nfloor = 0", 9, 6, 1, HARNESS_BRIGHT,
                  .paint = paint_power);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(several_tiles),
        HARNESS_TEST(needs_no_survey_when_told_all),
        HARNESS_TEST(extremes),
        HARNESS_TEST(largest_floats_stay_finite),
        OPENCL_TEST(pieces_do_not_show),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
