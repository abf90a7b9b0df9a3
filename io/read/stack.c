/* Applies input.bands, nodata and alpha to a scene's rasters. */
#include "io/read/stack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/meta/lists.h"
#include "io/meta/parse.h"
#include "io/read/rgb.h"

#define MAX_PICKS (16 * (size_t)GE_MAX_BANDS)

/* A band as input.bands counts them: a palette gives three or four. */
struct stack_band {
    struct ge_pick pick;
    struct ge_band_meta meta;
    bool alpha, chosen;
};

/* A mask, alpha band or colour key, and whose pixels it hides. */
struct stack_mask {
    struct ge_pick pick;
    const struct ge_raster *raster;
    int sample; /* or ALL_SAMPLES */
};

enum { ALL_SAMPLES = -1 };

struct stacker {
    struct ge_source *source;
    const struct ge_input_settings *input;
    struct stack_band *bands;
    int count;
    struct stack_mask *masks;
    int mask_count;
    bool has_alpha; /* some band was taken for alpha, if only to become the mask */
};

static struct ge_pick plain_pick(struct ge_raster *raster, int sample)
{
    return (struct ge_pick){
        .raster = raster, .sample = sample, .planes = 1, .conversion.from = raster->coding};
}

static void add_mask_of(struct stacker *stacker, struct ge_pick pick, enum ge_pick_use use,
                        const struct ge_raster *raster, int sample)
{
    bool bytes = pick.conversion.table || ge_coding_type(pick.conversion.from) == GE_UINT8;
    pick.use = use;
    pick.conversion.to = bytes ? GE_UINT8 : GE_FLOAT32;
    stacker->masks[stacker->mask_count++] = (struct stack_mask){pick, raster, sample};
}

static void add_mask(struct stacker *stacker, struct ge_pick pick, enum ge_pick_use use)
{
    add_mask_of(stacker, pick, use, pick.raster, ALL_SAMPLES);
}

static bool is_alpha(const struct stacker *stacker, const struct ge_raster *raster, int sample)
{
    return stacker->input->alpha == GE_ALPHA_AUTO && raster->meta.bands > 1 &&
           ge_band_is(&raster->meta.band[sample], "Alpha");
}

static void settle_nodata(const struct stacker *stacker, struct ge_raster *raster, int sample)
{
    const struct ge_nodata *setting = &stacker->input->nodata;
    struct ge_band_meta *band = &raster->meta.band[sample];
    if (setting->mode != GE_NODATA_AUTO) {
        band->has_nodata = setting->mode == GE_NODATA_VALUE;
        band->nodata = setting->value;
    }
    if (is_alpha(stacker, raster, sample))
        band->has_nodata = false;
    if (band->has_nodata && !ge_coding_holds(raster->coding, band->nodata)) {
        ge_warn(stacker->source->fileset.warnings,
                "%s: its samples cannot hold the nodata value %g, which is ignored; "
                "set input.nodata to the value in use",
                stacker->source->scene.name, band->nodata);
        band->has_nodata = false;
    }
}

/* Once expanded, the nodata entry may share its colour with others, so it becomes a mask. */
static void add_palette(struct stacker *stacker, struct ge_raster *raster)
{
    static const char *const colors[] = {"Red", "Green", "Blue", "Alpha"};
    const struct ge_palette *palette = &raster->palette;
    const struct ge_band_meta *indices = &raster->meta.band[0];
    uint8_t *opacity = palette->table[3];
    if (indices->has_nodata)
        opacity[(size_t)indices->nodata] = 0;
    bool clear = false, partial = false;
    for (size_t i = 0; i < palette->size; i++) {
        clear |= opacity[i] == 0;
        partial |= opacity[i] > 0 && opacity[i] < 255;
    }
    struct ge_pick pick = plain_pick(raster, 0);
    for (int i = 0; i < 3 + partial; i++) {
        pick.conversion.table = palette->table[i];
        bool alpha = i == 3 && stacker->input->alpha == GE_ALPHA_AUTO;
        stacker->bands[stacker->count++] =
            (struct stack_band){pick, {.color = colors[i], .scale = 1}, .alpha = alpha};
    }
    pick.conversion.table = opacity;
    if (clear && !partial && stacker->input->nodata.mode != GE_NODATA_NONE)
        add_mask(stacker, pick, GE_PICK_MASK);
}

