/* Scenes that are decoded and kept on simulated GPUs. Where they lie may not show in a result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "tests/support/harness.h"
#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define JOB "job.pipeline=wallis;output.format=gtiff;engine.tile=256;input.nodata=auto;"
#define ON_DEVICE JOB "engine.decode=device;"

static struct rig_scene scene = {400, 1100, 2, RIG_TILES, ""};
enum { CHUNKS = 4 * 9 };
static struct rig_job on_host;

static int set_up(void **state)
{
    (void)state;
    ge_log_open("test", GE_LOG_ERROR);
    return rig_scene_write(&scene) && rig_job_open(&on_host, &scene, JOB)
               ? rig_job_run_on(&on_host, NULL)
               : -1;
}

static int tear_down(void **state)
{
    (void)state;
    rig_scene_remove(&scene);
    rig_job_close(&on_host);
    return 0;
}

static const char *setting(const struct rig_job *job, const char *key)
{
    for (int i = 0; i < job->result.settings; i++)
        if (strcmp(job->result.setting[i].key, key) == 0)
            return job->result.setting[i].value;
    return "";
}

static void assert_same_result(const struct rig_job *job, const struct rig_job *wanted)
{
    size_t count, wanted_count;
    float *pixels = rig_job_pixels(job, &count),
          *wanted_pixels = rig_job_pixels(wanted, &wanted_count);
    assert_true(pixels && wanted_pixels);
    assert_int_equal(count, wanted_count);
    assert_true(memcmp(pixels, wanted_pixels, count * sizeof *pixels) == 0);
    assert_string_equal(setting(job, "range"), setting(wanted, "range"));
    assert_int_equal(job->result.fills, wanted->result.fills);
    free(pixels);
    free(wanted_pixels);
}

/* Runs a job that must give the host's result, and must leave no memory behind. */
static void assert_decodes_on(const char *where, const struct ge_backend *gpus,
                              const char *settings)
{
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, settings));
    if (rig_job_run_on(&job, gpus))
        fail_msg("%s", job.err.text);
    assert_same_result(&job, &on_host);
    assert_string_equal(setting(&job, "decode"), where);
    rig_job_close(&job);
    assert_int_equal(simulator.pinned.now, 0);
    for (int i = 0; i < simulator.count; i++)
        assert_int_equal(simulator.device[i].memory.now, 0);
}

static void a_scene_that_fits_is_decoded_once(void **state)
{
    (void)state;
    assert_int_equal(on_host.result.fills, 1);
    assert_decodes_on("device", simulator_start(1), ON_DEVICE);
    assert_int_equal(simulator.device[0].chunks, CHUNKS);
}

static void auto_keeps_uncompressed_rows_free_for_any_gpu(void **state)
{
    (void)state;
    assert_decodes_on("device", simulator_start(1), JOB);
    assert_decodes_on("host", simulator_start(2), JOB);
    assert_decodes_on("host", simulator_start(1), JOB "engine.decode=host");
    assert_int_equal(simulator.device[0].chunks, 0);
}

static void every_layout_gives_the_hosts_result(void **state)
{
    (void)state;
    static const char *const jobs[] = {"input.bands=3,1", "input.nodata=0;output.interleave=band",
                                       "job.pipeline=none;output.quicklook=yes",
                                       "job.pipeline=stretch;input.bands=2;log.baseline=sampled"};
    for (int i = 0; i < GE_COUNT(jobs); i++) {
        struct rig_scene other = {301, 530, 3, (enum rig_layout)(i % 3), ""};
        struct rig_job job[2];
        assert_true(rig_scene_write(&other));
        for (int device = 0; device < 2; device++) {
            char settings[256];
            snprintf(settings, sizeof settings, "%s%s", device ? ON_DEVICE : JOB, jobs[i]);
            assert_true(rig_job_open(&job[device], &other, settings));
            assert_int_equal(rig_job_run_on(&job[device], simulator_start(1 + i % 2)), 0);
        }
        assert_true(simulator.device[0].chunks > 0);
        assert_same_result(&job[1], &job[0]);
        assert_int_equal(job[1].result.timing[0].baseline > 0,
                         job[1].result.baseline == GE_BASELINE_SAMPLED);
        rig_job_close(&job[0]);
        rig_job_close(&job[1]);
        rig_scene_remove(&other);
    }
}

static void a_scene_past_the_budget_streams_within_it(void **state)
{
    (void)state;
    for (int gpus = 1; gpus <= 2; gpus++) {
        assert_decodes_on("device", simulator_start(gpus), ON_DEVICE "engine.device_memory=8M");
        assert_true(simulator.device[0].chunks > 2 * CHUNKS / gpus);
        assert_true(simulator.device[0].memory.peak <= 8 * GE_MIB);
    }
}

