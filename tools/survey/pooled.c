#include "tools/survey/pooled.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "kernels/step.h"
#include "kernels/survey/survey.h"
#include "scheduler/plan/range.h"

static size_t count_params(const struct ge_step *step)
{
    size_t count = 0;
    while (step->stage->params[count].name)
        count++;
    return count;
}

bool ge_keys_include(const char *keys, const char *key)
{
    return keys && strstr(GE_PATH(" %s ", keys), GE_PATH(" %s ", key));
}

static void warn_if_global(const struct ge_step *step)
{
    bool is_global = false;
    /* A wrapper's reduction shows only deep within a cloud. */
    for (int k = 0; k < step->reductions - (step->wrapper && step->stage->measures_locally); k++)
        is_global |= !step->reduction[k].resolves;
    if (is_global)
        ge_log(GE_LOG_WARNING,
               "%s depends on more of a scene than can be pooled, so overlaps will differ; join "
               "the mosaic before it",
               step->name);
}

int ge_pooled_open(struct ge_pooled *pooled, const struct ge_scene *scene, struct ge_error *err)
{
    struct ge_warnings ignored = {0}; /* they are about the output */
    if (ge_chain_make(&pooled->chain, &pooled->given->recipe, scene, GE_GIB, &ignored, err))
        return ge_error_prefix(err, scene->name);
    pooled->range = calloc((size_t)scene->bands, sizeof *pooled->range);
    pooled->constants = calloc(pooled->chain.constants_end, sizeof(float));
    for (int i = 0; i < pooled->chain.count; i++) {
        const struct ge_step *step = &pooled->chain.step[i];
        warn_if_global(step);
        pooled->resolved[i] = calloc(count_params(step) + 1, sizeof(struct ge_text));
        if (!pooled->resolved[i])
            return ge_fail_memory(err);
    }
    return pooled->range && pooled->constants ? 0 : ge_fail_memory(err);
}

void ge_pooled_close(struct ge_pooled *pooled)
{
    for (int i = 0; i < GE_MAX_STEPS && pooled->resolved[i]; i++) {
        for (size_t k = 0; k < count_params(&pooled->chain.step[i]); k++)
            free(pooled->resolved[i][k].data);
        free(pooled->resolved[i]);
    }
    ge_chain_free(&pooled->chain);
    free(pooled->range_text.data);
    free(pooled->constants);
    free(pooled->range);
}

bool ge_pooled_measures_range(const struct ge_pooled *pooled)
{
    const struct ge_input_settings *input = &pooled->chain.settings->input;
    return input->range.word != GE_RANGE_GIVEN && !ge_range_is_bytes(pooled->chain.scene, input);
}

int ge_pooled_cell(const struct ge_pooled *pooled, int index, int reduction, struct ge_rect whole,
                   int *cell, struct ge_error *err)
{
    *cell = ge_survey_step(whole.w, whole.h);
    if (index == GE_INPUT_LATTICE || pooled->chain.step[index].reduction[reduction].survey)
        return 0;
    const struct ge_step *model = &pooled->chain.step[index];
    const struct ge_band_facts facts = {model->rgb, model->placement};
    struct ge_step step;
    int status = ge_step_plan(&step, model->stage, model->name, model->params, whole, model->bands,
                              &facts, model->table_budget, err);
    *cell = step.reduction[reduction].cell;
    ge_step_free(&step);
    return status;
}

/* One statistic on its way from the sample to a table. */
struct pooled_statistic {
    const struct ge_pooled *pooled;
    int index; /* of the step, or GE_INPUT_LATTICE */
    const struct ge_pooled_sample *sample;
    float *table;
    int reduction;
};

static int count_scenes(void *context, struct ge_census *census, struct ge_error *err)
{
    const struct ge_pooled_sample *sample = ((struct pooled_statistic *)context)->sample;
    return sample->count(sample->context, census, err);
}

static int finish_range(void *context, struct ge_error *err)
{
    const struct pooled_statistic *statistic = context;
    const struct ge_image *sample = &statistic->sample->points;
    size_t size = ge_percentiles_scratch(GE_CPU, sample->rect.w, sample->rect.h, 1);
    void *scratch = aligned_alloc(256, ge_scratch_size(size));
    if (!scratch)
        return ge_fail_memory(err);
    for (int band = 0; band < sample->bands; band++) {
        struct ge_image plane = ge_image_view(sample, sample->rect, band, 1);
        struct ge_bounds ends = ge_range_percentiles(&plane, scratch);
        memcpy(statistic->table + 2 * (size_t)band, &ends, sizeof ends);
    }
    free(scratch);
    return 0;
}

