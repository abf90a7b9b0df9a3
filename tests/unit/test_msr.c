#include <stdio.h>
#include <stdlib.h>

#include "kernels/msr/msr.h"
#include "kernels/step.h"
#include "tests/support/harness.h"

#define BOUND 3e-3

static void draw(struct harness_case *test)
{
    char scales[128], weights[128];
    int count = harness_int(test, 1, 3), used[2] = {0, 0};
    for (int i = 0; i < count; i++) {
        const char *comma = i ? ", " : "";
        used[0] +=
            snprintf(scales + used[0], 16, "%s%.1f", comma, 2 * pow(500, harness_real(test, 0, 1)));
        used[1] += snprintf(weights + used[1], 16, "%s%d", comma, harness_int(test, !i, 4));
    }
    harness_set(test, "scales = %s", scales);
    if (harness_int(test, 0, 1))
        harness_set(test, "weights = %s", weights);
    if (harness_int(test, 0, 3))
        harness_set(test, "clip = %d", harness_int(test, 0, 5));
    else
        harness_set(test, "limits = -1.5 0.75");
    harness_set(test, "color = %s", harness_int(test, 0, 2) ? "bands" : "preserve");
    /* Smaller budgets leave more scales to the tiles. */
    test->table_budget = GE_MIB >> harness_int(test, 0, 14);
}

static void random_scenes(void **state)
{
    harness_skip_on_slow_opencl(state);
    struct harness_case base = {"msr", "", 420, 330, 3, .bound = BOUND};
    harness_check_random(state, &base, 14, draw);
}

static void extreme_scenes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){"msr", "", .bound = BOUND});
    harness_check_extremes(state, &(struct harness_case){"msr", "color = preserve", .bound = BOUND,
                                                         .table_budget = 1});
}

static void every_level(void **state)
{
    struct harness_case test = {
        "msr",         "scales = 2, 1000, 7.3, 7.4, 31, 32, 124, 300", 530, 70, 1, HARNESS_COLLAR,
        .bound = BOUND};
    harness_check(state, &test);
    test.table_budget = 1;
    harness_check(state, &test);
}

/* Past 2^18 pixels, and so with a lattice that tiles do not start on. */
static void sparse_survey(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "msr", "scales = 8", 1300, 820, 1, .bound = BOUND);
}

/* Black ground with white blocks, lines and points: the most that the nodes can be asked. */
static void paint_contrast(const struct harness_case *test, float *samples, struct ge_range *range)
{
    for (int y = 0; y < test->height; y++) {
        for (int x = 0; x < test->width; x++, samples++) {
            bool white = (x > 101 && x < 167 && y > 34) || x == 231 || (x % 53 == 7 && y % 41 == 3);
            *samples = (float)(white ? range->hi : range->lo + (*samples - range->lo) / 100);
        }
    }
}

static void stark_contrast(void **state)
{
    static const char *const scales[] = {"15, 80, 250", "7.4", "15", "32", "46"};
    for (int i = 0; i < GE_COUNT(scales); i++) {
        struct harness_case test = {
            "msr", "", 300, 150, 1, .bound = BOUND, .paint = paint_contrast};
        harness_set(&test, "scales = %s", scales[i]);
        harness_check(state, &test);
    }
}

static void limits_for_each_band(void **state)
{
    HARNESS_CHECK(state, "msr", "limits = -1 1, -2 0.5, -0.5 0.25", 70, 50, 3, HARNESS_SPECKS,
                  .bound = BOUND);
}

static void weights_must_match_the_scales(void **state)
{
    (void)state;
    const double scales[] = {15, 80}, weights[] = {0, 0, 1};
    struct ge_msr_params params = {.scales = {0, 2, scales}, .weights = {0, 3, weights}};
    const char *key = NULL;
    struct ge_error err;
    assert_int_equal(ge_stage_msr.check(&params, &key, &err), GE_ERR_SETTING);
    assert_string_equal(key, "weights");
    params.weights.count = 2;
    assert_int_equal(ge_stage_msr.check(&params, &key, &err), GE_ERR_SETTING);
    params.weights.at = weights + 1;
    assert_int_equal(ge_stage_msr.check(&params, &key, &err), 0);
}

static void the_report_gets_the_limits_as_a_user_would_type_them(void **state)
{
    (void)state;
    static const char *const wanted[] = {"-1.5 0.25", "0 5e-05", "0 5e-05"};
    const float found[] = {-1.5F, 0.25F, 0, 0, 0.125F, 0.125F, 0, 0, NAN, NAN, 0, 0};
    const float *const tables[] = {NULL, found};
    const double scale = 80;
    struct ge_msr_params params = {.scales = {0, 1, &scale}, .color = GE_COLOR_BANDS};
    struct ge_rect scene = {0, 0, 100, 100};
    struct ge_step step;
    struct ge_error err;
    assert_int_equal(
        ge_step_plan(&step, &ge_stage_msr, "msr", &params, scene, 3, NULL, GE_MIB, &err), 0);
    for (int band = 0; band < GE_COUNT(wanted); band++) {
        struct ge_text text = {0};
        assert_false(ge_stage_msr.resolved(&step, tables, "clip", band, &text));
        assert_true(ge_stage_msr.resolved(&step, tables, "limits", band, &text));
        assert_string_equal(text.data, wanted[band]);
        free(text.data);
    }
    ge_step_free(&step);
}

static void the_budget_decides_the_halo(void **state)
{
    (void)state;
    static const struct {
        int side, cell, halo;
    } wanted[] = {{8192, 8, 56}, {64000, 32, 284}};
    const double scales[] = {15, 80, 250};
    struct ge_msr_params params = {.scales = {0, 3, scales}, .clip = 1};
    for (int i = 0; i < GE_COUNT(wanted); i++) {
        struct ge_rect scene = {0, 0, wanted[i].side, wanted[i].side};
        struct ge_step step;
        struct ge_error err;
        assert_int_equal(
            ge_step_plan(&step, &ge_stage_msr, "msr", &params, scene, 1, NULL, 100 * GE_MIB, &err),
            0);
        assert_int_equal(step.reduction[0].cell, wanted[i].cell);
        assert_int_equal(step.halo, wanted[i].halo);
        assert_true(3 * sizeof(float) * step.reduction[0].table <= 100 * GE_MIB);
        ge_step_free(&step);
    }
}

static void color_among_other_bands(void **state)
{
    harness_check_tagged(state, &(struct harness_case){.stage = "msr"});
    HARNESS_CHECK(state, "msr", "limits = -1 1, -0.5 0.4, -3 3, -2 0.1, -4 4", 60, 50, 5,
                  .rgb = (const int[]){4, 2, 1});
}

/* Levels 0 to 2, so that every kernel runs. */
static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "msr", "scales = 2, 8, 15", 13, 7, 1, HARNESS_SPECKS, .bound = BOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extreme_scenes),
        HARNESS_TEST(color_among_other_bands),
        HARNESS_TEST(every_level),
        HARNESS_TEST(sparse_survey),
        HARNESS_TEST(stark_contrast),
        HARNESS_TEST(limits_for_each_band),
        cmocka_unit_test(weights_must_match_the_scales),
        cmocka_unit_test(the_report_gets_the_limits_as_a_user_would_type_them),
        cmocka_unit_test(the_budget_decides_the_halo),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