static void add_sample(struct stacker *stacker, struct ge_raster *raster, int sample)
{
    struct stack_band band = {plain_pick(raster, sample), raster->meta.band[sample],
                              .alpha = is_alpha(stacker, raster, sample)};
    band.pick.conversion.invert = raster->white_is_zero && !ge_band_is(&band.meta, "Alpha");
    band.pick.conversion.has_nodata = band.meta.has_nodata;
    band.pick.conversion.nodata = band.meta.nodata;
    if (band.pick.conversion.invert &&
        (band.meta.scale != 1 || band.meta.offset != 0 || band.meta.unit)) {
        band.meta.offset += band.meta.scale * ge_coding_white(raster->coding);
        band.meta.scale = -band.meta.scale;
    }
    stacker->bands[stacker->count++] = band;
}

/* GDAL's NODATA_VALUES: a pixel is invalid where every band has its listed value. */
static void add_color_key(struct stacker *stacker, struct ge_raster *raster)
{
    const char *text = ge_item_find(raster->meta.items, "", "NODATA_VALUES");
    int bands = raster->meta.bands;
    if (!text || stacker->input->nodata.mode != GE_NODATA_AUTO)
        return;
    double *values = ge_arena_alloc(raster->meta.arena, sizeof *values * (size_t)bands);
    if (!values || ge_parse_reals(text, values, bands) != bands)
        return;
    for (int i = 0; i < bands; i++) {
        struct ge_pick pick = plain_pick(raster, i);
        pick.key = (float)values[i];
        add_mask(stacker, pick, GE_PICK_KEY);
        raster->meta.band[i].has_nodata = false;
    }
}

static void add_mask_bands(struct stacker *stacker, const struct ge_raster *raster)
{
    bool shared = true;
    for (int i = 1; i < raster->meta.bands; i++)
        shared &= raster->mask_sample[i] == raster->mask_sample[0];
    for (int i = 0; i < (shared ? 1 : raster->meta.bands); i++) {
        if (raster->mask_sample[i] < 0)
            continue;
        struct ge_pick pick = plain_pick(raster->mask, raster->mask_sample[i]);
        if (pick.conversion.from.bits <= 8) /* beside signed bytes too, valid is 255 */
            pick.conversion.from.number = GE_UNSIGNED;
        add_mask_of(stacker, pick, GE_PICK_MASK, raster, shared ? ALL_SAMPLES : i);
    }
}

static void add_raster(struct stacker *stacker, struct ge_raster *raster)
{
    add_color_key(stacker, raster);
    for (int i = 0; i < raster->meta.bands; i++) {
        settle_nodata(stacker, raster, i);
        if (i == 0 && raster->palette.size)
            add_palette(stacker, raster);
        else
            add_sample(stacker, raster, i);
    }
    if (raster->mask)
        add_mask_bands(stacker, raster);
}

/* GDAL applies the Z scale only to a file of one band, whose keys of version 1.1 name a vertical
 * system. In a stack it becomes the band's own. */
static void spell_out_height(struct ge_band_meta *band, const struct ge_geo *geo)
{
    const uint16_t *header = geo->keys.data;
    if (band->height.scale != 0 && band->scale == 1 && band->offset == 0 &&
        ge_geo_key(geo, GE_KEY_VERTICAL) && header[2] >= 1) {
        band->scale = band->height.scale;
        band->offset = band->height.offset;
    }
}

