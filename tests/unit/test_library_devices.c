/* What only arrays on GPUs have: streams, a device of their own, and no trip to the host. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "tests/emulator/totals.h"
#include "tests/support/arrays.h"

static struct test_array ramps(int height, int width, const struct ge_device *gpu)
{
    struct test_array array = array_new(NULL, (int64_t[]){1, height, width}, sizeof(float));
    for (int64_t i = 0; i < array_count(&array); i++)
        ((float *)array.memory)[i] = (float)(100 + i * i % 977 + i % 13);
    array_send(&array, gpu);
    return array;
}

static void the_job_follows_the_callers_stream(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_device *gpu = lane->device;
    struct ge_error err;
    struct test_array input = ramps(32, 32, gpu);
    gpuenh_engine *engine = library_engine("[engine]\ndevices = 0");
    gpuenh_job *job = library_job(engine, "job.pipeline=none");
    library_give_input(job, &input, "float32");
    struct test_array output = library_give_output(job, NULL, gpu);

    void *later;
    assert_int_equal(gpu->backend->alloc_pinned(gpu, input.bytes, &later, &err), 0);
    memset(later, 0x41, input.bytes);
    assert_int_equal(gpu->backend->copy(lane, input.copy, later, input.bytes, &err), 0);
    CALL(gpuenh_job_start(job, lane->stream));
    CALL(gpuenh_job_wait(job, -1));
    array_fetch(&output);
    assert_memory_equal(output.memory, later, input.bytes);
    gpu->backend->free_pinned(gpu, later, input.bytes);
    gpuenh_job_free(job);
    gpuenh_engine_close(engine);
    array_free(&input);
    array_free(&output);
}

static void memory_must_be_where_it_is_said_to_be(void **state)
{
    struct test_array input = ramps(8, 8, harness_lane(state)->device);
    gpuenh_engine *engine = library_engine("[engine]\ndevices = 0");
    gpuenh_job *job = library_job(engine, "");
    REFUSED(gpuenh_job_input_array(job, input.memory, "float32", input.shape, NULL, 0), 64,
            "said to be on GPU 0, but is on the host");
    REFUSED(gpuenh_job_input_array(job, input.copy, "float32", input.shape, NULL, GPUENH_HOST), 64,
            "said to be on the host, but is on GPU 0");
    REFUSED(gpuenh_job_input_array(job, input.copy, "float32", input.shape,
                                   (int64_t[]){0, INT64_C(1) << 40, 4}, 0),
            64, "outside its memory");
    REFUSED(gpuenh_job_input_array(job, input.copy, "float32", input.shape, NULL, 99), 69,
            "devices = 99");
    library_give_input(job, &input, "float32");
    REFUSED(gpuenh_job_input_mask(job, (uint8_t *)input.memory, NULL), 64, "input mask is said");
    gpuenh_job_free(job);
    gpuenh_engine_close(engine);
    array_free(&input);
}

#ifdef GE_EMULATED
static gpuenh_job *job_between(gpuenh_engine *engine, const char *settings,
                               const struct test_array *input, const struct test_array *output)
{
    gpuenh_job *job = library_job(engine, settings);
    library_give_input(job, input, "float32");
    CALL(gpuenh_job_output_array(job, array_data(output), NULL, array_device(output)));
    return job;
}

static void a_call_moves_no_pixels_and_allocates_nothing(void **state)
{
    const struct ge_device *gpu = harness_lane(state)->device;
    struct test_array input = ramps(256, 256, gpu), output = ramps(256, 256, gpu);
    gpuenh_engine *engine = library_engine("[engine]\ndevices = 0");
    struct emulated_totals before, after;
    for (int round = 0; round < 2; round++) {
        before = emulated_count();
        gpuenh_job *job = job_between(engine, "", &input, &output);
        CALL(library_run(job));
        gpuenh_job_free(job);
        after = emulated_count();
    }
    assert_in_range(after.launches - before.launches, 1, 11);
    assert_in_range(after.copies - before.copies, 0, 3);
    assert_in_range(after.copied_bytes - before.copied_bytes, 0, 2048);
    assert_in_range(after.waits - before.waits, 1, 4);
    assert_int_equal(after.allocations, before.allocations);
    gpuenh_engine_close(engine);
    array_free(&input);
    array_free(&output);
}

/* What a job asks of the GPU. Takes over the input. */
static struct emulated_totals cost_of(gpuenh_engine *engine, const char *settings,
                                      struct test_array *input, const struct ge_device *gpu)
{
    struct test_array output = array_new(NULL, input->shape, sizeof(float));
    array_send(input, gpu);
    array_send(&output, gpu);
    gpuenh_job *job = job_between(engine, settings, input, &output);
    struct emulated_totals before = emulated_count();
    CALL(library_run(job));
    struct emulated_totals after = emulated_count();
    gpuenh_job_free(job);
    array_free(input);
    array_free(&output);
    return (struct emulated_totals){.copied_bytes = after.copied_bytes - before.copied_bytes,
                                    .waits = after.waits - before.waits};
}

