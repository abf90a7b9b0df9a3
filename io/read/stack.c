/* Applies input.bands, nodata and alpha to a delivery's rasters. */
#include "io/read/stack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/meta/parse.h"

/* A band as input.bands counts them: a palette gives three or four. */
struct band {
    struct ge_pick pick;
    struct ge_band_meta meta;
    bool alpha, chosen;
};

struct stacker {
    struct ge_source *source;
    const struct ge_input_settings *input;
    struct band *bands;
    int count;
    struct ge_pick *covers; /* whatever makes up the mask */
    int cover_count;
    bool has_alpha; /* some band was taken for alpha, if only to become the mask */
};

static struct ge_pick plain_pick(struct ge_raster *raster, int sample)
{
    return (struct ge_pick){.raster = raster, .sample = sample, .conversion.from = raster->coding};
}

static void add_cover(struct stacker *stacker, struct ge_pick pick, enum ge_pick_use use)
{
    bool bytes = pick.conversion.table || ge_coding_type(pick.conversion.from) == GE_UINT8;
    pick.use = use;
    pick.conversion.to = bytes ? GE_UINT8 : GE_FLOAT32;
    stacker->covers[stacker->cover_count++] = pick;
    stacker->source->keyed |= use == GE_PICK_KEY;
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
        ge_warn(stacker->source->delivery.warnings,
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
            (struct band){pick, {.color = colors[i], .scale = 1}, .alpha = alpha};
    }
    pick.conversion.table = opacity;
    if (clear && !partial && stacker->input->nodata.mode != GE_NODATA_NONE)
        add_cover(stacker, pick, GE_PICK_COVER);
}

static void add_sample(struct stacker *stacker, struct ge_raster *raster, int sample)
{
    struct band band = {plain_pick(raster, sample), raster->meta.band[sample],
                        .alpha = is_alpha(stacker, raster, sample)};
    band.pick.conversion.invert = raster->white_is_zero && !ge_band_is(&band.meta, "Alpha");
    band.pick.conversion.has_nodata = band.meta.has_nodata;
    band.pick.conversion.nodata = band.meta.nodata;
    if (band.pick.conversion.invert) {
        band.meta.scale = 1;
        band.meta.offset = 0;
        band.meta.unit = NULL;
    }
    stacker->bands[stacker->count++] = band;
}

