/* The parameters of msr, and its plan: a level for each scale, and which of them tiles compute. */
#include "kernels/msr/msr.h"

#include <stdlib.h>
#include <string.h>

/* The fewest cells that a Gaussian's sigma must span. Up to FINE_LEVEL, where more nodes would
 * cost time, fewer have to do. */
#define CELLS 4
#define FINE_CELLS 2.6
#define FINE_LEVEL 2

/* Scales narrower than WIDE have a small halo and would need a large summary, so they stay with
 * the tiles unless the scene is small. */
#define WIDE 32
#define SMALL_SUMMARY (1 << 18)

/* The summary's own halo is two of its cells, so it is no coarser than this without need. */
#define SUMMARY_LEVEL 4

#define AT(field) .name = #field, .offset = offsetof(struct ge_msr_params, field)

static const struct ge_param params[] = {
    {AT(scales), .type = GE_PARAM_NUMBERS, .def = "15, 80, 250", .min = 2, .max = 1000,
     .most = GE_MSR_SCALES, .unit = "px",
     .help = "radii at which the surrounds' weights fall to 1/e"},
    {AT(weights), .type = GE_PARAM_NUMBERS, .def = "equal", .max = 1e6, .most = GE_MSR_SCALES,
     .words = GE_WORDS("equal"), .help = "one for each scale; only their ratios count"},
    {AT(clip), .type = GE_PARAM_REAL, .def = "1", .max = 25, .unit = "percent",
     .help = "how much of the scene turns black, and how much white"},
    {AT(limits), .type = GE_PARAM_LEVEL_PAIRS, .def = "auto", .flags = GE_NO_SHARE,
     .words = GE_WORDS("auto"),
     .help = "the log reflectances that turn black and white, in place of clip"},
    GE_COLOR_PARAM(struct ge_msr_params),
    {0},
};

static double weight_of(const struct ge_msr_params *settings, int scale)
{
    return settings->weights.count ? settings->weights.at[scale] : 1;
}

static double total_weight(const struct ge_msr_params *settings)
{
    double total = 0;
    for (int i = 0; i < settings->scales.count; i++)
        total += weight_of(settings, i);
    return total;
}

static int check(const void *values, const char **key, struct ge_error *err)
{
    const struct ge_msr_params *settings = values;
    *key = "weights";
    if (settings->weights.count && settings->weights.count != settings->scales.count)
        return ge_fail(err, GE_ERR_SETTING,
                       "%d weights for %d scales; give one for each scale, or equal",
                       settings->weights.count, settings->scales.count);
    if (total_weight(settings) <= 0)
        return ge_fail(err, GE_ERR_SETTING, "every weight is 0; make at least one larger");
    return 0;
}

static int level_for(double c, double cells)
{
    return GE_CLAMP((int)floor(log2(c / M_SQRT2 / cells)), 0, GE_MSR_MAX_LEVEL);
}

static int narrowest_first(const void *a, const void *b)
{
    const struct ge_msr_scale *x = a, *y = b;
    return (x->c > y->c) - (x->c < y->c);
}

static void list_scales(struct ge_msr_plan *plan, const struct ge_msr_params *settings)
{
    for (int i = 0; i < settings->scales.count; i++) {
        double c = settings->scales.at[i], weight = weight_of(settings, i) / total_weight(settings);
        int fine = GE_MIN(level_for(c, FINE_CELLS), FINE_LEVEL);
        int level = GE_MAX(fine, level_for(c, CELLS));
        /* The taps end near 3c, where they have fallen to 1e-4. */
        int radius = GE_MIN((int)ceil(3 * c) >> level, GE_MSR_MAX_RADIUS);
        if (weight > 0)
            plan->scale[plan->count++] =
                (struct ge_msr_scale){.c = c, .weight = weight, .level = level, .radius = radius};
    }
    qsort(plan->scale, (size_t)plan->count, sizeof *plan->scale, narrowest_first);
}

static size_t cells_at(const struct ge_step *step, int level)
{
    return (size_t)ge_rect_area(
        ge_light_cells((struct ge_rect){0, 0, step->width, step->height}, level));
}

/* Two sums and at most one node of the table for each cell. */
static bool fits_budget(const struct ge_step *step, int level)
{
    size_t signals = (size_t)ge_step_signals(step, step->bands);
    return 3 * sizeof(float) * cells_at(step, level) * signals <= step->table_budget;
}

static bool suits_table(const struct ge_step *step, const struct ge_msr_scale *scale)
{
    return scale->level >= FINE_LEVEL && fits_budget(step, scale->level) &&
           (scale->c >= WIDE || cells_at(step, scale->level) <= SMALL_SUMMARY);
}

/* The farthest that the tiles' scales look, wherever in the widest cell a tile may end. */
static int find_halo(const struct ge_msr_plan *plan)
{
    int halo = 0;
    for (int x = 0; x < 1 << GE_MSR_MAX_LEVEL; x += 4) {
        struct ge_rect nodes[GE_MSR_SCALES];
        ge_msr_find_nodes(plan, plan->tiled, (struct ge_rect){x, x, 4, 4}, nodes);
        for (int i = 0; i < plan->tiled; i++) {
            int cell = 1 << plan->scale[i].level;
            struct ge_rect seen = ge_rect_grow(nodes[i], plan->scale[i].radius);
            int before = x - seen.x * cell, after = (seen.x + seen.w) * cell - (x + 4);
            halo = GE_MAX(halo, GE_MAX(before, after) + cell - 1); /* as the spline spills */
        }
    }
    return halo;
}

