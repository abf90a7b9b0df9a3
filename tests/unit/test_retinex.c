#include "kernels/retinex/retinex.h"
#include "kernels/step.h"
#include "tests/support/harness.h"

static void draw(struct harness_case *test)
{
    harness_set(test, "iterations = %d", harness_int(test, 1, harness_int(test, 0, 2) ? 5 : 9));
    harness_set(test, "color = %s", harness_int(test, 0, 2) ? "bands" : "preserve");
    /* Smaller budgets leave more levels to the tiles. */
    test->table_budget = GE_MIB >> harness_int(test, 0, 10);
}

static void random_scenes(void **state)
{
    harness_skip_on_slow_opencl(state);
    struct harness_case base = {.stage = "retinex", .width = 560, .height = 400, .bands = 3};
    harness_check_random(state, &base, 12, draw);
}

static void extreme_scenes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "retinex"});
    harness_check_extremes(state, &(struct harness_case){.stage = "retinex",
                                                         .settings = "color = preserve",
                                                         .table_budget = 1});
}

static void most_iterations(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "retinex", "iterations = 32", 410, 60, 1, HARNESS_GAPS);
}

/* Enough tiles that a GPU takes its high ones. */
static void many_bands(void **state)
{
    HARNESS_CHECK(state, "retinex", "", 130, 170, 5, HARNESS_COLLAR | HARNESS_SPECKS);
}

static void plan_for(struct ge_step *step, int side, size_t budget)
{
    struct ge_retinex_params params = {.iterations = 4};
    struct ge_error err;
    assert_int_equal(ge_step_plan(step, &ge_stage_retinex, "retinex", &params,
                                  (struct ge_rect){0, 0, side, side}, 1, NULL, budget, &err),
                     0);
}

static void the_budget_decides_the_halo(void **state)
{
    (void)state;
    static const struct {
        int side, cell, halo;
    } wanted[] = {{1024, 2, 12}, {8192, 4, 36}, {64000, 32, 396}};
    for (int i = 0; i < GE_COUNT(wanted); i++) {
        struct ge_step step;
        plan_for(&step, wanted[i].side, 100 * GE_MIB);
        assert_int_equal(step.reduction[0].cell, wanted[i].cell);
        assert_int_equal(step.halo, wanted[i].halo);
        assert_true(2 * sizeof(float) * step.reduction[0].table <= 100 * GE_MIB);
        ge_step_free(&step);
    }
}

static void color_among_other_bands(void **state)
{
    harness_check_tagged(state, &(struct harness_case){.stage = "retinex"});
}

/* OpenCL has a shorter way for a tile whose pixels are all valid. Five iterations take two sweeps.
 */
static void tiles_without_holes(void **state)
{
    HARNESS_CHECK(state, "retinex", "iterations = 5", 270, 170, 1);
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "retinex", "iterations = 1\ncolor = preserve", 7, 5, 2, HARNESS_SPECKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extreme_scenes),
        HARNESS_TEST(color_among_other_bands),
        HARNESS_TEST(most_iterations),
        HARNESS_TEST(many_bands),
        cmocka_unit_test(the_budget_decides_the_halo),
        OPENCL_TEST(tiles_without_holes),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