/* Among several files, alpha bands are not counted, and a file's name can name its band. */
static void adapt_to_stack(struct stacker *stacker, int first)
{
    int kept = first;
    for (int i = first; i < stacker->count; i++) {
        if (stacker->bands[i].alpha)
            add_mask(stacker, stacker->bands[i].pick, GE_PICK_MASK);
        else
            stacker->bands[kept++] = stacker->bands[i];
    }
    stacker->count = kept;
    struct stack_band *band = &stacker->bands[first];
    if (kept == first + 1)
        spell_out_height(&band->meta, &band->pick.raster->meta.geo);
    if (kept == first + 1 && !band->meta.name) {
        const char *name = ge_base_name(band->pick.raster->file->name);
        band->meta.name =
            ge_arena_copy(&stacker->source->fileset.arena, name, (size_t)ge_stem_length(name));
    }
}

static enum ge_type wider(enum ge_type a, enum ge_type b)
{
    return a == b || b == GE_UINT8 ? a : a == GE_UINT8 ? b : GE_FLOAT32;
}

static void add_plane(struct ge_source *source, struct stack_band *band)
{
    const struct ge_conversion *conversion = &band->pick.conversion;
    band->chosen = true;
    band->pick.plane = source->pick_count;
    source->picks[source->pick_count++] = band->pick;
    source->scene.bits = GE_MAX(source->scene.bits, conversion->table ? 8 : conversion->from.bits);
    source->scene.type =
        wider(source->scene.type, conversion->table ? GE_UINT8 : ge_coding_type(conversion->from));
}

static void add_band(struct ge_source *source, struct stack_band *band)
{
    struct ge_band_meta *meta = &source->meta.band[source->scene.bands++];
    *meta = band->meta;
    if (ge_band_is(meta, "Alpha") || ge_band_is(meta, "Gray") || ge_band_is(meta, "Undefined") ||
        ge_band_is(meta, "Palette"))
        meta->color = NULL;
    add_plane(source, band);
}

/* GDAL writes 255 for opaque in types wider than 16 bits; floats otherwise have 1. */
static float opaque(const struct ge_conversion *alpha)
{
    if (alpha->from.number == GE_REAL)
        return 1;
    if (alpha->table || alpha->from.bits > 16)
        return 255;
    return GE_MAX(ldexpf(1, alpha->from.bits - (alpha->from.number == GE_SIGNED)) - 1, 1);
}

/* An alpha band that is left out still says which pixels are valid, as a mask. */
static int choose_bands(struct stacker *stacker, const struct ge_band_choice *list, int count,
                        struct ge_error *err)
{
    struct ge_source *source = stacker->source;
    struct stack_band *alpha = NULL;
    for (int i = 0; i < count; i++) {
        int index = list->count ? list->at[i] : i;
        if (index >= stacker->count)
            return ge_fail(
                err, GE_ERR_SETTING,
                "%s: input.bands asks for band %d, but the scene has %d; choose from those",
                source->scene.name, index + 1, stacker->count);
        if (stacker->bands[index].alpha && !alpha)
            alpha = &stacker->bands[index];
        else
            add_band(source, &stacker->bands[index]);
    }
    if (alpha && !source->scene.bands) {
        add_band(source, alpha);
    } else if (alpha) {
        add_plane(source, alpha);
        source->meta.alpha = alpha->meta;
        source->scene.alpha = true;
        source->scene.alpha_max = opaque(&alpha->pick.conversion);
    }
    for (int i = 0; i < stacker->count; i++)
        if (stacker->bands[i].alpha && !stacker->bands[i].chosen)
            add_mask(stacker, stacker->bands[i].pick, GE_PICK_MASK);
    return 0;
}

static void choose_rgb(struct ge_source *source)
{
    static const char *const colors[] = {"Red", "Green", "Blue"};
    struct ge_scene *scene = &source->scene;
    int found = 0;
    for (int band = scene->bands - 1; band >= 0; band--)
        for (int i = 0; i < 3; i++)
            if (ge_band_is(&source->meta.band[band], colors[i])) {
                scene->rgb[i] = band;
                found |= 1 << i;
            }
    for (int i = 0; found != 7 && i < 3; i++)
        scene->rgb[i] = scene->bands >= 3 ? i : 0;
}