/* Has the stage finish the sample as it would one scene's survey. */
static int finish_step(void *context, struct ge_error *err)
{
    const struct pooled_statistic *statistic = context;
    const struct ge_pooled *pooled = statistic->pooled;
    const struct ge_image *sample = &statistic->sample->points;
    const struct ge_step *step = &pooled->chain.step[statistic->index];
    int which = statistic->reduction;
    struct ge_device cpu;
    struct ge_lane lane;
    if (ge_backend_cpu.open(&cpu, 0, err) || ge_lane_open(&lane, &cpu, err))
        return (int)err->status;
    struct ge_call call = {
        .step = step,
        .lane = &lane,
        .constants = pooled->constants + pooled->chain.constants_at[statistic->index],
        .scratch_size = ge_step_scratch(step, GE_CPU, GE_FINISH, which, sample->rect.w,
                                        sample->rect.h, step->bands),
        .err = err,
    };
    call.scratch = aligned_alloc(256, GE_MAX(call.scratch_size, 256));
    int status = call.scratch
                     ? step->stage->ops[GE_CPU]->finish(&call, which, sample, statistic->table)
                     : ge_fail_memory(err);
    free(call.scratch);
    ge_lane_close(&lane);
    return status;
}

static bool is_flat(void *context, int signal, const float *limits, bool extremes)
{
    const struct pooled_statistic *statistic = context;
    if (statistic->index == GE_INPUT_LATTICE)
        return limits[0] == limits[1];
    const struct ge_step *step = &statistic->pooled->chain.step[statistic->index];
    return step->stage->is_flat && step->stage->is_flat(step, signal, limits, extremes);
}

/* Makes a table of `stride` floats for each signal. free() it also after a failure. */
static int make_table(struct pooled_statistic *statistic, size_t stride, struct ge_error *err)
{
    statistic->table = calloc((size_t)statistic->sample->points.bands * stride, sizeof(float));
    struct ge_survey survey = {
        .lattices = statistic->sample->points,
        .table = statistic->table,
        .stride = stride,
        .context = statistic,
        .count = count_scenes,
        .finish = statistic->index == GE_INPUT_LATTICE ? finish_range : finish_step,
        .is_flat = is_flat,
    };
    return statistic->table ? ge_survey_settle(&survey, err) : ge_fail_memory(err);
}

static int measure_range(struct ge_pooled *pooled, const struct ge_pooled_sample *sample,
                         struct ge_error *err)
{
    struct pooled_statistic statistic = {pooled, GE_INPUT_LATTICE, sample, NULL, 0};
    int status = make_table(&statistic, 2, err);
    for (int band = 0; band < sample->points.bands && !status; band++) {
        const float *ends = statistic.table + 2 * (size_t)band;
        pooled->range[band] = ge_range_between((struct ge_bounds){ends[0], ends[1]});
        if (isnan(ends[0]))
            ge_log(GE_LOG_WARNING,
                   "band %d has no valid sample in these scenes, so its numbers mean nothing",
                   band + 1);
    }
    free(statistic.table);
    return status;
}

static int format_range(struct ge_pooled *pooled, int pairs, struct ge_error *err)
{
    struct ge_level *levels = calloc(2 * (size_t)pairs, sizeof *levels);
    if (!levels)
        return ge_fail_memory(err);
    for (size_t band = 0; band < (size_t)pairs; band++) {
        levels[2 * band].value = pooled->range[band].lo;
        levels[2 * band + 1].value = pooled->range[band].hi;
    }
    struct ge_input_settings input = {.range = {GE_RANGE_GIVEN, pairs, levels}};
    ge_param_format(ge_param_find(ge_section_find("input")->params, "range"), &input,
                    &pooled->range_text);
    free(levels);
    return pooled->range_text.failed ? ge_fail_memory(err) : 0;
}

int ge_pooled_resolve_range(struct ge_pooled *pooled, const struct ge_pooled_sample *sample,
                            struct ge_error *err)
{
    const struct ge_levels *given = &pooled->chain.settings->input.range;
    int bands = pooled->chain.scene->bands;
    ge_range_preset(given, pooled->range, bands);
    if (sample && measure_range(pooled, sample, err))
        return (int)err->status;
    if (given->word == GE_RANGE_SHARED)
        ge_range_share(pooled->range, bands);
    bool per_band = sample && given->word != GE_RANGE_SHARED;
    if (given->word != GE_RANGE_GIVEN && format_range(pooled, per_band ? bands : 1, err))
        return (int)err->status;
    return ge_chain_load(&pooled->chain, pooled->range, pooled->constants, err);
}

int ge_pooled_resolve_step(struct ge_pooled *pooled, int index, int reduction,
                           const struct ge_pooled_sample *sample, struct ge_error *err)
{
    const struct ge_step *step = &pooled->chain.step[index];
    struct pooled_statistic statistic = {pooled, index, sample, NULL, reduction};
    const struct ge_reduction *own = &step->reduction[reduction];
    int status;
    if (own->survey) {
        status = make_table(&statistic, own->table, err);
    } else {
        statistic.table =
            calloc((size_t)(sample->points.bands / own->channels) * own->table, sizeof(float));
        status = statistic.table ? finish_step(&statistic, err) : ge_fail_memory(err);
    }
    const float *tables[GE_MAX_REDUCTIONS] = {0};
    tables[reduction] = statistic.table;
    for (size_t k = 0; k < count_params(step) && !status; k++) {
        struct ge_text *value = &pooled->resolved[index][k];
        if (!value->length && ge_keys_include(own->resolves, step->stage->params[k].name))
            ge_step_format_resolved(step, tables, step->stage->params[k].name, value);
        status = value->failed ? ge_fail_memory(err) : 0;
    }
    free(statistic.table);
    return status;
}
