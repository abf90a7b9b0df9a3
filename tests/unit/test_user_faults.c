/* Mistakes that show only when a user's kernel runs. Each must fail its call, and nothing else. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/runner.h"
#include "kernels/user/nvrtc.h"
#include "tests/support/harness.h"

enum { WIDTH = 70, HEIGHT = 40, HOLE = 3 * WIDTH + 5 };

static struct ge_error err;
static float result[WIDTH * HEIGHT];

/* Uses each construct that the checks rewrite, and gives 100 + X where they leave its meaning. */
static const char every_construct[] =
    "#define HALF (8 / 2)\n"
    "#if HALF % 3 != 1 || 7 / HALF != 1\n#error\n#endif\n"
    "#define SUM 1 + 1\n"
    "#define PAIR(a) {a, a}\n"
    "#define REPEAT(i, n) for (int i = 0; i < (n); i++)\n"
    "#define BUMP(v) do { v++; } while (v < 0)\n"
    "static const float ninth[2] = PAIR(1.0f / 9); /* for ( ; ; / */\n"
    "int root(int n) { int r = 0; while (1) { if (r * r >= n) return r; r++; } } // it's 1/2\n"
    "int first(int n) { for (;;) if (n++ % 7 == 0) return n - 1; }\n"
    "int twice(int n) { int sum = 0; again: sum += n; if (sum == 2 * n) return sum; goto again; }\n"
    "float pixel(PIXEL)\n{\n"
    "    int one = X >= 0, k = 90, steps = 0, table[HALF / 2] = {6, 9}, *p = table;\n"
    "    float f = 9;\n"
    "    unsigned u = 4000000000U;\n"
    "    k /= 2 * one; k %= 40; f /= 2; f /= one + 2; u /= 4000000000U - one; table[one] /= 1.5f;\n"
    "    REPEAT(i, 3) { if (i == 1) continue; BUMP(steps); }\n"
    "    for (float t = 0; t < 2; t += 1) steps++;\n"
    "    while (steps < (9)) { if (++steps % 2) continue; }\n"
    "    do steps++; while (steps < 600);\n"
    "    bool same = k == 5 && f == 1.5f && u == 1 && table[1] == 6 && steps == 600 &&\n"
    "        7 * one / 2 * 2 == 6 && -7 % (3 * one) == -1 && 12 / SUM == 13 && 12/ *p == 2 &&\n"
    "        *p / 4 == 1 && '/' == 47 && 1 / (0.0f * one) > 1e30f && ninth[one] < 0.12f &&\n"
    "        sizeof table / sizeof table[0] == 2 && root(16 * one) == 4 && first(one) == 7 &&\n"
    "        twice(one) == 2 && (one - 2147483647) / -one == 2147483646;\n"
    "    return same ? 100 + X : 0;\n}\n";

static struct ge_user_kernel *parse(const char *header, const char *code)
{
    char text[4096];
    struct ge_user_kernel *kernel = NULL;
    snprintf(text, sizeof text, "//! name: mine\n%s\n%s", header, code);
    assert_int_equal(ge_user_kernel_parse(&kernel, "my.kernel", text, strlen(text), &err), 0);
    return kernel;
}

static struct ge_lane *lane_of(void **state)
{
#ifdef GE_EMULATED
    if (*(enum ge_kind *)*state == GE_CUDA)
        skip(); /* the emulator cannot run NVRTC's code */
#endif
    harness_skip_on_slow_opencl(state); /* test_user_opencl.c has these faults in fewer programs */
    return harness_lane(state);
}

static bool refuse(void *context)
{
    return --*(int *)context > 0;
}

/* On a scene of 8s with one hole. If `beats` is set, the watcher wants no more after so many. */
static int run(struct ge_lane *lane, struct ge_user_kernel *kernel, int beats)
{
    static const struct ge_range range = {0, 255};
    union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
    struct ge_runner_setup setup = {&kernel->stage, params, WIDTH, HEIGHT, 1, .range = &range};
    struct ge_image scene = {result, {0, 0, WIDTH, HEIGHT}, 1, WIDTH, WIDTH * HEIGHT};
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        result[i] = i == HOLE ? NAN : 8;
    struct ge_runner runner;
    assert_int_equal(ge_runner_open(&runner, lane, &setup, &err), 0);
    assert_int_equal(ge_runner_upload(&runner, &scene, &err), 0);
    ge_lane_watch(lane, beats ? refuse : NULL, &beats);
    int status = ge_runner_run(&runner, &err);
    for (bool idle = false; !status && !idle; ge_sleep(1e-3)) {
        ge_lane_relay_beats(lane);
        status = lane->device->backend->poll(lane, &idle, &err);
    }
    if (!status)
        status = ge_runner_download(&runner, &scene, &err);
    ge_runner_close(&runner);
    ge_user_kernel_free(kernel);
    return status;
}

/* The body is line 4. */
static struct ge_user_kernel *with_body(const char *header, const char *body)
{
    char code[1024];
    snprintf(code, sizeof code,
             "int ratio(int a, int b) { return a / b; } float pixel(PIXEL) {\n%s\n}", body);
    return parse(header, code);
}

