/* Every way of reading, storing and cutting a scene must give the whole-scene result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/reference/reference.h"
#include "scheduler/store/store.h"
#include "tests/support/harness.h"
#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define LO 2000
#define HI 5400
#define RANGE "input.range=2000 5400;"

/* Runs a job whose plan must mention `expected`, and returns its pixels. */
static float *run(struct rig_job *job, const struct rig_scene *scene, const char *settings,
                  const char *expected, size_t *count)
{
    struct ge_engine *engine;
    struct ge_text plan = {0};
    assert_true(rig_job_open(job, scene, settings));
    assert_int_equal(
        ge_engine_open_on(&engine, &job->recipe.settings.engine, simulator_start(2), &job->err), 0);
    if (ge_engine_explain(engine, &job->recipe, job->source, &plan, &job->err) ||
        rig_job_run(job, engine))
        fail_msg("%s: %s", settings, job->err.text);
    if (!strstr(plan.data, expected))
        fail_msg("%s: no \"%s\" in\n%s", settings, expected, plan.data);
    ge_engine_close(engine);
    free(plan.data);
    float *pixels = rig_job_pixels(job, count);
    assert_non_null(pixels);
    return pixels;
}

static double *scene_samples(const struct rig_scene *scene)
{
    double *samples = malloc(sizeof *samples * (size_t)scene->width * (size_t)scene->height *
                             (size_t)scene->bands);
    assert_non_null(samples);
    double *at = samples;
    for (int band = 0; band < scene->bands; band++)
        for (int y = 0; y < scene->height; y++)
            for (int x = 0; x < scene->width; x++, at++)
                *at = rig_sample(scene, band, x, y) ? (double)rig_sample(scene, band, x, y) : NAN;
    return samples;
}

static double *reference_of(const struct rig_scene *scene, const struct ge_recipe *recipe)
{
    struct ge_range range[32];
    for (int band = 0; band < scene->bands; band++)
        range[band] = (struct ge_range){LO, HI};
    double *in = scene_samples(scene), *out = scene_samples(scene);
    for (int i = 0; i < recipe->count; i++) {
        struct ge_reference_args job = {recipe->step[i].params,
                                        scene->width,
                                        scene->height,
                                        scene->bands,
                                        range,
                                        in,
                                        out,
                                        .rgb = NULL};
        assert_true(ge_reference_find(recipe->step[i].stage->name)(&job));
        out = in;
        in = job.out;
    }
    free(out);
    return in;
}

