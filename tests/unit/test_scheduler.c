/* Workers, faults and concurrent jobs. None of them may show in a pixel. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "scheduler/run/active_job.h"
#include "tests/support/harness.h"
#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define JOB "job.pipeline=wallis,stretch;engine.tile=256;output.interleave=band;"

static struct rig_scene scene = {1100, 790, 2, RIG_TILES, ""};
static float *alone; /* the job's pixels from one CPU thread */
static size_t alone_count;

static int set_up(void **state)
{
    (void)state;
    struct rig_job job;
    ge_log_open("test", GE_LOG_ERROR);
    if (!rig_scene_write(&scene) || !rig_job_open(&job, &scene, JOB "engine.threads=1"))
        return -1;
    if (!rig_job_run_on(&job, NULL))
        alone = rig_job_pixels(&job, &alone_count);
    rig_job_close(&job);
    return alone ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    rig_scene_remove(&scene);
    free(alone);
    return 0;
}

static void assert_usual_pixels(const struct rig_job *job)
{
    size_t count;
    float *pixels = rig_job_pixels(job, &count);
    assert_non_null(pixels);
    assert_int_equal(count, alone_count);
    assert_true(memcmp(pixels, alone, count * sizeof *pixels) == 0);
    free(pixels);
}

static struct ge_engine *open_engine(struct rig_job *job, const char *settings,
                                     const struct ge_backend *gpus)
{
    struct ge_engine *engine = NULL;
    assert_true(rig_job_open(job, &scene, settings));
    assert_int_equal(ge_engine_open_on(&engine, &job->recipe.settings.engine, gpus, &job->err), 0);
    return engine;
}

static void close_engine(struct ge_engine *engine, struct rig_job *job)
{
    ge_engine_close(engine);
    rig_job_close(job);
    assert_int_equal(simulator.pinned.now, 0);
    for (int i = 0; i < simulator.count; i++)
        assert_int_equal(simulator.device[i].memory.now, 0);
}

static bool has_failed(struct ge_engine *engine, int worker)
{
    static struct ge_engine_info info;
    ge_engine_info(engine, &info);
    return info.worker[worker].failed;
}

static void assert_next_job_gives(struct ge_engine *engine, int status)
{
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, JOB));
    assert_int_equal(rig_job_run(&job, engine), status);
    if (!status)
        assert_usual_pixels(&job);
    rig_job_close(&job);
}

static void workers_do_not_show(void **state)
{
    (void)state;
    static const char *const jobs[] = {JOB "engine.devices=cpu;engine.threads=5",
                                       JOB "engine.devices=0", JOB "engine.devices=1,1,1",
                                       JOB "engine.devices=cuda"};
    for (int i = 0; i < GE_COUNT(jobs); i++) {
        struct rig_job job;
        struct ge_engine *engine = open_engine(&job, jobs[i], simulator_start(8));
        assert_int_equal(rig_job_run(&job, engine), 0);
        assert_usual_pixels(&job);
        assert_true(job.progress.done == 1);
        close_engine(engine, &job);
    }
}

static void a_slow_device_gets_fewer_tiles(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, JOB, simulator_start(2));
    simulator.device[1].seconds = 0.15;
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_usual_pixels(&job);
    assert_int_equal(job.result.workers, 2);
    assert_true(job.result.tiles_per_worker[0] > job.result.tiles_per_worker[1]);
    close_engine(engine, &job);
}

static void a_failed_device_hands_its_tiles_over(void **state)
{
    (void)state;
    for (enum simulator_fault fault = SIMULATOR_REFUSES; fault <= SIMULATOR_BREAKS; fault++) {
        struct rig_job job;
        struct ge_engine *engine = open_engine(&job, JOB, simulator_start(2));
        simulator.device[0].seconds = 0.01; /* so that the other is sure to get its turn */
        simulator.device[1].fault = fault;
        simulator.device[1].fault_after = 2;
        assert_int_equal(rig_job_run(&job, engine), 0);
        assert_usual_pixels(&job);
        assert_false(has_failed(engine, 0));
        assert_true(has_failed(engine, 1));
        int tiles = simulator.device[1].tiles;
        assert_next_job_gives(engine, 0);
        assert_int_equal(simulator.device[1].tiles, tiles);
        close_engine(engine, &job);
    }
}