static void expect_fault(struct ge_lane *lane, struct ge_user_kernel *kernel, const char *message)
{
    kernel->timeout = 0.1;
    err.text[0] = 0;
    if (run(lane, kernel, 0) != GE_ERR_SETTING || !strstr(err.text, message))
        fail_msg("\"%s\" for \"%s\"", err.text, message);
}

static void divisions_fail_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"return 7 / (X - 69);", "my.kernel:4: mine divides a whole number by zero"},
        {"return X % (Y - 39);", ":4: mine divides a whole number by zero"},
        {"unsigned n = 9; n /= X; return n;", ":4: mine divides a whole number by zero"},
        {"return ratio(5, (int)in(0, 0) - 8);", ":3: mine divides a whole number by zero"},
        {"return (X - 2147483647 - 1) / (-Y - 1);", ":4: mine divides the lowest"},
        {"int n = X - 2147483647 - 1; n %= -Y - 1; return n;", ":4: mine divides the lowest"},
    };
    struct ge_lane *lane = lane_of(state);
    for (int i = 0; i < GE_COUNT(cases); i++)
        expect_fault(lane, with_body(i % 2 ? "//! reach: 1" : "", cases[i][0]), cases[i][1]);
    assert_int_equal(run(lane, with_body("", "return 70 / (X + 1);"), 0), 0);
    assert_true(result[6] == 10);
}

static void an_index_outside_its_array_fails(void **state)
{
    struct ge_lane *lane = lane_of(state);
    expect_fault(lane, with_body("", "float a[9] = {0}; a[X] = 1; return a[Y % 9];"),
                 ":4: mine uses an index outside");
}

static void endless_loops_fail_by_name(void **state)
{
    struct ge_lane *lane = lane_of(state);
    static const char *const cases[] = {
        "float v = in(0, 0); while (v > 1 && X == 37) v = sqrt(v) + 1; return v;",
        "float v = 0; for (int i = 0; i < 5; v++) i *= 2; return v;",
        "float v = in(0, 0); again: v /= 2; if (v >= 0) goto again; return v;",
    };
    for (int i = 0; i < GE_COUNT(cases); i++)
        expect_fault(lane, with_body("", cases[i]), ":4: mine is stuck in a loop");
}

static void nothing_is_a_fault_at_an_invalid_pixel(void **state)
{
    struct ge_lane *lane = lane_of(state);
    static const char *const cases[][2] = {
        {"", "return 4 / (int)valid(0, 0);"},
        {"//! reach: 2", "int n = 0; for (float v = in(0, 0); !(v < 1); v /= 2) n++; return n;"},
        {"", "static const float lut[] = {3, 4, 2}; return lut[(long)(in(0, 0) / 8)];"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        assert_int_equal(run(lane, with_body(cases[i][0], cases[i][1]), 0), 0);
        for (int at = 0; at < WIDTH * HEIGHT; at++)
            assert_true(at == HOLE ? isnan(result[at]) : result[at] == 4);
    }
}

/* Each of these would take from minutes to days. */
static void slow_kernels_beat_and_stop(void **state)
{
    struct ge_lane *lane = lane_of(state);
    static const char *const cases[][2] = {
        {"", "float v = 2; do v = sqrt(v) + 1; while (v > X / 100.0f); return v;"},
        {"//! reach: 512", "float v = X; each_offset(i, j) for (int k = 0; k < 400; k++) "
                           "v = sin(v + i + j); return v;"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++)
        assert_int_equal(run(lane, with_body(cases[i][0], cases[i][1]), 3), GE_ERR_CANCELLED);
}

static void checks_change_no_meaning(void **state)
{
    struct ge_lane *lane = lane_of(state);
    if (run(lane, parse("", every_construct), 0))
        fail_msg("%s", err.text);
    assert_true(result[0] == 100 && result[WIDTH - 1] == 100 + WIDTH - 1);
}

static void checks_compile_for_a_gpu(void **state)
{
    (void)state;
    struct ge_user_kernel *kernel = parse("//! reach: 40", every_construct);
    struct ge_device turing = {.major = 7, .minor = 5, .driver = 13000};
    union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
    struct ge_rect scene = {0, 0, WIDTH, HEIGHT};
    struct ge_text code = {0};
    struct ge_step step;
    assert_int_equal(ge_step_plan(&step, &kernel->stage, "k", params, scene, 1, NULL, 0, &err), 0);
    int status = ge_user_cuda_code(&step, &turing, &code, &err);
    free(code.data);
    ge_step_free(&step);
    ge_user_kernel_free(kernel);
    if (status && strstr(err.text, "needs NVRTC"))
        skip();
    if (status)
        fail_msg("%s", err.text);
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(divisions_fail_by_name),
        cmocka_unit_test_prestate(an_index_outside_its_array_fails, &harness_kinds[GE_CPU]),
        HARNESS_TEST(endless_loops_fail_by_name),
        HARNESS_TEST(nothing_is_a_fault_at_an_invalid_pixel),
        HARNESS_TEST(slow_kernels_beat_and_stop),
        HARNESS_TEST(checks_change_no_meaning),
        cmocka_unit_test(checks_compile_for_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
