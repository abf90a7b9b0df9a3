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

#include "kernels/simd.h"

GE_ISA_DECLARE(int, ge_wallis_signal,
               (const struct ge_call *call, const struct ge_wallis *wallis,
                const struct ge_wallis_rows *rows, const struct ge_image *in,
                const struct ge_image *out));

#define DEFAULT_GRID 16
#define AT(field) offsetof(struct ge_wallis_params, field)

static const struct ge_param wallis_params[] = {
    {.name = "window",
     .type = GE_PARAM_INT,
     .offset = AT(window),
     .def = "63",
     .min = 3,
     .max = 1023,
     .flags = GE_ODD,
     .unit = "px",
     .help = "side of the square whose mean and contrast are measured"},
    {.name = "grid",
     .type = GE_PARAM_INT,
     .offset = AT(grid),
     .def = "auto",
     .min = 1,
     .max = 1023,
     .words = GE_WORDS("auto"),
     .unit = "px",
     .help = "distance between measurements, at most the window; auto is 16 or the window"},
    {.name = "mean",
     .type = GE_PARAM_LEVELS,
     .offset = AT(mean),
     .def = "50%",
     .help = "the local mean to aim for"},
    {.name = "stddev",
     .type = GE_PARAM_LEVELS,
     .offset = AT(stddev),
     .def = "30%",
     .min = 0,
     .max = INFINITY,
     .flags = GE_ABOVE_MIN,
     .help = "the local standard deviation to aim for"},
    {.name = "contrast",
     .type = GE_PARAM_REAL,
     .offset = AT(contrast),
     .def = "0.85",
     .min = 0,
     .max = 1,
     .flags = GE_ABOVE_MIN | GE_BELOW_MAX,
     .help = "how far contrast moves to its target; the gain is at most contrast / (1 - contrast)"},
    {.name = "brightness",
     .type = GE_PARAM_REAL,
     .offset = AT(brightness),
     .def = "0.8",
     .min = 0,
     .max = 1,
     .help = "how far the mean moves to its target"},
    {.name = "formula",
     .type = GE_PARAM_CHOICE,
     .offset = AT(formula),
     .def = "classic",
     .words = GE_WORDS("classic", "damped"),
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

static struct ge_wallis over_nodes(const struct ge_step *step, struct ge_rect nodes)
{
    const struct ge_wallis_params *params = step->params;
    double c = params->contrast;
    int whole = params->window / params->grid;
    return (struct ge_wallis){
        .color = step->color,
        .grid = params->grid,
        .whole = whole,
        .rest = params->window % params->grid,
        .nodes = nodes,
        .x = nodes.x * params->grid - params->window / 2,
        .y = nodes.y * params->grid - params->window / 2,
        .columns = nodes.w + whole,
        .rows = nodes.h + whole,
        .damping = ge_finite((params->formula == GE_WALLIS_CLASSIC ? 1 - c : 1 / c) / c),
        .keep = (float)(1 - params->brightness),
    };
}

int ge_wallis_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out,
                  ge_wallis_filter *filter)
{
    int grid = ((const struct ge_wallis_params *)call->step->params)->grid;
    struct ge_rect nodes = ge_rect_cover(out->rect, grid, grid);
    nodes.w++, nodes.h++;
    struct ge_wallis wallis = over_nodes(call->step, nodes);
    struct ge_color_part parts[GE_COLOR_PARTS];
    int count = ge_color_parts(call->step, in->bands, parts), status = 0;
    for (const struct ge_color_part *part = parts; part < parts + count && !status; part++) {
        struct ge_image from = ge_image_view(in, in->rect, part->band, part->bands);
        struct ge_image to = ge_image_view(out, out->rect, part->band, part->bands);
        wallis.bands = (const struct ge_wallis_band *)call->constants + call->band + part->band;
        wallis.joint = part->joint;
        status = filter(call, wallis, &from, &to);
    }
    return status;
}

struct ge_wallis ge_wallis_largest(const struct ge_step *step, int width, int height)
{
    int grid = ((const struct ge_wallis_params *)step->params)->grid;
    return over_nodes(step, (struct ge_rect){0, 0, width / grid + 3, height / grid + 3});
}

static void *take(char *memory, size_t *used, size_t bytes)
{
    size_t at = *used;
    *used += ge_scratch_size(bytes);
    return memory ? memory + at : NULL;
}

size_t ge_wallis_rows(const struct ge_wallis *wallis, char *memory, struct ge_wallis_rows *rows)
{
    /* Room for a whole vector from any place. */
    rows->width = GE_ROUND_UP((wallis->columns + 1) * wallis->grid, GE_MAX_LANES) + GE_MAX_LANES;
    rows->pitch = GE_ROUND_UP(wallis->columns, GE_MAX_LANES);
    size_t width = (size_t)rows->width, pitch = (size_t)rows->pitch, used = 0;
    size_t moments = GE_MOMENTS * sizeof(double) * pitch;
    rows->columns = take(memory, &used, GE_MOMENTS * sizeof(double) * width);
    rows->cells = take(memory, &used, moments);
    rows->heads = take(memory, &used, moments);
    rows->prefix = take(memory, &used, moments);
    rows->run = take(memory, &used, moments * (size_t)wallis->whole);
    rows->gains = take(memory, &used, sizeof(float) * pitch);
    rows->offsets = take(memory, &used, sizeof(float) * pitch);
    for (int i = 0; i < GE_COUNT(rows->lines); i++)
        rows->lines[i] = take(memory, &used, 3 * sizeof(float) * width);
    return used;
}

static size_t cpu_scratch(const struct ge_step *step, enum ge_phase phase, int which, int width,
                          int height, int bands)
{
    (void)phase, (void)which, (void)bands;
    struct ge_wallis wallis = ge_wallis_largest(step, width, height);
    struct ge_wallis_rows rows;
    return ge_wallis_rows(&wallis, NULL, &rows);
}

static int cpu_filter(const struct ge_call *call, struct ge_wallis wallis,
                      const struct ge_image *in, const struct ge_image *out)
{
    struct ge_wallis_rows rows;
    ge_wallis_rows(&wallis, call->scratch, &rows);
    int bands = wallis.joint ? in->bands : 1;
    for (int band = 0; band < in->bands; band += bands, wallis.bands += bands) {
        struct ge_image from = ge_image_view(in, in->rect, band, bands);
        struct ge_image to = ge_image_view(out, out->rect, band, bands);
        if (GE_ISA_PICK(ge_wallis_signal)(call, &wallis, &rows, &from, &to))
            return (int)call->err->status;
    }
    return 0;
}

static int cpu_run(const struct ge_call *call, const struct ge_image *in,
                   const struct ge_image *out)
{
    return ge_wallis_run(call, in, out, cpu_filter);
}

static const struct ge_stage_ops cpu_ops = {.scratch = cpu_scratch, .run = cpu_run};

const struct ge_stage ge_stage_wallis = {
    .name = "wallis",
    .summary = "evens out local brightness and contrast",
    .params = wallis_params,
    .params_size = sizeof(struct ge_wallis_params),
    .check = wallis_check,
    .plan = wallis_plan,
    .load = wallis_load,
    .ops = {[GE_CPU] = &cpu_ops, [GE_CUDA] = GE_IF_CUDA(&ge_wallis_cuda)},
};
