/* Makes a picture of a scene. Six percentiles of each band give its black and white, and the lift
 * L, contrast k, pivot p, saturation s and vibrance V of its colour (see fit.h). Then
 *
 *     u = clamp((x - black) / (white - black), 0, 1)
 *     v = 0.8 L u / (1 + (L - 1) u) + 0.2 u
 *     t = p + k d / (1 + (k - 1) |d| / e)        d = v - p; e is p below the pivot, 1 - p above
 *
 * Three bands with mean m, of which the highest and the lowest are c apart, move from that mean:
 *
 *     t' = m + (t - m) s (1 + V (1 - c)^4 (1 - m^2)) */
#include "kernels/tone/tone.h"

#include "config/syntax.h"
#include "kernels/simd.h"
#include "kernels/tone/fit.h"

GE_ISA_DECLARE(void, ge_tone_rows,
               (const struct ge_tone *tone, const struct ge_image *in, const struct ge_image *out));

_Static_assert(sizeof(struct ge_tone_band) == GE_TONE_TABLE * sizeof(float),
               "percentiles have one stride");

#define AT(field) .name = #field, .offset = offsetof(struct ge_tone_params, field)

static const struct ge_param tone_params[] = {
    {AT(brightness), .type = GE_PARAM_REAL, .def = "1", .min = 0.1, .max = 10,
     .help = "multiplies the automatic lift of the dark and middle tones"},
    {AT(contrast), .type = GE_PARAM_REAL, .def = "1", .min = 0.25, .max = 4,
     .help = "multiplies the automatic contrast of the middle tones"},
    {AT(saturation), .type = GE_PARAM_REAL, .def = "1", .max = 4,
     .help = "multiplies the automatic saturation; 0 gives grey"},
    {AT(haze), .type = GE_PARAM_REAL, .def = "1", .max = 1,
     .help = "how much of the haze found is removed"},
    {AT(fringe), .type = GE_PARAM_CHOICE, .def = "keep", .words = GE_WORDS("keep", "trim"),
     .help = "trim makes nodata of a raw scene's pixels that lack one of three bands"},
    {AT(percentiles), .type = GE_PARAM_CUSTOM, .syntax = &ge_syntax_level_rows,
     .most = GE_TONE_PERCENTILES, .def = "auto", .flags = GE_NO_SHARE, .words = GE_WORDS("auto"),
     .help = "six values, at 0.2, 10, 50, 90, 99.8 and 99.99 percent, in place of the survey"},
    GE_COLOR_PARAM(struct ge_tone_params),
    {0},
};

static int tone_plan(struct ge_step *step, struct ge_error *err)
{
    struct ge_tone_params *params = step->params;
    ge_color_plan(step, &params->color);
    step->signals = step->bands; /* even a colour's bands are surveyed apart */
    step->work = 0.6;
    step->constants = (size_t)step->bands * GE_TONE_TABLE;
    if (params->percentiles.count)
        return ge_levels_check(&params->percentiles, step->bands, step->name, "percentiles", err);
    step->reductions = 1;
    step->reduction[0] = (struct ge_reduction){
        .cell = ge_survey_step(step->width, step->height),
        .channels = 1,
        .table = GE_TONE_TABLE,
        .survey = true,
        .resolves = "percentiles",
        .ignores_params = true,
        .percents = {GE_TONE_PERCENTILES / 2, {0.2, 10, 50, 90, 99.8, 99.99}},
    };
    return 0;
}

static int tone_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    const struct ge_levels *given = &((const struct ge_tone_params *)step->params)->percentiles;
    struct ge_tone_band *bands = (struct ge_tone_band *)constants;
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        bands[band] = (struct ge_tone_band){.lo = ge_finite(range.lo),
                                            .span = fmaxf(ge_finite(range.hi - range.lo), FLT_MIN)};
        for (int i = 0; given->count && i < GE_TONE_PERCENTILES; i++)
            bands[band].stats[i] =
                (float)given->at[GE_TONE_PERCENTILES * ge_levels_index(given, band) + i].value;
    }
    return 0;
}

static bool tone_resolved(const struct ge_step *step, const float *const *tables, const char *key,
                          int band, struct ge_text *out)
{
    if (!step->reductions || strcmp(key, "percentiles") != 0)
        return false;
    const float *stats = tables[0] + (ptrdiff_t)band * GE_TONE_TABLE;
    for (int i = 0; i < GE_TONE_PERCENTILES; i++) /* an empty band counts as a flat one */
        ge_text_printf(out, "%s%.9g", i ? " " : "", isnan(stats[i]) ? 0 : stats[i]);
    return true;
}

static int cpu_map(const struct ge_call *call, const struct ge_tone *tone,
                   const struct ge_image *in, const struct ge_image *out)
{
    (void)call;
    for (int group = 0; group < tone->groups; group++)
        ge_tone_fit(tone, group);
    GE_ISA_PICK(ge_tone_rows)(tone, in, out);
    return 0;
}

static int cpu_run(const struct ge_call *call, const struct ge_image *in,
                   const struct ge_image *out)
{
    return ge_tone_run(call, in, out, cpu_map);
}

static const struct ge_stage_ops cpu_ops = {ge_tone_scratch, ge_survey_gather, ge_survey_finish,
                                            cpu_run};

const struct ge_stage ge_stage_tone = {
    .name = "tone",
    .summary = "removes haze, and sets brightness, contrast and saturation for viewing",
    .params = tone_params,
    .params_size = sizeof(struct ge_tone_params),
    .plan = tone_plan,
    .load = tone_load,
    .resolved = tone_resolved,
    .ops =
        {[GE_CPU] = &cpu_ops, [GE_CUDA] = GE_IF_CUDA(&ge_tone_cuda), [GE_OPENCL] = &ge_tone_opencl},
};