static void each_gpu_gets_its_own_rows(void **state)
{
    (void)state;
    assert_decodes_on("device", simulator_start(3), ON_DEVICE);
    for (int i = 0; i < 3; i++) {
        assert_in_range(simulator.device[i].chunks, CHUNKS / 3, CHUNKS - 1);
        assert_true(simulator.device[i].tiles > 0);
    }
}

static void the_host_decodes_what_the_gpu_rejects(void **state)
{
    (void)state;
    for (int every = 1; every <= 7; every += 6) {
        const struct ge_backend *gpus = simulator_start(1);
        simulator.rejects_every = every;
        assert_decodes_on("device", gpus, ON_DEVICE);
    }
}

static void a_lost_gpu_loses_no_rows(void **state)
{
    (void)state;
    for (int i = 0; i < 6; i++) {
        const struct ge_backend *gpus = simulator_start(2);
        struct simulator_device *faulty = &simulator.device[i / 2 % 2];
        faulty->fault = i % 2 ? SIMULATOR_BREAKS : SIMULATOR_REFUSES;
        faulty->faults_in_decoding = i < 2;
        faulty->fault_after = i < 2 ? 0 : i - 1;
        assert_decodes_on("device", gpus, i < 4 ? ON_DEVICE : ON_DEVICE "engine.device_memory=8M");
    }
}

static void the_scene_gives_way_to_the_tiles(void **state)
{
    (void)state;
    const struct ge_backend *gpus = simulator_start(1);
    simulator.device[0].room = 3 * GE_MIB; /* for a tile, but not for the scene */
    assert_decodes_on("device", gpus, ON_DEVICE);
    assert_int_equal(simulator.device[0].chunks, 0);

    gpus = simulator_start(1);
    simulator.device[0].room = 5 * GE_MIB; /* for the scene, but then for no tile */
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, ON_DEVICE));
    assert_int_equal(rig_job_run_on(&job, gpus), 0);
    assert_same_result(&job, &on_host);
    assert_string_equal(setting(&job, "decode"), "host");
    assert_int_equal(job.warnings.count, on_host.warnings.count);
    rig_job_close(&job);
}

struct one_of_many {
    struct rig_job job;
    struct ge_engine *engine;
    pthread_t thread;
    int status;
};

static void *run_one(void *argument)
{
    struct one_of_many *one = argument;
    one->status = rig_job_run(&one->job, one->engine);
    return NULL;
}

static void jobs_share_the_budget_through_cancels_and_a_retirement(void **state)
{
    (void)state;
    static struct one_of_many many[4];
    struct ge_engine *engine;
    for (int i = 0; i < GE_COUNT(many); i++)
        assert_true(rig_job_open(&many[i].job, &scene,
                                 i % 2 ? ON_DEVICE "job.priority=1"
                                       : ON_DEVICE "engine.device_memory=24M"));
    struct ge_error err;
    assert_int_equal(
        ge_engine_open_on(&engine, &many->job.recipe.settings.engine, simulator_start(3), &err), 0);
    for (int i = 0; i < GE_COUNT(many); i++) {
        many[i].engine = engine;
        assert_int_equal(ge_thread_start(&many[i].thread, "job", run_one, &many[i], &err), 0);
    }
    while (!simulator.device[1].tiles)
        ge_sleep(0.001);
    many[2].job.progress.cancel = true;
    ge_engine_retire(engine, "SIM-1", "the test says so");
    for (int i = 0; i < GE_COUNT(many); i++) {
        pthread_join(many[i].thread, NULL);
        if (i != 2 || many[i].status != GE_ERR_CANCELLED) {
            assert_int_equal(many[i].status, 0);
            assert_same_result(&many[i].job, &on_host);
        }
        rig_job_close(&many[i].job);
    }
    ge_engine_close(engine);
    for (int i = 0; i < 3; i++) {
        assert_true(simulator.device[i].memory.peak <= 24 * GE_MIB);
        assert_int_equal(simulator.device[i].memory.now, 0);
    }
}

/* The first job is held up on the large GPU, which would still have the most room for the second.
 */
static void a_second_scene_goes_to_the_gpu_that_holds_none(void **state)
{
    (void)state;
    static struct one_of_many first;
    struct rig_job second;
    const struct ge_backend *gpus = simulator_start(2);
    simulator.device[1].free_memory = GE_GIB;
    assert_true(rig_job_open(&first.job, &scene, ON_DEVICE) &&
                rig_job_open(&second, &scene, ON_DEVICE));
    first.job.only_gpu = "SIM-0";
    assert_int_equal(
        ge_engine_open_on(&first.engine, &second.recipe.settings.engine, gpus, &second.err), 0);
    simulator.device[0].seconds = 0.1;
    assert_int_equal(ge_thread_start(&first.thread, "job", run_one, &first, &second.err), 0);
    while (!simulator.device[0].tiles)
        ge_sleep(0.001);
    assert_int_equal(rig_job_run(&second, first.engine), 0);
    first.job.progress.cancel = true;
    pthread_join(first.thread, NULL);
    assert_int_equal(simulator.device[0].chunks, CHUNKS);
    assert_int_equal(simulator.device[1].chunks, CHUNKS);
    assert_same_result(&second, &on_host);
    ge_engine_close(first.engine);
    rig_job_close(&first.job);
    rig_job_close(&second);
}

