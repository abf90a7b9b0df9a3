#include "kernels/nlm/pilot.h"

#include <stdlib.h>

int ge_pilot_plan(struct ge_pilot *pilot, struct ge_step *outer, int planes, int patch_radius,
                  int search_radius, double h, struct ge_error *err)
{
    *pilot = (struct ge_pilot){
        .step = {.stage = &ge_stage_nlm,
                 .name = outer->name,
                 .params = &pilot->params,
                 .width = outer->width,
                 .height = outer->height,
                 .bands = planes},
        .params = {.patch_radius = patch_radius,
                   .search_radius = search_radius,
                   .h = {GE_NLM_LEVEL, 1, &pilot->h},
                   .strength = 1},
        .h = {.value = h},
        .at = outer->constants,
    };
    int status = ge_stage_nlm.plan(&pilot->step, err);
    outer->constants += pilot->step.constants;
    return status;
}

int ge_pilot_load(const struct ge_pilot *pilot, float *constants, struct ge_error *err)
{
    struct ge_step step = pilot->step;
    struct ge_range *units = malloc(sizeof *units * (size_t)step.bands);
    if (!units)
        return ge_fail_memory(err);
    for (int plane = 0; plane < step.bands; plane++)
        units[plane] = (struct ge_range){0, 1};
    step.range = units;
    int status = ge_stage_nlm.load(&step, constants + pilot->at, err);
    free(units);
    return status;
}

int ge_pilot_run(const struct ge_pilot *pilot, const struct ge_call *call,
                 const struct ge_image *in, const struct ge_image *out)
{
    const struct ge_call inner = {
        .step = &pilot->step,
        .lane = call->lane,
        .constants = call->constants + pilot->at,
        .scratch = call->scratch,
        .scratch_size = call->scratch_size,
        .err = call->err,
    };
    return ge_stage_nlm.ops[call->lane->device->backend->kind]->run(&inner, in, out);
}
