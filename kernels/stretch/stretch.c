/* A linear stretch between two percentiles or levels A and B, with a gamma curve:
 *
 *     t = clamp((x - A) / (B - A), 0, 1)        0.5 if A and B are within 1e-4 of the range
 *     out = lo + (hi - lo) * t^(1 / gamma) */
#include "kernels/stretch/stretch.h"

#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_stretch_rows,
               (const struct ge_stretch *stretch, const struct ge_image *in,
                const struct ge_image *out));

#define AT(field) .name = #field, .offset = offsetof(struct ge_stretch_params, field)

static const struct ge_param stretch_params[] = {
    {AT(low), .type = GE_PARAM_REAL, .def = "2", .max = 100, .unit = "percent",
     .help = "the percentile that becomes black"},
    {AT(high), .type = GE_PARAM_REAL, .def = "98", .max = 100, .unit = "percent",
     .help = "the percentile that becomes white"},
    {AT(gamma), .type = GE_PARAM_REAL, .def = "1", .min = 0.1, .max = 10,
     .help = "above 1 brightens the middle tones"},
    {AT(limits), .type = GE_PARAM_LEVEL_PAIRS, .def = "auto", .words = GE_WORDS("auto"),
     .help = "levels for black and white, in place of the percentiles"},
    {0},
};

static int stretch_check(const void *values, const char **key, struct ge_error *err)
{
    const struct ge_stretch_params *params = values;
    *key = "low";
    if (params->low >= params->high)
        return ge_fail(err, GE_ERR_SETTING, "low (%g) must be below high (%g)", params->low,
                       params->high);
    return 0;
}

static int stretch_plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_stretch_params *params = step->params;
    step->work = params->gamma == 1 ? 0.2 : 0.6;
    step->constants = (size_t)step->bands * sizeof(struct ge_stretch_band) / sizeof(float);
    if (params->limits.count)
        return ge_levels_check(&params->limits, step->bands, step->name, "limits", err);
    step->reductions = 1;
    step->reduction[0] = (struct ge_reduction){
        .cell = ge_survey_step(step->width, step->height),
        .channels = 1,
        .table = GE_STRETCH_TABLE,
        .survey = true,
        .resolves = "limits",
        .ignores = "gamma",
        .percents = {1, {params->low, params->high}},
    };
    return 0;
}

static int stretch_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    const struct ge_levels *limits = &((const struct ge_stretch_params *)step->params)->limits;
    struct ge_stretch_band *bands = (struct ge_stretch_band *)constants;
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        bands[band] = (struct ge_stretch_band){.lo = ge_finite(range.lo),
                                               .span = ge_finite(range.hi - range.lo)};
        if (!limits->count)
            continue;
        const struct ge_level *pair = limits->at + (ptrdiff_t)2 * ge_levels_index(limits, band);
        double black = ge_level_value(pair[0], range), white = ge_level_value(pair[1], range);
        if (black > white)
            return ge_fail(err, GE_ERR_SETTING,
                           "%s.limits come to %g and %g in band %d; the first must be the lower",
                           step->name, black, white, band + 1);
        bands[band].limits[0] = ge_finite(black);
        bands[band].limits[1] = ge_finite(white);
    }
    return 0;
}

static bool stretch_is_flat(const struct ge_step *step, int band, const float *limits,
                            bool extremes)
{
    (void)extremes;
    return ge_stretch_is_flat(limits, ge_finite(step->range[band].hi - step->range[band].lo));
}

static bool stretch_resolved(const struct ge_step *step, const float *const *tables,
                             const char *key, int band, struct ge_text *out)
{
    if (!step->reductions || strcmp(key, "limits") != 0)
        return false;
    const float *limits = tables[0] + (ptrdiff_t)band * GE_STRETCH_TABLE;
    /* Limits must differ to be typed. The nearest that do still give the flat result. */
    float black = isnan(limits[0]) ? ge_finite(step->range[band].lo) : limits[0];
    float white = limits[1] > black ? limits[1] : nextafterf(black, INFINITY);
    ge_text_printf(out, "%.9g %.9g", black, white);
    return true;
}

static int cpu_run(const struct ge_call *call, const struct ge_image *in,
                   const struct ge_image *out)
{
    struct ge_stretch stretch = ge_stretch_of(call);
    GE_ISA_PICK(ge_stretch_rows)(&stretch, in, out);
    return 0;
}

static const struct ge_stage_ops cpu_ops = {NULL, ge_survey_gather, ge_survey_finish, cpu_run};

const struct ge_stage ge_stage_stretch = {
    .name = "stretch",
    .summary = "linear stretch between percentiles, with gamma",
    .params = stretch_params,
    .params_size = sizeof(struct ge_stretch_params),
    .check = stretch_check,
    .plan = stretch_plan,
    .load = stretch_load,
    .is_flat = stretch_is_flat,
    .resolved = stretch_resolved,
    .ops = {[GE_CPU] = &cpu_ops,
            [GE_CUDA] = GE_IF_CUDA(&ge_stretch_cuda),
            [GE_OPENCL] = &ge_stretch_opencl},
};