/* The value is the stored one, which the setting is compared with, and not what it becomes. */
static struct ge_nodata resolve_nodata(const struct stacker *stacker)
{
    const struct ge_source *source = stacker->source;
    const struct ge_conversion *first = &source->picks[0].conversion;
    bool keep = stacker->input->nodata.mode != GE_NODATA_AUTO || source->keyed;
    for (int i = 0; i < stacker->mask_count; i++)
        keep |= stacker->masks[i].pick.conversion.table != NULL;
    for (int i = 0; i < source->scene.bands; i++) {
        const struct ge_conversion *band = &source->picks[i].conversion;
        bool same = band->nodata == first->nodata || (isnan(band->nodata) && isnan(first->nodata));
        keep |= band->has_nodata != first->has_nodata || (band->has_nodata && !same) ||
                (band->table && source->picks[i].raster->meta.band[0].has_nodata);
    }
    return keep ? stacker->input->nodata
                : (struct ge_nodata){first->has_nodata ? GE_NODATA_VALUE : GE_NODATA_NONE,
                                     first->nodata};
}

static bool hides(const struct stack_mask *mask, const struct ge_pick *band)
{
    return mask->raster == band->raster &&
           (mask->sample == ALL_SAMPLES || mask->sample == band->sample);
}

/* Adds a pick for each run of the bands that it hides, or one for the mask if that is all bands
 * and on the scene's grid; an array's mask is always one of samples. With no `to`, only counts
 * them. */
static int place_mask(struct ge_source *source, const struct stack_mask *mask, struct ge_pick *to)
{
    int bands = source->scene.bands, count = 0;
    for (int first = 0, next; first < bands; first = next + 1) {
        for (next = first; next < bands && hides(mask, &source->picks[next]);)
            next++;
        count += next > first;
        if (next == first || !to)
            continue;
        bool all =
            next - first == bands && !mask->raster->placement.resampled && !source->scene.array;
        *to = mask->pick;
        to->plane = all ? bands + source->scene.alpha : first;
        to->planes = all ? 1 : next - first;
        to++;
    }
    return count;
}

/* Colour keys come last, where the reader expects them. */
static int place_masks(const struct stacker *stacker, struct ge_error *err)
{
    struct ge_source *source = stacker->source;
    size_t count = (size_t)source->pick_count;
    for (int i = 0; i < stacker->mask_count; i++)
        count += (size_t)place_mask(source, &stacker->masks[i], NULL);
    if (count > MAX_PICKS)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.bands mixes too many files with masks; group each file's bands",
                       source->scene.name);
    struct ge_pick *picks = ge_arena_alloc(&source->fileset.arena, sizeof *picks * count);
    if (!picks)
        return ge_fail_memory(err);
    source->picks = memcpy(picks, source->picks, sizeof *picks * (size_t)source->pick_count);
    for (enum ge_pick_use use = GE_PICK_MASK; use <= GE_PICK_KEY; use++)
        for (const struct stack_mask *mask = stacker->masks;
             mask < stacker->masks + stacker->mask_count; mask++)
            if (mask->pick.use == use)
                source->pick_count += place_mask(source, mask, picks + source->pick_count);
    return 0;
}

/* A band with a mask of its own but no nodata gets a value that its samples' type cannot hold. */
static void mark_hidden_bands(struct ge_source *source, float *nodata)
{
    struct ge_scene *scene = &source->scene;
    for (int i = scene->bands + scene->alpha; i < source->pick_count; i++) {
        const struct ge_pick *mask = &source->picks[i];
        source->keyed |= mask->use == GE_PICK_KEY;
        scene->mask |= mask->plane >= scene->bands;
        for (int band = mask->plane; band < GE_MIN(mask->plane + mask->planes, scene->bands);
             band++) {
            scene->has_nodata = true;
            if (!isnan(nodata[band]))
                continue;
            scene->type = scene->sample_type == GE_UINT8 ? GE_INT16 : GE_FLOAT32;
            scene->nodata_differs |= scene->type != scene->sample_type;
            nodata[band] = scene->type == GE_INT16 ? INT16_MIN : NAN;
        }
    }
}

