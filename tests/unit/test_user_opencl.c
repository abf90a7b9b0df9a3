/* Users' C kernels on OpenCL, held against the CPU. Builds are slow, so each kernel tries much. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "kernels/user/opencl/translate.h"
#include "tests/support/user_kernel.h"

/* Oclgrind gets fewer pixels, but still a group with no invalid sample in reach. */
static struct user_run painted(int bands, const char *settings)
{
    bool few = harness_is_simulated();
    struct user_run run = {few ? 133 : 333, few ? 3 : 70, bands, settings, 256, .guarded = true};
    user_run_paint(&run);
    return run;
}

static void compare(struct ge_lane *lane, struct ge_user_kernel *kernel, struct user_run run)
{
    user_run_compare(&run, lane, kernel, kernel, 2e-3);
    ge_user_kernel_free(kernel);
    user_run_free(&run);
}

static void the_examples_give_the_cpus_pixels(void **state)
{
    glob_t files;
    /* Oclgrind checks our code around them: with no halo, with a tile, and in slices. */
    const char *pattern = harness_is_simulated()
                              ? "kernels/examples/{ndvi,gaussian_y,refined_lee}.kernel"
                              : "kernels/examples/*.kernel";
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct ge_user_kernel *kernel = user_kernel_example(ge_base_name(files.gl_pathv[i]));
        const char *settings = ge_param_find(kernel->param, "sigma")    ? "sigma = 0.6"
                               : ge_param_find(kernel->param, "radius") ? "radius = 1"
                                                                        : NULL;
        struct user_run run = painted(1 + kernel->maps_bands, settings);
        /* Beside holes two of its gradients can be equal, and rounding then picks one. */
        for (int at = 0; strstr(kernel->path, "refined") && at < run.width * run.height; at++)
            run.in[at] = isnan(run.in[at]) && at % 97 ? (float)(at % 199) : run.in[at];
        compare(harness_lane(state), kernel, run);
    }
    globfree(&files);
}

static void the_whole_language_runs(void **state)
{
    struct ge_text text = {0};
    assert_int_equal(ge_read_file(AT_FDCWD, "tests/unit/language.kernel", GE_MIB, &text), 0);
    struct ge_user_kernel *kernel = user_kernel_parse("language.kernel", text.data);
    struct user_run run = {3, 1, .bands = 1};
    user_run_paint(&run);
    run.in[0] = run.in[1] = run.in[2] = 8;
    user_run_succeeds(&run, harness_lane(state), kernel);
    if (run.out[2] != 0)
        fail_msg("the check on line %g failed", run.out[2]);
    ge_user_kernel_free(kernel);
    user_run_free(&run);
    free(text.data);
}

static void a_halo_too_large_for_local_memory(void **state)
{
    struct user_run run = {200, 170, .bands = 2};
    user_run_paint(&run);
    compare(harness_lane(state),
            user_kernel_parse("k",
                              "//! name: k\n//! reach: 60, 600.0e-1\n//! bands: 2 -> 1\n"
                              "#define AT(b, x, y) (valid_band(b, x, y) ? in_band(b, x, y) : -1)\n"
                              "float pixel(PIXEL) { return AT(0, -60, 60) + AT(1, 60, -60) + "
                              "AT(2, 0, 0) + AT(0, 61, X * 4000000); }"),
            run);
}

static void an_invalid_pixel_makes_no_index(void **state)
{
    struct user_run run = {40, 3, .bands = 1};
    user_run_paint(&run);
    compare(harness_lane(state),
            user_kernel_parse("k", "//! name: k\nconst float lut[] = {3, 1, 4, 2};\n"
                                   "float pixel(PIXEL) { return lut[(int)(in(0, 0) / 64)]; }"),
            run);
}

