/* The Wallis filter, after Xiao, Song and Zhou, "Multi-GPU Accelerated Parallel Algorithm of Wallis
 * Transformation for Image Enhancement". At nodes `grid` pixels apart, with mg and sg the mean and
 * standard deviation of the window, mf and sf their targets, c contrast and b brightness:
 *
 *     r1 = c sf / (c sg + (1 - c) sf)       classic; damped has sf / c for (1 - c) sf
 *     r0 = b mf + (1 - b - r1) mg
 *     out = r1 x + r0                       with r1 and r0 interpolated between valid nodes
 *
 * For a colour it filters I, the mean of the bands' places t in their ranges, and then
 *
 *     t' = I' + (t - I) min(6, max(I', 0.02) / max(I, 0.02))^0.7 */
#include "kernels/wallis/wallis.h"

#define DEFAULT_GRID 16

#define AT(field) .name = #field, .offset = offsetof(struct ge_wallis_params, field)

static const struct ge_param wallis_params[] = {
    {AT(window), .type = GE_PARAM_INT, .def = "63", .min = 3, .max = 1023, .flags = GE_ODD,
     .unit = "px", .help = "side of the square whose mean and contrast are measured"},
    {AT(grid), .type = GE_PARAM_INT, .def = "auto", .min = 1, .max = 1023,
     .words = GE_WORDS("auto"), .unit = "px",
     .help = "distance between measurements, at most the window; auto is 16 or the window"},
    {AT(mean), .type = GE_PARAM_LEVELS, .def = "50%", .help = "the local mean to aim for"},
    {AT(stddev), .type = GE_PARAM_LEVELS, .def = "30%", .max = INFINITY, .flags = GE_ABOVE_MIN,
     .help = "the local standard deviation to aim for"},
    {AT(contrast), .type = GE_PARAM_REAL, .def = "0.85", .max = 1,
     .flags = GE_ABOVE_MIN | GE_BELOW_MAX,
     .help = "how far contrast moves to its target; the gain is at most contrast / (1 - contrast)"},
    {AT(brightness), .type = GE_PARAM_REAL, .def = "0.8", .max = 1,
     .help = "how far the mean moves to its target"},
    {AT(formula), .type = GE_PARAM_CHOICE, .def = "classic", .words = GE_WORDS("classic", "damped"),
     .help = "damped is as the paper prints it, and never raises contrast"},
    GE_COLOR_PARAM(struct ge_wallis_params),
    {0},
};

static int wallis_check(const void *values, const char **key, struct ge_error *err)
{
    const struct ge_wallis_params *params = values;
    *key = "grid";
    if (params->grid > params->window)
        return ge_fail(err, GE_ERR_SETTING, "grid (%d) must be at most window (%d)", params->grid,
                       params->window);
    return 0;
}

static int wallis_plan(struct ge_step *step, struct ge_error *err)
{
    struct ge_wallis_params *params = step->params;
    if (params->grid == GE_AUTO)
        params->grid = GE_MIN(DEFAULT_GRID, params->window);
    ge_color_plan(step, &params->color);
    step->halo = params->window / 2 + params->grid - 1;
    step->work = 0.5 + 8.0 / (params->grid * params->grid);
    step->constants = (size_t)step->bands * sizeof(struct ge_wallis_band) / sizeof(float);
    int status = ge_levels_check(&params->mean, step->bands, step->name, "mean", err);
    return status ? status
                  : ge_levels_check(&params->stddev, step->bands, step->name, "stddev", err);
}

static int wallis_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    const struct ge_wallis_params *params = step->params;
    struct ge_wallis_band *bands = (struct ge_wallis_band *)constants;
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        struct ge_level mean = params->mean.at[ge_levels_index(&params->mean, band)];
        struct ge_level stddev = params->stddev.at[ge_levels_index(&params->stddev, band)];
        float lo = ge_finite(range.lo), span = fmaxf(ge_finite(range.hi - range.lo), FLT_MIN);
        bands[band] = (struct ge_wallis_band){
            .lo = lo,
            .scale = 1 / span,
            .span = span,
            .pull = ge_finite(params->brightness * (ge_level_value(mean, range) - lo) / span),
            .per_stddev = ge_finite(span / ge_level_span(stddev, range)),
        };
    }
    return 0;
}

const struct ge_stage ge_stage_wallis = {
    .name = "wallis",
    .summary = "evens out local brightness and contrast",
    .params = wallis_params,
    .params_size = sizeof(struct ge_wallis_params),
    .measures_locally = true,
    .check = wallis_check,
    .plan = wallis_plan,
    .load = wallis_load,
    .ops = {[GE_CPU] = &ge_wallis_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_wallis_cuda),
            [GE_OPENCL] = &ge_wallis_opencl},
};
