#include "tests/support/harness.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/reference/reference.h"
#include "config/config.h"
#include "kernels/runner.h"
#include "kernels/simd.h"
#include "tests/support/guard.h"
#include "tests/support/terrain.h"

#define STAGE_BOUND 1e-3
#define TILING_BOUND 2e-4

enum ge_kind harness_kinds[GE_KINDS] = {GE_CPU, GE_CUDA, GE_OPENCL};

static int from_environment(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* OpenCL's tests have runs of their own, so that their builds are paid for once. */
__attribute__((constructor)) static void choose_tests(void)
{
    if (from_environment("GPUENH_TEST_OPENCL", -1) < 0)
        cmocka_set_skip_filter("* on OpenCL");
    else
        cmocka_set_test_filter("* on OpenCL");
}

bool harness_is_simulated(void)
{
    return from_environment("GPUENH_TEST_OCLGRIND", 0);
}

void harness_skip_on_slow_opencl(void **state)
{
    if (*(enum ge_kind *)*state == GE_OPENCL && !from_environment("GPUENH_REQUIRE_GPU", 0))
        skip();
}

static uint64_t seed(void)
{
    static int chosen = -1;
    if (chosen < 0) {
        const char *text = getenv("GPUENH_TEST_SEED");
        chosen = text && strcmp(text, "random") == 0 ? (int)(time(NULL) % 1000000000)
                                                     : abs(from_environment("GPUENH_TEST_SEED", 1));
        print_message("GPUENH_TEST_SEED=%d\n", chosen);
    }
    return (uint64_t)chosen;
}

/* SplitMix64, as a fraction below 1. */
static double next_fraction(struct harness_case *test)
{
    test->random += 0x9e3779b97f4a7c15U;
    return (double)(ge_hash_mix(test->random) >> 11) * 0x1p-53;
}

int harness_int(struct harness_case *test, int least, int most)
{
    return least + (int)(next_fraction(test) * (most - least + 1));
}

double harness_real(struct harness_case *test, double least, double most)
{
    return least + next_fraction(test) * (most - least);
}

void harness_set(struct harness_case *test, const char *format, ...)
{
    char line[sizeof test->settings];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    size_t used = strlen(test->settings), room = sizeof test->settings - used;
    assert_in_range(snprintf(test->settings + used, room, "\n%s", line), 1, room - 1);
}

static struct ge_lane lanes[GE_KINDS];

/* Not OpenCL's: Oclgrind's thread-local state is destroyed before any handler runs. */
static void close_lanes(void)
{
    ge_lane_close(&lanes[GE_CPU]);
    ge_lane_close(&lanes[GE_CUDA]);
}

static int open_lane(enum ge_kind kind, struct ge_error *err)
{
    static struct ge_device devices[GE_KINDS];
    const struct ge_backend *backends[] = {&ge_backend_cpu, ge_backend_cuda(), &ge_backend_opencl};
    const struct ge_backend *backend = backends[kind];
    if (!backend)
        return ge_fail(err, GE_ERR_DEVICE, "this build has no CUDA");
    if (backend->count(err) < 1)
        return GE_ERR_DEVICE;
    int ordinal = kind == GE_OPENCL ? from_environment("GPUENH_TEST_OPENCL", 0) : 0;
    int status = backend->open(&devices[kind], ordinal, err);
    if (!status)
        status = backend->use(&devices[kind], err);
    if (!status)
        status = ge_lane_open(&lanes[kind], &devices[kind], err);
    /* Registered after the CUDA runtime's own handler, so that it runs before it. */
    return status || atexit(close_lanes) == 0 ? status : ge_fail_memory(err);
}

struct ge_lane *harness_lane(void **state)
{
    enum ge_kind kind = *(enum ge_kind *)*state;
    struct ge_error err = {0};
    if (lanes[kind].device || open_lane(kind, &err) == 0)
        return &lanes[kind];
    if (kind != GE_CUDA || from_environment("GPUENH_REQUIRE_GPU", 0))
        fail_msg("%s", err.text);
    skip();
    return NULL;
}

/* A case with all that it needs on the host. */
struct fixture {
    struct harness_case test;
    struct ge_config *config;
    void *params;
    struct ge_runner_setup setup;
    size_t count, out_count; /* samples */
    struct ge_range *range;
    float *in, *out;
    double *want, *whole;
    struct ge_error err;
};

static void fixture_free(struct fixture *fixture)
{
    ge_config_free(fixture->config);
    free(fixture->params);
    free(fixture->range);
    free(fixture->in);
    free(fixture->out);
    free(fixture->want);
    free(fixture->whole);
}

static int bind_params(struct fixture *fixture, const struct ge_stage *stage)
{
    char text[sizeof fixture->test.settings + 64];
    snprintf(text, sizeof text, "[%s]\n%s\n", stage->name, fixture->test.settings);
    int status = ge_config_parse(fixture->config, text, strlen(text), "settings", GE_TRUST_JOB,
                                 &fixture->err);
    if (!status)
        status = ge_config_bind(fixture->config, stage->name, stage->params, fixture->params,
                                &fixture->err);
    const char *key = NULL;
    return status || !stage->check ? status : stage->check(fixture->params, &key, &fixture->err);
}

static int compute_reference(struct fixture *fixture, ge_reference *reference)
{
    const struct harness_case *test = &fixture->test;
    double *in = fixture->whole; /* not yet in use */
    for (size_t i = 0; i < fixture->count; i++)
        in[i] = fixture->want[i] = fixture->in[i];
    if (test->no_reference)
        return 0;
    struct ge_reference_args args = {fixture->params, test->width,    test->height,
                                     test->bands,     fixture->range, in,
                                     fixture->want,   test->rgb,      test->placement};
    return reference(&args) ? 0 : ge_fail_memory(&fixture->err);
}

static int prepare(struct fixture *fixture)
{
    struct harness_case *test = &fixture->test;
    const struct ge_stage *stage = ge_stage_find(test->stage);
    ge_reference *reference = ge_reference_find(test->stage);
    if (!stage || !reference)
        return ge_fail(&fixture->err, GE_ERR_USAGE, "the stage or its reference is not listed");
    test->bands = GE_MAX(test->bands, 1 + stage->needs_last_band);
    size_t area = (size_t)test->width * (size_t)test->height;
    fixture->count = area * (size_t)test->bands;
    fixture->config = ge_config_new(NULL);
    fixture->params = calloc(1, stage->params_size + 1);
    fixture->range = calloc((size_t)test->bands, sizeof *fixture->range);
    fixture->in = calloc(fixture->count, sizeof *fixture->in);
    fixture->out = calloc(fixture->count, sizeof *fixture->out);
    fixture->want = calloc(fixture->count, sizeof *fixture->want);
    fixture->whole = calloc(fixture->count, sizeof *fixture->whole);
    if (!fixture->config || !fixture->params || !fixture->range || !fixture->in || !fixture->out ||
        !fixture->want || !fixture->whole)
        return ge_fail_memory(&fixture->err);
    terrain_fill(test, fixture->in, fixture->range);
    if (test->paint)
        test->paint(test, fixture->in, fixture->range);
    fixture->setup = (struct ge_runner_setup){
        .stage = stage,
        .params = fixture->params,
        .width = test->width,
        .height = test->height,
        .bands = test->bands,
        .range = fixture->range,
        .table_budget = test->table_budget,
        .rgb = test->rgb,
        .placement = test->placement,
    };
    int status = bind_params(fixture, stage);
    return status ? status : compute_reference(fixture, reference);
}

static struct ge_image dense_image(const struct harness_case *test, float *samples)
{
    struct ge_rect all = {0, 0, test->width, test->height};
    return (struct ge_image){samples, all, test->bands, test->width, ge_rect_area(all)};
}

/* Scratch memory starts as NaN here and as a number under the guards: either may be the harm. */
static int poison(struct ge_runner *runner, struct ge_error *err)
{
    size_t bytes = sizeof(float) * (size_t)(runner->in.plane * runner->in.bands);
    int status = guard_fill(runner->lane, runner->scratch, runner->scratch_size, NAN, err);
    if (!status)
        status = guard_fill(runner->lane, runner->in.data, bytes, GUARD_POISON, err);
    bytes = sizeof(float) * (size_t)(runner->out.plane * runner->out.bands);
    return status ? status : guard_fill(runner->lane, runner->out.data, bytes, GUARD_POISON, err);
}

static int compute(struct fixture *fixture, struct ge_lane *lane,
                   const struct ge_runner_setup *setup)
{
    struct ge_error *err = &fixture->err;
    struct ge_image in = dense_image(&fixture->test, fixture->in);
    struct ge_image out = dense_image(&fixture->test, fixture->out);
    struct ge_runner runner;
    int status = ge_runner_open(&runner, lane, setup, err);
    out.bands = runner.out.bands;
    fixture->out_count = (size_t)(out.plane * out.bands);
    if (setup->tile_width)
        runner.ops = &guard_ops;
    if (!status)
        status = poison(&runner, err);
    if (!status)
        status = ge_runner_upload(&runner, &in, err);
    if (!status)
        status = ge_runner_run(&runner, err);
    if (!status)
        status = ge_runner_download(&runner, &out, err);
    ge_runner_close(&runner);
    return status;
}

/* Infinite where just one of the two is valid. */
static double error_of(const struct fixture *fixture, struct ge_range range, double got,
                       double want)
{
    if (isnan(got) || isnan(want))
        return isnan(got) && isnan(want) ? 0 : INFINITY;
    double unit = range.hi - range.lo;
    want = GE_CLAMP(want, -FLT_MAX, FLT_MAX);
    if (fixture->test.features & HARNESS_BRIGHT)
        unit = fmax(unit, fabs(want));
    return fabs(got - want) / unit;
}

static int compare(struct fixture *fixture, const double *want, double bound, const char *what)
{
    size_t width = (size_t)fixture->test.width, area = width * (size_t)fixture->test.height;
    size_t at = 0, wrong = 0;
    double worst = 0;
    for (size_t i = 0; i < fixture->out_count; i++) {
        double error = error_of(fixture, fixture->range[i / area], fixture->out[i], want[i]);
        wrong += error > bound;
        if (error > worst) {
            worst = error;
            at = i;
        }
    }
    if (!wrong)
        return 0;
    return ge_fail(&fixture->err, GE_ERR_SCENE,
                   "%s: %zu samples are off by more than %g of the range; the worst, at x %zu, "
                   "y %zu of band %zu, is %.9g for %.9g (%.3g)",
                   what, wrong, bound, at % width, at % area / width, at / area, fixture->out[at],
                   want[at], worst);
}

static int check_on(struct fixture *fixture, struct ge_lane *lane,
                    const struct ge_runner_setup *tiled)
{
    double bound = fixture->test.no_reference ? DBL_MAX
                   : fixture->test.bound > 0  ? fixture->test.bound
                                              : STAGE_BOUND;
    int status = compute(fixture, lane, &fixture->setup);
    if (!status)
        status = compare(fixture, fixture->want, bound, "whole against the reference");
    if (harness_is_simulated() && tiled->width <= tiled->tile_width &&
        tiled->height <= tiled->tile_height)
        return status; /* one tile would launch the same again */
    for (size_t i = 0; i < fixture->count; i++)
        fixture->whole[i] = fixture->out[i];
    if (!status)
        status = compute(fixture, lane, tiled);
    if (!status)
        status = compare(fixture, fixture->whole, TILING_BOUND, "tiled against whole");
    return status ? status : compare(fixture, fixture->want, bound, "tiled against the reference");
}

static int check_everywhere(struct fixture *fixture, struct ge_lane *lane)
{
    struct ge_runner_setup tiled = fixture->setup;
    tiled.tile_width = GE_MAX_CELL * (tiled.width > 512 ? harness_int(&fixture->test, 1, 2) : 1);
    tiled.tile_height = GE_MAX_CELL;
    tiled.group = harness_int(&fixture->test, 1, tiled.bands);
    if (lane->device->backend->kind != GE_CPU)
        return check_on(fixture, lane, &tiled);
    int status = 0, best = (int)ge_isa();
    for (int isa = GE_ISA_PORTABLE; isa <= best && !status; isa++) {
        ge_isa_limit((enum ge_isa)isa);
        if (check_on(fixture, lane, &tiled))
            status = ge_error_prefix(&fixture->err, ge_isa_name((enum ge_isa)isa));
    }
    ge_isa_limit(GE_ISA_AVX512);
    return status;
}

void harness_check(void **state, const struct harness_case *test)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_stage *stage = ge_stage_find(test->stage);
    enum ge_kind kind = lane->device->backend->kind;
    if ((stage && !stage->ops[kind]) || (kind == GE_CPU && !from_environment("GPUENH_TEST_CPU", 1)))
        skip();
    struct fixture fixture = {.test = *test};
    int side = from_environment("GPUENH_TEST_SIDE", GE_MAX_SIDE);
    fixture.test.width = GE_MIN(test->width, side);
    fixture.test.height = GE_MIN(test->height, side);
    fixture.test.random += seed();
    int status = prepare(&fixture);
    if (!status)
        status = check_everywhere(&fixture, lane);
    fixture_free(&fixture);
    if (status)
        fail_msg("%s\n%s on %d x %d x %d, features %#x, table budget %zu, seed %" PRIu64 ": %s",
                 fixture.err.text, test->stage, fixture.test.width, fixture.test.height,
                 fixture.test.bands, test->features, test->table_budget, seed(), test->settings);
}

