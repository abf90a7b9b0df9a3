#include "tools/survey/pooled.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernels/step.h"
#include "kernels/survey/survey.h"
#include "scheduler/range.h"

static void find_survey(struct ge_pooled *pooled, int index)
{
    const struct ge_step *step = &pooled->chain.step[index];
    struct ge_settled *settled = &pooled->step[index];
    bool is_global = false;
    for (int k = 0; k < step->reductions; k++) {
        if (step->reduction[k].settles)
            *settled = (struct ge_settled){.key = step->reduction[k].settles, .reduction = k};
        else
            is_global = true;
    }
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
    for (int i = 0; i < pooled->chain.count; i++)
        find_survey(pooled, i);
    return pooled->range && pooled->constants ? 0 : ge_fail_memory(err);
}

void ge_pooled_close(struct ge_pooled *pooled)
{
    for (int i = 0; i < GE_MAX_STEPS; i++)
        free(pooled->step[i].value.data);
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

/* One statistic on its way from the sample to a table. */
struct settling {
    const struct ge_pooled *pooled;
    int index; /* of the step, or GE_INPUT_LATTICE */
    const struct ge_pooled_sample *sample;
    float *table;
};

static int count_scenes(void *context, struct ge_census *census, struct ge_error *err)
{
    const struct ge_pooled_sample *sample = ((struct settling *)context)->sample;
    return sample->count(sample->context, census, err);
}

static int finish_range(void *context, struct ge_error *err)
{
    const struct settling *settling = context;
    const struct ge_image *sample = &settling->sample->points;
    size_t size = ge_percentiles_scratch(GE_CPU, sample->rect.w, sample->rect.h, 1);
    void *scratch = aligned_alloc(256, ge_scratch_size(size));
    if (!scratch)
        return ge_fail_memory(err);
    for (int band = 0; band < sample->bands; band++) {
        struct ge_image plane = ge_image_view(sample, sample->rect, band, 1);
        struct ge_bounds ends = ge_range_percentiles(&plane, scratch);
        memcpy(settling->table + 2 * (size_t)band, &ends, sizeof ends);
    }
    free(scratch);
    return 0;
}

/* Has the stage finish the sample as it would one scene's survey. */
static int finish_step(void *context, struct ge_error *err)
{
    const struct settling *settling = context;
    const struct ge_pooled *pooled = settling->pooled;
    const struct ge_image *sample = &settling->sample->points;
    const struct ge_step *step = &pooled->chain.step[settling->index];
    int which = pooled->step[settling->index].reduction;
    struct ge_device cpu;
    struct ge_lane lane;
    if (ge_backend_cpu.open(&cpu, 0, err) || ge_lane_open(&lane, &cpu, err))
        return (int)err->status;
    struct ge_call call = {
        .step = step,
        .lane = &lane,
        .constants = pooled->constants + pooled->chain.constants_at[settling->index],
        .scratch_size = ge_step_scratch(step, GE_CPU, GE_FINISH, which, sample->rect.w,
                                        sample->rect.h, step->bands),
        .err = err,
    };
    call.scratch = aligned_alloc(256, GE_MAX(call.scratch_size, 256));
    int status = call.scratch
                     ? step->stage->ops[GE_CPU]->finish(&call, which, sample, settling->table)
                     : ge_fail_memory(err);
    free(call.scratch);
    ge_lane_close(&lane);
    return status;
}

static bool is_flat(void *context, int signal, const float *limits, bool extremes)
{
    const struct settling *settling = context;
    if (settling->index == GE_INPUT_LATTICE)
        return limits[0] == limits[1];
    const struct ge_step *step = &settling->pooled->chain.step[settling->index];
    return step->stage->is_flat && step->stage->is_flat(step, signal, limits, extremes);
}

/* Makes a table of `stride` floats for each signal. free() it also after a failure. */
static int settle(struct settling *settling, size_t stride, struct ge_error *err)
{
    settling->table = calloc((size_t)settling->sample->points.bands * stride, sizeof(float));
    struct ge_survey survey = {
        .lattices = settling->sample->points,
        .table = settling->table,
        .stride = stride,
        .context = settling,
        .count = count_scenes,
        .finish = settling->index == GE_INPUT_LATTICE ? finish_range : finish_step,
        .is_flat = is_flat,
    };
    return settling->table ? ge_survey_settle(&survey, err) : ge_fail_memory(err);
}

static int measure_range(struct ge_pooled *pooled, const struct ge_pooled_sample *sample,
                         struct ge_error *err)
{
    struct settling settling = {pooled, GE_INPUT_LATTICE, sample, NULL};
    int status = settle(&settling, 2, err);
    for (int band = 0; band < sample->points.bands && !status; band++) {
        const float *ends = settling.table + 2 * (size_t)band;
        pooled->range[band] = ge_range_between((struct ge_bounds){ends[0], ends[1]});
        if (isnan(ends[0]))
            ge_log(GE_LOG_WARNING,
                   "band %d has no valid sample in these scenes, so its numbers mean nothing",
                   band + 1);
    }
    free(settling.table);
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

int ge_pooled_settle_range(struct ge_pooled *pooled, const struct ge_pooled_sample *sample,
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

int ge_pooled_settle_step(struct ge_pooled *pooled, int index,
                          const struct ge_pooled_sample *sample, struct ge_error *err)
{
    const struct ge_step *step = &pooled->chain.step[index];
    struct ge_settled *settled = &pooled->step[index];
    struct settling settling = {pooled, index, sample, NULL};
    int status = settle(&settling, step->reduction[settled->reduction].table, err);
    const float *tables[GE_MAX_REDUCTIONS] = {0};
    tables[settled->reduction] = settling.table;
    if (!status)
        ge_step_format_resolved(step, tables, settled->key, &settled->value);
    free(settling.table);
    return !status && settled->value.failed ? ge_fail_memory(err) : status;
}

/* One section of the file. */
struct section {
    const char *name;
    const struct ge_param *params;
    const void *values;
    bool is_machine;   /* what options say of it is meant for this run only */
    const char *key;   /* written even if nobody gave it */
    const char *value; /* for that key, or NULL for the one in force */
};

static void add_section(const struct ge_config *config, struct section section, struct ge_text *out)
{
    int keys = 0;
    for (const struct ge_param *param = section.params; param && param->name; param++) {
        const struct ge_entry *entry = ge_config_find(config, section.name, param->name);
        bool special = section.key && strcmp(param->name, section.key) == 0;
        if (!special && (!entry || (section.is_machine && !entry->line)))
            continue;
        if (keys++ == 0)
            ge_text_printf(out, "\n[%s]\n", section.name);
        ge_text_printf(out, "%s = ", param->name);
        if (special && section.value)
            ge_text_printf(out, "%s", section.value);
        else
            ge_param_format(param, section.values, out);
        ge_text_printf(out, "\n");
    }
}

void ge_pooled_format(const struct ge_pooled *pooled, struct ge_text *out)
{
    const struct ge_recipe *recipe = &pooled->given->recipe;
    for (const struct ge_section *fixed = ge_sections; fixed->name; fixed++) {
        struct section section = {
            .name = fixed->name,
            .params = fixed->params,
            .values = (const char *)&recipe->settings + fixed->offset,
            .is_machine = fixed->trust != GE_TRUST_JOB,
            .key = "pipeline",
        };
        if (strcmp(fixed->name, "input") == 0) {
            section.key = "range";
            section.value = pooled->range_text.data;
        }
        add_section(pooled->given->config, section, out);
    }
    /* An auto that is yet to be settled is spelt out, or [nlm:b] would inherit that of [nlm]. */
    for (int i = 0; i < recipe->count; i++) {
        const struct ge_recipe_step *step = &recipe->step[i];
        struct section section = {
            .name = step->name,
            .params = step->stage->params,
            .values = step->params,
            .key = pooled->step[i].key,
            .value = pooled->step[i].value.data,
        };
        add_section(pooled->given->config, section, out);
    }
}
