/* Non-local means, after Buades, Coll and Morel; adaptive h after Manjón et al.
 *
 *   D(p,q) = mean of (x(p+k) - x(q+k))^2 over the patch offsets k where both are valid
 *   w(p,q) = exp(-D(p,q) / h^2), for every valid q in the search window around p
 *   out(p) = sum of w * x(q) / sum of w
 *
 * auto:     h is the band's noise; see kernels/noise/noise.h
 * adaptive: h^2(p) = delta * least D(p,q) over q != p, taken on x less its patch mean */
#include "kernels/nlm/nlm.h"

#include <string.h>

#define MOST_TOGETHER 16 /* bands */
#define AT(field) .name = #field, .offset = offsetof(struct ge_nlm_params, field)

static const struct ge_param params[] = {
    {AT(patch_radius), .type = GE_PARAM_INT, .def = "2", .min = 1, .max = GE_NLM_MAX_PATCH,
     .unit = "px", .help = "half the side of the patches that are compared"},
    {AT(search_radius), .type = GE_PARAM_INT, .def = "8", .min = 1, .max = 256, .unit = "px",
     .help = "how far to look for similar patches; time grows with its square"},
    {AT(h), .type = GE_PARAM_LEVELS, .def = "auto", .words = GE_WORDS("auto", "adaptive"),
     .max = INFINITY,
     .help = "the difference that counts as noise; auto measures each band, adaptive each pixel"},
    {AT(strength), .type = GE_PARAM_REAL, .def = "1", .max = INFINITY, .flags = GE_ABOVE_MIN,
     .help = "multiplies h; more smooths more"},
    {AT(delta), .type = GE_PARAM_REAL, .def = "0.6", .max = 1, .flags = GE_ABOVE_MIN,
     .help = "for adaptive h: the share of the least patch distance that is taken for noise"},
    {0},
};

static int plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_nlm_params *p = step->params;
    int sweeps = p->h.word == GE_NLM_ADAPTIVE ? 2 : 1;
    int window =
        (2 * ge_nlm_search(step, step->width) + 1) * (2 * ge_nlm_search(step, step->height) + 1);
    step->halo = ge_nlm_halo(step, GE_MAX(step->width, step->height));
    step->work = sweeps * window * (0.1 + 0.04 * p->patch_radius);
    step->constants =
        (size_t)step->bands * (GE_NOISE_FLOATS + sizeof(struct ge_nlm_band) / sizeof(float));
    /* Other bands help to tell noise from ground, but a cube must be able to go in parts. */
    step->joint = p->h.word == GE_NLM_AUTO && step->bands > 1 && step->bands <= MOST_TOGETHER;
    step->signals = step->bands;
    if (p->h.word == GE_NLM_AUTO)
        step->reduction[step->reductions++] = ge_noise_reduction(step, "h");
    return p->h.word ? 0 : ge_levels_check(&p->h, step->bands, step->name, "h", err);
}

/* The upper limit is far past where all weights are 1; it keeps the scale a normal float. */
static float capped(double h)
{
    return (float)fmin(h, 1e36);
}

static struct ge_nlm_band describe_band(const struct ge_step *step, int band)
{
    const struct ge_nlm_params *p = step->params;
    struct ge_range range = step->range[band];
    double span = range.hi - range.lo, h;
    if (p->h.word == GE_NLM_AUTO)
        h = 1;
    else if (p->h.word == GE_NLM_ADAPTIVE)
        h = sqrt(p->delta);
    else
        h = ge_level_span(p->h.at[ge_levels_index(&p->h, band)], range);
    return (struct ge_nlm_band){
        .lo = (float)GE_CLAMP(range.lo, -FLT_MAX, FLT_MAX),
        .h = capped(h * p->strength),
        .least = (float)GE_CLAMP(1e-4 * span, 1e-36, 1e36),
        .most = (float)GE_CLAMP(1e10 * span, 1e-36, 1e36),
    };
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    ge_noise_load(step, constants);
    constants += (ptrdiff_t)step->bands * GE_NOISE_FLOATS;
    for (int band = 0; band < step->bands; band++)
        ((struct ge_nlm_band *)constants)[band] = describe_band(step, band);
    return 0;
}

/* The noise before `strength`, which is what h would be set to for the same result. */
static bool resolved(const struct ge_step *step, const float *const *tables, const char *key,
                     int band, struct ge_text *out)
{
    const struct ge_nlm_params *p = step->params;
    if (p->h.word != GE_NLM_AUTO || strcmp(key, "h") != 0)
        return false;
    /* Rounded as the kernels round it, so that the recorded value gives the same bits. */
    float h = capped(p->strength) * ((const struct ge_noise *)tables[0])[band].black;
    ge_text_printf(out, "%.9g", capped(h) / p->strength);
    return true;
}

const struct ge_stage ge_stage_nlm = {
    .name = "nlm",
    .summary = "removes noise by averaging pixels whose surroundings look alike",
    .keeps_units = true,
    .params = params,
    .params_size = sizeof(struct ge_nlm_params),
    .plan = plan,
    .load = load,
    .resolved = resolved,
    .ops = {[GE_CPU] = &ge_nlm_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_nlm_cuda),
            [GE_OPENCL] = &ge_nlm_opencl},
};