static void chains_match_the_reference(void **state)
{
    (void)state;
    static const struct {
        int bands;
        const char *settings, *plan;
    } cases[] = {
        {1, "job.pipeline=nlm,retinex,highboost,wallis;nlm.search_radius=2;engine.devices=cpu",
         "store in memory"},
        {1, "job.pipeline=nlm,retinex,highboost,wallis;nlm.search_radius=1;engine.tile=512",
         "input > nlm > retinex > highboost > wallis > output"},
        {3, "job.pipeline=wallis,msr,stretch;msr.scales=4,20;msr.color=preserve", "3 of 3 bands"},
        {5,
         "job.pipeline=nlm,retinex,stretch;nlm.search_radius=7;nlm.patch_radius=1;engine.devices="
         "cpu;engine.memory=8M;nlm.h=60",
         "store on disk"},
        {23, "job.pipeline=stretch,wallis;wallis.window=5;engine.memory=24M", "2 of 23 bands"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct rig_scene scene = {541, 290, cases[i].bands, RIG_TILES, ""};
        struct rig_job job;
        char settings[512];
        size_t count;
        assert_true(rig_scene_write(&scene));
        snprintf(settings, sizeof settings,
                 RANGE "output.type=float32;output.format=gtiff;engine.tile=256;"
                       "highboost.radius=8;wallis.window=31;%s",
                 cases[i].settings);
        float *got = run(&job, &scene, settings, cases[i].plan, &count);
        double *want = reference_of(&scene, &job.recipe);
        assert_int_equal(count, 541 * 290 * scene.bands);
        for (size_t k = 0; k < count; k++)
            if (isnan(want[k]) ? got[k] != 0 : !(fabs(got[k] - want[k]) <= 3e-3 * (HI - LO)))
                fail_msg("%s: sample %zu is %g, not %g", settings, k, got[k], want[k]);
        free(got);
        free(want);
        rig_job_close(&job);
        rig_scene_remove(&scene);
    }
}

struct reading {
    enum rig_layout layout;
    const char *settings, *plan;
};

static void assert_all_alike(struct rig_scene scene, const struct reading *cases, int case_count)
{
    float *first = NULL;
    for (int i = 0; i < case_count; i++) {
        struct rig_job job;
        char settings[256];
        size_t count;
        scene.layout = cases[i].layout;
        assert_true(rig_scene_write(&scene));
        snprintf(settings, sizeof settings, "job.pipeline=stretch,wallis;engine.tile=256;%s",
                 cases[i].settings);
        float *pixels = run(&job, &scene, settings, cases[i].plan, &count);
        if (first) {
            assert_true(memcmp(pixels, first, count * sizeof *pixels) == 0);
            free(pixels);
        } else {
            first = pixels;
        }
        rig_job_close(&job);
        rig_scene_remove(&scene);
    }
    free(first);
}

static void the_layout_of_the_input_does_not_show(void **state)
{
    (void)state;
    static const struct reading cube[] = {
        {RIG_TILES, "", "kept in memory"},
        {RIG_TILES, "engine.memory=24M", "streamed"},
        {RIG_PLANAR_TILES, "engine.memory=16M", "streamed"},
        {RIG_STRIPS, "engine.memory=16M", "scratch file"},
    };
    static const struct reading plane[] = {
        {RIG_STRIPS, "engine.memory=12M", "streamed"},
        {RIG_PNG, "", "kept in memory"},
        {RIG_PNG, "engine.memory=12M", "scratch file"},
    };
    assert_all_alike((struct rig_scene){.width = 2100, .height = 530, .bands = 5}, cube,
                     GE_COUNT(cube));
    assert_all_alike((struct rig_scene){.width = 900, .height = 3000, .bands = 1}, plane,
                     GE_COUNT(plane));
}

static double mean_under(const struct rig_scene *scene, int band, int level, int x, int y)
{
    double sum = 0, count = 0;
    for (int v = y << level; v < GE_MIN((y + 1) << level, scene->height); v++) {
        for (int u = x << level; u < GE_MIN((x + 1) << level, scene->width); u++) {
            sum += rig_sample(scene, band, u, v);
            count += rig_sample(scene, band, u, v) != 0;
        }
    }
    return count ? sum / count : 0;
}

static void overviews_are_means_of_the_valid_samples_under_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"engine.tile=256;output.interleave=band;engine.memory=10M", "overview 4"},
        {"engine.tile=768x512;engine.devices=cpu", "overviews 3 to 4"},
        {"engine.tile=1024", "output and overviews 1 to 2"},
        {"engine.tile=4096", "output and overviews 1 to 4"},
    };
    struct rig_scene scene = {2053, 517, 2, RIG_PLANAR_TILES, ""};
    assert_true(rig_scene_write(&scene));
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct rig_job job;
        char settings[256];
        size_t count, at = 0;
        snprintf(settings, sizeof settings, "job.pipeline=none;%s", cases[i][0]);
        float *pixels = run(&job, &scene, settings, cases[i][1], &count);
        for (int level = 0; level <= 4; level++) {
            int w = ((scene.width - 1) >> level) + 1, h = ((scene.height - 1) >> level) + 1;
            assert_true(at + (size_t)(2 * w * h) <= count);
            for (int k = 0; k < 2 * w * h; k++, at++)
                if (fabs(pixels[at] - mean_under(&scene, k / (w * h), level, k % w, k / w % h)) >
                    0.51)
                    fail_msg("%s: level %d, sample %d is wrong", settings, level, k);
        }
        assert_int_equal(at, count);
        free(pixels);
        rig_job_close(&job);
    }
    rig_scene_remove(&scene);
}

