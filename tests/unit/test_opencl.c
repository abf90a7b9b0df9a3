/* What the OpenCL back end offers to stages. GPUENH_TEST_PLANT=race or stray puts a fault into a
 * kernel, to show that Oclgrind finds it. */
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/build_log.h"
#include "kernels/opencl/choice.h"
#include "kernels/opencl/pieces.h"
#include "kernels/step.h"
#include "tests/support/harness.h"

static struct ge_error err;
static int builds;

static const char source[] =
    "kernel __attribute__((reqd_work_group_size(4, 1, 1)))\n"
    "void reverse(global char *from, long from_at, global char *to, long to_at)\n"
    "{\n"
    "    local int held[4];\n"
    "    const int i = get_local_id(0);\n"
    "    held[i] = ((global int *)(from + from_at))[i];\n"
    "#ifndef race\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "#endif\n"
    "#ifdef stray\n"
    "    ((global int *)(to + to_at))[4 + i] = 0;\n"
    "#endif\n"
    "    ((global int *)(to + to_at))[i] = held[3 - i];\n"
    "}\n"
    "struct piece { int words[5]; };\n"
    "kernel __attribute__((reqd_work_group_size(1, 1, 1))) void idle(struct piece p, int i) {}\n"
    "kernel __attribute__((reqd_work_group_size(32, 16, 1))) void crowded(int unused) {}\n";

static void ok(int status)
{
    if (status)
        fail_msg("%s", err.text);
}

static void write_source(const void *text, struct ge_text *out)
{
    builds++;
    ge_text_printf(out, "%s", (const char *)text);
}

static struct ge_cl_program program_of(const char *text)
{
    const char *plant = getenv("GPUENH_TEST_PLANT");
    struct ge_cl_program program = ge_cl_program_with(NULL, "-D%s", plant ? plant : "sound");
    program.hash = ge_hash(text, strlen(text));
    program.context = text;
    program.write = write_source;
    return program;
}

static int reverse(struct ge_lane *lane, const int *from, int *to)
{
    const struct ge_cl_program program = program_of(source);
    return GE_CL_LAUNCH(lane, &err, &program, "reverse", ge_cl_items(3, 1, 1), GE_CL_POINTER(from),
                        GE_CL_POINTER(to));
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    int status = call->lane->device->backend->copy_image(call->lane, out, in, call->err);
    return status ? status : reverse(call->lane, (int *)in->data, (int *)out->data);
}

static void preparing_builds_what_a_step_launches(void **state)
{
    const struct ge_device *device = harness_lane(state)->device;
    const struct ge_stage stage = {.ops[GE_OPENCL] = &(struct ge_stage_ops){.run = run}};
    const struct ge_step step = {.stage = &stage, .width = 9, .height = 9, .bands = 1};
    assert_int_equal(builds, 0);
    for (int i = 0; i < 2; i++) {
        ok(device->backend->prepare(device, &step, &err));
        assert_int_equal(builds, 1);
    }
}

static void a_kernel_takes_two_places_in_one_buffer(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_backend *backend = lane->device->backend;
    int numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    void *memory;
    ok(backend->alloc(lane->device, sizeof numbers, &memory, &err));
    ok(backend->copy(lane, memory, numbers, sizeof numbers, &err));
    ok(reverse(lane, memory, (int *)memory + 4));
    ok(ge_cl_clear(lane, (int *)memory + 1, 2 * sizeof(int), &err));
    ok(backend->copy(lane, numbers, memory, sizeof numbers, &err));
    ok(backend->wait(lane, &err));
    assert_memory_equal(numbers, ((int[]){1, 0, 0, 4, 4, 3, 2, 1}), sizeof numbers);
    assert_int_equal(reverse(lane, numbers, memory), GE_ERR_DEVICE); /* the host's */
    backend->free(lane->device, memory);
}

static void rows_are_copied_within_a_buffer(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_backend *backend = lane->device->backend;
    for (size_t unit = 1; unit <= 16; unit *= 4) {
        unsigned char bytes[256], want[256];
        void *memory;
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = want[i] = (unsigned char)i;
        for (size_t row = 0; row < 3; row++)
            memcpy(want + (9 + 2 * row) * unit, bytes + 3 * row * unit, unit);
        ok(backend->alloc(lane->device, sizeof bytes, &memory, &err));
        ok(backend->copy(lane, memory, bytes, sizeof bytes, &err));
        ok(backend->copy_rows(lane, (char *)memory + 9 * unit, 2 * unit, memory, 3 * unit, unit, 3,
                              &err));
        ok(backend->copy(lane, bytes, memory, sizeof bytes, &err));
        assert_memory_equal(bytes, want, sizeof bytes);
        backend->free(lane->device, memory);
    }
}