static void a_job_that_fails_everywhere_retires_no_device(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, JOB, simulator_start(3));
    for (int i = 0; i < 3; i++)
        simulator.device[i].fault = SIMULATOR_REFUSES;
    assert_int_equal(rig_job_run(&job, engine), GE_ERR_DEVICE);
    assert_non_null(strstr(job.err.text, "launch failed"));
    for (int i = 0; i < 3; i++) {
        assert_false(has_failed(engine, i));
        simulator.device[i].fault = SIMULATOR_SOUND;
    }
    assert_next_job_gives(engine, 0);
    close_engine(engine, &job);
}

static void a_setting_error_on_a_device_fails_only_its_job(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, JOB, simulator_start(2));
    simulator.device[0].seconds = 0.01;
    simulator.device[1].fault = SIMULATOR_LACKS_LIBRARY;
    assert_int_equal(rig_job_run(&job, engine), GE_ERR_SETTING);
    simulator.device[1].fault = SIMULATOR_SOUND;
    assert_next_job_gives(engine, 0);
    assert_false(has_failed(engine, 0) || has_failed(engine, 1));
    close_engine(engine, &job);
}

static void nothing_runs_after_a_fatal_fault(void **state)
{
    (void)state;
    static const struct {
        int devices;
        enum simulator_fault fault;
        int status;
    } cases[] = {{1, SIMULATOR_BREAKS, GE_ERR_DEVICE}, {2, SIMULATOR_POISONS, GE_ERR_RESTART}};
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct rig_job job;
        struct ge_engine *engine = open_engine(&job, JOB, simulator_start(cases[i].devices));
        simulator.device[0].fault = cases[i].fault;
        simulator.device[1].seconds = 0.01;
        assert_int_equal(rig_job_run(&job, engine), cases[i].status);
        assert_next_job_gives(engine, cases[i].status);
        close_engine(engine, &job);
    }
}

static void a_device_short_of_memory_gets_smaller_tiles(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, JOB "engine.tile=1024", simulator_start(1));
    simulator.device[0].room = 5 * GE_MIB;
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_true(job.result.tile_w < 1024);
    assert_non_null(strstr(job.warnings.text[job.warnings.count - 1], "short of memory"));
    size_t count;
    float *pixels = rig_job_pixels(&job, &count);
    assert_int_equal(count, alone_count);
    for (size_t i = 0; i < count; i++)
        assert_true(fabsf(pixels[i] - alone[i]) <= 1); /* other tiles may round the other way */
    free(pixels);
    close_engine(engine, &job);

    engine = open_engine(&job, JOB, simulator_start(1));
    simulator.device[0].room = 100 * GE_KIB;
    assert_int_equal(rig_job_run(&job, engine), GE_ERR_DEVICE_MEMORY);
    close_engine(engine, &job);
}

static void the_first_device_is_lost_like_any_other(void **state)
{
    (void)state;
    for (int when = 0; when < 3; when++) {
        struct rig_job job;
        const struct ge_backend *gpus = simulator_start(2);
        simulator.device[0].has_no_lanes = when == 0;
        simulator.device[0].fault = SIMULATOR_BREAKS;
        simulator.device[0].fault_after = when == 2;
        simulator.device[1].seconds = 0.005;
        struct ge_engine *engine = open_engine(&job, JOB "engine.devices=0,1", gpus);
        assert_int_equal(rig_job_run(&job, engine), 0);
        assert_usual_pixels(&job);
        assert_true(has_failed(engine, 0));
        rig_job_close(&job);
        assert_true(rig_job_open(&job, &scene, "engine.tile=512")); /* needs new pinned buffers */
        assert_int_equal(rig_job_run(&job, engine), 0);
        close_engine(engine, &job);
    }
}

