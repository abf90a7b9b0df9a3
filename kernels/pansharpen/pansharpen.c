/* Gives coarse bands the detail of the last, panchromatic one. A band B arrives enlarged. The pan P
 * is reduced as the band's sensor saw the ground (footprint.h, optics.h) and enlarged the same way,
 * which gives Q, so P - Q is just what the band lacks:
 *
 *     out = B + g (P - Q) + c
 *
 * The gain g is regressed around each cell of the band's grid, and leans towards B / Q where the
 * fit is poor. The correction c restores what enlarging took from the rest (gain.h). */
#include "kernels/pansharpen/pansharpen.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/pack/resample.h"
#include "kernels/pansharpen/optics.h"
#include "kernels/survey/survey.h"

#define SURVEY_POINTS 144

#define AT(field) .name = #field, .offset = offsetof(struct ge_pansharpen_params, field)
#define AUTO .def = "auto", .words = GE_WORDS("auto")

static const struct ge_param pansharpen_params[] = {
    {AT(ratio), .type = GE_PARAM_REAL, AUTO, .min = 1, .max = GE_MOST_RATIO, .flags = GE_ABOVE_MIN,
     .help = "pan pixels across one of the bands', if they were enlarged before"},
    {AT(blur), .type = GE_PARAM_REAL, AUTO, .max = GE_MOST_BLUR, .unit = "band pixels",
     .help = "the deviation of the bands' blur beyond their pixels' size; more sharpens more"},
    {AT(shift), .type = GE_PARAM_NUMBERS, AUTO, .most = 2, .min = -GE_MOST_SHIFT,
     .max = GE_MOST_SHIFT, .unit = "band pixels",
     .help = "how far right and down the bands must move to lie on the pan"},
    {0},
};

/* What enlarging and then reducing does to cells, on average and far from any edge. */
static void find_smoothing(struct ge_axis axis, enum ge_resampling method, float taps[3])
{
    const int pixels = 240;
    axis.first = INT32_MIN, axis.end = INT32_MAX;
    for (int x = 0; x < pixels; x++) {
        struct ge_taps at = ge_taps_at(&axis, x, method);
        for (int k = 0; k < ge_tap_count(method); k++) {
            int apart = abs(at.first + k - ge_axis_nearest(&axis, x));
            taps[apart] += at.weight[k] / (float)(apart ? 2 * pixels : pixels);
        }
    }
}

/* The survey takes the longest run. */
static int plan_runs(struct ge_step *step, struct ge_error *err)
{
    struct ge_pansharpen_state *state = step->state;
    for (int band = 0; band < step->out_bands; band++)
        state->has_coarse |= ge_band_is_coarse(step, band);
    state->least_ratio = INFINITY;
    for (int band = 0; band < step->out_bands;) {
        struct ge_band_run run = ge_pansharpen_run_at(step, band);
        double across = ge_axis_ratio(&run.grid.x), down = ge_axis_ratio(&run.grid.y);
        band += run.count;
        if (!run.coarse)
            continue;
        state->regrids |=
            !state->has_coarse || run.grid.x.step != step->placement[run.first].x.step;
        state->least_ratio = fmin(state->least_ratio, fmin(across, down));
        state->most_ratio = fmax(state->most_ratio, fmax(across, down));
        if (state->most_ratio > GE_MOST_RATIO + 0.05)
            return ge_fail(
                err, GE_ERR_SETTING,
                "%s: the pixels of band %d are %.3g times the pan's, and %d is the most; "
                "leave it out with input.bands",
                step->name, run.first + 1, state->most_ratio, GE_MOST_RATIO);
        if (run.count > state->survey.run.count)
            state->survey.run = run;
    }
    return 0;
}

static void plan_survey(struct ge_step *step)
{
    struct ge_pansharpen_state *state = step->state;
    struct ge_optics_survey *survey = &state->survey;
    const struct ge_placement *grid = &survey->run.grid;
    enum ge_resampling method = state->regrids ? GE_NEAREST : grid->method;
    find_smoothing(grid->x, method, survey->smoothing[0]);
    find_smoothing(grid->y, method, survey->smoothing[1]);
    survey->cell = ge_lattice_step(step->width, step->height, 32, SURVEY_POINTS);
    step->reductions = 1;
    step->reduction[0] = (struct ge_reduction){
        .cell = survey->cell,
        .channels = GE_OPTICS_TRIALS,
        .halo = (int)ceil((GE_PATCH_CELLS / 2.0 + 1 + 3 * GE_MOST_BLUR) * state->most_ratio),
        .table = sizeof(struct ge_optics) / sizeof(float),
        .low_tiles = true,
        .resolves = "blur", /* the shift is each acquisition's own */
    };
    step->reduction[0].sparse = survey->cell > 2 * step->reduction[0].halo + 16;
}

