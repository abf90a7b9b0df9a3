/* Non-local means against its reference. The reference is slow, so scenes are just large enough
 * to meet the seams of each kernel. */
#include <stdlib.h>

#include "kernels/nlm/nlm.h"
#include "kernels/runner.h"
#include "tests/support/terrain.h"

static void draw(struct harness_case *test)
{
    int patch = harness_int(test, 1, harness_int(test, 0, 3) ? 3 : GE_NLM_MAX_PATCH);
    int search = harness_int(test, 1, 13), h = harness_int(test, 0, 2);
    harness_set(test, "patch_radius = %d\nsearch_radius = %d", patch, search);
    harness_set(test, "strength = %.3f", harness_real(test, 0.5, 4));
    if (h == 1)
        harness_set(test, "h = adaptive\ndelta = %.3f", harness_real(test, 0.1, 1));
    else if (h == 2)
        harness_set(test, "h = %.3f%%", pow(10, harness_real(test, -1, 2)));
    double each = pow((2 * patch + 1) * (2 * search + 1), 2) * test->bands * test->width;
    test->height = GE_CLAMP((int)(8e7 / each), 1, test->height);
}

static void random_scenes(void **state)
{
    harness_skip_on_slow_opencl(state);
    struct harness_case base = {.stage = "nlm", .width = 300, .height = 300, .bands = 2};
    harness_check_random(state, &base, 8, draw);
}

static void extremes(void **state)
{
    harness_check_extremes(state, &(struct harness_case){"nlm", .settings = "search_radius = 3"});
    harness_check_extremes(
        state, &(struct harness_case){"nlm", .settings = "search_radius = 2\nh = adaptive"});
}

static void defaults(void **state)
{
    HARNESS_CHECK(state, "nlm", "", 170, 75, 1, HARNESS_BRIGHT);
    HARNESS_CHECK(state, "nlm", "", 66, 180, 1, HARNESS_SPECKS | HARNESS_BRIGHT);
}

static void auto_h_of_few_bands_and_of_a_cube(void **state)
{
    for (int bands = 3; bands < 20; bands += 14)
        HARNESS_CHECK(state, "nlm", "search_radius = 1", 270, 20, bands, HARNESS_SPECKS);
}

static void every_patch_radius(void **state)
{
    harness_skip_on_slow_opencl(state);
    for (int patch = 1; patch <= GE_NLM_MAX_PATCH; patch++) {
        struct harness_case test = {.stage = "nlm", .width = 76, .height = 72, .bands = 2};
        harness_set(&test, "patch_radius = %d\nsearch_radius = %d", patch, patch <= 3 ? 5 : 1);
        harness_set(&test, "h = %s", patch % 2 ? "adaptive" : "4%, 9%");
        test.features = patch % 3 ? HARNESS_BRIGHT : HARNESS_SPECKS;
        harness_check(state, &test);
    }
}

static void smallest_windows(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "nlm", "search_radius = 1\nstrength = 3", 200, 55, 1, HARNESS_BRIGHT);
    HARNESS_CHECK(state, "nlm", "patch_radius = 1\nsearch_radius = 3\nstrength = 3", 200, 55, 1,
                  HARNESS_COLLAR);
    HARNESS_CHECK(state, "nlm", "patch_radius = 3\nsearch_radius = 2\nstrength = 3", 200, 55, 1);
    HARNESS_CHECK(state, "nlm", "patch_radius = 3\nsearch_radius = 3\nh = 5%", 99, 20, 1,
                  HARNESS_SPECKS);
}

static void several_groups_of_offsets(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "nlm", "patch_radius = 3\nsearch_radius = 10\nstrength = 3", 68, 66, 1);
    HARNESS_CHECK(state, "nlm", "patch_radius = 1\nsearch_radius = 12\nstrength = 3", 66, 190, 1,
                  HARNESS_BRIGHT);
}

