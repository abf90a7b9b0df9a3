/* What a viewer shows must be what a job writes. */
#include <stdlib.h>

#include "scheduler/viewer.h"
#include "tests/support/harness.h"
#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define LOCAL "job.pipeline=nlm,wallis;nlm.search_radius=2;output.format=gtiff;"

static struct rig_scene scene = {903, 701, 4, RIG_STRIPS, ""};
static struct rig_job opener;
static struct ge_engine *engine;
static struct ge_viewer *viewer;

static int set_up(void **state)
{
    (void)state;
    return !rig_scene_write(&scene) || !rig_job_open(&opener, &scene, "") ||
           ge_engine_open_on(&engine, &opener.recipe.settings.engine, simulator_start(1),
                             &opener.err) ||
           ge_viewer_open(&viewer, engine, opener.source, "/tmp", &opener.warnings, &opener.err);
}

static int tear_down(void **state)
{
    (void)state;
    ge_viewer_close(viewer);
    ge_engine_close(engine);
    rig_job_close(&opener);
    rig_scene_remove(&scene);
    return 0;
}

/* Returns how many tiles the view took. */
static int check_view(const char *settings, struct ge_view view)
{
    struct rig_job job;
    struct ge_rendering rendering;
    size_t count;
    assert_true(rig_job_open(&job, &scene, settings));
    simulator.device[0].tiles = 0;
    assert_int_equal(ge_viewer_render(viewer, &job.recipe, &view, NULL, &rendering, &job.err), 0);
    int tiles = simulator.device[0].tiles, differing = 0;
    assert_int_equal(rig_job_run(&job, engine), 0);
    float *written = rig_job_pixels(&job, &count);
    for (int i = 0; i < view.bands * view.rect.w * view.rect.h; i++) {
        int x = view.rect.x + i % view.rect.w, y = view.rect.y + i / view.rect.w % view.rect.h;
        int band = view.band[i / view.rect.w / view.rect.h];
        float before = rendering.before.samples[i], after = rendering.after.samples[i];
        float want = written[(band * scene.height + y) * scene.width + x];
        assert_true((isnan(before) ? 0 : before) == rig_sample(&scene, band, x, y));
        assert_true(isnan(after) ? want == 0 : fabsf(after - want) <= 1);
        differing += !isnan(after) && after != want;
    }
    /* Other tiles add in another order, so a rare sample rounds the other way. */
    assert_true(differing <= view.rect.w * view.rect.h / 200);
    free(written);
    ge_rendering_free(&rendering);
    rig_job_close(&job);
    return tiles;
}

static void a_view_is_the_result(void **state)
{
    (void)state;
    check_view(LOCAL, (struct ge_view){{301, 155, 602, 546}, 1, 3, {3, 0, 2}, false});
    check_view("job.pipeline=retinex,highboost,stretch;retinex.color=preserve;output.type=uint8",
               (struct ge_view){{0, 3, 433, 410}, 1, 1, {1}, false});
}

static void only_what_changed_is_computed_again(void **state)
{
    (void)state;
    const struct ge_view small = {{500, 400, 100, 100}, 1, 1, {2}, false};
    assert_true(check_view(LOCAL "input.range=0 6000", small) > 1);
    assert_int_equal(check_view(LOCAL "input.range=0 6000;nlm.strength=3;wallis.window=9", small),
                     1);
    assert_true(check_view(LOCAL "job.pipeline=wallis,stretch", small) > 1);
    assert_true(check_view(LOCAL "job.pipeline=wallis,stretch;wallis.mean=20%", small) > 1);
    assert_int_equal(
        check_view(LOCAL "job.pipeline=wallis,stretch;wallis.mean=20%;stretch.gamma=2", small), 1);
}

static void a_distant_view_averages_and_a_cancel_spoils_nothing(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_rendering rendering;
    struct ge_view view = {{600, 400, 303, 301}, 2, 1, {0}, false};
    assert_true(rig_job_open(&job, &scene, "job.pipeline=none;input.range=shared"));
    job.progress.cancel = true;
    assert_int_equal(
        ge_viewer_render(viewer, &job.recipe, &view, &job.progress, &rendering, &job.err),
        GE_ERR_CANCELLED);
    ge_rendering_free(&rendering);
    assert_int_equal(ge_viewer_render(viewer, &job.recipe, &view, NULL, &rendering, &job.err), 0);
    assert_int_equal(rendering.before.width, 152);
    assert_in_range((int)rendering.before.range[0].lo, 2000, 3000);
    int sum = 0;
    for (int i = 0; i < 4; i++)
        sum += rig_sample(&scene, 0, 600 + i % 2, 400 + i / 2);
    assert_true(rendering.before.samples[0] == (float)sum / 4);
    ge_rendering_free(&rendering);
    view.rect.w++;
    assert_int_equal(ge_viewer_render(viewer, &job.recipe, &view, NULL, &rendering, &job.err),
                     GE_ERR_USAGE);
    rig_job_close(&job);
}

static void take_corner(void *context, int signal, const struct ge_image *lattice)
{
    ((float *)context)[signal] = *ge_image_at(lattice, 0, 450, 350);
}

static void surveys_hand_over_their_lattices(void **state)
{
    (void)state;
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, "job.pipeline=stretch"));
    for (int index = GE_INPUT_LATTICE; index <= 0; index++) {
        float corners[4] = {0};
        struct ge_lattice_sink sink = {take_corner, corners};
        assert_int_equal(ge_viewer_survey(viewer, &job.recipe, index, sink, NULL, &job.err), 0);
        for (int band = 0; band < 4; band++)
            assert_true(corners[band] == rig_sample(&scene, band, 900, 700));
    }
    rig_job_close(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_is_the_result),
        cmocka_unit_test(only_what_changed_is_computed_again),
        cmocka_unit_test(a_distant_view_averages_and_a_cancel_spoils_nothing),
        cmocka_unit_test(surveys_hand_over_their_lattices),
    };
    return cmocka_run_group_tests_name("viewer", tests, set_up, tear_down);
}
