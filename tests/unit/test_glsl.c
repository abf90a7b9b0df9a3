/* GLSL kernels, on whatever EGL gives for each back end: without a GPU, Mesa's llvmpipe.
 * GPUENH_REQUIRE_GLSL=1 fails these where they would be skipped. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/user/glsl/glsl.h"
#include "kernels/user/glsl/program.h"
#include "tests/support/user_kernel.h"

static struct ge_lane *lane_of(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    struct ge_error err;
    double seconds;
    if (ge_glsl_seconds(lane->device, &seconds, &err) == 0)
        return lane;
    if (getenv("GPUENH_REQUIRE_GLSL"))
        fail_msg("%s", err.text);
    skip();
    return NULL;
}

/* The header is one line, so the code starts on line 3. */
static struct ge_user_kernel *parse(const char *path, const char *header, const char *code)
{
    char text[4096];
    snprintf(text, sizeof text, "//! name: mine\n%s\n%s", header, code);
    return user_kernel_parse(path, text);
}

static void compare(struct user_run *run, struct ge_lane *lane, struct ge_user_kernel *kernel,
                    struct ge_user_kernel *model)
{
    user_run_paint(run);
    user_run_compare(run, lane, kernel, model, 1e-3);
    ge_user_kernel_free(kernel);
    ge_user_kernel_free(model);
    user_run_free(run);
}

static void compare_example(struct user_run run, struct ge_lane *lane, const char *name)
{
    char glsl[64], c[64];
    snprintf(glsl, sizeof glsl, "%s_glsl.glsl", name);
    snprintf(c, sizeof c, "%s.kernel", name);
    compare(&run, lane, user_kernel_example(glsl), user_kernel_example(c));
}

/* Wide enough for groups with no invalid sample. */
static void an_example_is_its_twin_in_guarded_tiles(void **state)
{
    compare_example((struct user_run){301, 75, 2, "radius = 1", .tile = 256, .guarded = true},
                    lane_of(state), "box_blur");
}

static void the_other_examples_are_their_twins(void **state)
{
    struct ge_lane *lane = lane_of(state);
    compare_example((struct user_run){70, 37, 4, .settings = "alpha = 0.3"}, lane, "blend");
    compare_example((struct user_run){200, 45, 1, .settings = "sigma = 3"}, lane, "gaussian_blur");
    compare_example((struct user_run){200, 45, 1, .settings = "sigma = 30"}, lane, "gaussian_x");
    compare_example((struct user_run){50, 90, 1, .settings = "sigma = 50"}, lane, "gaussian_y");
}

static void vectors_are_bands(void **state)
{
    struct ge_lane *lane = lane_of(state);
    compare(&(struct user_run){70, 37, .bands = 1}, lane, user_kernel_example("gradient_glsl.glsl"),
            parse("model", "//! reach: 1\n//! bands: 1 -> 3",
                  "#define AT(x, y) in_band(0, x, y)\nfloat pixel(PIXEL) {"
                  "float a = AT(1, 1) - AT(-1, -1), b = AT(1, -1) - AT(-1, 1);"
                  "float x = (a + b + 2 * (AT(1, 0) - AT(-1, 0))) / 8;"
                  "float y = (a - b + 2 * (AT(0, 1) - AT(0, -1))) / 8;"
                  "return (BAND == 0 ? x : BAND == 1 ? y : hypot(x, y)) + 0 * (x + y); }"));
    compare(&(struct user_run){70, 37, .bands = 3}, lane,
            parse("my.glsl", "//! bands: n -> n\n//! param: bool r = yes",
                  "#version 430 core\nprecision highp float;\n"
                  "vec3 turned(in vec3 c) { return r ? c.gbr : c.rgb; }\n"
                  "vec3 pixel(void) { if (X == 50) discard_band(1); if (!valid(0, 0)) discard;"
                  "  return turned(in(0, 0)) + in_bands(0, 0).r; }"),
            parse("model", "//! bands: 3 -> 3",
                  "float pixel(PIXEL) { if (X == 50 && BAND == 1) return NAN;"
                  "return in_band((BAND + 1) % 3, 0, 0) + in_band(0, 0, 0) + "
                  "0 * (in_band(1, 0, 0) + in_band(2, 0, 0)); }"));
}