/* Turing has room only for strips, and later desktop cards for pairs on four warps. */
static void little_shared_memory(void **state)
{
    struct ge_device *device = (struct ge_device *)harness_lane(state)->device;
    const size_t real = device->shared_memory;
    for (size_t kib = 64; kib < 100; kib += 35) {
        device->shared_memory = GE_MIN(real, kib * GE_KIB);
        HARNESS_CHECK(state, "nlm", "search_radius = 4\nstrength = 3", 68, 130, 1, HARNESS_BRIGHT);
        HARNESS_CHECK(state, "nlm", "search_radius = 4\nh = adaptive", 66, 80, 1, HARNESS_SPECKS);
    }
    device->shared_memory = real;
}

/* With a large h every weight counts, which is the worst case for rounding. */
static void wide_windows(void **state)
{
    harness_skip_on_slow_opencl(state);
    HARNESS_CHECK(state, "nlm", "patch_radius = 1\nsearch_radius = 25\nh = adaptive", 60, 30, 1,
                  HARNESS_GAPS);
    HARNESS_CHECK(state, "nlm", "patch_radius = 1\nsearch_radius = 256\nh = 60%", 262, 2, 1,
                  HARNESS_PLATEAU);
}

static void the_search_ends_with_the_scene(void **state)
{
    static const int sides[][2] = {{1, 1}, {9, 7}, {30, 12}, {300, 1}, {2, 270}};
    for (int i = 0; i < GE_COUNT(sides); i++) {
        struct harness_case test = {"nlm", "search_radius = 256", sides[i][0], sides[i][1],
                                    .features = i ? HARNESS_SPECKS : 0};
        harness_set(&test, "h = %s", i % 2 ? "30%" : "adaptive");
        harness_check(state, &test);
    }
}

static void targets_80_db_over_the_clutter(void **state)
{
    static const char *const settings[] = {"search_radius = 2", "search_radius = 5\nh = 20%",
                                           "search_radius = 4\nh = adaptive"};
    for (int i = 0; i < GE_COUNT(settings); i++) {
        struct harness_case test = {.stage = "nlm",
                                    .width = 90,
                                    .height = 70,
                                    .features = HARNESS_BRIGHT,
                                    .paint = terrain_paint_targets};
        harness_set(&test, "%s", settings[i]);
        harness_check(state, &test);
    }
}

/* The scene is empty, so that little more than the choice of a kernel is done. */
static void search_radii_find_a_kernel(void **state)
{
    for (int search = 3; search <= 256; search += 25) {
        struct harness_case test = {"nlm", "h = 1%", 64, 64, .features = HARNESS_EMPTY};
        harness_set(&test, "search_radius = %d", search);
        test.no_reference = true;
        harness_check(state, &test);
    }
}

static void h_at_its_limits(void **state)
{
    HARNESS_CHECK(state, "nlm", "search_radius = 2\nh = 0", 70, 70, 1,
                  HARNESS_PLATEAU | HARNESS_BRIGHT);
    HARNESS_CHECK(state, "nlm", "search_radius = 2\nstrength = 1e30", 70, 70, 1, HARNESS_SPECKS);
    HARNESS_CHECK(state, "nlm", "search_radius = 2\nh = adaptive\nstrength = 1e30", 70, 70, 1,
                  HARNESS_PLATEAU);
}

static void largest_floats_stay_valid(void **state)
{
    HARNESS_CHECK(state, "nlm", "search_radius = 2\nh = 3%", 70, 70, 1, HARNESS_BRIGHT,
                  .paint = terrain_paint_largest_floats);
}

/* The middle tile meets no invalid sample. The chunks end in one offset, and in three. */
static void chunks_of_the_window(void **state)
{
    HARNESS_CHECK(state, "nlm", "search_radius = 9\nh = adaptive", 142, 78, 1, HARNESS_BRIGHT);
    HARNESS_CHECK(state, "nlm", "patch_radius = 1\nsearch_radius = 18\nh = 9%", 50, 21, 2,
                  HARNESS_GAPS);
}

/* An item then has fewer rows. */
static void a_large_patch(void **state)
{
    HARNESS_CHECK(state, "nlm", "patch_radius = 4\nsearch_radius = 1\nh = 5%", 134, 38, 1);
}

