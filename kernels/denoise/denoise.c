/* Removes noise that it measures itself, across bands.
 *
 *   1. Each band is scaled so that its noise is 1 at every brightness.
 *   2. The bands are turned into principal components, which gathers the ground in a few.
 *   3. Each component gets a pilot: sliding cosine transforms are shrunk, non-local means averages
 *      what is alike, and a coarse shrinkage takes out blotches.
 *   4. A Wiener filter on sliding transforms, with the pilot's spectra for the ground's, finds the
 *      noise.
 *   5. That noise is taken back to the bands and subtracted.
 *
 * Only the noise goes back, and it is small whatever the samples are. So rounding, outliers and
 * missing bands can cost some of the filtering, but never the scene. */
#include "kernels/denoise/denoise.h"

#include <string.h>

#include "kernels/survey/survey.h"

#define AT(field) .name = #field, .offset = offsetof(struct ge_denoise_params, field)

enum { MOST_POINTS = 1 << 14, POINTS_OF_ALL_BANDS = 1 << 22 };

static const struct ge_param params[] = {
    {AT(strength), .type = GE_PARAM_REAL, .def = "1", .max = INFINITY, .flags = GE_ABOVE_MIN,
     .help = "multiplies the noise; more smooths more"},
    {AT(sigma), .type = GE_PARAM_LEVELS, .def = "auto", .words = GE_WORDS("auto"), .max = INFINITY,
     .help = "the standard deviation of each band's noise; 0 leaves a band alone"},
    {AT(sigma_white), .type = GE_PARAM_LEVELS, .def = "auto", .words = GE_WORDS("auto"),
     .max = INFINITY,
     .help = "for noise that grows with the signal: its deviation at white, sigma being at black"},
    {AT(components), .type = GE_PARAM_NUMBERS, .def = "auto", .words = GE_WORDS("auto"), .min = -1,
     .max = 1, .most = GE_MAX_BANDS * GE_DENOISE_COMPONENTS, .flags = GE_BULKY,
     .help = "each band's weights in the principal components, as gpuenh survey writes them"},
    {0},
};

static int check(const void *values, const char **key, struct ge_error *err)
{
    const struct ge_denoise_params *p = values;
    *key = "sigma_white";
    return p->sigma.word && !p->sigma_white.word
               ? ge_fail(err, GE_ERR_SETTING, "sigma must be a level if sigma_white is")
               : 0;
}

static int check_lists(const struct ge_step *step, struct ge_error *err)
{
    const struct ge_denoise_params *p = step->params;
    int components = ge_denoise_plan_of(step)->components;
    if (!p->sigma.word && ge_levels_check(&p->sigma, step->bands, step->name, "sigma", err))
        return (int)err->status;
    if (!p->sigma_white.word &&
        ge_levels_check(&p->sigma_white, step->bands, step->name, "sigma_white", err))
        return (int)err->status;
    if (!p->components.word && p->components.count != step->bands * components)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s.components has %d numbers, but this scene needs %d for each of %d "
                       "bands; set it to auto",
                       step->name, p->components.count, components, step->bands);
    return 0;
}

static int add_reduction(struct ge_step *step, struct ge_reduction reduction)
{
    step->reduction[step->reductions] = reduction;
    return step->reductions++;
}

static int plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_denoise_params *p = step->params;
    struct ge_denoise_plan *own = step->state;
    size_t bands = (size_t)step->bands;
    own->components = GE_MIN(step->bands, GE_DENOISE_COMPONENTS);
    own->groups = GE_DIV_UP(step->bands, GE_DENOISE_GROUP);
    own->stride = GE_ROUND_UP(own->components, 4);
    if (check_lists(step, err))
        return (int)err->status;

    step->joint = true;
    step->halo = GE_DENOISE_HALO;
    step->work = 8 + 50.0 * own->components * own->groups / step->bands;
    own->noise_survey =
        p->sigma.word ? add_reduction(step, ge_noise_reduction(step, "sigma sigma_white")) : -1;
    struct ge_reduction spectra = {
        .cell = ge_lattice_step(step->width, step->height, 1,
                                GE_MIN(POINTS_OF_ALL_BANDS / step->bands, MOST_POINTS)),
        .channels = step->bands,
        .halo = 1,
        .table = bands * (size_t)own->stride,
        .low_tiles = true,
        .resolves = "components",
        .ignores = "strength",
    };
    own->component_survey = p->components.word && bands > 1 ? add_reduction(step, spectra) : -1;

    own->noise_at = bands * GE_NOISE_FLOATS;
    own->weights_at = own->noise_at + bands * GE_NOISE_FLOATS;
    step->constants = own->weights_at + (own->component_survey < 0 ? spectra.table : 0);
    return ge_pilot_plan(&own->pilot, step, own->components, 1, 3, 0.75, err);
}