#define STORING JOB "job.pipeline=nlm,stretch;nlm.search_radius=6;input.bands=2;engine.decode=host"

static void assert_stores_alike(const struct ge_backend *gpus, const struct rig_job *wanted)
{
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, STORING));
    assert_int_equal(rig_job_run_on(&job, gpus), 0);
    assert_same_result(&job, wanted);
    assert_int_equal(job.warnings.count, wanted->warnings.count);
    rig_job_close(&job);
    assert_int_equal(simulator.device[0].memory.now, 0);
}

static void lose_the_gpu_of_a_store(const struct rig_job *wanted)
{
    enum { TILES = 10 };
    static struct one_of_many first;
    struct rig_job second;
    const struct ge_backend *gpus = simulator_start(2);
    assert_true(rig_job_open(&first.job, &scene, ON_DEVICE) &&
                rig_job_open(&second, &scene, STORING));
    first.job.only_gpu = "SIM-0";
    assert_int_equal(
        ge_engine_open_on(&first.engine, &second.recipe.settings.engine, gpus, &second.err), 0);
    simulator.device[0].seconds = 0.01;
    simulator.device[1].fault = SIMULATOR_BREAKS;
    simulator.device[1].fault_after = 2 * TILES + 2; /* in the pass that reads the store */
    assert_int_equal(ge_thread_start(&first.thread, "job", run_one, &first, &second.err), 0);
    while (!simulator.device[0].tiles)
        ge_sleep(0.001);
    assert_int_equal(rig_job_run(&second, first.engine), 0);
    pthread_join(first.thread, NULL);
    assert_true(simulator.device[1].copied > 0 && simulator.device[1].tiles > 2 * TILES + 2);
    assert_same_result(&second, wanted);
    ge_engine_close(first.engine);
    rig_job_close(&first.job);
    rig_job_close(&second);
}

static void a_slow_step_is_stored_on_the_gpu_or_else_on_the_host(void **state)
{
    (void)state;
    struct rig_job shared; /* by two GPUs, and so stored on the host */
    assert_true(rig_job_open(&shared, &scene, STORING));
    assert_int_equal(rig_job_run_on(&shared, simulator_start(2)), 0);
    assert_true(simulator.device[0].tiles > 0 && simulator.device[1].tiles > 0);
    assert_int_equal(simulator.device[0].copied, 0);

    assert_stores_alike(simulator_start(1), &shared);
    assert_int_equal(simulator.device[0].copied,
                     2 * sizeof(float) * (size_t)(scene.width * scene.height));
    const struct ge_backend *gpus = simulator_start(1);
    simulator.device[0].room = 2 * GE_MIB; /* for a tile, but not for the store too */
    assert_stores_alike(gpus, &shared);
    lose_the_gpu_of_a_store(&shared);
    rig_job_close(&shared);
}

static void only_much_work_is_worth_starting_a_gpu(void **state)
{
    (void)state;
    for (int slow = 0; slow < 2; slow++) {
        struct rig_job job;
        assert_true(
            rig_job_open(&job, &scene, slow ? "job.pipeline=nlm;nlm.search_radius=100" : JOB));
        assert_int_equal(ge_cpu_is_faster(&job.recipe, job.source), !slow);
        struct ge_stage own = *job.recipe.step->stage;
        job.recipe.step->stage = &own;
        assert_false(ge_cpu_is_faster(&job.recipe, job.source));
        rig_job_close(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scene_that_fits_is_decoded_once),
        cmocka_unit_test(auto_keeps_uncompressed_rows_free_for_any_gpu),
        cmocka_unit_test(every_layout_gives_the_hosts_result),
        cmocka_unit_test(a_scene_past_the_budget_streams_within_it),
        cmocka_unit_test(each_gpu_gets_its_own_rows),
        cmocka_unit_test(the_host_decodes_what_the_gpu_rejects),
        cmocka_unit_test(a_lost_gpu_loses_no_rows),
        cmocka_unit_test(the_scene_gives_way_to_the_tiles),
        cmocka_unit_test(jobs_share_the_budget_through_cancels_and_a_retirement),
        cmocka_unit_test(a_second_scene_goes_to_the_gpu_that_holds_none),
        cmocka_unit_test(a_slow_step_is_stored_on_the_gpu_or_else_on_the_host),
        cmocka_unit_test(only_much_work_is_worth_starting_a_gpu),
    };
    return cmocka_run_group_tests_name("scheduler_resident", tests, set_up, tear_down);
}