/* Each column tries one rule. Where the model gives NaN, the pixel keeps its input. */
static void validity_and_names_are_as_in_c(void **state)
{
    struct ge_lane *lane = lane_of(state);
    static const char body[] =
        "int far = X * 4000000, row = Y - 3;\n"
        "switch (X % 9) {\n"
        "case 0: return in(1, 0) - in(0, -1);\n"
        "case 1: return in(2, 0);\n"
        "case 2: return valid(far, -far) ? 1.0 : valid(-1, 1) ? in(-1, 1) : -1.0;\n"
        "case 3: return in(0, 0) / (row > 0 ? 1.0 : 0.0);\n"
        "case 4: return X + 100 * Y + WIDTH * HEIGHT + BAND - BANDS + range_hi(BAND) * gain;\n"
        "case 5: return range_lo(BANDS) + survey_mean(-1);\n"
        "case 6: return survey_max(1 - BAND) + survey_median(BAND) - survey_stddev(0);\n"
        "case 7: { float mean = TO_FLOAT(band_mean(1 - BAND)); return mean + band_min(BAND); }\n"
        "}\n"
        "return TO_FLOAT(band_sum(BAND) / 1024) - band_max(0) + survey_min(1) + survey_mean(0); }";
    const char *header = "//! reach: 1\n//! param: float gain = 3 (0..9)";
    char glsl[2048], c[2048];
    snprintf(glsl, sizeof glsl, "#define TO_FLOAT float\nfloat pixel() { %s", body);
    snprintf(c, sizeof c, "#define TO_FLOAT\nfloat pixel(PIXEL) { %s", body);
    compare(&(struct user_run){270, 9, 2, .tile = 256}, lane, parse("my.glsl", header, glsl),
            parse("model", header, c));
}

static void each_pixel_has_its_own_globals(void **state)
{
    struct ge_lane *lane = lane_of(state); /* first, since it may skip the test */
    compare(
        &(struct user_run){70, 9, .bands = 1}, lane,
        parse("my.glsl", "", "float sum = band_min(0);\nfloat pixel() { return sum += in(0, 0); }"),
        parse("model", "", "float pixel(PIXEL) { return band_min(0) + in(0, 0); }"));
}

/* Without globals, a thread may make several pixels. */
static void globals_are_told_from_constants(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        bool has_globals;
    } cases[] = {
        {"precision highp float; const vec2 a = {1, 2}, b = a; struct s { int n; };", false},
        {"#define A 1;\nfloat f(const int n) { float v = X; return v; }", false},
        {"const int n = 2;\n#define A\nfloat t[n];", true},
        {"const float f() { return 1.0; } float t[] = {0, 0};", true},
        {"struct { int n; } s;", true},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_user_kernel *kernel = parse("my.glsl", cases[i].code, "float pixel() {}");
        assert_int_equal(kernel->traits.has_globals, cases[i].has_globals);
        ge_user_kernel_free(kernel);
    }
}

/* `turns` is read at run time, so one program serves every case. */
static const char loops[] =
    "#define REPEAT(i, n) for (int i = 0; i < (n); i++)\n"
    "float pixel() { float sum = 0.0; int n = X == 37 ? int(turns) : 3;\n"
    "  if (way == 0.0) for (float t = 0.0;; t++) { if (t == n) break; sum++; }\n"
    "  if (way == 1.0) REPEAT(i, n) sum += 1.0;\n"
    "  if (way == 2.0) do sum++; while (sum < n || n < 0);\n"
    "  if (way == 3.0) REPEAT(i, 50) REPEAT(j, 50) REPEAT(k, n) sum++;\n"
    "  if (way == 4.0) while (!valid(0, 0) || in(0, 0) > sum) if (++sum > 9.0) discard;\n"
    "  return sum; }";