/* Small sides meet the most borders, those near a multiple of 32 the most off-by-one faults, and
 * large ones the seams between tiles. */
static int draw_side(struct harness_case *test, int most)
{
    int kind = harness_int(test, 0, 3);
    int side = kind == 0   ? harness_int(test, 1, 40)
               : kind == 1 ? 32 * harness_int(test, 1, 9)
                           : harness_int(test, most / 3, most);
    if (kind == 1)
        side += harness_int(test, -1, 1);
    return GE_CLAMP(side, 1, most);
}

void harness_check_random(void **state, const struct harness_case *base, int count,
                          void (*draw)(struct harness_case *test))
{
    static const unsigned features[] = {HARNESS_SPECKS, HARNESS_COLLAR, HARNESS_GAPS,
                                        HARNESS_BRIGHT, HARNESS_PLATEAU};
    count = from_environment("GPUENH_TEST_CASES", count);
    for (int i = 0; i < count; i++) {
        struct harness_case test = *base;
        test.random += (seed() << 32) + (uint64_t)i;
        test.width = draw_side(&test, base->width ? base->width : 600);
        test.height = draw_side(&test, base->height ? base->height : 600);
        test.bands = harness_int(&test, 1, base->bands ? base->bands : 4);
        for (int k = 0; k < GE_COUNT(features); k++)
            test.features |= harness_int(&test, 0, 2) ? 0 : features[k];
        if (draw)
            draw(&test);
        harness_check(state, &test);
    }
}

