#include "scheduler/plan/chain.h"

#include <string.h>

#include "io/meta.h"
#include "kernels/pack/quantise.h"
#include "kernels/step.h"
#include "kernels/uncounted/uncounted.h"
#include "scheduler/fill/fill.h"

#define TABLE_ALIGN 64 /* floats */

static void declare_nodata(struct ge_block_format *format, float nodata)
{
    bool fits = nodata >= ge_type_min(format->type) && nodata <= ge_type_max(format->type) &&
                nodata == floorf(nodata);
    format->nodata = format->type != GE_FLOAT32 && !fits ? ge_type_min(format->type) : nodata;
}

/* An array's mask tells invalid samples, so no value is lost to them unless the input had one. */
static bool needs_no_nodata(const struct ge_chain *chain)
{
    return chain->viewing.array && chain->viewing.array->mask.data &&
           chain->scene->nodata_setting.mode != GE_NODATA_VALUE;
}

static void choose_nodata(struct ge_chain *chain, enum ge_type in_type)
{
    const struct ge_scene *scene = chain->scene;
    struct ge_block_format *format = &chain->format;
    float nodata = NAN;
    /* In new units the input's nodata value may be an ordinary one. */
    for (int band = 0; band < scene->bands && isnan(nodata) && !chain->change.units; band++)
        nodata = scene->nodata[band];
    if (scene->has_spare)
        nodata = scene->spare;
    bool integer = format->type != GE_FLOAT32;
    /* Floats may hold NaN without saying so, and a transform makes it. */
    format->has_nodata = scene->has_nodata || chain->change.invalidates ||
                         (integer && in_type == GE_FLOAT32) ||
                         chain->settings->input.transform != GE_TRANSFORM_NONE;
    declare_nodata(format, nodata);
}

/* A TIFF has one nodata value, and one that the scene declared comes first. */
static bool has_settled_nodata(const struct ge_chain *chain)
{
    bool settled = chain->change.units;
    for (int band = 0; band < chain->scene->bands; band++)
        settled |= !isnan(chain->scene->nodata[band]);
    return settled;
}

bool ge_chain_fill_may_set_nodata(const struct ge_chain *chain)
{
    return chain->seeks_fill && !(chain->format.has_nodata && has_settled_nodata(chain));
}

void ge_chain_mask(struct ge_chain *chain, const struct ge_fill *fill)
{
    chain->fill = fill;
    chain->format.has_nodata = !needs_no_nodata(chain);
    if (!has_settled_nodata(chain))
        declare_nodata(&chain->format, fill->found[0].value);
}

static bool renews_bands(const struct ge_step *step)
{
    return step->change.units || step->change.band_names ||
           (step->out_bands != step->bands && !step->change.keeps_first_bands);
}

/* What all the steps together do to the meaning of the samples. */
static void sum_changes(struct ge_chain *chain)
{
    struct ge_change *all = &chain->change;
    for (const struct ge_step *step = chain->step; step < chain->step + chain->count; step++) {
        const struct ge_change *own = &step->change;
        bool renews = renews_bands(step);
        chain->new_bands |= renews;
        all->units |= own->units;
        all->invalidates |= own->invalidates;
        if (renews)
            all->band_names = own->band_names;
        /* New units need not fit the input's type. */
        if (own->has_type || own->units) {
            all->has_type = true;
            all->type = own->has_type ? own->type : GE_FLOAT32;
        }
    }
}

/* The writer makes a mask of the nodata, to which alpha and mask have come down as NaN. */
static void suit_lossy_codec(struct ge_block_format *format)
{
    format->has_nodata |= format->alpha || format->mask;
    format->alpha = format->mask = format->predictor = false;
    format->interleaved = format->bands <= 4;
}

/* An array has only bands, to which alpha and mask have come down as NaN. */
static void suit_array(struct ge_chain *chain)
{
    struct ge_block_format *format = &chain->format;
    format->has_nodata =
        (format->has_nodata || format->alpha || format->mask) && !needs_no_nodata(chain);
    format->alpha = format->mask = format->interleaved = false;
}

