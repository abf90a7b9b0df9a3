/* Plans for scenes far too large to run here. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler/plan/plan.h"
#include "tests/support/harness.h"
#include "tests/support/simulator.h"

static const float nodata[GE_MAX_BANDS];

struct planned {
    struct ge_config *config;
    struct ge_recipe recipe;
    struct ge_chain chain;
    struct ge_plan plan;
    struct ge_warnings warnings;
    struct ge_error err;
};

static struct ge_scene scene_of(int width, int height, int bands)
{
    return (struct ge_scene){.name = "in.tif",
                             .width = width,
                             .height = height,
                             .bands = bands,
                             .type = GE_UINT16,
                             .bits = 16,
                             .has_nodata = true,
                             .nodata = nodata,
                             .chunk_w = 512,
                             .chunk_h = 512,
                             .chunk_planes = 1,
                             .reader_bytes = GE_MIB};
}

/* With device memory, the plan is a GPU's. */
static struct ge_budget budget_of(int threads, size_t memory, size_t device_memory)
{
    const struct ge_backend *backend = device_memory ? simulator_start(1) : &ge_backend_cpu;
    return (struct ge_budget){backend, threads, memory, device_memory};
}

static int plan(struct planned *p, const struct ge_scene *scene, const char *ini,
                struct ge_budget budget)
{
    ge_chain_free(&p->chain);
    ge_config_free(p->config);
    p->config = ge_config_new(NULL);
    p->warnings.count = 0;
    assert_int_equal(ge_config_parse(p->config, ini, strlen(ini), "job", GE_TRUST_ADMIN, &p->err),
                     0);
    assert_int_equal(ge_recipe_bind_from(ge_stages, p->config, &p->recipe, &p->err), 0);
    int status = ge_chain_make(&p->chain, &p->recipe, scene, ge_plan_table_budget(&budget),
                               &p->warnings, &p->err);
    return status ? status
                  : ge_plan_make(&p->plan, &p->chain, &budget, p->recipe.settings.engine.tile,
                                 &p->err);
}

static int set_up(void **state)
{
    *state = calloc(1, sizeof(struct planned));
    return *state ? 0 : -1;
}

static int tear_down(void **state)
{
    struct planned *p = *state;
    ge_chain_free(&p->chain);
    ge_config_free(p->config);
    free(p);
    return 0;
}

#define ALL_STAGES "[job]\npipeline = nlm, retinex, highboost, wallis, msr, stretch\n"

static void memory_follows_the_budget_and_tiles_ignore_the_threads(void **state)
{
    static const int sizes[][3] = {{1, 1, 1},        {64000, 64000, 1}, {1 << 20, 3000, 1},
                                   {3, 1 << 20, 2},  {6981, 256, 242},  {30000, 30000, 3},
                                   {700, 700, 4096}, {10980, 10980, 13}};
    struct planned *p = *state;
    for (int i = 0; i < 4 * GE_COUNT(sizes); i++) {
        struct ge_scene scene = scene_of(sizes[i / 4][0], sizes[i / 4][1], sizes[i / 4][2]);
        if (i & 1) { /* strips, with the bands interleaved */
            scene.chunk_w = scene.width;
            scene.chunk_h = 1;
            scene.chunk_planes = scene.bands;
        }
        struct ge_budget budget = budget_of(1, GE_GIB, i & 2 ? 2 * GE_GIB : 0);
        if (plan(p, &scene, ALL_STAGES, budget))
            fail_msg("case %d: %s", i, p->err.text);
        int one[] = {p->plan.tile_w, p->plan.tile_h, p->plan.band_group, p->plan.passes};
        budget.threads = 192;
        assert_int_equal(plan(p, &scene, ALL_STAGES, budget), 0);
        int many[] = {p->plan.tile_w, p->plan.tile_h, p->plan.band_group, p->plan.passes};
        assert_memory_equal(one, many, sizeof one);
        assert_true(p->plan.host_bytes + p->plan.task_host <= budget.memory);
        assert_true(p->plan.device_bytes + p->plan.task_device <= budget.device_memory);
    }
}

static void a_scene_that_fits_is_decoded_once(void **state)
{
    struct planned *p = *state;
    struct ge_scene scene = scene_of(20000, 20000, 1);
    assert_int_equal(plan(p, &scene, ALL_STAGES, budget_of(16, 4 * GE_GIB, GE_GIB)), 0);
    assert_int_equal(p->plan.reading, GE_READ_KEEP);
    assert_int_equal(plan(p, &scene, ALL_STAGES, budget_of(16, GE_GIB, GE_GIB)), 0);
    assert_int_equal(p->plan.reading, GE_READ_STREAM);
}

static void wide_strips_get_low_tiles(void **state)
{
    struct planned *p = *state;
    struct ge_scene scene = scene_of(200000, 50000, 1);
    scene.chunk_w = scene.width;
    scene.chunk_h = 2;
    assert_int_equal(plan(p, &scene, "", budget_of(16, GE_GIB, 0)), 0);
    assert_true(p->plan.tile_w > p->plan.tile_h);
    assert_int_equal(p->plan.reading, GE_READ_STREAM);
}