static float level_of(const struct ge_step *step, const struct ge_levels *levels, int band)
{
    return ge_finite(ge_level_span(levels->at[ge_levels_index(levels, band)], step->range[band]));
}

static int load_noise(const struct ge_step *step, struct ge_noise *noise, struct ge_error *err)
{
    const struct ge_denoise_params *p = step->params;
    for (int band = 0; band < step->bands && !p->sigma.word; band++) {
        noise[band].black = level_of(step, &p->sigma, band);
        noise[band].white = level_of(step, p->sigma_white.word ? &p->sigma : &p->sigma_white, band);
        if (noise[band].white < noise[band].black)
            return ge_fail(err, GE_ERR_SETTING,
                           "%s.sigma_white is %g in band %d, but cannot be less than sigma, %g",
                           step->name, noise[band].white, band + 1, noise[band].black);
    }
    return 0;
}

/* Other weights would change the noise's level, and not bring it back to its own bands. */
static bool is_orthonormal(const double *weights, int bands, int components)
{
    for (int pair = 0; pair < components * components; pair++) {
        int j = pair / components, k = pair % components;
        double product = 0;
        for (ptrdiff_t at = 0; at < (ptrdiff_t)bands * components; at += components)
            product += weights[at + j] * weights[at + k];
        if (fabs(product - (j == k)) > 0.02)
            return false;
    }
    return true;
}

static int load_weights(const struct ge_step *step, float *weights, struct ge_error *err)
{
    const struct ge_numbers *given = &((const struct ge_denoise_params *)step->params)->components;
    const struct ge_denoise_plan *own = step->state;
    if (given->word) {
        weights[0] = 1; /* of the only band */
        return 0;
    }
    for (int group = 0; group < own->groups; group++) {
        int first = ge_denoise_group_start(step->bands, own->groups, group);
        int count = ge_denoise_group_start(step->bands, own->groups, group + 1) - first;
        if (!is_orthonormal(given->at + (ptrdiff_t)first * own->components, count, own->components))
            return ge_fail(err, GE_ERR_SETTING,
                           "%s.components are not of length 1 and at right angles; take them from "
                           "gpuenh survey, or set auto",
                           step->name);
    }
    for (int i = 0; i < given->count; i++)
        weights[i / own->components * own->stride + i % own->components] = (float)given->at[i];
    return 0;
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    const struct ge_denoise_plan *own = step->state;
    memset(constants, 0, sizeof(float) * step->constants);
    ge_noise_load(step, constants);
    bool failed =
        load_noise(step, (struct ge_noise *)(constants + own->noise_at), err) ||
        (own->component_survey < 0 && load_weights(step, constants + own->weights_at, err)) ||
        ge_pilot_load(&own->pilot, constants, err);
    return failed ? (int)err->status : 0;
}

/* With nine digits, the recorded values give the same bits. */
static bool resolved(const struct ge_step *step, const float *const *tables, const char *key,
                     int signal, struct ge_text *out)
{
    (void)signal;
    const struct ge_denoise_plan *own = step->state;
    bool is_white = strcmp(key, "sigma_white") == 0, is_weights = strcmp(key, "components") == 0;
    int survey = is_weights                              ? own->component_survey
                 : is_white || strcmp(key, "sigma") == 0 ? own->noise_survey
                                                         : -1;
    if (survey < 0 || !tables[survey])
        return false;
    for (ptrdiff_t band = 0; band < step->bands; band++) {
        const float *entry = tables[survey] + band * (is_weights ? own->stride : GE_NOISE_FLOATS);
        for (int k = 0; k < (is_weights ? own->components : 1); k++)
            ge_text_printf(out, "%s%.9g", k ? " " : band ? ", " : "", entry[k + is_white]);
    }
    return true;
}

const struct ge_stage ge_stage_denoise = {
    .name = "denoise",
    .summary = "measures the noise and removes it, across bands",
    .params = params,
    .params_size = sizeof(struct ge_denoise_params),
    .state_size = sizeof(struct ge_denoise_plan),
    .keeps_units = true,
    .check = check,
    .plan = plan,
    .load = load,
    .resolved = resolved,
    .ops = {[GE_CPU] = &ge_denoise_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_denoise_cuda),
            [GE_OPENCL] = &ge_denoise_opencl},
};
