/* A band's true extremes, sum and mean, as users' kernels get them. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "kernels/runner.h"
#include "tests/support/guard.h"
#include "tests/support/user_kernel.h"

struct band_totals {
    float least, most;
    double sum, mean;
};

/* The emulator cannot run a kernel itself. */
static int skip_run(const struct ge_call *call, const struct ge_image *in,
                    const struct ge_image *out)
{
    (void)call, (void)in, (void)out;
    return 0;
}

/* Gives the table of a scene, through the stage's own ops, in guarded tiles. */
static void find_totals(struct ge_lane *lane, const struct user_run *run, int tile,
                        struct band_totals *totals)
{
    struct ge_user_kernel *kernel = user_kernel_parse(
        "k", "//! name: k\nfloat pixel(PIXEL) { return band_sum(0) + survey_mean(0); }");
    static const struct ge_range range[8];
    union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
    struct ge_runner_setup setup = {&kernel->stage, params, run->width,         run->height,
                                    run->bands,     range,  .tile_width = tile, .group = tile != 0};
    struct ge_image scene = {
        run->in, {0, 0, run->width, run->height}, run->bands, run->width, run->width * run->height};
    struct ge_stage_ops ops = guard_ops;
    struct ge_runner runner;
    struct ge_error err;
    float table[8][GE_TOTAL_FLOATS], survey[GE_SURVEY_FLOATS];
    ops.run = skip_run;
    int status = ge_runner_open(&runner, lane, &setup, &err);
    runner.ops = &ops;
    const struct ge_backend *backend = lane->device->backend;
    if (status || ge_runner_upload(&runner, &scene, &err) || ge_runner_run(&runner, &err) ||
        backend->copy(lane, table, runner.table[1], (size_t)run->bands * sizeof *table, &err) ||
        backend->copy(lane, survey, runner.table[0], sizeof survey, &err) ||
        backend->wait(lane, &err))
        fail_msg("%s", err.text);
    for (int band = 0; band < run->bands; band++) {
        totals[band] =
            (struct band_totals){table[band][GE_TOTAL_MIN], table[band][GE_TOTAL_MAX], 0, 0};
        memcpy(&totals[band].sum, &table[band][GE_TOTAL_SUM], sizeof(double));
        memcpy(&totals[band].mean, &table[band][GE_TOTAL_MEAN], sizeof(double));
    }
    /* So small a scene's survey has every pixel. */
    assert_true(survey[GE_SURVEY_MIN] == totals->least && survey[GE_SURVEY_MAX] == totals->most);
    assert_float_equal(survey[GE_SURVEY_MEAN], totals->mean, 1e-4);
    ge_runner_close(&runner);
    ge_user_kernel_free(kernel);
}

static void totals_are_exact(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    struct user_run run = {261, harness_is_simulated() ? 2 : 258, .bands = 6};
    const int area = run.width * run.height;
    user_run_paint(&run);
    /* The first band's samples have 19 binary places, so doubles add them exactly. */
    struct band_totals want[6] = {{INFINITY, -INFINITY, 0, 0}}, got[6];
    int count = 0;
    for (int i = 0; i < area; i++) {
        want->least = fminf(want->least, run.in[i]);
        want->most = fmaxf(want->most, run.in[i]);
        want->sum += isnan(run.in[i]) ? 0 : run.in[i];
        count += !isnan(run.in[i]);
        run.in[area + i] = -FLT_MAX;
        for (int band = 2; band < run.bands; band++)
            run.in[band * area + i] = NAN;
    }
    want->mean = want->sum / count;
    want[1] = (struct band_totals){-FLT_MAX, -FLT_MAX, -(double)FLT_MAX * area, -FLT_MAX};
    /* What doubles would lose; just over a tie, which must round up; and a tie, which must not. */
    const float three[3][3] = {
        {1e30F, -3 * FLT_TRUE_MIN, -1e30F}, {0x1p53F, 1, FLT_TRUE_MIN}, {0x1p53F, 1, 0}};
    for (int i = 0; i < 9; i++)
        run.in[(2 + i / 3) * area + i % 3 * (area - 1) / 2] = three[i / 3][i % 3];
    want[2] = (struct band_totals){-1e30F, 1e30F, -3.0 * FLT_TRUE_MIN, -FLT_TRUE_MIN};
    want[3] = (struct band_totals){FLT_TRUE_MIN, 0x1p53F, 0x1p53 + 2, 3002399751580331};
    want[4] = (struct band_totals){0, 0x1p53F, 0x1p53, 3002399751580331};
    want[5] = (struct band_totals){NAN, NAN, 0, NAN};
    for (int tile = harness_is_simulated() ? 256 : 0; tile <= 256; tile += 256) {
        find_totals(lane, &run, tile, got);
        assert_memory_equal(got, want, 5 * sizeof *got);
        assert_true(isnan(got[5].least) && isnan(got[5].most) && isnan(got[5].mean) && !got[5].sum);
    }
    user_run_free(&run);
}

static void only_a_call_of_ours_costs_a_pass(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        int passes;
    } cases[] = {
        {"float pixel(PIXEL) { return band_min(0); }", 1},
        {"#define TOP band_max (BAND)\nfloat pixel(PIXEL) { return TOP + survey_max(0); }", 2},
        {"float pixel(PIXEL) { float band_sum = 1; return band_sum; /* band_sum(0) */ }", 0},
        {"float band_mean(PIXEL) { return 1; } float pixel(PIXEL) { return band_mean(HERE); }", 0},
        {"DEFINE(band_min)\nfloat pixel(PIXEL) { return band_min(0); }", 0},
        {"#define band_min(b) 0\nfloat pixel(PIXEL) { return band_min(0); }", 0},
        {"//! param: float band_max = 1 (0..2)\nfloat pixel(PIXEL) { return band_max; }", 0},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_user_kernel *kernel =
            user_kernel_parse("k", GE_PATH("//! name: k\n%s", cases[i].code));
        union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
        struct ge_step step;
        struct ge_error err;
        assert_int_equal(ge_step_plan(&step, &kernel->stage, "k", params,
                                      (struct ge_rect){0, 0, 9, 9}, 1, NULL, 0, &err),
                         0);
        assert_int_equal(step.reductions, cases[i].passes);
        ge_step_free(&step);
        ge_user_kernel_free(kernel);
    }
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(totals_are_exact),
        cmocka_unit_test(only_a_call_of_ours_costs_a_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
