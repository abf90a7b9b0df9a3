/* The runner's order of calls, and that the harness's guards catch what they are there for. */
#include <string.h>

#include "kernels/runner.h"
#include "tests/support/guard.h"
#include "tests/support/harness.h"

enum { WIDTH = 600, HEIGHT = 258, BANDS = 3, HALO = 8 };

enum fault { NONE, PAST_THE_ROW, ABOVE_THE_OUTPUT, PAST_THE_SCRATCH, INTO_THE_INPUT };

static int plan(struct ge_step *step, struct ge_error *err)
{
    (void)err;
    step->halo = HALO;
    step->reductions = 1;
    step->reduction[0] = (struct ge_reduction){.cell = 100, .channels = 1, .table = 4};
    return 0;
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)kind, (void)step, (void)phase, (void)which, (void)width, (void)height, (void)bands;
    return 256;
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    (void)which, (void)tile;
    return ge_backend_cpu.sample(call->lane, in, 100, 1, part, call->err);
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    (void)call, (void)which;
    for (int band = 0; band < summary->bands; band++, table += 4) {
        table[0] = 0;
        for (int i = 0; i < ge_rect_area(summary->rect); i++)
            table[0] += *ge_image_at(summary, band, i % summary->rect.w, i / summary->rect.w);
    }
    return 0;
}

/* Puts out the sum of every hundredth sample of the band, and then commits the step's fault. */
static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_rect rect = out->rect;
    struct ge_rect seen =
        ge_rect_clip(ge_rect_grow(rect, HALO), (struct ge_rect){0, 0, WIDTH, HEIGHT});
    assert_memory_equal(&in->rect, &seen, sizeof seen);
    for (int band = 0; band < out->bands; band++)
        for (int i = 0; i < ge_rect_area(rect); i++)
            *ge_image_at(out, band, rect.x + i % rect.w, rect.y + i / rect.w) =
                call->table[0][4 * (size_t)band];
    float *const victim[] = {NULL, out->data + rect.w, out->data - out->pitch,
                             (float *)(call->scratch + call->scratch_size), in->data};
    enum fault fault = *(const enum fault *)call->step->params;
    if (fault != NONE)
        *victim[fault] = -1;
    return 0;
}

static const struct ge_stage_ops ops = {scratch, gather, finish, run};
static const struct ge_stage stage = {
    .name = "sum", .params_size = sizeof(enum fault), .plan = plan, .ops = {&ops}};

static void open_runner(struct ge_runner *runner, enum fault fault)
{
    static const struct ge_range range[BANDS] = {{0, 1}, {0, 1}, {0, 1}};
    struct ge_runner_setup setup = {&stage, &fault, WIDTH, HEIGHT, BANDS,      range,
                                    0,      256,    256,   2,      .rgb = NULL};
    struct ge_error err;
    void *kind = &harness_kinds[GE_CPU];
    assert_int_equal(ge_runner_open(runner, harness_lane(&kind), &setup, &err), 0);
    for (int band = 0; band < BANDS; band++)
        for (int i = 0; i < WIDTH * HEIGHT; i++)
            *ge_image_at(&runner->in, band, i % WIDTH, i / WIDTH) = (float)(band + i % WIDTH);
}

static void runs_every_tile_and_band(void **state)
{
    (void)state;
    struct ge_runner runner;
    struct ge_error err;
    open_runner(&runner, NONE);
    assert_int_equal(ge_runner_run(&runner, &err), 0);
    for (int band = 0; band < BANDS; band++)
        for (int i = 0; i < WIDTH * HEIGHT; i++)
            assert_true(*ge_image_at(&runner.out, band, i % WIDTH, i / WIDTH) ==
                        (float)(18 * band + 3 * 1500));
    ge_runner_close(&runner);
}

static void guards_name_the_fault(void **state)
{
    (void)state;
    static const char *const complaint[] = {"", "outside its output", "outside its output",
                                            "outside its scratch", "to its input"};
    for (int fault = NONE; fault <= INTO_THE_INPUT; fault++) {
        struct ge_runner runner;
        struct ge_error err = {0};
        open_runner(&runner, (enum fault)fault);
        runner.ops = &guard_ops;
        assert_int_equal(ge_runner_run(&runner, &err), fault == NONE ? 0 : GE_ERR_DEVICE);
        assert_non_null(strstr(err.text, complaint[fault]));
        ge_runner_close(&runner);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_every_tile_and_band),
        cmocka_unit_test(guards_name_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