static void loops_end_or_fail_by_name(void **state)
{
    struct ge_lane *lane = lane_of(state);
    struct ge_user_kernel *kernel = parse(
        "my.glsl", "//! param: float way = 0 (0..9)\n//! param: float turns = 0 (-1..1e9)", loops);
    struct user_run run = {70, 5, .bands = 1};
    user_run_paint(&run);
    *user_run_at(&run, run.in, 0, 37, 2) = 100;
    for (int way = 0; way < 3; way++) {
        char settings[64], place[64];
        run.settings = settings;
        snprintf(settings, sizeof settings, "way = %d\nturns = 20000", way);
        user_run_succeeds(&run, lane, kernel);
        assert_true(*user_run_at(&run, run.out, 0, 37, 2) == 20000 && run.out[69] == 3);
        snprintf(settings, sizeof settings, "way = %d\nturns = %d", way,
                 way == 1 ? 1000000000 : -1);
        snprintf(place, sizeof place, "my.glsl:%d: mine is stuck", 6 + way);
        kernel->timeout = 0.1;
        user_run_fails(&run, lane, kernel, place);
        kernel->timeout = GE_USER_TIMEOUT;
    }
    /* Too many for llvmpipe, in loops too short to be counted: right, or else refused. */
    run.settings = "way = 3\nturns = 60";
    if (user_run_on(&run, lane, kernel))
        assert_non_null(strstr(run.err.text, "turns of llvmpipe"));
    else
        assert_true(*user_run_at(&run, run.out, 0, 37, 2) == 50 * 50 * 60);
    run.settings = "way = 4";
    user_run_succeeds(&run, lane, kernel);
    for (int i = 0; i < run.width * run.height; i++)
        assert_true(isnan(run.in[i]) ? isnan(run.out[i]) : run.out[i] == run.in[i]);
    run.settings = "way = 2\nturns = -1";
    run.beats = 2;
    assert_int_equal(user_run_on(&run, lane, kernel), GE_ERR_CANCELLED);
    ge_user_kernel_free(kernel);
    user_run_free(&run);
}

static int swap_limits(struct ge_gl_context *context, void *limits, struct ge_error *err)
{
    (void)err;
    struct ge_gl_limits *other = limits, before = context->limits;
    context->limits = *other;
    context->limits.shared_memory = before.shared_memory;
    context->limits.turns = before.turns;
    *other = before;
    return 0;
}

static int is_on_llvmpipe(struct ge_gl_context *context, void *answer, struct ge_error *err)
{
    (void)err;
    *(bool *)answer = strstr(context->gl.GetString(GL_RENDERER), "llvmpipe") != NULL;
    return 0;
}

static void a_gpu_runs_its_own_shaders(void **state)
{
#ifdef GE_EMULATED
    skip(); /* EGL does not know the emulator */
#endif
    struct ge_error err;
    bool software = true;
    assert_int_equal(ge_gl_run(lane_of(state)->device, NULL, is_on_llvmpipe, &software, &err), 0);
    assert_false(software);
}

static void small_limits_do_not_show(void **state)
{
    struct ge_lane *lane = lane_of(state);
    struct ge_gl_limits limits = {.buffer = 30 * GE_KIB, .piece = GE_KIB, .groups = 1};
    struct ge_error err;
    assert_int_equal(ge_gl_run(lane->device, NULL, swap_limits, &limits, &err), 0);
    compare_example((struct user_run){201, 75, 3, .settings = "radius = 1"}, lane, "box_blur");
    struct user_run run = {201, 75, 4, .settings = "alpha = 0.3"};
    struct ge_user_kernel *blend = user_kernel_example("blend_glsl.glsl");
    user_run_paint(&run);
    user_run_fails(&run, lane, blend, "choose fewer bands");
    assert_int_equal(ge_gl_run(lane->device, NULL, swap_limits, &limits, &err), 0);
    ge_user_kernel_free(blend);
    user_run_free(&run);
}

static unsigned report_reset(void)
{
    return 0x8255; /* GL_UNKNOWN_CONTEXT_RESET */
}

