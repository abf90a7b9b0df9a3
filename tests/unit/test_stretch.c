#include "tests/support/harness.h"

static void draw(struct harness_case *test)
{
    harness_set(test, "low = %.2f\nhigh = %.2f", harness_real(test, 0, 30),
                harness_real(test, 60, 100));
    if (harness_int(test, 0, 1))
        harness_set(test, "gamma = %.2f", exp(harness_real(test, -2.3, 2.3)));
}

static void random_scenes(void **state)
{
    harness_check_random(
        state, &(struct harness_case){.stage = "stretch", .width = 400, .height = 300, .bands = 3},
        10, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){.stage = "stretch"});
    harness_check_extremes(
        state, &(struct harness_case){.stage = "stretch", .settings = "low=0\nhigh=100\ngamma=10"});
}

static void surveys_a_lattice_of_a_larger_scene(void **state)
{
    HARNESS_CHECK(state, "stretch", "", 1101, 1003, 1, HARNESS_COLLAR);
}

static void limits_replace_the_percentiles(void **state)
{
    HARNESS_CHECK(state, "stretch", "limits = 10% 80%", 70, 50, 2);
    HARNESS_CHECK(state, "stretch", "limits = 0 500, 5% 95%, 40% 40.001%", 300, 20, 3,
                  HARNESS_SPECKS);
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "stretch", "gamma = 2", 13, 7, 2, HARNESS_SPECKS);
    HARNESS_CHECK(state, "stretch", "limits = 10% 80%", 5, 3, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(surveys_a_lattice_of_a_larger_scene),
        HARNESS_TEST(limits_replace_the_percentiles),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
