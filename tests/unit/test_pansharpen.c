/* Pansharpen against its reference. */
#include "kernels/pansharpen/pansharpen.h"
#include "tests/support/harness.h"
#include "tests/support/terrain.h"

#define MOST_BANDS 12

/* Makes each band a mix of its own ground and the pan's, one pixel to the left. */
static void paint_related(const struct harness_case *test, float *samples, struct ge_range *range)
{
    int area = test->width * test->height, last = test->bands - 1;
    const float *pan = samples + (ptrdiff_t)last * area;
    for (int band = 0; band < last; band++) {
        double share = (band % 3 == 2 ? -0.3 : 0.7) * (range[band].hi - range[band].lo) /
                       (range[last].hi - range[last].lo);
        for (int i = 0; i < area; i++, samples++)
            if (!isnan(pan[GE_MAX(i - 1, 0)]))
                *samples += (float)(share * (pan[GE_MAX(i - 1, 0)] - range[last].lo) -
                                    0.7 * (*samples - range[band].lo));
    }
}

static struct ge_placement grid_of(const struct harness_case *test, double across, double down,
                                   double shift, enum ge_resampling method)
{
    return (struct ge_placement){ge_axis_make(1 / across, shift, (int)(test->width / across) + 1),
                                 ge_axis_make(1 / down, -shift, (int)(test->height / down) + 1),
                                 across != 1 || down != 1, method};
}

static void draw(struct harness_case *test)
{
    static const double ratios[] = {2, 4, 4, 3, 1.5, 2.0001, 2.7, 6};
    static struct ge_placement grids[MOST_BANDS];
    double ratio = ratios[harness_int(test, 0, GE_COUNT(ratios) - 1)];
    double shift = harness_int(test, 0, 1) ? 0 : harness_real(test, -2, 2);
    enum ge_resampling method = harness_int(test, 0, 1) ? GE_CUBIC : harness_int(test, 0, 2);
    test->bands++;
    for (int band = 0; band < test->bands - 1; band++)
        grids[band] = grid_of(test, ratio, ratio, shift, method);
    grids[test->bands - 1] = grid_of(test, 1, 1, 0, GE_NEAREST);
    test->placement = grids;
    if (harness_int(test, 0, 2))
        harness_set(test, "blur = %.2f\nshift = %.2f, %.2f", fmax(harness_real(test, -0.3, 0.9), 0),
                    harness_real(test, -0.75, 0.75), harness_real(test, -0.75, 0.75));
}

static void random_pairs(void **state)
{
    const struct harness_case most = {"pansharpen", "", 300, 280, 2, .paint = paint_related};
    harness_check_random(state, &most, 6, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(
        state, &(struct harness_case){"pansharpen", .settings = "ratio = 2.5\nblur = 0.3"});
    HARNESS_CHECK(state, "pansharpen", "ratio = 2", 90, 70, 2, .no_reference = true,
                  .paint = terrain_paint_largest_floats);
    HARNESS_CHECK(state, "pansharpen", "ratio = 2", 90, 70, 2, .no_reference = true,
                  .paint = terrain_paint_targets);
}

static void bands_that_were_enlarged_before(void **state)
{
    HARNESS_CHECK(state, "pansharpen", "", 290, 60, 3, HARNESS_GAPS, .paint = paint_related);
    HARNESS_CHECK(state, "pansharpen", "ratio = 3\nshift = 0", 60, 270, 2, HARNESS_COLLAR,
                  .paint = paint_related);
}

static void several_grids_and_bands_that_are_fine(void **state)
{
    static const double ratios[] = {6, 1, 2, 2, 2, 2, 2, 1};
    struct ge_placement grids[GE_COUNT(ratios)];
    struct harness_case test = {
        "pansharpen", "", 270, 46, GE_COUNT(ratios), .paint = paint_related, .placement = grids};
    for (int band = 0; band < test.bands; band++)
        grids[band] = grid_of(&test, ratios[band], ratios[band], 0, GE_CUBIC);
    harness_check(state, &test);
}

/* The widest footprints, in rows that take several strips, and cells that are not square. */
static void largest_ratio(void **state)
{
    struct ge_placement grids[2];
    struct harness_case test = {"pansharpen",      "", 1100, 46, 2, .paint = paint_related,
                                .placement = grids};
    grids[0] = grid_of(&test, GE_MOST_RATIO, 2, 0.3, GE_CUBIC);
    grids[1] = grid_of(&test, 1, 1, 0, GE_NEAREST);
    harness_check(state, &test);
    harness_set(&test, "blur = 0.9\nshift = -0.75");
    harness_check(state, &test);
}

/* Every OpenCL kernel, at a size for Oclgrind. */
static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "pansharpen", "ratio = 2", 13, 6, 2, HARNESS_SPECKS,
                  .paint = paint_related);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_pairs),
        HARNESS_TEST(extremes),
        HARNESS_TEST(bands_that_were_enlarged_before),
        HARNESS_TEST(several_grids_and_bands_that_are_fine),
        HARNESS_TEST(largest_ratio),
        OPENCL_TEST(few_pixels),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