static void kernels_past_the_limits_are_refused(void **state)
{
    const struct ge_cl_program program = program_of(source);
    assert_int_equal(GE_CL_LAUNCH(harness_lane(state), &err, &program, "crowded",
                                  ge_cl_groups(1, 1, 1), GE_CL_INT(0)),
                     GE_ERR_DEVICE);
    assert_non_null(strstr(err.text, "512 items"));
}

static void a_log_is_given_the_files_and_lines(void **state)
{
    (void)state;
    static const char text[] = "one\n#line 7 \"a.h\"\nthree\nfour\n#line 2\nsix";
    static const char *const cases[][2] = {
        {"<kernel>:4:2: error: x\n<kernel>:6:1: note: y", "a.h:8:2: error: x\na.h:2:1: note: y"},
        {"<kernel>:1:5: error: x", "<kernel>:1:5: error: x"},
        {"<kernel>:99:1: error: x", "a.h:2:1: error: x"},
        {"error: b.h:4:2: x", "error: b.h:4:2: x"},
        {"", ""},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct ge_text log = {0};
        ge_cl_add_log(cases[i][0], text, &log);
        assert_string_equal(log.data, cases[i][1]);
        free(log.data);
    }
}

static bool wants_two(void *beats)
{
    return ++*(int *)beats < 2;
}

static void long_work_beats_and_stops_between_its_pieces(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    int beats = 0;
    void *memory;
    ok(lane->device->backend->alloc(lane->device, 32, &memory, &err));
    ge_lane_watch(lane, wants_two, &beats);
    ok(ge_cl_clear(lane, memory, 32, &err));
    ok(ge_cl_pace(lane, &err));
    ok(ge_cl_clear(lane, memory, 32, &err));
    assert_int_equal(ge_cl_pace(lane, &err), GE_ERR_CANCELLED);
    ok(lane->device->backend->wait(lane, &err));
    ge_lane_watch(lane, NULL, NULL);
    lane->device->backend->free(lane->device, memory);
}

static void work_that_was_waited_for_has_a_time(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_backend *backend = lane->device->backend;
    void *memory;
    ok(backend->alloc(lane->device, GE_MIB, &memory, &err));
    ok(backend->mark(lane, 0, &err));
    ok(ge_cl_clear(lane, memory, GE_MIB, &err));
    ok(backend->wait(lane, &err));
    ok(backend->mark(lane, 1, &err));
    ok(backend->mark(lane, 2, &err));
    ok(backend->wait(lane, &err));
    assert_true(backend->elapsed(lane, 0, 1) > 0);
    assert_true(backend->elapsed(lane, 1, 2) == 0);
    backend->free(lane->device, memory);
}

static void a_cpu_gets_shorter_pieces_than_a_gpu(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const struct ge_cl_program program = program_of(source);
    const struct ge_cl_work work = {
        &program, "idle", {0, 0, 1, 10}, 1, 1, 1, .cost = 1e8 * lane->device->multiprocessors};
    struct ge_cl_pacer pacer = {.call = &(struct ge_call){.lane = lane, .err = &err}};
    ge_lane_watch(lane, wants_two, &(int){0});
    assert_int_equal(GE_CL_LAUNCH_PIECES(&pacer, &work, GE_CL_INT(0)),
                     ge_cl_is_gpu(lane->device->ordinal) ? 0 : GE_ERR_CANCELLED);
    ok(lane->device->backend->wait(lane, &err));
    ge_lane_watch(lane, NULL, NULL);
}

static void a_fault_comes_back_and_stays(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    const int fault = 7;
    for (int again = 0; again < 2; again++) {
        void *heartbeat;
        ok(ge_cl_heartbeat(lane, &heartbeat, &err));
        ok(lane->device->backend->copy(lane,
                                       (char *)heartbeat + offsetof(struct ge_heartbeat, fault),
                                       &fault, again ? 0 : sizeof fault, &err));
        ok(lane->device->backend->wait(lane, &err));
        assert_int_equal(lane->heartbeat->fault, fault);
    }
    ge_lane_watch(lane, NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OPENCL_TEST(preparing_builds_what_a_step_launches),
        OPENCL_TEST(a_kernel_takes_two_places_in_one_buffer),
        OPENCL_TEST(rows_are_copied_within_a_buffer),
        OPENCL_TEST(kernels_past_the_limits_are_refused),
        OPENCL_TEST(a_log_is_given_the_files_and_lines),
        OPENCL_TEST(long_work_beats_and_stops_between_its_pieces),
        OPENCL_TEST(work_that_was_waited_for_has_a_time),
        OPENCL_TEST(a_cpu_gets_shorter_pieces_than_a_gpu),
        OPENCL_TEST(a_fault_comes_back_and_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
