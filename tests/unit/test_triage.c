/* Who is to blame for a GPU's fault. Faults are told to the triage; the simulated GPUs are sound.
 */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernels/selftest.h"
#include "scheduler/triage.h"
#include "tests/support/harness.h"
#include "tests/support/simulator.h"

static const struct ge_stage users_kernel = {.name = "mine"};
static const struct ge_recipe built_in, with_kernel = {.count = 1, .step[0].stage = &users_kernel};
static const struct ge_error fault = {GE_ERR_RESTART, "illegal address"};

static struct ge_triage triage;
static struct ge_engine *engine;
static int gpus;

static void restart(void)
{
    struct ge_engine_settings settings = {.threads = 1};
    struct ge_error err;
    ge_engine_close(engine);
    assert_int_equal(
        ge_triage_open_engine(&triage, &engine, &settings, simulator_start(gpus), &err), 0);
}

static void start_afresh(int count)
{
    memset(&triage, 0, sizeof triage);
    gpus = count;
    restart();
}

/* Runs a job that must be held to `gpu`, or to none. A fault with no GPU held is the first's. */
static void run(const char *name, const struct ge_recipe *recipe, const char *gpu, int status)
{
    struct ge_triage_job job = {name, recipe, 3, ""};
    struct ge_error err;
    assert_int_equal(ge_triage_begin(&triage, engine, &job, &err), 0);
    assert_string_equal(job.only_gpu, gpu);
    ge_triage_end(&triage, engine, &job, status, &fault);
}

static void crash(const char *name, const struct ge_recipe *recipe, const char *gpu)
{
    run(name, recipe, gpu, GE_ERR_RESTART);
    restart();
}

static void only_built_in_stages_convict_without_a_self_test(void **state)
{
    (void)state;
    for (int trusted = 0; trusted <= 1; trusted++) {
        const struct ge_recipe *recipe = trusted ? &built_in : &with_kernel;
        start_afresh(2);
        crash("a", recipe, "");
        crash("a", recipe, "SIM-0");
        run("a", recipe, "SIM-1", 0);
        assert_false(ge_triage_suspects(&triage, "a"));
        assert_int_equal(triage.bad_gpus, trusted);
    }
    assert_string_equal(triage.bad[0].uuid, "SIM-0");
}

static void rare_faults_add_up_within_a_day_but_not_on_the_last_gpu(void **state)
{
    (void)state;
    static const struct {
        int gpus, hours_apart, bad;
    } cases[] = {{2, 23, 1}, {2, 25, 0}, {1, 0, 0}};
    for (int i = 0; i < GE_COUNT(cases); i++) {
        start_afresh(cases[i].gpus);
        crash("a", &built_in, "");
        run("a", &built_in, "SIM-0", 0);
        assert_int_equal(triage.bad_gpus, 0);
        triage.fault[0].time -= (int64_t)3600 * cases[i].hours_apart;
        crash("b", &built_in, "");
        run("b", &built_in, "SIM-0", 0);
        assert_int_equal(triage.bad_gpus, cases[i].bad);
    }
}

static void bystanders_of_a_bad_job_count_against_no_gpu(void **state)
{
    (void)state;
    start_afresh(2);
    static const char *const names[][2] = {{"good", "bad"}, {"fine", "worse"}};
    for (int i = 0; i < GE_COUNT(names); i++) {
        struct ge_triage_job bad = {names[i][1], &with_kernel, 3, ""};
        struct ge_error err;
        run(names[i][0], &built_in, "", GE_ERR_RESTART);
        crash(bad.name, bad.recipe, "");
        run(names[i][0], &built_in, "SIM-0", 0);
        crash(bad.name, bad.recipe, "SIM-0");
        crash(bad.name, bad.recipe, "SIM-1");
        assert_int_equal(ge_triage_begin(&triage, engine, &bad, &err), GE_ERR_SCENE);
        assert_non_null(strstr(err.text, fault.text));
    }
    assert_int_equal(triage.bad_gpus, 0);
}

static void the_last_gpu_goes_if_built_in_stages_fail_on_scene_after_scene(void **state)
{
    (void)state;
    for (int trusted = 0; trusted <= 1; trusted++) {
        start_afresh(1);
        for (const char *const *name = GE_WORDS("a", "b", "c"); *name; name++) {
            struct ge_triage_job job = {*name, trusted ? &built_in : &with_kernel, 2, ""};
            struct ge_error err;
            crash(*name, job.recipe, "");
            crash(*name, job.recipe, "SIM-0");
            assert_int_equal(ge_triage_begin(&triage, engine, &job, &err),
                             trusted && !name[1] ? GE_ERR_RESTART : GE_ERR_SCENE);
        }
        assert_int_equal(triage.bad_gpus, trusted);
        assert_int_equal(triage.fault[0].outcome,
                         trusted ? GE_FAULT_JOB_CLEARED : GE_FAULT_JOB_SET_ASIDE);
    }
}

/* A stage that refused the self-test's scene would cut the test short. */
static void a_sound_device_passes_the_self_test(void **state)
{
    (void)state;
    struct ge_device cpu;
    struct ge_error err;
    assert_int_equal(ge_backend_cpu.open(&cpu, 0, &err), 0);
    if (ge_self_test(&cpu, &err))
        fail_msg("%s", err.text);
}

static int tear_down(void **state)
{
    (void)state;
    ge_engine_close(engine);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_built_in_stages_convict_without_a_self_test),
        cmocka_unit_test(rare_faults_add_up_within_a_day_but_not_on_the_last_gpu),
        cmocka_unit_test(bystanders_of_a_bad_job_count_against_no_gpu),
        cmocka_unit_test(the_last_gpu_goes_if_built_in_stages_fail_on_scene_after_scene),
        cmocka_unit_test(a_sound_device_passes_the_self_test),
    };
    ge_log_open("test", GE_LOG_ERROR);
    return cmocka_run_group_tests_name("triage", tests, NULL, tear_down);
}