static void choose_format(struct ge_chain *chain, struct ge_warnings *warnings)
{
    const struct ge_output_settings *output = &chain->settings->output;
    const struct ge_scene *scene = chain->scene;
    enum ge_type in_type = chain->settings->input.transform ? GE_FLOAT32 : scene->sample_type;
    if (chain->change.has_type)
        in_type = chain->change.type;
    bool same = output->type == GE_TYPE_SAME, png = output->format == GE_FORMAT_PNG;
    bool writes = !chain->viewing.shrink;
    enum ge_type type = same ? in_type : (enum ge_type)output->type;
    int bands = ge_chain_bands(chain, chain->count);
    chain->format = (struct ge_block_format){
        .type = type,
        .block = output->block,
        .bands = bands,
        .alpha = scene->alpha,
        .mask = scene->mask && !scene->mask_is_quality,
        .interleaved =
            writes && (png || output->interleave == GE_INTERLEAVE_PIXEL ||
                       (output->interleave == GE_INTERLEAVE_AUTO && bands + scene->alpha <= 4)),
        .predictor = !png && output->compress != GE_UNCOMPRESSED,
    };
    choose_nodata(chain, in_type);
    if (writes && ge_is_lossy(output->format, output->compress))
        suit_lossy_codec(&chain->format);

    bool narrowed = type != in_type && (type == GE_UINT8 || type == GE_UINT16);
    chain->rescale = !same && (output->rescale == GE_RESCALE_YES ||
                               (output->rescale == GE_RESCALE_AUTO && narrowed));
    if (same && output->rescale == GE_RESCALE_YES)
        ge_warn(warnings,
                "output.rescale = yes has no effect with output.type = same; set "
                "output.type = %s to rescale",
                ge_type_name(type));

    int side = GE_MAX(scene->width, scene->height);
    chain->levels = 1;
    while (writes && output->format == GE_FORMAT_COG &&
           ge_level_size(side, chain->levels - 1) > output->block)
        chain->levels++;
}

struct ge_image ge_chain_summary(const struct ge_chain *chain, int index, int reduction, int bands)
{
    const struct ge_step *step = &chain->step[index];
    const struct ge_reduction *r = &step->reduction[reduction];
    return ge_image_over(NULL, ge_step_cells(step, reduction, chain->whole),
                         ge_step_signals(step, bands) * r->channels);
}

static size_t place(size_t *end, size_t floats)
{
    size_t at = *end;
    *end += GE_ROUND_UP(floats, TABLE_ALIGN);
    return at;
}

static void place_tables(struct ge_chain *chain)
{
    size_t end = 0;
    chain->nodata_at = place(&end, (size_t)chain->scene->bands);
    chain->bounds_at = place(&end, 2 * (size_t)chain->scene->bands);
    chain->scaling_at = place(&end, 2 * (size_t)ge_chain_bands(chain, chain->count));
    chain->ends_at = place(&end, 2 * (size_t)ge_chain_bands(chain, chain->count));
    for (int i = 0; i < chain->count; i++)
        chain->constants_at[i] = place(&end, chain->step[i].constants);
    chain->constants_end = end;
    for (int i = 0; i < chain->count; i++)
        for (int k = 0; k < chain->step[i].reductions; k++)
            chain->table_at[i][k] = place(&end, ge_chain_table_floats(chain, i, k));
    chain->tables_end = end;
}

static const int *tagged_rgb(const struct ge_scene *scene)
{
    const struct ge_band_meta *band = scene->meta ? scene->meta->band : NULL;
    bool tagged = band && ge_band_is(&band[scene->rgb[0]], "Red") &&
                  ge_band_is(&band[scene->rgb[1]], "Green") &&
                  ge_band_is(&band[scene->rgb[2]], "Blue");
    return tagged ? scene->rgb : NULL;
}