static bool is_verbatim(const struct ge_conversion *conversion)
{
    return !conversion->table && !conversion->invert &&
           conversion->from.bits <= (conversion->from.number == GE_REAL ? 32 : 24);
}

static void finish_scene(const struct stacker *stacker, float *nodata)
{
    struct ge_source *source = stacker->source;
    struct ge_scene *scene = &source->scene;
    int planes = scene->bands + scene->alpha;
    scene->sample_type = scene->type;
    scene->nodata = nodata;
    scene->verbatim = true;
    for (int i = 0; i < planes; i++) {
        const struct ge_conversion *conversion = &source->picks[i].conversion;
        nodata[i] = ge_converted_nodata(conversion);
        scene->lossy |= source->picks[i].raster->lossy;
        scene->verbatim &= is_verbatim(conversion);
        scene->has_nodata |=
            conversion->has_nodata && (scene->type == GE_FLOAT32 || !isnan(nodata[i]));
    }
    mark_hidden_bands(source, nodata);
    for (int i = 0; i < planes; i++)
        source->picks[i].conversion.to = scene->type;
    for (int i = 1; i < scene->bands; i++)
        scene->nodata_differs |= nodata[i] != nodata[0] && !(isnan(nodata[i]) && isnan(nodata[0]));
    choose_rgb(source);
    scene->nodata_setting = resolve_nodata(stacker);
    scene->alpha_setting = stacker->has_alpha ? GE_ALPHA_AUTO : GE_ALPHA_NONE;
}

/* For bands that are not one file's own, in its order. */
static int renumber(struct ge_source *source, const struct ge_meta *first, struct ge_error *err)
{
    int planes = source->scene.bands + source->scene.alpha;
    struct ge_band_origin *origins =
        ge_arena_alloc(&source->fileset.arena, sizeof *origins * (size_t)planes);
    for (int i = 0; origins && i < planes; i++)
        origins[i] =
            (struct ge_band_origin){&source->picks[i].raster->meta, source->picks[i].sample};
    if (origins)
        ge_follow_bands(&source->meta, first, origins, planes);
    source->meta.profile = (struct ge_tag){0};
    return source->fileset.arena.failed ? ge_fail_memory(err) : 0;
}

/* The one band that is finer than all of three or more others, or -1. */
static int find_pan(const struct stacker *stacker)
{
    int pan = -1, fine = 0, coarse = 0;
    for (int i = 0; i < stacker->count; i++) {
        if (stacker->bands[i].alpha)
            continue;
        if (ge_axis_scale(&stacker->bands[i].pick.raster->placement.x) < 0.99)
            coarse++;
        else
            pan = i, fine++;
    }
    return fine == 1 && coarse >= 3 ? pan : -1;
}

/* Lists red, green and blue, or else the first band, and then a pan and alpha. `at` holds the list.
 */