static void pieces_do_not_show(void **state)
{
    harness_check_in_pieces(state, &(struct harness_case){"nlm", "search_radius = 9\nh = adaptive",
                                                          12, 70, 2, .features = HARNESS_SPECKS});
}

static bool stop_at_once(void *beats)
{
    ++*(int *)beats;
    return false;
}

/* A device without compute units gets the smallest pieces. */
static void long_launches_can_be_cancelled(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    struct ge_device *device = (struct ge_device *)lane->device;
    const int real = device->multiprocessors;
    device->multiprocessors = 0;

    struct ge_level h = {.value = 1};
    const struct ge_nlm_params params = {2, 8, {GE_NLM_LEVEL, 1, &h}, .strength = 1};
    const struct ge_runner_setup setup = {
        &ge_stage_nlm, &params, 8, 200, 1, .range = &(struct ge_range){0, 1}};
    struct ge_runner runner;
    struct ge_error err;
    int beats = 0;
    assert_int_equal(ge_runner_open(&runner, lane, &setup, &err), 0);
    ge_lane_watch(lane, stop_at_once, &beats);
    const int status = ge_runner_run(&runner, &err);
    assert_int_equal(device->backend->wait(lane, &err), 0);
    ge_lane_watch(lane, NULL, NULL);
    ge_runner_close(&runner);
    device->multiprocessors = real;
    assert_int_equal(status, GE_ERR_CANCELLED);
    assert_int_equal(beats, 1);
}

static void few_pixels(void **state)
{
    HARNESS_CHECK(state, "nlm", "search_radius = 9\nh = adaptive", 10, 1, 1);
    HARNESS_CHECK(state, "nlm", "search_radius = 1", 8, 8, 1);
}

static void auto_h_is_reported(void **state)
{
    (void)state;
    struct ge_nlm_params params = {2, 8, {.word = GE_NLM_AUTO}, .strength = 2, .delta = 0.6};
    const struct ge_stage *stage = ge_stage_find("nlm");
    const struct ge_noise noise[2] = {{.black = 14.826F}, {.black = 0}};
    const float *tables[] = {&noise[0].black};
    struct ge_step step;
    struct ge_error err;
    struct ge_text text = {0};
    struct ge_rect scene = {0, 0, 9, 9};
    assert_int_equal(ge_step_plan(&step, stage, "nlm", &params, scene, 2, NULL, 0, &err), 0);
    assert_false(stage->resolved(&step, tables, "delta", 0, &text));
    assert_true(stage->resolved(&step, tables, "h", 0, &text));
    ge_text_printf(&text, ", ");
    assert_true(stage->resolved(&step, tables, "h", 1, &text));
    assert_string_equal(text.data, "14.8260002, 0");
    free(text.data);
    ge_step_free(&step);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(random_scenes),
        HARNESS_TEST(extremes),
        HARNESS_TEST(defaults),
        HARNESS_TEST(auto_h_of_few_bands_and_of_a_cube),
        HARNESS_TEST(every_patch_radius),
        HARNESS_TEST(smallest_windows),
        HARNESS_TEST(several_groups_of_offsets),
        {"little_shared_memory on CUDA", little_shared_memory, NULL, NULL, &harness_kinds[GE_CUDA]},
        HARNESS_TEST(wide_windows),
        HARNESS_TEST(the_search_ends_with_the_scene),
        HARNESS_TEST(targets_80_db_over_the_clutter),
        HARNESS_TEST(search_radii_find_a_kernel),
        HARNESS_TEST(h_at_its_limits),
        HARNESS_TEST(largest_floats_stay_valid),
        OPENCL_TEST(chunks_of_the_window),
        OPENCL_TEST(a_large_patch),
        OPENCL_TEST(pieces_do_not_show),
        OPENCL_TEST(long_launches_can_be_cancelled),
        OPENCL_TEST(few_pixels),
        cmocka_unit_test(auto_h_is_reported),
    };
    if (harness_is_simulated())
        cmocka_set_test_filter("few_pixels on OpenCL");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