static void plan_table(struct ge_step *step, struct ge_msr_plan *plan)
{
    struct ge_rect nodes[GE_MSR_SCALES], scene = {0, 0, step->width, step->height};
    ge_msr_find_nodes(plan, plan->tiled + 1, scene, nodes);
    plan->table = ge_light_align(nodes[plan->tiled]);
    plan->summary = GE_MIN(plan->scale[plan->tiled].level, SUMMARY_LEVEL);
    while (!fits_budget(step, plan->summary))
        plan->summary++;
    /* The spline reaches one node beyond the scene on each side, so cell i holds node i - 1. */
    step->reduction[step->reductions++] = (struct ge_reduction){
        .cell = 1 << plan->summary,
        .margin = 2,
        .channels = 2,
        .halo = 2 << plan->summary,
        .table = (size_t)GE_ROUND_UP(plan->table.w, 4) * (size_t)plan->table.h,
    };
}

static void plan_survey(struct ge_step *step, struct ge_msr_plan *plan)
{
    double clip = ((const struct ge_msr_params *)step->params)->clip;
    plan->survey = step->reductions++;
    step->reduction[plan->survey] = (struct ge_reduction){
        .cell = ge_survey_step(step->width, step->height),
        .channels = 1,
        .halo = step->halo,
        .table = GE_MSR_LIMITS,
        .survey = true,
        .resolves = "limits",
        .percents = {1, {clip, 100 - clip}},
    };
}

static int plan_step(struct ge_step *step, struct ge_error *err)
{
    struct ge_msr_params *settings = step->params;
    struct ge_msr_plan *plan = step->state;
    *plan = (struct ge_msr_plan){.method = &ge_msr_method, .survey = -1};
    ge_light_plan(step, &settings->color);
    list_scales(plan, settings);
    while (plan->tiled < plan->count && !suits_table(step, &plan->scale[plan->tiled]))
        plan->tiled++;

    step->work = 1.5;
    step->constants += GE_MSR_LIMITS * (size_t)(step->bands + 1);
    for (int i = 0; i < plan->count; i++) {
        struct ge_msr_scale *scale = &plan->scale[i];
        scale->taps = step->constants;
        step->constants += GE_ROUND_UP(2 * (size_t)scale->radius + 1, 4);
        step->work += i < plan->tiled ? 0.7 + 0.3 * scale->radius / (1 << 2 * scale->level) : 0;
    }
    step->halo = find_halo(plan);
    if (plan->tiled < plan->count)
        plan_table(step, plan);
    if (settings->limits.count)
        return ge_levels_check(&settings->limits, step->bands, step->name, "limits", err);
    plan_survey(step, plan);
    return 0;
}

/* The spline has done some of the blurring. Only ratios count, so the taps need no common sum. */
static void load_taps(const struct ge_msr_scale *scale, float *taps)
{
    double cell = 1 << scale->level, shrunk = (cell * cell - 1) / 4;
    double variance = (scale->c * scale->c / 2 - shrunk) / (cell * cell);
    for (int i = 0; i < GE_ROUND_UP(2 * scale->radius + 1, 4); i++)
        taps[i] = (float)exp(-(i - scale->radius) * (i - scale->radius) / (2 * variance));
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    const struct ge_levels *given = &((const struct ge_msr_params *)step->params)->limits;
    const struct ge_msr_plan *plan = step->state;
    float *limits = constants + ge_light_constants(step);
    /* The colour's mean comes last, and takes the limits of its first band. */
    for (int signal = 0; signal <= step->bands; signal++) {
        int pair = ge_levels_index(given, signal < step->bands ? signal : step->color.first);
        for (int i = 0; i < GE_MSR_LIMITS; i++)
            *limits++ = given->count && i < 2 ? (float)given->at[2 * pair + i].value : 0;
    }
    for (int i = 0; i < plan->count; i++)
        load_taps(&plan->scale[i], constants + plan->scale[i].taps);
    return ge_light_load(step, constants, err);
}

/* The extremes of a flat scene are those of the rounding errors, which must not fill the range. */
static bool is_flat(const struct ge_step *step, int signal, const float *limits, bool extremes)
{
    (void)step, (void)signal;
    return !(limits[1] - limits[0] > (extremes ? 10 : 1) * GE_MSR_FLAT);
}

static bool resolved(const struct ge_step *step, const float *const *tables, const char *key,
                     int band, struct ge_text *out)
{
    int survey = ((const struct ge_msr_plan *)step->state)->survey;
    if (survey < 0 || strcmp(key, "limits") != 0)
        return false;
    const float *limits = tables[survey] + GE_MSR_LIMITS * (ptrdiff_t)ge_color_signal(step, band);
    if (!is_flat(step, band, limits, false))
        ge_text_printf(out, "%.9g %.9g", limits[0], limits[1]);
    else
        ge_text_printf(out, "0 %g", GE_MSR_FLAT / 2); /* as flat, but in the order that is asked */
    return true;
}

const struct ge_stage ge_stage_msr = {
    .name = "msr",
    .summary = "show each pixel against its surroundings at several scales (multi-scale retinex)",
    .params = params,
    .params_size = sizeof(struct ge_msr_params),
    .state_size = sizeof(struct ge_msr_plan),
    .measures_locally = true,
    .check = check,
    .plan = plan_step,
    .load = load,
    .is_flat = is_flat,
    .resolved = resolved,
    .ops = {[GE_CPU] = &ge_light_ops,
            [GE_CUDA] = GE_IF_CUDA(&ge_light_ops),
            [GE_OPENCL] = &ge_light_ops},
};