/* GDAL's NODATA_VALUES: a pixel is invalid where every band has its listed value. */
static void add_color_key(struct stacker *stacker, struct ge_raster *raster)
{
    const char *text = ge_item_find(raster->meta.items, "", "NODATA_VALUES");
    int bands = raster->meta.bands;
    if (!text || stacker->input->nodata.mode != GE_NODATA_AUTO || stacker->source->keyed)
        return;
    double *values = ge_heap_alloc(raster->meta.heap, sizeof *values * (size_t)bands);
    if (!values || ge_parse_reals(text, values, bands) != bands)
        return;
    for (int i = 0; i < bands; i++) {
        struct ge_pick pick = plain_pick(raster, i);
        pick.key = (float)values[i];
        add_cover(stacker, pick, GE_PICK_KEY);
        raster->meta.band[i].has_nodata = false;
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
    if (raster->cover)
        add_cover(stacker, plain_pick(raster, raster->samples - 1), GE_PICK_COVER);
    for (int i = 0; raster->mask && i < raster->mask->meta.bands; i++)
        add_cover(stacker, plain_pick(raster->mask, i), GE_PICK_COVER);
    if (raster->mask && raster->mask->meta.bands > 1)
        ge_warn(stacker->source->delivery.warnings,
                "%s: has a mask for each band; a pixel that any of them hides is hidden in all",
                raster->file->path);
}

/* Among several files, alpha bands are not counted, and a file's name can name its band. */
static void adapt_to_stack(struct stacker *stacker, int first)
{
    int kept = first;
    for (int i = first; i < stacker->count; i++) {
        if (stacker->bands[i].alpha)
            add_cover(stacker, stacker->bands[i].pick, GE_PICK_COVER);
        else
            stacker->bands[kept++] = stacker->bands[i];
    }
    stacker->count = kept;
    struct band *band = &stacker->bands[first];
    if (kept == first + 1 && !band->meta.name) {
        const char *name = ge_base_name(band->pick.raster->file->name), *dot = strrchr(name, '.');
        band->meta.name = ge_heap_copy(&stacker->source->delivery.heap, name,
                                       dot ? (size_t)(dot - name) : strlen(name));
    }
}

static enum ge_type wider(enum ge_type a, enum ge_type b)
{
    return a == b || b == GE_UINT8 ? a : a == GE_UINT8 ? b : GE_FLOAT32;
}

static void add_plane(struct ge_source *source, struct band *band)
{
    const struct ge_conversion *conversion = &band->pick.conversion;
    band->chosen = true;
    band->pick.plane = source->pick_count;
    source->picks[source->pick_count++] = band->pick;
    source->scene.bits = GE_MAX(source->scene.bits, conversion->table ? 8 : conversion->from.bits);
    source->scene.type =
        wider(source->scene.type, conversion->table ? GE_UINT8 : ge_coding_type(conversion->from));
}

static void add_band(struct ge_source *source, struct band *band)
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
static int choose_bands(struct stacker *stacker, int count, struct ge_error *err)
{
    struct ge_source *source = stacker->source;
    const struct ge_indices *list = &stacker->input->bands;
    struct band *alpha = NULL;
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
        source->scene.alpha = true;
        source->scene.alpha_max = opaque(&alpha->pick.conversion);
    }
    for (int i = 0; i < stacker->count; i++)
        if (stacker->bands[i].alpha && !stacker->bands[i].chosen)
            add_cover(stacker, stacker->bands[i].pick, GE_PICK_COVER);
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
    for (int i = 0; i < stacker->cover_count; i++)
        keep |= stacker->covers[i].conversion.table != NULL;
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

static void finish_scene(const struct stacker *stacker, float *nodata)
{
    struct ge_source *source = stacker->source;
    struct ge_scene *scene = &source->scene;
    for (int i = 0; i < source->pick_count; i++) {
        struct ge_conversion *conversion = &source->picks[i].conversion;
        conversion->to = scene->type;
        nodata[i] = ge_converted_nodata(conversion);
        scene->has_nodata |=
            conversion->has_nodata && (scene->type == GE_FLOAT32 || !isnan(nodata[i]));
    }
    scene->nodata = nodata;
    scene->sample_type = scene->type;
    for (int i = 1; i < scene->bands; i++)
        scene->nodata_differs |= nodata[i] != nodata[0] && !(isnan(nodata[i]) && isnan(nodata[0]));
    scene->mask = stacker->cover_count > 0;
    for (int i = 0; i < stacker->cover_count; i++) {
        stacker->covers[i].plane = scene->bands + scene->alpha;
        source->picks[source->pick_count++] = stacker->covers[i];
    }
    choose_rgb(source);
    scene->nodata_setting = resolve_nodata(stacker);
    scene->alpha_setting = stacker->has_alpha ? GE_ALPHA_AUTO : GE_ALPHA_NONE;

    const struct ge_raster *first = source->picks[0].raster;
    source->watch_fill = stacker->input->nodata.mode == GE_NODATA_AUTO && !scene->alpha &&
                         !scene->mask && first->coding.bits >= 8 && !first->palette.size;
}

static int select_planes(struct stacker *stacker, const struct ge_meta *first, bool one_file,
                         struct ge_error *err)
{
    struct ge_source *source = stacker->source;
    struct ge_scene *scene = &source->scene;
    struct ge_heap *heap = &source->delivery.heap;
    int count = stacker->input->bands.count ? stacker->input->bands.count : stacker->count;
    if (!count)
        return ge_fail(err, GE_ERR_SCENE, "%s: has only alpha bands; set input.alpha = none",
                       scene->name);
    int status = ge_check_size(scene->name, scene->width, scene->height, count, err);
    if (status)
        return status;

    size_t picks = (size_t)count + (size_t)stacker->count + (size_t)stacker->cover_count;
    source->meta = *first;
    source->meta.band = ge_heap_alloc(heap, sizeof *first->band * (size_t)count);
    source->picks = ge_heap_alloc(heap, sizeof *source->picks * picks);
    float *nodata = ge_heap_alloc(heap, sizeof *nodata * (size_t)count);
    if (heap->failed)
        return ge_fail_memory(err);
    if ((status = choose_bands(stacker, count, err)))
        return status;
    finish_scene(stacker, nodata);
    source->meta.bands = scene->bands;
    source->meta.premultiplied &= scene->alpha;
    source->meta.renumbered = !one_file || stacker->input->bands.count;
    if (source->meta.renumbered)
        source->meta.profile = (struct ge_tag){0};
    return 0;
}

int ge_stack_bands(struct ge_source *source, struct ge_raster *const *rasters, int count,
                   const struct ge_input_settings *input, struct ge_error *err)
{
    size_t room = 1;
    for (int i = 0; i < count; i++)
        room += (size_t)rasters[i]->samples + 4 +
                (size_t)(rasters[i]->mask ? rasters[i]->mask->samples : 0);
    struct stacker stacker = {source, input, .bands = calloc(room, sizeof *stacker.bands),
                              .covers = calloc(2 * room, sizeof *stacker.covers)};
    int status = stacker.bands && stacker.covers ? 0 : ge_fail_memory(err);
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
    free(stacker.covers);
    return status;
}