static int pansharpen_plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_pansharpen_params *params = step->params;
    struct ge_pansharpen_state *state = step->state;
    if (step->bands < 2)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s needs bands and then a panchromatic one, but there is only one; name "
                       "their files in input.files",
                       step->name);
    if (ge_band_is_coarse(step, step->bands - 1))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s takes the last band for the panchromatic one, but that is not the "
                       "finest; put the pan last in input.files or input.bands",
                       step->name);
    step->joint = step->change.keeps_first_bands = true;
    step->out_bands = step->bands - 1;
    if (plan_runs(step, err))
        return (int)err->status;

    if (!state->has_coarse && params->ratio == GE_AUTO)
        step->warning = "no band is coarser than the last, which is taken for the pan; if it is "
                        "one, set the stage's ratio, or else add the pan's file to input.files";

    struct ge_optics *given = &state->survey.given;
    given->blur = params->blur == GE_AUTO ? NAN : (float)params->blur;
    for (int i = 0; i < 2; i++)
        given->shift[i] =
            params->shift.word ? NAN : (float)params->shift.at[GE_MIN(i, params->shift.count - 1)];
    if (isnan(given->blur) || params->shift.word)
        plan_survey(step);
    /* A pixel's gains read three cells on, Q there two more, and then comes a footprint. */
    double blur = isnan(given->blur) ? GE_MOST_BLUR : given->blur;
    double shift =
        params->shift.word ? GE_MOST_SHIFT : fmaxf(fabsf(given->shift[0]), fabsf(given->shift[1]));
    step->halo = (int)ceil((5.5 + 3 * blur + shift) * state->most_ratio) + 1;
    step->work = 1.5;
    step->constants =
        (sizeof *given + (size_t)step->bands * sizeof(struct ge_pansharpen_band)) / sizeof(float);
    return 0;
}

static int pansharpen_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    struct ge_optics *optics = (struct ge_optics *)constants;
    struct ge_pansharpen_band *bands = (struct ge_pansharpen_band *)(optics + 1);
    *optics = ((const struct ge_pansharpen_state *)step->state)->survey.given;
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        float span = fmaxf(ge_finite(range.hi - range.lo), FLT_MIN);
        bands[band] =
            (struct ge_pansharpen_band){ge_finite(range.lo), span, 1 / span, range.lo >= 0};
    }
    return 0;
}

static bool pansharpen_resolved(const struct ge_step *step, const float *const *tables,
                                const char *key, int band, struct ge_text *out)
{
    (void)band;
    const struct ge_pansharpen_params *params = step->params;
    const struct ge_optics *optics = step->reductions ? (const struct ge_optics *)tables[0] : NULL;
    if (optics && params->blur == GE_AUTO && strcmp(key, "blur") == 0)
        ge_text_printf(out, "%.9g", fmin(optics->blur, GE_MOST_BLUR));
    else if (optics && params->shift.word && strcmp(key, "shift") == 0)
        ge_text_printf(out, "%.9g, %.9g", optics->shift[0], optics->shift[1]);
    else
        return false;
    return true;
}

const struct ge_stage ge_stage_pansharpen = {
    .name = "pansharpen",
    .summary =
        "gives coarse bands the detail of the last, panchromatic one, and keeps their values",
    .keeps_units = true,
    .needs_last_band = true,
    .params = pansharpen_params,
    .params_size = sizeof(struct ge_pansharpen_params),
    .state_size = sizeof(struct ge_pansharpen_state),
    .plan = pansharpen_plan,
    .load = pansharpen_load,
    .resolved = pansharpen_resolved,
    .ops = {[GE_CPU] = &ge_pansharpen_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_pansharpen_cuda),
            [GE_OPENCL] = &ge_pansharpen_opencl},
};
