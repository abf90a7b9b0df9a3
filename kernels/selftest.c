#include "kernels/selftest.h"

#include <stdlib.h>

#include "base/system.h"
#include "base/text.h"
#include "config/config.h"
#include "kernels/runner.h"

#define SIDE 64
#define SECONDS 0.25

static int run_stage(struct ge_lane *lane, const struct ge_stage *stage, const void *params,
                     const struct ge_image *scene, struct ge_error *err)
{
    static const struct ge_range range[] = {{0, 255}, {0, 255}};
    struct ge_runner_setup setup = {.stage = stage,
                                    .params = params,
                                    .width = SIDE,
                                    .height = SIDE,
                                    .bands = 1 + stage->needs_last_band,
                                    .range = range};
    const struct ge_image in = ge_image_view(scene, scene->rect, 0, setup.bands);
    struct ge_runner runner;
    bool failed = ge_runner_open(&runner, lane, &setup, err) ||
                  ge_runner_upload(&runner, &in, err) || ge_runner_run(&runner, err) ||
                  lane->device->backend->wait(lane, err);
    ge_runner_close(&runner);
    return failed ? (int)err->status : 0;
}

static int run_with_defaults(struct ge_lane *lane, const struct ge_stage *stage,
                             const struct ge_image *scene, struct ge_error *err)
{
    struct ge_config *empty = ge_config_new(NULL);
    void *params = calloc(1, stage->params_size);
    int status = empty && params ? ge_config_bind(empty, stage->name, stage->params, params, err)
                                 : ge_fail_memory(err);
    if (!status)
        status = run_stage(lane, stage, params, scene, err);
    free(params);
    ge_config_free(empty);
    return status;
}

int ge_self_test(const struct ge_device *device, struct ge_error *err)
{
    float noise[2 * SIDE * SIDE];
    for (int i = 0; i < GE_COUNT(noise); i++)
        noise[i] = (float)(ge_hash_mix((uint64_t)i) % 256);
    struct ge_image scene = {noise, {0, 0, SIDE, SIDE}, 2, SIDE, GE_COUNT(noise) / 2};
    struct ge_lane lane;
    if (device->backend->use(device, err) || ge_lane_open(&lane, device, err))
        return (int)err->status;
    int status = 0;
    for (double end = ge_now() + SECONDS; !status && ge_now() < end;)
        for (const struct ge_stage *const *stage = ge_stages; *stage && !status; stage++)
            if ((*stage)->ops[device->backend->kind])
                status = run_with_defaults(&lane, *stage, &scene, err);
    ge_lane_close(&lane);
    return status;
}