static void divisions_fail_by_name(void **state)
{
    static const char text[] = "//! name: mine\n//! param: float way = 0 (0..9)\n//! reach: 1\n"
                               "int ratio(int a, int b) { return a / b; }\n"
                               "float pixel(PIXEL) { int n = X - 2147483647 - 1;\n"
                               "  if (way == 1) return ratio(5, X - 69);\n"
                               "  if (way == 2) return (unsigned)X % (long)(Y - 2);\n"
                               "  if (way == 3) return n /= -Y - 1;\n"
                               "  if (way == 4) { const int k = 1 / X % 2; return k; }\n"
                               "  if (way != 5) return 4 / (int)valid(0, 0); }";
    static const char *const cases[][2] = {
        {"way = 1", "my.kernel:4: mine divides a whole number by zero"},
        {"way = 2", ":7: mine divides a whole number by zero"},
        {"way = 3", ":8: mine divides the lowest"},
        {"way = 5", ":10: mine reaches the end of a function"},
        {"way = 4", ":9: mine divides a whole number by zero"},
    };
    struct ge_user_kernel *kernel = user_kernel_parse("my.kernel", text);
    struct user_run run = {70, 3, .bands = 1};
    user_run_paint(&run);
    *user_run_at(&run, run.in, 0, 0, 0) = 1;
    for (int i = 0; i < GE_COUNT(cases); i++) {
        run.settings = cases[i][0];
        user_run_fails(&run, harness_lane(state), kernel, cases[i][1]);
    }
    run.settings = NULL; /* nothing is a fault at an invalid pixel */
    user_run_succeeds(&run, harness_lane(state), kernel);
    for (int i = 0; i < run.width * run.height; i++)
        assert_true(isnan(run.in[i]) ? isnan(run.out[i]) : run.out[i] == 4);
    ge_user_kernel_free(kernel);

    kernel = user_kernel_parse("my.kernel", "//! name: mine\nfloat pixel(PIXEL) {\n"
                                            "  float t[2] = {1, 2}; return t[1 / X % 2]; }");
    user_run_fails(&run, harness_lane(state), kernel, ":3: mine divides a whole number by zero");
    ge_user_kernel_free(kernel);
    user_run_free(&run);
}

static void loops_end_or_fail_by_name(void **state)
{
    static const char text[] =
        "//! name: mine\n//! param: float way = 0 (0..9)\n"
        "void find(float v, int *at) { while (v > 1) v = sqrt(v) + 1; *at = 1; }\n"
        "float pixel(PIXEL) { float v = in(0, 0), t[2] = {1, 2}; int at = 1 << 30, n = 0;\n"
        "  if (way == 1 && X == 47) { find(v, &at); return t[at]; }\n"
        "  if (way == 2 && X == 47) for (int i = 0; i < 5; v++) i *= 2;\n"
        "  if (way == 3 && X == 47) { again: v /= 2; if (v >= 0) goto again; }\n"
        "  do n++; while (isnan(v) || (X == 67 && n < 9000));\n"
        "  return n + v; }";
    struct ge_lane *lane = harness_lane(state);
    struct ge_user_kernel *kernel = user_kernel_parse("my.kernel", text);
    struct user_run run = {70, 1, .bands = 1};
    user_run_paint(&run);
    kernel->timeout = 0.1;
    for (int way = 1; way <= 3; way++) {
        char settings[32], message[64];
        snprintf(settings, sizeof settings, "way = %d", way);
        snprintf(message, sizeof message, "my.kernel:%d: mine is stuck", way == 1 ? 3 : way + 4);
        run.settings = settings;
        user_run_fails(&run, lane, kernel, message);
    }
    kernel->timeout = GE_USER_TIMEOUT;
    run.settings = "way = 1";
    run.beats = 3;
    assert_int_equal(user_run_on(&run, lane, kernel), GE_ERR_CANCELLED);
    run.settings = NULL;
    run.beats = 0;
    compare(lane, kernel, run);
}

