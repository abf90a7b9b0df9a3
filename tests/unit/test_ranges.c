/* Walks each size parameter through its range, since launches and blocks are worked out from it.
 * A real GPU takes every step. The CPU and the emulator are too slow for more than a few, and
 * OpenCL is tried only on a GPU. */
#include "tests/support/harness.h"

#define FEW 3

struct walk {
    const char *stage, *settings, *key;
    int least, most, step, side;
};

static bool is_fast(void **state)
{
    bool fast = !harness_lane(state)->device->backend->is_host;
#ifdef GE_EMULATED
    fast = false;
#endif
    return fast;
}

static void check(void **state, struct walk walk)
{
    harness_skip_on_slow_opencl(state);
    int values = (walk.most - walk.least) / walk.step + 1, taken = is_fast(state) ? values : FEW;
    for (int i = 0; i < taken; i++) {
        struct harness_case test = {.stage = walk.stage, .no_reference = true};
        test.width = taken == values ? walk.side : walk.side / 8;
        test.height = taken == values ? 72 : 12;
        test.features = i % 2 ? HARNESS_SPECKS : 0;
        harness_set(&test, "%s\n%s = %d", walk.settings, walk.key,
                    walk.least + walk.step * (i * (values - 1) / (taken - 1)));
        harness_check(state, &test);
    }
}

static void nlm(void **state)
{
    check(state, (struct walk){"nlm", "", "search_radius", 1, 256, 1, 80});
    check(state, (struct walk){"nlm", "patch_radius = 1", "search_radius", 1, 40, 1, 300});
    check(state, (struct walk){"nlm", "patch_radius = 3", "search_radius", 1, 40, 1, 300});
    check(state, (struct walk){"nlm", "h = adaptive", "search_radius", 1, 40, 1, 300});
}

static void wallis(void **state)
{
    check(state, (struct walk){"wallis", "", "window", 3, 1023, 2, 600});
    check(state, (struct walk){"wallis", "grid = 3", "window", 3, 1023, 2, 600});
    check(state, (struct walk){"wallis", "window = 1023", "grid", 1, 1023, 1, 600});
}

/* Designing the taps takes too long for every radius. These meet each change of block size. */
static void highboost(void **state)
{
    check(state, (struct walk){"highboost", "", "radius", 8, 512, 8, 600});
}

static void illumination(void **state)
{
    check(state, (struct walk){"retinex", "", "iterations", 1, 32, 1, 600});
    check(state, (struct walk){"msr", "", "scales", 2, 1000, 1, 600});
}

/* An argument is a pattern for the tests to run. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {HARNESS_TEST(nlm), HARNESS_TEST(wallis),
                                       HARNESS_TEST(highboost), HARNESS_TEST(illumination)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