/* Each square that comes to the host takes a wait, and there are 16. */
static void only_squares_that_matter_are_fetched(void **state)
{
    const struct ge_device *gpu = harness_lane(state)->device;
    gpuenh_engine *engine = library_engine("[engine]\ndevices = 0");
    for (int kind = 0; kind < 3; kind++) {
        struct test_array input = ramps(68, 4096, NULL);
        for (int64_t i = 0; kind && i < array_count(&input); i++)
            if (i % 4096 / 16 != 20)
                ((float *)input.memory)[i] = kind == 1 ? NAN : 7;
            else if (kind == 2 && i > 4096)
                ((float *)input.memory)[i] = 7;
        struct emulated_totals cost = cost_of(engine, "", &input, gpu);
        assert_in_range(cost.waits, 1, 9);
        assert_true(kind == 1 || cost.copied_bytes < 2048);
    }
    gpuenh_engine_close(engine);
}

static int64_t tiles_of(gpuenh_job *job, size_t worker)
{
    json_t *report = json_loads(gpuenh_job_report(job), 0, NULL);
    int64_t tiles =
        json_integer_value(json_array_get(json_object_get(report, "tiles_per_worker"), worker));
    json_decref(report);
    return tiles;
}

static void a_job_keeps_to_its_arrays_gpu(void **state)
{
    struct ge_lane *first = harness_lane(state);
    struct ge_device second;
    struct ge_error err;
    setenv("GPUENH_EMULATE_DEVICES", "2", 1);
    gpuenh_engine *engine = library_engine("[engine]\ntile = 256\n[output]\nblock = 256\n");
    assert_int_equal(ge_backend_cuda()->open(&second, 1, &err), 0);
    struct test_array input = ramps(8, 1024, &second), output = ramps(8, 1024, &second),
                      on_host = ramps(8, 1024, NULL), on_first = ramps(8, 1024, first->device);
    const struct test_array *const pairs[][2] = {
        {&input, &output}, {&on_host, &output}, {&input, &on_host}};
    for (int i = 0; i < GE_COUNT(pairs); i++) {
        gpuenh_job *job = job_between(engine, "job.pipeline=stretch", pairs[i][0], pairs[i][1]);
        REFUSED(gpuenh_job_start(job, first->stream), 64, "the stream is not one of the arrays'");
        CALL(library_run(job));
        assert_true(tiles_of(job, 0) == 0 && tiles_of(job, 1) >= 4);
        gpuenh_job_free(job);
    }
    gpuenh_job *job = library_job(engine, "");
    library_give_input(job, &input, "float32");
    REFUSED(gpuenh_job_output_array(job, on_first.copy, NULL, 1), 64, "but is on GPU 0");
    REFUSED(gpuenh_job_output_array(job, on_first.copy, NULL, 0), 64, "keep them on one");
    gpuenh_job_free(job);
    gpuenh_engine_close(engine);
    for (struct test_array **each =
             (struct test_array *[]){&input, &output, &on_host, &on_first, NULL};
         *each; each++)
        array_free(*each);
    unsetenv("GPUENH_EMULATE_DEVICES");
}

/* Whichever launch fails, the call does, and the next is right. */
static void the_engine_outlasts_a_failed_launch(void **state)
{
    const struct ge_device *gpu = harness_lane(state)->device;
    struct test_array input = ramps(16, 30, gpu), output = ramps(16, 30, gpu);
    float wanted[16 * 30];
    for (int launch = 0, code = 69; code || launch == 1; launch++) {
        char fault[32];
        snprintf(fault, sizeof fault, "0:%d:once", launch ? launch : 1000);
        setenv("GPUENH_EMULATE_FAULT", fault, 1);
        gpuenh_engine *engine = library_engine("[engine]\ndevices = 0\nthreads = 1");
        for (int again = 0; again < 2; again++) {
            gpuenh_job *job = job_between(engine, "", &input, &output);
            int got = library_run(job);
            assert_true(got == 0 || (got == 69 && !again));
            code = again ? code : got;
            gpuenh_job_free(job);
            if (!code)
                break;
        }
        array_fetch(&output);
        if (!launch)
            memcpy(wanted, output.memory, sizeof wanted);
        assert_memory_equal(output.memory, wanted, sizeof wanted);
        assert_true(code || !launch || launch > 10);
        gpuenh_engine_close(engine);
    }
    unsetenv("GPUENH_EMULATE_FAULT");
    array_free(&input);
    array_free(&output);
}
#endif

#define CUDA_TEST(test) HARNESS_TEST_ON(test, "CUDA", GE_CUDA)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(the_job_follows_the_callers_stream),
        CUDA_TEST(memory_must_be_where_it_is_said_to_be),
#ifdef GE_EMULATED
        CUDA_TEST(a_call_moves_no_pixels_and_allocates_nothing),
        CUDA_TEST(only_squares_that_matter_are_fetched),
        CUDA_TEST(a_job_keeps_to_its_arrays_gpu),
        CUDA_TEST(the_engine_outlasts_a_failed_launch),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
