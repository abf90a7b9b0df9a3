/* Removes radar speckle. The result is a weighted mean of power, which keeps mean backscatter. Its
 * weights come from a guide to the logarithm of power, made in three passes:
 *
 *   rough  a 3 x 3 mean that leaves point targets out of their neighbours, and as they are
 *   pilot  non-local means of its logarithm, scaled so that h is 1
 *   guide  the pilot with small pits filled, and with point targets put back
 *
 * Non-local means alone leaves speckle wherever a patch is rare, which is all around each ship and
 * reflector. The last mean compares single pixels, so it reaches right up to them. */
#include "kernels/despeckle/despeckle.h"

#include <string.h>

#define AT(field) .name = #field, .offset = offsetof(struct ge_despeckle_params, field)
#define MEASURED                                                                                   \
    .type = GE_PARAM_NUMBERS, .def = "auto", .words = GE_WORDS("auto"), .most = 65535,             \
    .flags = GE_PER_BAND

static const char *const unit_names[] = {"auto", "power", "amplitude", "db", NULL};

static const struct ge_param params[] = {
    {AT(strength), .type = GE_PARAM_REAL, .def = "1", .min = 0.1, .max = 10,
     .help = "multiplies the speckle's deviation; more smooths more"},
    {AT(grain), .type = GE_PARAM_REAL, .def = "0.05", .max = 1,
     .help = "the share of what was removed that is put back, so that ground keeps a texture"},
    {AT(units), .type = GE_PARAM_CHOICE, .def = "auto", .words = unit_names,
     .help = "what the samples measure"},
    {AT(result), .type = GE_PARAM_CHOICE, .def = "same", .words = GE_WORDS("same", "view"),
     .help = "same keeps the units; view gives shades for the eye, whatever the units were"},
    {AT(looks), MEASURED, .min = 0.1, .max = GE_MOST_LOOKS,
     .help = "the equivalent number of looks, for all bands or for each"},
    {AT(correlation), MEASURED, .max = 0.9, .help = "of the speckle in neighbouring pixels"},
    {AT(floor), MEASURED, .max = INFINITY,
     .help = "a power added before samples are compared, for products that are cut off at zero"},
    {0},
};

static int check_count(const struct ge_step *step, const struct ge_numbers *numbers,
                       const char *key, struct ge_error *err)
{
    struct ge_levels list = {.count = numbers->count};
    return numbers->word ? 0 : ge_levels_check(&list, step->bands, step->name, key, err);
}

static int add_survey(struct ge_step *step, int channels, const char *resolves)
{
    step->reduction[step->reductions] = (struct ge_reduction){
        .cell = GE_SPECKLE_GRID * ge_survey_step(step->width, step->height),
        .channels = channels,
        .halo = GE_SPECKLE_BLOCK - 1,
        .table = (size_t)channels * sizeof(struct ge_block_percentiles) / sizeof(float),
        .survey = true,
        .resolves = resolves,
        .ignores_params = channels == GE_UNITS_CHANNELS,
        .ignores = "strength",
        .percents = {1, {10, 50}},
    };
    return step->reductions++;
}

static int plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_despeckle_params *p = step->params;
    struct ge_despeckle_state *state = step->state;
    if (check_count(step, &p->looks, "looks", err) ||
        check_count(step, &p->correlation, "correlation", err) ||
        check_count(step, &p->floor, "floor", err))
        return (int)err->status;
    state->reduction[GE_SURVEY_UNITS] = p->units == GE_UNITS_AUTO || p->floor.word
                                            ? add_survey(step, GE_UNITS_CHANNELS, "units floor")
                                            : -1;
    state->reduction[GE_SURVEY_LOOKS] =
        p->looks.word || p->correlation.word
            ? add_survey(step, GE_LOOKS_CHANNELS, "looks correlation")
            : -1;
    size_t bands = (size_t)step->bands;
    state->whites_at = bands * sizeof(struct ge_speckle) / sizeof(float);
    step->constants = state->whites_at + bands;
    step->change.units = p->result == GE_RESULT_VIEW;
    step->halo = GE_DESPECKLE_HALO;
    int status = ge_pilot_plan(&state->pilot, step, step->bands, 2, 3, 1, err);
    step->work = 25 + state->pilot.step.work;
    return status;
}

static float given(const struct ge_numbers *numbers, int band)
{
    return numbers->word ? NAN
                         : (float)fmin(numbers->at[numbers->count == 1 ? 0 : band], GE_POWER_MOST);
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    const struct ge_despeckle_params *p = step->params;
    struct ge_despeckle_state *state = step->state;
    for (int band = 0; band < step->bands; band++) {
        ((struct ge_speckle *)constants)[band] = (struct ge_speckle){
            given(&p->looks, band), given(&p->correlation, band), given(&p->floor, band)};
        constants[state->whites_at + (size_t)band] = ge_finite(step->range[band].hi);
        if (p->result == GE_RESULT_VIEW)
            step->out_range[band] = (struct ge_range){0, 1};
    }
    return ge_pilot_load(&state->pilot, constants, err);
}

static bool resolved(const struct ge_step *step, const float *const *tables, const char *key,
                     int band, struct ge_text *out)
{
    const struct ge_despeckle_params *p = step->params;
    struct ge_speckle_inputs inputs = ge_despeckle_inputs_of(step, tables, 0);
    const struct ge_block_percentiles *looks = inputs.table[GE_SURVEY_LOOKS];
    struct ge_speckle speckle =
        looks ? ge_speckle_measured(looks + (ptrdiff_t)band * GE_LOOKS_CHANNELS)
              : (struct ge_speckle){0};
    if (inputs.table[GE_SURVEY_UNITS] && p->units == GE_UNITS_AUTO && strcmp(key, "units") == 0)
        ge_text_printf(out, "%s", unit_names[ge_radar_units_of(&inputs)]);
    else if (inputs.table[GE_SURVEY_UNITS] && p->floor.word && strcmp(key, "floor") == 0)
        ge_text_printf(out, "%.9g", ge_speckle_floor(&inputs, band));
    else if (looks && p->looks.word && strcmp(key, "looks") == 0)
        ge_text_printf(out, "%.9g", speckle.looks);
    else if (looks && p->correlation.word && strcmp(key, "correlation") == 0)
        ge_text_printf(out, "%.9g", speckle.correlation);
    else
        return false;
    return true;
}

const struct ge_stage ge_stage_despeckle = {
    .name = "despeckle",
    .summary = "removes radar speckle, and keeps mean backscatter, edges and point targets",
    .keeps_units = true,
    .params = params,
    .params_size = sizeof(struct ge_despeckle_params),
    .state_size = sizeof(struct ge_despeckle_state),
    .plan = plan,
    .load = load,
    .resolved = resolved,
    .ops = {[GE_CPU] = &ge_despeckle_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_despeckle_cuda),
            [GE_OPENCL] = &ge_despeckle_opencl},
};