static struct ge_provenance provenance_of(const struct ge_chain *chain)
{
    const struct ge_scene *scene = chain->scene;
    struct ge_provenance known = {.transform = chain->settings->input.transform};
    if (known.transform != GE_TRANSFORM_NONE)
        return known;
    known.integers = scene->sample_type != GE_FLOAT32;
    if (!scene->meta)
        return known;
    const struct ge_band_meta *band = scene->meta->band;
    known.scale = band->scale, known.offset = band->offset;
    known.scaled = isnormal((float)band->scale) && (band->scale != 1 || band->offset != 0);
    for (int i = 1; i < scene->bands; i++)
        known.scaled &= band[i].scale == band->scale && band[i].offset == band->offset;
    return known;
}

static int plan_steps(struct ge_chain *chain, const struct ge_recipe *recipe, size_t table_budget,
                      struct ge_error *err)
{
    struct ge_band_facts facts = {tagged_rgb(chain->scene), chain->scene->placement};
    struct ge_provenance known = provenance_of(chain);
    ge_chain_free(chain);
    for (int i = 0; i < recipe->count; i++) {
        const struct ge_recipe_step *given = &recipe->step[i];
        chain->count++;
        int status =
            ge_step_plan(&chain->step[i], given->stage, given->name, given->params, chain->whole,
                         ge_chain_bands(chain, i), &facts, table_budget, err);
        if (status)
            return status;
        if (chain->scene->has_uncounted)
            ge_uncounted_plan(&chain->step[i]);
        const struct ge_step *step = &chain->step[i];
        if (renews_bands(step) || (facts.rgb && !ge_rgb_among(facts.rgb, step->out_bands)))
            facts.rgb = NULL;
        if (step->out_bands != step->bands)
            facts.placement = NULL;
        chain->step[i].provenance = known;
        if (!given->stage->keeps_units)
            known = (struct ge_provenance){0};
    }
    place_tables(chain);
    return 0;
}

int ge_chain_make_for(struct ge_chain *chain, const struct ge_recipe *recipe,
                      const struct ge_scene *scene, struct ge_viewing viewing, size_t table_budget,
                      struct ge_warnings *warnings, struct ge_error *err)
{
    *chain = (struct ge_chain){
        .settings = &recipe->settings,
        .scene = scene,
        .whole = {0, 0, scene->width, scene->height},
        .masks = scene->alpha + scene->mask,
        .opaque = scene->alpha_max,
        .viewing = viewing,
        .hides_uncounted = scene->has_uncounted,
        .seeks_fill = (recipe->count || viewing.masked) &&
                      recipe->settings.input.nodata.mode == GE_NODATA_AUTO,
    };
    const struct ge_levels *range = &recipe->settings.input.range;
    if (range->word == GE_RANGE_GIVEN &&
        ge_levels_check(range, scene->bands, "input", "range", err))
        return (int)err->status;
    /* Most steps need next to nothing, so each is first offered the whole budget. */
    for (int sharers = 1;; sharers *= 2) {
        int status = plan_steps(chain, recipe, table_budget / (size_t)sharers, err);
        if (status)
            return status;
        if (chain->tables_end * sizeof(float) <= table_budget || sharers >= recipe->count)
            break;
    }
    for (const struct ge_step *step = chain->step; step < chain->step + chain->count; step++)
        if (step->warning)
            ge_warn(warnings, "%s: %s: %s", scene->name, step->name, step->warning);
    sum_changes(chain);
    choose_format(chain, warnings);
    chain->needs_range =
        chain->count || chain->rescale || viewing.shrink || recipe->settings.output.quicklook;
    chain->together = chain->format.interleaved;
    for (int i = 0; i < chain->count; i++)
        chain->together |= chain->step[i].joint;
    if (viewing.array) /* only now, so that its tiles are those of a file */
        suit_array(chain);
    return 0;
}

