/* An engine in a host's process: its memory, and the host's CUDA context. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/guest.h"
#include "base/library.h"
#include "base/system.h"
#include "scheduler/guest.h"
#include "scheduler/run/active_job.h"
#include "tests/support/harness.h"
#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define JOB "job.pipeline=wallis;output.format=gtiff;engine.threads=2;log.baseline=off;"

static struct rig_scene scene = {300, 300, 1, RIG_TILES, ""};

static int set_up(void **state)
{
    (void)state;
    return rig_scene_write(&scene) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    rig_scene_remove(&scene);
    return 0;
}

static struct ge_engine *open_guest(const struct ge_backend *gpus, const char *settings)
{
    struct rig_job job;
    struct ge_engine *engine;
    assert_true(rig_job_open(&job, &scene, settings));
    GE_GUEST_SCOPE;
    assert_int_equal(ge_engine_open_on(&engine, &job.recipe.settings.engine, gpus, &job.err), 0);
    rig_job_close(&job);
    return engine;
}

static void run(struct ge_engine *engine)
{
    struct rig_job job;
    assert_true(rig_job_open(&job, &scene, JOB "engine.decode=device"));
    assert_int_equal(rig_job_run(&job, engine), 0);
    rig_job_close(&job);
}

static size_t held(struct ge_engine *engine)
{
    return simulator.device[0].memory.now + simulator.pinned.now +
           ge_buffer_pool_held(&engine->job_buffers);
}

static void keeps_memory_while_in_use_and_gives_it_back_when_idle(void **state)
{
    (void)state;
    struct ge_engine *engine = open_guest(simulator_start(1), JOB);
    assert_in_range(held(engine), 0, GE_KIB);
    ge_guest_engine_begin_job(engine->guest); /* so that no pause counts as idleness */
    run(engine);
    assert_true(simulator.device[0].memory.now >= 64 * GE_KIB);
    assert_true(simulator.pinned.now >= 64 * GE_KIB);
    ge_guest_engine_end_job(engine->guest, 0);
    for (double end = ge_now() + 120; held(engine) > GE_KIB; ge_sleep(0.02))
        assert_true(ge_now() < end);
    run(engine);
    ge_engine_close(engine);
    assert_int_equal(simulator.device[0].memory.now + simulator.pinned.now, 0);
}

static size_t budget_with(struct ge_engine *engine, size_t free_memory)
{
    simulator.device[0].free_memory = free_memory;
    ge_guest_engine_begin_job(engine->guest);
    size_t budget = ge_engine_budget(engine).device_memory;
    ge_guest_engine_end_job(engine->guest, GE_ERR_DEVICE_MEMORY);
    return budget;
}

static void the_budget_follows_what_is_free(void **state)
{
    (void)state;
    const struct ge_backend *gpus = simulator_start(1);
    simulator.device[0].free_memory = GE_KIB;
    struct ge_engine *engine = open_guest(gpus, JOB);
    assert_int_equal(budget_with(engine, 1000 * GE_MIB), 800 * GE_MIB);
    assert_int_equal(budget_with(engine, 500 * GE_MIB), 400 * GE_MIB);
    run(engine);
    ge_engine_close(engine);

    engine = open_guest(simulator_start(1), JOB "engine.device_memory=1G");
    assert_int_equal(budget_with(engine, 2 * GE_GIB), GE_GIB);
    assert_int_equal(budget_with(engine, 500 * GE_MIB), 500 * GE_MIB);
    ge_engine_close(engine);
}

#ifdef GE_EMULATED
int cuCtxGetCurrent(void **context);
#endif

static void *current_context(void)
{
    void *context = NULL;
    int (*get)(void **context) = NULL;
#ifdef GE_EMULATED
    get = cuCtxGetCurrent;
#else
    ge_load_library(GE_WORDS("libcuda.so.1"), (struct ge_symbol[]){{"cuCtxGetCurrent", &get}, {0}},
                    NULL);
#endif
    assert_true(get && get(&context) == 0);
    return context;
}

/* The last, which is not the one that a new thread would get. */
static struct ge_device open_last_gpu(void)
{
    const struct ge_backend *cuda = ge_backend_cuda();
    struct ge_device gpu;
    struct ge_error err;
    setenv("GPUENH_EMULATE_DEVICES", "2", true);
    int count = cuda ? cuda->count(&err) : 0;
    if (!count) {
        assert_null(getenv("GPUENH_REQUIRE_GPU"));
        skip();
        abort();
    }
    GE_GUEST_SCOPE;
    assert_int_equal(cuda->open(&gpu, count - 1, &err), 0);
    return gpu;
}

static void a_thread_gets_its_context_back(void **state)
{
    (void)state;
    struct ge_device last = open_last_gpu(), first = last;
    struct ge_error err;
    assert_null(current_context());
    assert_int_equal(last.backend->use(&last, &err), 0);
    void *context = current_context();
    assert_non_null(context);
    first.ordinal = 0;
    {
        GE_GUEST_SCOPE;
        assert_int_equal(first.backend->use(&first, &err), 0);
    }
    assert_ptr_equal(current_context(), context);
}

static void cuda_refuses_a_forked_child(void **state)
{
    (void)state;
    const struct ge_backend *cuda = open_last_gpu().backend;
    struct ge_error err;
    int outcome = -1;
    pid_t child = fork();
    if (!child)
        _exit(cuda->count(&err) || !strstr(err.text, "spawn"));
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
    assert_true(cuda->count(&err) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_memory_while_in_use_and_gives_it_back_when_idle),
        cmocka_unit_test(the_budget_follows_what_is_free),
        cmocka_unit_test(a_thread_gets_its_context_back),
        cmocka_unit_test(cuda_refuses_a_forked_child),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