static void costly_steps_are_not_repeated_over_wide_halos(void **state)
{
    struct planned *p = *state;
    struct ge_scene scene = scene_of(8000, 8000, 1);
    static const char job[] = "[job]\npipeline = nlm, wallis\n[engine]\ntile = 512\n[wallis]\n";
    char ini[128];
    for (int wide = 0; wide < 2; wide++) {
        snprintf(ini, sizeof ini, "%swindow = %d\n", job, wide ? 1023 : 15);
        assert_int_equal(plan(p, &scene, ini, budget_of(4, 8 * GE_GIB, 0)), 0);
        assert_int_equal(p->plan.pass[1].store, wide);
    }
}

static void joint_steps_take_a_deep_cube_in_little_memory(void **state)
{
    struct planned *p = *state;
    struct ge_scene scene = scene_of(5000, 5000, 400);
    static const char job[] = "[job]\npipeline = denoise, retinex\n";
    for (int gpu = 0; gpu < 2; gpu++) {
        struct ge_budget budget = budget_of(4, 512 * GE_MIB, gpu ? 256 * GE_MIB : 0);
        if (plan(p, &scene, job, budget))
            fail_msg("%s", p->err.text);
        assert_true(p->plan.host_bytes + p->plan.task_host <= budget.memory);
        assert_true(p->plan.device_bytes + p->plan.task_device <= budget.device_memory);
        for (const struct ge_pass *pass = p->plan.pass; pass < p->plan.pass + p->plan.passes;
             pass++)
            assert_int_equal(pass->tile_h % (pass->first ? 512 : GE_LOW_TILE), 0);
    }
    assert_int_equal(plan(p, &scene, job, budget_of(4, 128 * GE_MIB, 0)), GE_ERR_SETTING);
    assert_non_null(strstr(p->err.text, "engine.memory"));
}

static void what_cannot_fit_is_refused_by_name(void **state)
{
    struct planned *p = *state;
    struct ge_scene scene = scene_of(5000, 5000, 300);
    static const char pixel[] = "[output]\ninterleave = pixel\n";
    assert_int_equal(plan(p, &scene, pixel, budget_of(4, GE_GIB, 0)), GE_ERR_SETTING);
    assert_non_null(strstr(p->err.text, "engine.memory"));
    assert_int_equal(plan(p, &scene, pixel, budget_of(4, 64 * GE_GIB, 256 * GE_MIB)),
                     GE_ERR_SETTING);
    assert_non_null(strstr(p->err.text, "engine.device_memory"));
    assert_int_equal(plan(p, &scene, "[engine]\ntile = 4096\n", budget_of(4, 128 * GE_MIB, 0)),
                     GE_ERR_SETTING);
    assert_non_null(strstr(p->err.text, "engine.tile"));
    assert_int_equal(plan(p, &scene, "[input]\nrange = 0 1, 0 2\n", budget_of(4, GE_GIB, 0)),
                     GE_ERR_SETTING);
    assert_non_null(strstr(p->err.text, "range"));
}

static void the_output_type_decides_nodata_and_rescaling(void **state)
{
    static const struct {
        enum ge_type in;
        bool tagged;
        float nodata;
        const char *ini;
        bool has_nodata, rescale;
        float becomes;
    } cases[] = {
        {GE_INT16, true, -999, "[output]\ntype = uint8", true, true, 0},
        {GE_UINT16, true, 65535, "[output]\ntype = int16", true, false, -32768},
        {GE_UINT16, true, 7, "[output]\ntype = float32\nrescale = yes", true, true, 7},
        {GE_FLOAT32, true, 0.5F, "[output]\ntype = uint16\nrescale = no", true, false, 0},
        {GE_FLOAT32, false, NAN, "[output]\ntype = int16", true, false, -32768},
        {GE_FLOAT32, false, NAN, "", false, false, NAN},
        {GE_UINT16, false, NAN, "[output]\ntype = uint16", false, false, NAN},
        {GE_UINT16, false, NAN, "[output]\nrescale = yes", false, false, NAN},
        {GE_UINT16, false, NAN, "[input]\ntransform = db\n[output]\ntype = uint16", true, true, 0},
    };
    struct planned *p = *state;
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_scene scene = scene_of(100, 100, 1);
        scene.type = scene.sample_type = cases[i].in;
        scene.has_nodata = cases[i].tagged;
        scene.nodata = &cases[i].nodata;
        assert_int_equal(plan(p, &scene, cases[i].ini, budget_of(1, GE_GIB, 0)), 0);
        assert_int_equal(p->chain.format.has_nodata, cases[i].has_nodata);
        assert_int_equal(p->chain.rescale, cases[i].rescale);
        assert_true(!cases[i].has_nodata || p->chain.format.nodata == cases[i].becomes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_follows_the_budget_and_tiles_ignore_the_threads),
        cmocka_unit_test(a_scene_that_fits_is_decoded_once),
        cmocka_unit_test(wide_strips_get_low_tiles),
        cmocka_unit_test(costly_steps_are_not_repeated_over_wide_halos),
        cmocka_unit_test(joint_steps_take_a_deep_cube_in_little_memory),
        cmocka_unit_test(what_cannot_fit_is_refused_by_name),
        cmocka_unit_test(the_output_type_decides_nodata_and_rescaling),
    };
    return cmocka_run_group_tests_name("plan", tests, set_up, tear_down);
}
