/* What a job computes, whatever it runs on: its steps, their tables and the output's format. */
#ifndef GE_SCHEDULER_PLAN_CHAIN_H
#define GE_SCHEDULER_PLAN_CHAIN_H

#include "base/block.h"
#include "io/source.h"
#include "io/writer.h"
#include "kernels/recipe.h"

struct ge_fill; /* scheduler/fill/fill.h */

/* What is wanted in place of a file: a viewer's pictures of some bands, or an array. */
struct ge_viewing {
    int shrink;  /* scene pixels for each one of a picture; 0 if a file is wanted */
    bool masked; /* undeclared fill is left out even if the recipe has no stage */
    const struct ge_array *array; /* takes the result; or NULL */
};

struct ge_chain {
    const struct ge_settings *settings;
    const struct ge_scene *scene;
    struct ge_rect whole;
    int masks;    /* alpha and mask planes */
    float opaque; /* in the input's alpha; the survey may correct it */
    struct ge_viewing viewing;
    bool needs_range, seeks_fill;
    bool hides_uncounted;       /* from statistics: the scene has such pixels, and others too */
    const struct ge_fill *fill; /* NULL until some is found */
    int count;
    struct ge_step step[GE_MAX_STEPS];

    struct ge_change change; /* of all steps together */
    bool new_bands;          /* the output's bands are not the input's */
    struct ge_block_format format;
    bool rescale;
    int levels;    /* 1 + the overviews */
    bool together; /* a joint step or the format needs all bands of a tile at once */

    /* One array of floats holds all that kernels read: constants, then each table as it is made.
     * These are offsets into it. */
    size_t nodata_at, bounds_at, scaling_at, ends_at, constants_at[GE_MAX_STEPS], constants_end;
    size_t table_at[GE_MAX_STEPS][GE_MAX_REDUCTIONS], tables_end;
};

/* Plans the steps so that their tables and one band's summary fit `table_budget`, if they can.
 * Free the chain also after a failure. */
int ge_chain_make(struct ge_chain *chain, const struct ge_recipe *recipe,
                  const struct ge_scene *scene, size_t table_budget, struct ge_warnings *warnings,
                  struct ge_error *err);
int ge_chain_make_for(struct ge_chain *chain, const struct ge_recipe *recipe,
                      const struct ge_scene *scene, struct ge_viewing viewing, size_t table_budget,
                      struct ge_warnings *warnings, struct ge_error *err);
void ge_chain_free(struct ge_chain *chain);

/* A call of step `index` for the bands from `band`, with no scratch memory yet. */
struct ge_call ge_chain_call(const struct ge_chain *chain, int index, int band,
                             struct ge_lane *lane, const float *tables, struct ge_error *err);

/* Has the steps leave out this fill, and the output declare it. `fill` must outlive the chain. */
void ge_chain_mask(struct ge_chain *chain, const struct ge_fill *fill);

/* Whether the output's nodata is unknown until the search for fill has ended. */
bool ge_chain_fill_may_set_nodata(const struct ge_chain *chain);

/* Fills the constants, given the range of each input band. */
int ge_chain_load(struct ge_chain *chain, const struct ge_range *range, float *tables,
                  struct ge_error *err);

static inline bool ge_rgb_among(const int rgb[3], int bands)
{
    return rgb[0] < bands && rgb[1] < bands && rgb[2] < bands;
}

/* The bands that reach step `index`, or the output if that is chain->count. */
static inline int ge_chain_bands(const struct ge_chain *chain, int index)
{
    return index ? chain->step[index - 1].out_bands : chain->scene->bands;
}

static inline size_t ge_chain_table_floats(const struct ge_chain *chain, int index, int reduction)
{
    const struct ge_step *step = &chain->step[index];
    return step->reduction[reduction].table * (size_t)ge_step_signals(step, step->bands);
}

/* The output's ranges in the input's units, once loaded with `range`. */
static inline const struct ge_range *ge_chain_out_range(const struct ge_chain *chain,
                                                        const struct ge_range *range)
{
    return chain->count ? chain->step[chain->count - 1].out_range : range;
}

/* out = gain * x + offset maps the range onto the output type. */
void ge_chain_scaling(const struct ge_chain *chain, struct ge_range range, double *gain,
                      double *offset);

/* A reduction's summary for some bands, with no data. */
struct ge_image ge_chain_summary(const struct ge_chain *chain, int index, int reduction, int bands);

/* Whether the back end stores tiles in the output array itself, and so packs no blocks. */
static inline bool ge_chain_scatters(const struct ge_chain *chain, const struct ge_backend *backend)
{
    const struct ge_array *array = chain->viewing.array;
    return array && (backend->is_host || array->device != GE_ON_HOST);
}

/* Whether the host fills the output array's mask, from the floats of each tile. */
static inline bool ge_chain_masks_on_host(const struct ge_chain *chain)
{
    const struct ge_array *array = chain->viewing.array;
    return array && array->mask.data && array->device == GE_ON_HOST;
}

/* The alpha and mask planes that are packed, and carried on with the overviews. */
static inline int ge_chain_out_masks(const struct ge_chain *chain)
{
    return chain->format.alpha + chain->format.mask;
}

/* Alpha keeps its values unless the new type has another value for opaque. */
static inline bool ge_chain_scales_alpha(const struct ge_chain *chain)
{
    return chain->format.alpha && chain->format.type != chain->scene->sample_type &&
           chain->format.type != GE_FLOAT32;
}

/* The output's format and shape. */
struct ge_writer_spec ge_chain_writer_spec(const struct ge_chain *chain);

#endif