static int list_picture(struct stacker *stacker, int at[5], struct ge_band_choice *list,
                        struct ge_error *err)
{
    static const char *const colors[] = {"Red", "Green", "Blue"};
    struct ge_fileset *fileset = &stacker->source->fileset;
    struct ge_band_meta *metas =
        ge_arena_alloc(&fileset->arena, sizeof *metas * (size_t)stacker->count);
    int *places = ge_arena_alloc(&fileset->arena, sizeof *places * (size_t)stacker->count);
    if (fileset->arena.failed)
        return ge_fail_memory(err);
    int bands = 0, alpha = -1, rgb[3] = {0}, pan = find_pan(stacker);
    for (int i = 0; i < stacker->count; i++) {
        if (stacker->bands[i].alpha)
            alpha = alpha < 0 ? i : alpha;
        else if (i != pan)
            metas[bands] = stacker->bands[i].meta, places[bands++] = i;
    }
    if (pan < 0 && list->with_last && bands > 1)
        pan = places[--bands];
    bool guessed =
        bands >= 3 &&
        !ge_find_rgb(metas, bands, stacker->bands[0].pick.conversion.from.bits <= 8, rgb);
    int count = bands >= 3 ? 3 : GE_MIN(bands, 1);
    for (int i = 0; i < count; i++) {
        at[i] = places[rgb[i]];
        if (count == 3)
            stacker->bands[at[i]].meta.color = colors[i];
    }
    if (guessed && bands > 3)
        ge_warn(fileset->warnings,
                "%s does not say which bands are red, green and blue; taking %d, %d, %d, or set "
                "input.bands",
                stacker->source->scene.name, at[0] + 1, at[1] + 1, at[2] + 1);
    stacker->source->leaves_out_pan = pan >= 0 && !list->with_last;
    if (stacker->source->leaves_out_pan)
        ge_warn(fileset->warnings,
                "%s: its finest band, %d, is left out; to sharpen the others with it, start the "
                "pipeline with pansharpen",
                stacker->source->scene.name, pan + 1);
    else if (pan >= 0)
        at[count++] = pan;
    if (alpha >= 0)
        at[count++] = alpha;
    bool all = count == stacker->count;
    for (int i = 0; i < count; i++)
        all &= at[i] == i;
    *list = (struct ge_band_choice){.count = all ? 0 : count, .at = at};
    return 0;
}

static int select_planes(struct stacker *stacker, const struct ge_meta *first, bool one_file,
                         struct ge_error *err)
{
    struct ge_source *source = stacker->source;
    struct ge_scene *scene = &source->scene;
    struct ge_arena *arena = &source->fileset.arena;
    struct ge_band_choice list = stacker->input->bands;
    int picture[5];
    if (list.rgb && list_picture(stacker, picture, &list, err))
        return (int)err->status;
    int count = list.count ? list.count : stacker->count;
    if (!count)
        return ge_fail(err, GE_ERR_SCENE, "%s: has only alpha bands; set input.alpha = none",
                       scene->name);
    int status = ge_check_size(scene->name, scene->width, scene->height, count, err);
    if (status)
        return status;

    source->meta = *first;
    source->meta.band = ge_arena_alloc(arena, sizeof *first->band * (size_t)count);
    source->picks = ge_arena_alloc(arena, sizeof *source->picks * (size_t)count);
    float *nodata = ge_arena_alloc(arena, sizeof *nodata * (size_t)count);
    if (arena->failed)
        return ge_fail_memory(err);
    if ((status = choose_bands(stacker, &list, count, err)) || (status = place_masks(stacker, err)))
        return status;
    finish_scene(stacker, nodata);
    source->meta.bands = scene->bands;
    source->meta.premultiplied &= scene->alpha;
    return one_file && !list.count ? 0 : renumber(source, first, err);
}

int ge_stack_bands(struct ge_source *source, struct ge_raster *const *rasters, int count,
                   const struct ge_input_settings *input, struct ge_error *err)
{
    size_t room = 1;
    for (int i = 0; i < count; i++)
        room += (size_t)rasters[i]->samples + 4 +
                (size_t)(rasters[i]->mask ? rasters[i]->mask->samples : 0);
    struct stacker stacker = {source, input, .bands = calloc(room, sizeof *stacker.bands),
                              .masks = calloc(3 * room, sizeof *stacker.masks)};
    int status = stacker.bands && stacker.masks ? 0 : ge_fail_memory(err);
    for (int i = 0; !status && i < count; i++) {
        int first = stacker.count;
        add_raster(&stacker, rasters[i]);
        for (int band = first; band < stacker.count; band++)
            stacker.has_alpha |= stacker.bands[band].alpha;
        if (count > 1)
            adapt_to_stack(&stacker, first);
    }
    if (!status)
        status = select_planes(&stacker, &rasters[0]->meta, count == 1, err);
    free(stacker.bands);
    free(stacker.masks);
    return status;
}
