#include "kernels/step.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/survey/survey.h"

int ge_step_plan(struct ge_step *step, const struct ge_stage *stage, const char *name,
                 const void *params, struct ge_rect scene, int bands,
                 const struct ge_band_facts *facts, size_t table_budget, struct ge_error *err)
{
    *step = (struct ge_step){
        .stage = stage,
        .name = name,
        .params = malloc(stage->params_size + 1),
        .width = scene.w,
        .height = scene.h,
        .bands = bands,
        .rgb = facts ? facts->rgb : NULL,
        .placement = facts ? facts->placement : NULL,
        .table_budget = table_budget,
        .state = calloc(1, stage->state_size + 1),
        .signals = 1,
        .out_bands = bands,
    };
    if (!step->params || !step->state)
        return ge_fail_memory(err);
    memcpy(step->params, params, stage->params_size);
    int status = stage->plan(step, err);
    if (status)
        return status;
    /* Keeps the edges of every image at multiples of four. */
    step->halo = GE_ROUND_UP(step->halo, 4);
    for (int i = 0; i < step->reductions; i++)
        step->reduction[i].halo = GE_ROUND_UP(step->reduction[i].halo, 4);
    step->out_range = calloc((size_t)step->out_bands, sizeof *step->out_range);
    return step->out_range ? 0 : ge_fail_memory(err);
}

int ge_step_load(struct ge_step *step, const struct ge_range *range, float *constants,
                 struct ge_error *err)
{
    step->range = range;
    for (int band = 0; band < step->out_bands; band++)
        step->out_range[band] = range[GE_MIN(band, step->bands - 1)];
    return step->stage->load ? step->stage->load(step, constants, err) : 0;
}

int ge_step_prepare(const struct ge_step *step, const struct ge_device *device,
                    struct ge_error *err)
{
    return step->stage->prepare ? step->stage->prepare(step, device, err) : 0;
}

bool ge_step_format_resolved(const struct ge_step *step, const float *const *tables,
                             const char *key, struct ge_text *out)
{
    bool is_choice = ge_param_find(step->stage->params, key)->type == GE_PARAM_CHOICE;
    int entries = !is_choice && ge_step_signals(step, step->bands) > 1 ? step->bands : 1;
    for (int band = 0; band < entries; band++) {
        if (band)
            ge_text_printf(out, ", ");
        if (!step->stage->resolved || !step->stage->resolved(step, tables, key, band, out))
            return false;
    }
    return true;
}

void ge_step_free(struct ge_step *step)
{
    free(step->params);
    free(step->state);
    free(step->out_range);
    *step = (struct ge_step){0};
}

size_t ge_step_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                       int which, int width, int height, int bands)
{
    const struct ge_stage_ops *ops = ge_step_ops(step, kind);
    size_t bytes = ops->scratch ? ops->scratch(step, kind, phase, which, width, height, bands) : 0;
    if (phase == GE_FINISH && step->reduction[which].percents.pairs) {
        const struct ge_reduction *survey = &step->reduction[which];
        int planes = ge_step_signals(step, bands) * survey->channels * survey->percents.pairs;
        bytes = GE_MAX(bytes, ge_percentiles_scratch(kind, width, height, planes));
    }
    return ge_scratch_size(bytes);
}