int ge_chain_make(struct ge_chain *chain, const struct ge_recipe *recipe,
                  const struct ge_scene *scene, size_t table_budget, struct ge_warnings *warnings,
                  struct ge_error *err)
{
    return ge_chain_make_for(chain, recipe, scene, (struct ge_viewing){0}, table_budget, warnings,
                             err);
}

void ge_chain_free(struct ge_chain *chain)
{
    for (; chain->count > 0; chain->count--)
        ge_step_free(&chain->step[chain->count - 1]);
}

void ge_chain_scaling(const struct ge_chain *chain, struct ge_range range, double *gain,
                      double *offset)
{
    *gain = ge_type_max(chain->format.type) / (range.hi - range.lo);
    *offset = -range.lo * *gain;
}

/* Black and white as they are stored. A stage that clamps to them misses them by a rounding. */
static void load_ends(const struct ge_chain *chain, const struct ge_range *range, float *ends)
{
    struct ge_quantiser quantiser = ge_quantiser_for(&chain->format, GE_PLANE_BAND);
    for (int band = 0; band < chain->format.bands; band++, ends += 2) {
        struct ge_range stored = chain->rescale
                                     ? (struct ge_range){0, ge_type_max(chain->format.type)}
                                 : range ? range[band]
                                         : (struct ge_range){NAN, NAN};
        double slack = 1e-6 * (stored.hi - stored.lo);
        ends[0] = ge_quantise(&quantiser, (float)(stored.lo + slack));
        ends[1] = ge_quantise(&quantiser, (float)(stored.hi - slack));
    }
}

int ge_chain_load(struct ge_chain *chain, const struct ge_range *range, float *tables,
                  struct ge_error *err)
{
    for (int band = 0; band < chain->scene->bands; band++)
        tables[chain->nodata_at + (size_t)band] = chain->scene->nodata[band];
    for (int band = 0; chain->fill && band < chain->scene->bands; band++)
        memcpy(tables + chain->bounds_at + 2 * (size_t)band, &chain->fill->band[band].kept,
               sizeof(struct ge_bounds));
    for (int i = 0; i < chain->count; i++) {
        chain->step[i].enhanced =
            i && (chain->step[i - 1].enhanced || !chain->step[i - 1].stage->keeps_units);
        int status = ge_step_load(&chain->step[i], range, tables + chain->constants_at[i], err);
        if (status)
            return status;
        if (chain->scene->has_uncounted)
            ge_uncounted_load(&chain->step[i], tables + chain->constants_at[i]);
        range = chain->step[i].out_range;
    }
    load_ends(chain, range, tables + chain->ends_at);
    float *pair = tables + chain->scaling_at;
    for (int band = 0; chain->rescale && band < chain->format.bands; band++, pair += 2) {
        double gain, offset;
        ge_chain_scaling(chain, range[band], &gain, &offset);
        pair[0] = (float)gain;
        pair[1] = (float)offset;
    }
    return 0;
}

struct ge_call ge_chain_call(const struct ge_chain *chain, int index, int band,
                             struct ge_lane *lane, const float *tables, struct ge_error *err)
{
    const struct ge_step *step = &chain->step[index];
    struct ge_call call = {
        .step = step,
        .lane = lane,
        .band = band,
        .constants = tables + chain->constants_at[index],
        .err = err,
    };
    for (int k = 0; k < step->reductions; k++)
        call.table[k] =
            tables + chain->table_at[index][k] + (size_t)band * step->reduction[k].table;
    return call;
}

struct ge_writer_spec ge_chain_writer_spec(const struct ge_chain *chain)
{
    const struct ge_output_settings *output = &chain->settings->output;
    return (struct ge_writer_spec){
        .fd = -1,
        .format = output->format,
        .compress = output->compress,
        .level = output->level,
        .quality = output->quality,
        .width = chain->whole.w,
        .height = chain->whole.h,
        .levels = chain->levels,
        .blocks = chain->format,
    };
}