static void mistakes_name_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"#define GAIN \\\n 2\nfloat pixel(PIXEL) {\n return GAIN * in(0,\n dot); }",
         "my.kernel:6: use of undeclared identifier 'dot'"},
        {"int odd(int n);\nint even(int n) { return !n || odd(n - 1); }\n"
         "int odd(int n) { return n && even(n - 1); }\nfloat pixel(PIXEL) { return even(X); }",
         "my.kernel:4: OpenCL lets no function call itself"},
    };
    if (harness_is_simulated())
        skip(); /* its log heeds no #line */
    struct user_run run = {4, 1, .bands = 1};
    user_run_paint(&run);
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_user_kernel *kernel =
            user_kernel_parse("my.kernel", GE_PATH("//! name: mine\n%s", cases[i][0]));
        user_run_fails(&run, harness_lane(state), kernel, cases[i][1]);
        ge_user_kernel_free(kernel);
    }
    user_run_free(&run);
}

static void blanks_may_follow_a_backslash(void **state)
{
    (void)state;
    struct ge_user_kernel *kernel = user_kernel_parse("k", "//! name: k\n\\ \t\r\n\\ PIXEL");
    assert_string_equal(kernel->source, "//! name: k\n\\\n\\ PIXEL");
    ge_user_kernel_free(kernel);
}

static void a_variable_with_a_macros_name_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"kernel.c:3:9: error: expected ')'", "k:3: 'gain' means something"},
        {"error: kernel.c:4:9: expected identifier", "k:4: 'Y' means something"},
        {"kernel.c:5:9: error: no 'ge_u_z'", "k:5: no 'z'"},
    };
    struct ge_user_kernel *kernel =
        user_kernel_parse("k", "//! name: k\n//! param: int gain = 1 (0..2)\nint f(int gain);\n"
                               "float pixel(PIXEL) { float Y;\nreturn (float)gain + z; }");
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_error err;
        assert_int_equal(ge_user_compile_error(kernel, cases[i][0], &err), GE_ERR_SETTING);
        assert_memory_equal(err.text, cases[i][1], strlen(cases[i][1]));
    }
    ge_user_kernel_free(kernel);
}

static void what_cannot_be_translated_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n#include <math.h>", "#line 2\n#error a kernel cannot have #include <math.h>"},
        {"#if 1\n#if 0\n#endif", "#line 1\n#error this #if has no #endif"},
        {"\n#else", "#line 2\n#error there is no #if"},
        {"#if 1.5\n#endif", "not one of whole numbers"},
        {"#if 1 ? 2 > 1 : 0\n#error too wide\n#endif", "#line 2\n#error #error too wide"},
        {"#define F(a, b) a\n\nF(1)", "#line 3\n#error F takes 2 arguments"},
        {"#define F(a", "not well formed"},
        {"float pixel() {\n(]", "#line 2\n#error unexpected ']'"},
        {"\nfloat pixel() {\n", "#line 2\n#error this '{' is never closed"},
        {"float other() { return 0; }", "a kernel needs a function"},
        {"#define A(x) x x x x x x x x x x\nA(A(A(A(A(A(A(1)))))))", "too much code"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_text out = {0};
        ge_translate_to_opencl("", cases[i][0], &out);
        if (!strstr(out.data, cases[i][1]))
            fail_msg("\"%s\" for \"%s\"", out.data, cases[i][1]);
        free(out.data);
    }
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    const struct CMUnitTest tests[] = {
        OPENCL_TEST(the_examples_give_the_cpus_pixels),
        HARNESS_TEST_ON(the_whole_language_runs, "the CPU", GE_CPU),
        OPENCL_TEST(the_whole_language_runs),
        OPENCL_TEST(a_halo_too_large_for_local_memory),
        OPENCL_TEST(an_invalid_pixel_makes_no_index),
        OPENCL_TEST(divisions_fail_by_name),
        OPENCL_TEST(loops_end_or_fail_by_name),
        OPENCL_TEST(mistakes_name_their_line),
        cmocka_unit_test(blanks_may_follow_a_backslash),
        cmocka_unit_test(a_variable_with_a_macros_name_is_named),
        cmocka_unit_test(what_cannot_be_translated_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