static void a_busy_device_limits_only_itself(void **state)
{
    (void)state;
    struct rig_job job;
    const struct ge_backend *gpus = simulator_start(2);
    simulator.device[0].free_memory = 6 * GE_MIB;
    simulator.device[1].seconds = 0.005;
    struct ge_engine *engine = open_engine(&job, JOB "engine.tile=1024", gpus);
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_int_equal(job.result.tile_w, 1024);
    assert_int_equal(simulator.device[0].memory.peak, 0);

    assert_next_job_gives(engine, 0); /* whose small tiles it can take */
    assert_in_range(simulator.device[0].memory.peak, 1, 6 * GE_MIB);

    rig_job_close(&job);
    assert_true(rig_job_open(&job, &scene, JOB "engine.tile=auto"));
    simulator.device[1].fault = SIMULATOR_BREAKS;
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_in_range(simulator.device[0].memory.peak, 1, 6 * GE_MIB);
    close_engine(engine, &job);
}

static void a_job_can_be_held_to_one_device(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, JOB, simulator_start(3));
    job.only_gpu = "SIM-1";
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_usual_pixels(&job);
    assert_int_equal(simulator.device[0].tiles + simulator.device[2].tiles, 0);
    close_engine(engine, &job);
}

static void buffers_stay_within_the_budgets(void **state)
{
    (void)state;
    struct rig_job job;
    struct ge_engine *engine = open_engine(
        &job, JOB "engine.devices=0,0,0;engine.threads=8;engine.memory=8M;engine.device_memory=6M",
        simulator_start(1));
    simulator.device[0].seconds = 0.002;
    assert_int_equal(rig_job_run(&job, engine), 0);
    assert_usual_pixels(&job);
    assert_in_range(simulator.pinned.peak, 1, 8 * GE_MIB * 35 / 100);
    assert_in_range(simulator.device[0].memory.peak, 1, 6 * GE_MIB);
    close_engine(engine, &job);
}

struct runner {
    struct ge_engine *engine;
    struct rig_job job;
    pthread_t thread;
    int status;
};

static void *run_job(void *argument)
{
    struct runner *runner = argument;
    runner->status = rig_job_run(&runner->job, runner->engine);
    return NULL;
}

static void start_job(struct runner *runner, struct ge_engine *engine, const char *settings)
{
    struct ge_error err;
    runner->engine = engine;
    assert_true(rig_job_open(&runner->job, &scene, settings));
    assert_int_equal(ge_thread_start(&runner->thread, "job", run_job, runner, &err), 0);
}

static void finish_job(struct runner *runner, int status)
{
    pthread_join(runner->thread, NULL);
    assert_int_equal(runner->status, status);
    if (!status)
        assert_usual_pixels(&runner->job);
    rig_job_close(&runner->job);
}

static void jobs_share_an_engine(void **state)
{
    (void)state;
    static const char *const engines[] = {"engine.devices=cpu", "engine.memory=48M"};
    static struct runner runners[4];
    for (int i = 0; i < GE_COUNT(engines); i++) {
        struct rig_job first;
        struct ge_engine *engine = open_engine(&first, engines[i], simulator_start(3));
        for (int k = 0; k < GE_COUNT(runners); k++)
            start_job(&runners[k], engine, JOB "log.baseline=sampled;output.quicklook=yes");
        for (int k = 0; k < GE_COUNT(runners); k++)
            finish_job(&runners[k], 0);
        close_engine(engine, &first);
    }
}

