/* An array taken region by region through gpuenh.h, against the same array whole. */
#include <jansson.h>
#include <string.h>

#include "include/gpuenh.h"
#include "scheduler/regions/regions.h"
#include "tests/support/harness.h"

enum { BANDS = 2, TILE = 256, MOST_PARTS = 16 };

struct scene {
    const char *pipeline;
    int height, width;
    float *samples;
    double offset; /* that the first band declares */
};

/* The latest statistics, and their job's account of what comes next. */
struct progress {
    struct ge_bytes statistics;
    int next, sweeps, halo[2];
    int corners;
};

static struct scene scene_of(const char *pipeline, int height, int width)
{
    size_t count = (size_t)BANDS * (size_t)height * (size_t)width;
    struct scene scene = {pipeline, height, width, malloc(count * sizeof(float)), 0};
    for (size_t i = 0; i < count; i++) {
        int x = (int)(i % (size_t)width), y = (int)(i / (size_t)width % (size_t)height);
        scene.samples[i] = x + 3 * y < 150 ? 0 : 500 + (float)(x + (int)(ge_hash_mix(i) % 999)) / 7;
    }
    return scene;
}

static gpuenh_engine *open_engine(const char *device, int tile)
{
    gpuenh_engine *engine;
    char text[128];
    snprintf(text, sizeof text, "[engine]\ndevices = %s\ntile = %d\n[output]\nblock = 256", device,
             tile);
    if (gpuenh_engine_open(&engine, text) && getenv("GPUENH_REQUIRE_GPU"))
        fail_msg("%s", gpuenh_last_error());
    if (!engine)
        skip();
    return engine;
}

static gpuenh_job *new_job(gpuenh_engine *engine, const struct scene *scene, const float *samples,
                           struct ge_rect held)
{
    gpuenh_job *job;
    assert_int_equal(gpuenh_job_new(&job, engine), 0);
    assert_int_equal(gpuenh_job_set(job, "job.pipeline", scene->pipeline), 0);
    assert_int_equal(gpuenh_job_input_array(job, samples, "float32",
                                            (int64_t[]){BANDS, held.h, held.w}, NULL, GPUENH_HOST),
                     0);
    assert_int_equal(gpuenh_job_input_band(job, 0, NULL, NULL, 1, scene->offset), 0);
    return job;
}

static int run(gpuenh_job *job, float *out, const int64_t strides[3])
{
    int code = gpuenh_job_output_array(job, out, strides, GPUENH_HOST);
    if (!code)
        code = gpuenh_job_start(job, NULL);
    return code ? code : gpuenh_job_wait(job, -1);
}

static void take_statistics(gpuenh_job *job, struct progress *made)
{
    const void *data;
    int64_t bytes;
    assert_int_equal(gpuenh_job_statistics(job, &data, &bytes), 0);
    made->statistics =
        (struct ge_bytes){memcpy(malloc((size_t)bytes), data, (size_t)bytes), (size_t)bytes};
    json_t *report = json_loads(gpuenh_job_report(job), 0, NULL), *sweeps;
    assert_int_equal(
        json_unpack(report, "{s{si so}}", "regions", "next", &made->next, "sweeps", &sweeps), 0);
    made->sweeps = (int)json_array_size(sweeps);
    assert_int_equal(json_unpack(json_array_get(sweeps, (size_t)made->next), "{s[ii] sb}", "halo",
                                 &made->halo[0], &made->halo[1], "corners", &made->corners),
                     0);
    json_decref(report);
}

/* The job gets a copy of `held` alone, so that a sanitizer sees any read beyond it. */
static int run_region(gpuenh_engine *engine, const struct scene *scene, struct ge_rect region,
                      struct ge_rect held, const struct ge_bytes *given, int count, float *result,
                      struct progress *made)
{
    float *copy = malloc(sizeof(float) * BANDS * (size_t)ge_rect_area(held)), *to = copy;
    for (ptrdiff_t band = 0; band < BANDS; band++)
        for (int y = held.y; y < held.y + held.h; y++, to += held.w)
            memcpy(to, scene->samples + (band * scene->height + y) * scene->width + held.x,
                   sizeof(float) * (size_t)held.w);
    gpuenh_job *job = new_job(engine, scene, copy, held);
    int code = gpuenh_job_region(job, (int64_t[]){scene->height, scene->width},
                                 (int64_t[]){held.y, held.x},
                                 (int64_t[]){region.y, region.x, region.h, region.w});
    for (int i = 0; i < count && !code; i++)
        code = gpuenh_job_add_statistics(job, given[i].at, (int64_t)given[i].length);
    int64_t row = (int64_t)sizeof(float) * scene->width;
    if (!code)
        code = run(job, result + (ptrdiff_t)region.y * scene->width + region.x,
                   (int64_t[]){row * scene->height, row, sizeof(float)});
    if (!code && made)
        take_statistics(job, made);
    gpuenh_job_free(job);
    free(copy);
    return code;
}

static const struct ge_rect none, pixel = {0, 0, 1, 1};

static float *blank_like(const struct scene *scene)
{
    return calloc((size_t)scene->height * (size_t)scene->width, BANDS * sizeof(float));
}