void harness_check_extremes(void **state, const struct harness_case *base)
{
    static const struct {
        int width, height, bands;
        unsigned features;
    } extremes[] = {
        {1, 1, 1, 0},
        {2, 3, 3, HARNESS_SPECKS},
        {1, 523, 2, HARNESS_SPECKS},
        {523, 1, 3, 0},
        {261, 9, 1, HARNESS_EMPTY},
        {37, 29, 3, HARNESS_EMPTY_BAND},
        {45, 31, 3, HARNESS_CONSTANT | HARNESS_COLLAR},
        {270, 61, 1, HARNESS_BRIGHT},
    };
    int every = harness_is_simulated() ? GE_COUNT(extremes) - 1 : 1;
    for (int i = 0; i < GE_COUNT(extremes); i += every) {
        struct harness_case test = *base;
        test.width = extremes[i].width;
        test.height = extremes[i].height;
        test.bands = extremes[i].bands;
        test.features = extremes[i].features;
        test.random += (uint64_t)i << 16;
        harness_check(state, &test);
    }
}

void harness_check_in_pieces(void **state, const struct harness_case *test)
{
    struct ge_device *device = (struct ge_device *)harness_lane(state)->device;
    const int real = device->multiprocessors;
    device->multiprocessors = 0;
    harness_check(state, test);
    device->multiprocessors = real;
}

void harness_check_tagged(void **state, const struct harness_case *base)
{
    static const struct {
        int bands, rgb[3];
    } scenes[] = {{4, {0, 1, 2}}, {4, {3, 2, 1}}, {8, {6, 2, 4}}, {6, {4, 2, 1}}};
    for (int i = 0; i < GE_COUNT(scenes); i++) {
        struct harness_case test = *base;
        test.width = 270;
        test.height = 24;
        test.bands = scenes[i].bands;
        test.rgb = scenes[i].rgb;
        test.features = i % 2 ? HARNESS_SPECKS : 0;
        harness_check(state, &test);
    }
}
