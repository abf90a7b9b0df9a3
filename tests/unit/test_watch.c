/* Slow kernels beat, and stop when their lane's watcher tells them to. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "kernels/runner.h"
#include "tests/support/guard.h"
#include "tests/support/harness.h"

struct slow {
    const char *stage, *settings;
    int width, height;
    int beats; /* at least, on the CPU */
};

struct watch {
    int beats, most_beats;
};

static struct ge_error err;

static bool count_beat(void *context)
{
    struct watch *watch = context;
    return ++watch->beats < watch->most_beats;
}

/* On a scene whose every sample is far outside its range. */
static void open_runner(struct ge_runner *runner, struct ge_lane *lane, struct slow slow)
{
    static const struct ge_range range = {0, 1};
    const struct ge_stage *stage = ge_stage_find(slow.stage);
    struct ge_config *config = ge_config_new(NULL);
    void *params = calloc(1, stage->params_size);
    assert_int_equal(
        ge_config_parse(config, slow.settings, strlen(slow.settings), "job", GE_TRUST_JOB, &err),
        0);
    assert_int_equal(ge_config_bind(config, "s", stage->params, params, &err), 0);
    struct ge_runner_setup setup = {stage, params, slow.width, slow.height, 1, .range = &range};
    assert_int_equal(ge_runner_open(runner, lane, &setup, &err), 0);
    size_t bytes = ge_image_bytes(slow.width, slow.height, 1);
    assert_int_equal(guard_fill(lane, runner->in.data, bytes, 1e6F, &err), 0);
    assert_int_equal(guard_fill(lane, runner->scratch, runner->scratch_size, 0, &err), 0);
    free(params);
    ge_config_free(config);
}

static void the_cpu_stops_inside_a_call(void **state)
{
    static const struct slow cases[] = {
        {"nlm", "[s]\nh = 9\nsearch_radius = 256", 128, 128, 20},
        {"nlm", "[s]\nh = adaptive\nsearch_radius = 256", 128, 128, 20},
        {"highboost", "[s]", 400, 400, 20},
        {"wallis", "[s]\ngrid = 1", 64, 1024, 8},
        {"retinex", "[s]\niterations = 32", 256, 256, 20},
        {"msr", "[s]", 256, 256, 4},
    };
    struct ge_lane *lane = harness_lane(state);
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_runner runner;
        struct watch watch = {.most_beats = cases[i].beats};
        open_runner(&runner, lane, cases[i]);
        ge_lane_watch(lane, count_beat, &watch);
        if (ge_runner_run(&runner, &err) != GE_ERR_CANCELLED || watch.beats != watch.most_beats)
            fail_msg("%s beat %d times", cases[i].stage, watch.beats);
        ge_runner_close(&runner);
    }
}

/* How many samples the kernels wrote, on a lane that has been told to stop or has not. */
static int run_on_gpu(struct ge_runner *runner, struct watch *watch, bool stopped)
{
    struct ge_lane *lane = runner->lane;
    const struct ge_backend *backend = lane->device->backend;
    struct ge_rect all = runner->out.rect;
    size_t bytes = ge_image_bytes(all.w, all.h, 1);
    struct ge_image out = ge_image_over(malloc(bytes), all, 1);
    assert_int_equal(guard_fill(lane, runner->out.data, bytes, NAN, &err), 0);
    assert_int_equal(guard_fill(lane, runner->scratch, runner->scratch_size, 0, &err), 0);
    ge_lane_watch(lane, count_beat, watch);
    lane->heartbeat->stop = stopped;
    assert_int_equal(ge_runner_run(runner, &err), 0);
    assert_int_equal(backend->copy_image(lane, &out, &runner->out, &err), 0);
    assert_int_equal(backend->wait(lane, &err), 0);
    int done = 0;
    for (int i = 0; i < all.w * all.h; i++)
        done += fabsf(*ge_image_at(&out, 0, i % all.w, i / all.w) - 1e6F) < 100;
    free(out.data);
    return done;
}

static void a_gpu_beats_and_stops(void **state)
{
    struct ge_runner runner;
    struct ge_lane *lane = harness_lane(state);
    struct watch watch = {.most_beats = 1};
    open_runner(&runner, lane, (struct slow){"nlm", "[s]\nh = 9\nsearch_radius = 30", 20, 12, 0});
    assert_int_equal(run_on_gpu(&runner, &watch, false), 20 * 12);
    assert_int_equal(ge_lane_status(lane, &err), 0);
    ge_lane_relay_beats(lane);
    ge_lane_relay_beats(lane);
    assert_int_equal(watch.beats, 1);
    assert_int_equal(ge_lane_status(lane, &err), GE_ERR_CANCELLED);
    assert_int_equal(run_on_gpu(&runner, &watch, true), 0);
    ge_runner_close(&runner);

    open_runner(&runner, lane, (struct slow){"highboost", "[s]", 20, 12, 0});
    run_on_gpu(&runner, &watch, false);
    ge_lane_relay_beats(lane);
    assert_int_equal(watch.beats, 2);
    ge_runner_close(&runner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(the_cpu_stops_inside_a_call, &harness_kinds[GE_CPU]),
        cmocka_unit_test_prestate(a_gpu_beats_and_stops, &harness_kinds[GE_CUDA]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