static int64_t decoded;

static int count_chunk(void *source, const struct ge_patch *chunk, struct ge_error *err)
{
    decoded++;
    return ge_decode_chunk(source, chunk, err);
}

/* Reads tiles of 512 with a halo in row order, and returns how many chunks were decoded. */
static int64_t decode_tiles(struct ge_source *source, int slots)
{
    enum { TILE = 512, HALO = 40, PITCH = TILE + 2 * HALO };
    static uint16_t samples[PITCH * PITCH];
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_rect whole = {0, 0, scene->width, scene->height};
    size_t size = (size_t)slots * ge_chunk_bytes(scene);
    void *memory = malloc(size);
    struct ge_store *store;
    struct ge_error err;
    decoded = 0;
    assert_int_equal(ge_cache_open(&store, scene, count_chunk, source, memory, size, 1, &err), 0);
    for (int y = 0; y < whole.h; y += TILE) {
        for (int x = 0; x < whole.w; x += TILE) {
            struct ge_rect rect = ge_rect_grow((struct ge_rect){x, y, TILE, TILE}, HALO);
            struct ge_patch patch = {samples, ge_rect_clip(rect, whole), .planes = 1,
                                     .pitch = PITCH};
            patch.passed.x = x + TILE < whole.w ? x + TILE - HALO : whole.w;
            patch.passed.y = y + TILE - HALO;
            patch.passed.plane = 1;
            assert_int_equal(store->read(store, &patch, &err), 0);
        }
    }

    ge_store_close(store);
    free(memory);
    return decoded;
}

static void a_streamed_scene_is_decoded_once_a_pass(void **state)
{
    (void)state;
    struct rig_scene scene = {4096, 1536, 1, RIG_TILES, ""};
    struct rig_job job;
    assert_true(rig_scene_write(&scene));
    assert_true(rig_job_open(&job, &scene, ""));
    const struct ge_scene *read = ge_source_scene(job.source);
    int64_t chunks = ge_chunk_count(read), row = GE_DIV_UP(read->width, read->chunk_w);
    /* Room for the two rows of chunks that tiles share, and one tile; not for a row of tiles. */
    assert_int_equal(decode_tiles(job.source, (int)(2 * row + 40)), chunks);
    assert_true(decode_tiles(job.source, 1) > chunks);
    rig_job_close(&job);
    rig_scene_remove(&scene);
}

static void both_baselines_cover_every_step(void **state)
{
    (void)state;
    static const char *const jobs[] = {"job.pipeline=retinex,stretch;log.baseline=sampled",
                                       "job.pipeline=retinex,stretch;log.baseline=full"};
    static const char *const steps[] = {"read", "retinex", "stretch", "write", "total"};
    struct rig_scene scene = {700, 600, 1, RIG_STRIPS, ""};
    assert_true(rig_scene_write(&scene));
    for (int i = 0; i < GE_COUNT(jobs); i++) {
        struct rig_job job;
        size_t count;
        free(run(&job, &scene, jobs[i], "", &count));
        assert_int_equal(job.result.baseline, i ? GE_BASELINE_FULL : GE_BASELINE_SAMPLED);
        assert_int_equal(job.result.timings, GE_COUNT(steps));
        for (int k = 0; k < GE_COUNT(steps); k++) {
            const struct ge_timing *timing = &job.result.timing[k];
            assert_true(timing->seconds > 0 && timing->baseline > 0 && isfinite(timing->baseline));
            assert_string_equal(timing->step, steps[k]);
        }
        rig_job_close(&job);
    }
    rig_scene_remove(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains_match_the_reference),
        cmocka_unit_test(the_layout_of_the_input_does_not_show),
        cmocka_unit_test(overviews_are_means_of_the_valid_samples_under_them),
        cmocka_unit_test(a_streamed_scene_is_decoded_once_a_pass),
        cmocka_unit_test(both_baselines_cover_every_step),
    };
    return cmocka_run_group_tests_name("passes", tests, NULL, NULL);
}