static void a_cancel_reaches_running_and_waiting_jobs(void **state)
{
    (void)state;
    static struct runner running, waiting;
    struct rig_job first;
    struct ge_engine *engine = open_engine(&first, "engine.memory=12M", simulator_start(1));
    simulator.device[0].seconds = 0.1;
    start_job(&running, engine, JOB);
    while (!simulator.device[0].tiles)
        ge_sleep(0.001);
    start_job(&waiting, engine, JOB);
    while (!waiting.job.progress.wants_memory && running.job.progress.done < 1)
        ge_sleep(0.001);
    assert_true(waiting.job.progress.wants_memory);
    waiting.job.progress.cancel = true;
    finish_job(&waiting, GE_ERR_CANCELLED);
    running.job.progress.cancel = true;
    finish_job(&running, GE_ERR_CANCELLED);

    simulator.device[0].seconds = 0;
    assert_next_job_gives(engine, 0);
    close_engine(engine, &first);
}

static void an_urgent_job_overtakes_a_running_one(void **state)
{
    (void)state;
    /* In the second, the running job leaves too little for the urgent one to keep its scene. */
    static const char *const engines[] = {"engine.memory=256M", "engine.memory=16M"};
    static struct runner running, waiting, urgent;
    for (int i = 0; i < GE_COUNT(engines); i++) {
        struct rig_job first;
        struct ge_engine *engine = open_engine(&first, engines[i], simulator_start(1));
        simulator.device[0].seconds = 0.03;
        start_job(&running, engine, JOB);
        while (!simulator.device[0].tiles)
            ge_sleep(0.001);
        start_job(&waiting, engine, JOB);
        while (!waiting.job.progress.wants_memory && waiting.job.progress.done == 0)
            ge_sleep(0.001);
        assert_int_equal(waiting.job.progress.wants_memory, i == 1);
        start_job(&urgent, engine, JOB "job.priority=1");
        while (urgent.job.progress.done == 0)
            ge_sleep(0.001);
        simulator.device[0].seconds = 0.002;
        while (urgent.job.progress.done < 0.95)
            ge_sleep(0.001);
        assert_true(running.job.progress.done < 0.95);
        finish_job(&urgent, 0);
        finish_job(&running, 0);
        finish_job(&waiting, 0);
        close_engine(engine, &first);
    }
}

struct slow_group {
    struct ge_thread_pool *pool;
    struct ge_task_group group;
    atomic_int starts, delivered;
    atomic_bool may_end;
    int status;
};

static int count_start(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    ((struct slow_group *)task->group->context)->starts++;
    return 0;
}

static int work_until_told(struct ge_task *task, struct ge_error *err)
{
    const struct slow_group *slow = task->group->context;
    int status = 0;
    while (!slow->may_end && !(status = ge_lane_beat(task->lane, err)))
        ge_sleep(0.001);
    return status;
}

static int count_delivery(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    ((struct slow_group *)task->group->context)->delivered += 1 << task->index;
    return 0;
}

static void *run_slow_group(void *argument)
{
    struct slow_group *slow = argument;
    struct ge_error err;
    slow->status = ge_thread_pool_run(slow->pool, &slow->group, &err);
    return NULL;
}

static void slow_tiles_yield_to_an_urgent_job_and_run_again(void **state)
{
    (void)state;
    static const struct ge_task_ops ops = {count_start, work_until_told, NULL, count_delivery};
    for (int gpus = 0; gpus <= 1; gpus++) {
        struct rig_job job;
        struct ge_engine *engine =
            open_engine(&job, JOB "job.priority=1;engine.threads=1", simulator_start(gpus));
        struct ge_progress progress = {0};
        struct slow_group slow = {
            .pool = engine->thread_pool,
            .group = {.ops = &ops, .context = &slow, .count = 3, .progress = &progress}};
        pthread_t thread;
        assert_int_equal(ge_thread_start(&thread, "slow", run_slow_group, &slow, &job.err), 0);
        while (!progress.beats)
            ge_sleep(0.001);
        assert_int_equal(rig_job_run(&job, engine), 0);
        assert_usual_pixels(&job);
        slow.may_end = true;
        pthread_join(thread, NULL);
        assert_int_equal(slow.status, 0);
        assert_true(slow.starts > 3);
        assert_int_equal(slow.delivered, 1 + 2 + 4);
        close_engine(engine, &job);
    }
}