/* Adds each region's part to `given`, which starts with the latest, and returns their number. */
static int sweep(gpuenh_engine *engine, const struct scene *scene, const struct progress *latest,
                 struct ge_bytes *given, float *result)
{
    struct ge_rect whole = {0, 0, scene->width, scene->height};
    struct ge_rect tiles = ge_rect_cover(whole, TILE, TILE);
    bool last = latest->next + 1 == latest->sweeps;
    int count = 1;
    given[0] = latest->statistics;
    for (int i = tiles.w * tiles.h - 1; i >= 0; i--) {
        struct ge_rect region = {i % tiles.w * TILE, i / tiles.w * TILE, TILE, TILE};
        struct ge_rect held = {region.x - latest->halo[1], region.y - latest->halo[0],
                               TILE + 2 * latest->halo[1], TILE + 2 * latest->halo[0]};
        struct progress part;
        if (run_region(engine, scene, ge_rect_clip(region, whole), ge_rect_clip(held, whole), given,
                       1, result, last ? NULL : &part))
            fail_msg("%s", gpuenh_last_error());
        if (!last)
            given[count++] = part.statistics;
    }
    return count;
}

static void free_all(struct ge_bytes *given, int count)
{
    while (count)
        free((void *)given[--count].at);
}

/* The other engine would choose other tiles, but follows the plan. */
static void check(gpuenh_engine *planner, const char *device, struct scene scene)
{
    gpuenh_engine *worker = open_engine(device, 4 * TILE);
    float *want = blank_like(&scene), *got = blank_like(&scene);
    gpuenh_job *job =
        new_job(planner, &scene, scene.samples, (struct ge_rect){0, 0, scene.width, scene.height});
    assert_int_equal(run(job, want, NULL), 0);
    gpuenh_job_free(job);

    struct progress latest;
    assert_int_equal(run_region(planner, &scene, none, pixel, NULL, 0, got, &latest), 0);
    for (int count = 0; count != 1;) {
        struct ge_bytes given[MOST_PARTS];
        count = sweep(worker, &scene, &latest, given, got);
        if (count > 1)
            assert_int_equal(run_region(worker, &scene, none, pixel, given, count, got, &latest),
                             0);
        free_all(given, count);
    }
    assert_memory_equal(got, want,
                        sizeof(float) * BANDS * (size_t)scene.height * (size_t)scene.width);
    gpuenh_engine_close(planner);
    gpuenh_engine_close(worker);
    free(want);
    free(got);
    free(scene.samples);
}

static void stored_steps_and_a_collar(void **state)
{
    gpuenh_engine *planner = open_engine(*state, TILE);
    check(planner, *state, scene_of("highboost, stretch, wallis", 60, 800));
}

static void censuses_of_a_sliver(void **state)
{
    gpuenh_engine *planner = open_engine(*state, TILE);
    struct scene scene = scene_of("stretch", 520, 520);
    for (int i = 0; i < BANDS * 520 * 520; i++)
        if (i % 2 == 0)
            scene.samples[i] = NAN;
    check(planner, *state, scene);
}

static void expect_refusal(int code, const char *why)
{
    assert_int_equal(code, 64);
    if (!strstr(gpuenh_last_error(), why))
        fail_msg("%s", gpuenh_last_error());
}

static void wrong_calls_are_refused(void **state)
{
    (void)state;
    gpuenh_engine *engine = open_engine("cpu", TILE);
    struct scene scene = scene_of("wallis", 60, 300), other = scene, shifted = scene;
    other.pipeline = "stretch";
    shifted.offset = -2;
    struct ge_rect whole = {0, 0, 300, 60}, first = {0, 0, TILE, 60};
    struct ge_bytes given[MOST_PARTS];
    struct progress latest, later;
    float *out = blank_like(&scene);
    assert_int_equal(run_region(engine, &scene, none, pixel, NULL, 0, out, &latest), 0);
    int count = sweep(engine, &scene, &latest, given, out);
    assert_int_equal(run_region(engine, &scene, none, pixel, given, count, out, &later), 0);

    expect_refusal(run_region(engine, &scene, first, whole, NULL, 0, out, NULL), "the latest");
    expect_refusal(run_region(engine, &other, first, whole, given, 1, out, NULL), "other settings");
    expect_refusal(run_region(engine, &shifted, first, whole, given, 1, out, NULL),
                   "another array");
    expect_refusal(run_region(engine, &scene, pixel, whole, given, 1, out, NULL), "whole tiles");
    expect_refusal(run_region(engine, &scene, first, pixel, given, 1, out, NULL), "must hold");
    expect_refusal(
        run_region(engine, &scene, (struct ge_rect){0, 0, 512, 60}, whole, given, 1, out, NULL),
        "does not lie");
    expect_refusal(run_region(engine, &scene, none, pixel, given, 2, out, NULL), "in 0 parts");
    given[count] = given[1];
    expect_refusal(run_region(engine, &scene, none, pixel, given, count + 1, out, NULL),
                   "in 2 parts");
    struct ge_bytes stale[] = {later.statistics, given[1], given[2]};
    expect_refusal(run_region(engine, &scene, none, pixel, stale, 3, out, NULL), "made with them");
    for (size_t length = 0; length < given[0].length; length += 7)
        expect_refusal(run_region(engine, &scene, first, whole,
                                  &(struct ge_bytes){given[0].at, length}, 1, out, NULL),
                       "damaged");

    free_all(given, count);
    free_all(stale, 1);
    free(out);
    free(scene.samples);
    gpuenh_engine_close(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(stored_steps_and_a_collar, "cpu"),
        cmocka_unit_test_prestate(stored_steps_and_a_collar, "cuda"),
        cmocka_unit_test_prestate(censuses_of_a_sliver, "cpu"),
        cmocka_unit_test_prestate(censuses_of_a_sliver, "cuda"),
        cmocka_unit_test(wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