static int lose_context(struct ge_gl_context *context, void *argument, struct ge_error *err)
{
    (void)argument, (void)err;
    context->gl.GetGraphicsResetStatus = report_reset;
    return 0;
}

static void a_lost_context_fails_one_call(void **state)
{
    struct ge_lane *lane = lane_of(state);
    struct ge_user_kernel *blend = user_kernel_example("blend_glsl.glsl");
    struct user_run run = {70, 37, 4, .settings = "alpha = 0.3"};
    user_run_paint(&run);
    user_run_succeeds(&run, lane, blend);
    assert_int_equal(ge_gl_run(lane->device, NULL, lose_context, NULL, &run.err), 0);
    assert_int_equal(user_run_on(&run, lane, blend), GE_ERR_DEVICE);
    assert_non_null(strstr(run.err.text, "context is lost"));
    double before, after;
    assert_int_equal(ge_glsl_seconds(lane->device, &before, &run.err), 0);
    compare(&run, lane, blend, user_kernel_example("blend.kernel"));
    assert_int_equal(ge_glsl_seconds(lane->device, &after, &run.err), 0);
    assert_true(after > before);
}

/* This thread stands for a host program, with a context on the same display. */
static void a_hosts_context_stays_current(void **state)
{
    struct ge_lane *lane = lane_of(state);
    struct ge_egl_context own = {0};
    struct ge_gl gl;
    struct ge_error err;
    assert_int_equal(ge_egl_open(&own, lane->device, &gl, &err), 0);
    unsigned program = gl.CreateProgram();
    a_lost_context_fails_one_call(state);
    assert_int_equal(gl.CreateProgram(), program + 1);
    assert_int_equal(gl.GetError(), 0);
    ge_egl_close(&own);
}

static void mistakes_name_their_line(void **state)
{
    static const char *const cases[][3] = {
        {"", "float pixel()\n{\n  return in(0,\n nothing); }", "my.glsl:6: "},
        {"", "/* \n */ float pixel() {\n  for (int i = 0; i < 1; i++) return vec2(1); }", ":5: "},
        {"//! param: float smooth = 1 (0..2)", "float pixel() { return 1.0; }", "my.glsl:2: "},
        {"", "float other();\nfloat pixel() { return other(); }", "my.glsl:4: "},
        {"", "float f() {\n  return (1.0; }\nfloat pixel() { return f(); }", "my.glsl:4: "},
        {"", "float f() {\n  return 1.0;\nfloat pixel() { return f(); }", "my.glsl:5: "},
        {"//! bands: n -> n", "\nvec2 pixel() { return vec2(1); }",
         ":4: pixel() returns a vec2, but"},
    };
    struct ge_lane *lane = lane_of(state);
    struct user_run run = {8, 8, .bands = 1};
    user_run_paint(&run);
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_user_kernel *kernel = parse("my.glsl", cases[i][0], cases[i][1]);
        user_run_fails(&run, lane, kernel, cases[i][2]);
        ge_user_kernel_free(kernel);
    }
    user_run_free(&run);
}

static void some_mistakes_need_no_driver(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"void main() {}", "k.GLSL:1: a kernel needs a function: float pixel() {"},
        {"float pixel(PIXEL) { return 0; }", ":2: in GLSL, pixel() takes nothing"},
        {"\nivec2 pixel() {}", ":3: in GLSL"},
        {"vec3 pixel() {}", ":2: pixel() returns a vec3, so the header needs"},
        {"layout(location = 0) uniform float gain;", ":2: a kernel declares no uniform"},
        {"vec2 place = vec2(X, Y);", ":2: X has no value outside the functions"},
        {"float two[] = {1.0,\nin(0, 0)};", ":3: in has no value"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        char text[128];
        struct ge_user_kernel *kernel;
        struct ge_error err = {0};
        snprintf(text, sizeof text, "//! name: k\n%s", cases[i][0]);
        if (!ge_user_kernel_parse(&kernel, "k.GLSL", text, strlen(text), &err) ||
            !strstr(err.text, cases[i][1]))
            fail_msg("\"%s\" for \"%s\"", err.text, cases[i][1]);
    }
}

