/* The kernels for uncounted pixels give the CPU's result on the other back ends. What that result
 * should be is checked in tests/e2e/test_uncounted.py. */
#include "base/sample.h"
#include "kernels/runner.h"
#include "kernels/uncounted/uncounted.h"
#include "tests/support/harness.h"

enum { MASK = 2, BANDS };

static int plan(struct ge_step *step, struct ge_error *err)
{
    (void)err;
    step->joint = true;
    ge_uncounted_plan(step);
    return 0;
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    ge_uncounted_load(step, constants);
    return 0;
}

/* Swaps the first two bands, which leaves a line to fit and needs no kernel of its own. */
static int swap(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    int status = 0;
    for (int band = 0; band < BANDS && !status; band++) {
        const struct ge_image from = ge_image_view(in, out->rect, band == MASK ? band : !band, 1);
        const struct ge_image to = ge_image_view(out, out->rect, band, 1);
        status = call->lane->device->backend->copy_image(call->lane, &to, &from, call->err);
    }
    return status;
}

static const struct ge_stage_ops swap_ops = {.run = swap};
static const struct ge_stage stage = {.name = "swap",
                                      .measures_locally = true,
                                      .plan = plan,
                                      .load = load,
                                      .ops = {&swap_ops, &swap_ops, &swap_ops}};

/* The runner knows of no masks, so the last band stands for one. */
static int masked_gather(const struct ge_call *given, int which, const struct ge_image *in,
                         struct ge_rect tile, const struct ge_image *part)
{
    struct ge_call call = *given;
    call.mask = ge_image_view(in, in->rect, MASK, 1);
    return call.step->wrapper->gather(&call, which, in, tile, part);
}

static int masked_run(const struct ge_call *given, const struct ge_image *in,
                      const struct ge_image *out)
{
    struct ge_call call = *given;
    call.mask = ge_image_view(in, in->rect, MASK, 1);
    return call.step->wrapper->run(&call, in, out);
}

static struct ge_image image_of(struct ge_rect rect)
{
    return ge_image_over(test_calloc(1, ge_image_bytes(rect.w, rect.h, BANDS)), rect, BANDS);
}

static struct ge_image enhanced(struct ge_lane *lane, const struct ge_image *in, int tile)
{
    static const struct ge_range range[BANDS] = {{0, 100}, {0, 300}, {0, 2}};
    const struct ge_runner_setup setup = {&stage, "",    in->rect.w,         in->rect.h,
                                          BANDS,  range, .tile_width = tile, .tile_height = tile};
    const struct ge_image out = image_of(in->rect);
    struct ge_runner runner;
    struct ge_error err = {0};
    if (ge_runner_open(&runner, lane, &setup, &err))
        fail_msg("%s", err.text);
    const struct ge_stage_ops ops = {NULL, masked_gather, runner.step.wrapper->finish, masked_run};
    runner.ops = &ops;
    if (ge_runner_upload(&runner, in, &err) || ge_runner_run(&runner, &err) ||
        ge_runner_download(&runner, &out, &err))
        fail_msg("%s", err.text);
    ge_runner_close(&runner);
    return out;
}

/* The cloud is wide enough for the scene's line to take over, and crosses the edge of a tile. */
static void cloud_is_filled_as_on_the_cpu(void **state)
{
    struct ge_lane *lane = harness_lane(state), *cpu = harness_lane(&(void *){harness_kinds});
    const struct ge_rect rect = {0, 0, harness_is_simulated() ? 19 : 301,
                                 harness_is_simulated() ? 5 : 27};
    const struct ge_image in = image_of(rect);
    for (int i = 0; i < ge_rect_area(rect); i++) {
        const int x = i % rect.w, y = i / rect.w, ground = x / 5 + i * 7 % 23;
        float *pixel = ge_image_at(&in, 0, x, y);
        pixel[0] = i % 29 ? (float)ground : NAN;
        pixel[in.plane] = 2 * pixel[0] + (float)(x * x % 17 + (x >> 2));
        pixel[MASK * in.plane] = x + y > rect.w / 3 && x < rect.w - 4 ? GE_UNCOUNTED : 1;
    }
    const struct ge_image want = enhanced(cpu, &in, 0), got = enhanced(lane, &in, GE_MAX_CELL);
    for (int i = 0; i < MASK * ge_rect_area(rect); i++) {
        const int x = i % rect.w, y = i / rect.w % rect.h, band = i / rect.w / rect.h;
        const float result = *ge_image_at(&got, band, x, y);
        if (isnan(*ge_image_at(&in, band, x, y)))
            assert_true(isnan(result));
        else
            assert_true(fabsf(result - *ge_image_at(&want, band, x, y)) < 1e-3F);
    }
    test_free(in.data), test_free(want.data), test_free(got.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {HARNESS_TEST(cloud_is_filled_as_on_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