struct niceness {
    int steps, of_step[3];
};

static int note_niceness(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    struct niceness *seen = task->group->context;
    seen->of_step[seen->steps++] = getpriority(PRIO_PROCESS, 0);
    return 0;
}

static void only_the_readers_of_a_gpu_give_way(void **state)
{
    (void)state;
    static const struct ge_task_ops ops = {note_niceness, note_niceness, NULL, note_niceness};
    int ours = getpriority(PRIO_PROCESS, 0);
    for (int gpus = 0; gpus <= 1; gpus++) {
        struct rig_job job;
        struct ge_engine *engine = open_engine(&job, "", simulator_start(gpus));
        struct ge_progress progress = {0};
        struct niceness seen = {0};
        struct ge_task_group group = {
            .ops = &ops, .context = &seen, .count = 1, .progress = &progress};
        assert_int_equal(ge_thread_pool_run(engine->thread_pool, &group, &job.err), 0);
        assert_int_equal(seen.steps, 3);
        assert_int_equal(seen.of_step[0], gpus ? GE_MIN(ours + 5, 19) : ours);
        assert_int_equal(seen.of_step[1], ours);
        assert_int_equal(seen.of_step[2], ours);
        close_engine(engine, &job);
    }
    assert_int_equal(getpriority(PRIO_PROCESS, 0), ours);
}

static void a_fall_back_says_why(void **state)
{
    (void)state;
    static struct ge_engine_info info;
    struct rig_job job;
    struct ge_engine *engine = open_engine(&job, "", simulator_start(0));
    ge_engine_info(engine, &info);
    assert_true(info.fell_back);
    assert_string_equal(info.devices, "cpu");
    assert_non_null(strstr(info.choice, "no GPU is usable: unplugged"));
    close_engine(engine, &job);

    static const char *const absent[] = {"engine.devices=cuda", "engine.devices=0,1"};
    for (int count = 0; count < GE_COUNT(absent); count++) {
        assert_true(rig_job_open(&job, &scene, absent[count]));
        assert_int_equal(rig_job_run_on(&job, simulator_start(count)), GE_ERR_DEVICE);
        rig_job_close(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_do_not_show),
        cmocka_unit_test(a_slow_device_gets_fewer_tiles),
        cmocka_unit_test(a_failed_device_hands_its_tiles_over),
        cmocka_unit_test(a_job_that_fails_everywhere_retires_no_device),
        cmocka_unit_test(a_setting_error_on_a_device_fails_only_its_job),
        cmocka_unit_test(nothing_runs_after_a_fatal_fault),
        cmocka_unit_test(a_device_short_of_memory_gets_smaller_tiles),
        cmocka_unit_test(the_first_device_is_lost_like_any_other),
        cmocka_unit_test(a_busy_device_limits_only_itself),
        cmocka_unit_test(a_job_can_be_held_to_one_device),
        cmocka_unit_test(buffers_stay_within_the_budgets),
        cmocka_unit_test(jobs_share_an_engine),
        cmocka_unit_test(a_cancel_reaches_running_and_waiting_jobs),
        cmocka_unit_test(an_urgent_job_overtakes_a_running_one),
        cmocka_unit_test(slow_tiles_yield_to_an_urgent_job_and_run_again),
        cmocka_unit_test(only_the_readers_of_a_gpu_give_way),
        cmocka_unit_test(a_fall_back_says_why),
    };
    return cmocka_run_group_tests_name("scheduler", tests, set_up, tear_down);
}