static void each_vendors_log_is_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0:7(9): warning: `a' used uninitialized\n0:12(5): error: `x' undeclared\n",
         "my.glsl:12: `x' undeclared"},
        {"0:5(1): preprocessor error: Unterminated #if\n", "my.glsl:5: Unterminated #if"},
        {"0(7) : warning C7050: \"a\" might be used\n0(12) : error C1503: undefined variable "
         "\"x\"\n",
         "my.glsl:12: undefined variable \"x\""},
        {"Compute info\n------------\n0(8) : fatal error C9999: too long\n", "my.glsl:8: too long"},
        {"Compute shader failed to compile with the following errors:\n"
         "ERROR: 0:12: error(#143) Undeclared identifier: x\nERROR: error(#273) 1 compilation "
         "errors",
         "my.glsl:12: Undeclared identifier: x"},
        {"WARNING: 0:2: 'a' : unused\r\nERROR: 0:12: 'x' : undeclared identifier\r\n",
         "my.glsl:12: 'x' : undeclared identifier"},
        {"0(1000123) : error C1101: ambiguous\n", "my.glsl:4: ambiguous"},
        {"error: unresolved reference to function `f'\n",
         "my.glsl:4: unresolved reference to function `f'"},
        {"", "my.glsl:4: the driver cannot compile it"},
    };
    struct ge_user_kernel *kernel = parse("my.glsl", "", "\nfloat pixel() { return 0.0; }");
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_error err;
        assert_int_equal(ge_glsl_compile_error(kernel, cases[i][0], &err), GE_ERR_SETTING);
        assert_string_equal(err.text, cases[i][1]);
    }
    ge_user_kernel_free(kernel);
}

static void no_other_gpu_is_chosen(void **state)
{
    (void)state;
    const struct ge_backend cuda = {.kind = GE_CUDA};
    const struct ge_egl_device all[] = {
        {.nvidia = true, .uuid = "0123456789abcdef0123456789abcdef", .cuda_ordinal = 0},
        {.nvidia = true, .uuid = "ffffffffffffffff0123456789abcdef", .cuda_ordinal = -1},
        {.nvidia = true, .cuda_ordinal = 1},
        {.cuda_ordinal = -1},
        {.software = true, .cuda_ordinal = -1},
    };
    struct ge_device device = {&cuda, 0, .uuid = "GPU-FFFFFFFF-ffff-ffff-0123-456789abcdef"};
    assert_int_equal(ge_egl_choose(all, GE_COUNT(all), &device), 1);
    device = (struct ge_device){&cuda, 1, .uuid = "GPU-00000000-0000-0000-0000-000000000000"};
    assert_int_equal(ge_egl_choose(all, GE_COUNT(all), &device), 2);
    device.backend = &ge_backend_opencl;
    assert_int_equal(ge_egl_choose(all, GE_COUNT(all), &device), 4);
    device = (struct ge_device){.backend = &ge_backend_cpu};
    assert_int_equal(ge_egl_choose(all, GE_COUNT(all), &device), 4);
    assert_int_equal(ge_egl_choose(all, GE_COUNT(all) - 1, &device), -1);
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(an_example_is_its_twin_in_guarded_tiles),
        NATIVE_TEST(the_other_examples_are_their_twins),
        NATIVE_TEST(vectors_are_bands),
        NATIVE_TEST(validity_and_names_are_as_in_c),
        NATIVE_TEST(each_pixel_has_its_own_globals),
        cmocka_unit_test(globals_are_told_from_constants),
        NATIVE_TEST(loops_end_or_fail_by_name),
        HARNESS_TEST_ON(a_gpu_runs_its_own_shaders, "CUDA", GE_CUDA),
        NATIVE_TEST(small_limits_do_not_show),
        NATIVE_TEST(a_hosts_context_stays_current),
        NATIVE_TEST(mistakes_name_their_line),
        cmocka_unit_test(some_mistakes_need_no_driver),
        cmocka_unit_test(each_vendors_log_is_read),
        cmocka_unit_test(no_other_gpu_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
