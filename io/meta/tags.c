#include "io/meta/tags.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tiffio.h>

#include "io/meta/lists.h"
#include "io/meta/xml.h"

#define MAX_TAGS (GE_MAX_KEPT_TAGS + 16)

struct maker {
    const struct ge_meta *meta;
    const struct ge_changes *changes;
    struct ge_tags *tags;
    struct ge_text xml;
    bool failed;
};

static void add_tag(struct maker *maker, int id, int type, size_t count, const void *data)
{
    if (!count)
        return;
    size_t size =
        type == TIFF_IFD ? sizeof(struct ge_tag) : (size_t)TIFFDataWidth((TIFFDataType)type);
    void *copy = malloc(size * count);
    if (!copy) {
        maker->failed = true;
        return;
    }
    maker->tags->at[maker->tags->count++] = (struct ge_tag){
        (uint16_t)id, (uint16_t)type, (uint32_t)count, memcpy(copy, data, size * count)};
}

static void copy_tag(struct maker *maker, const struct ge_tag *tag)
{
    add_tag(maker, tag->id, tag->type, tag->count, tag->data);
}

static void add_text(struct maker *maker, int id, const char *text)
{
    add_tag(maker, id, TIFF_ASCII, strlen(text) + 1, text);
}

static bool keeps_units(const struct ge_changes *changes)
{
    return !changes->new_bands && (!changes->values || changes->keeps_units);
}

/* What leads from a band's stored values to what the input's led to. */
static struct ge_linear undo_rescale(const struct ge_changes *changes, int band,
                                     struct ge_linear map)
{
    if (changes->gain) {
        map.scale /= changes->gain[band];
        map.offset -= map.scale * changes->offset[band];
    }
    return map;
}

static void add_location(struct maker *maker)
{
    const struct ge_geo *geo = &maker->meta->geo;
    const double *t = geo->transform;
    struct ge_linear z = {0, 0};
    if (keeps_units(maker->changes) && maker->meta->band[0].height.scale != 0)
        z = undo_rescale(maker->changes, 0, maker->meta->band[0].height);
    if (!geo->has_transform) {
        add_tag(maker, GE_TAG_TIE_POINTS, TIFF_DOUBLE, 6 * (size_t)geo->gcp_count, geo->gcps);
    } else if (t[2] == 0 && t[4] == 0 && t[1] > 0 && t[5] < 0) {
        add_tag(maker, GE_TAG_PIXEL_SCALE, TIFF_DOUBLE, 3, (double[]){t[1], -t[5], z.scale});
        add_tag(maker, GE_TAG_TIE_POINTS, TIFF_DOUBLE, 6,
                (double[]){0, 0, 0, t[0], t[3], z.offset});
    } else {
        double matrix[16] = {t[1], t[2],           0,        t[0],    t[4], t[5], 0,
                             t[3], [10] = z.scale, z.offset, [15] = 1};
        add_tag(maker, GE_TAG_TRANSFORM, TIFF_DOUBLE, 16, matrix);
    }
    copy_tag(maker, &geo->keys);
    copy_tag(maker, &geo->doubles);
    copy_tag(maker, &geo->ascii);
    add_tag(maker, GE_TAG_RPC, TIFF_DOUBLE, geo->rpc ? GE_RPC_COUNT : 0, geo->rpc);
}

/* `band` is -1 for the scene. GDAL expects a value to be escaped twice. */
static void add_item(struct maker *maker, int band, const char *attribute, const char *setting,
                     const char *name, const char *value)
{
    if (!value || !*value)
        return;
    struct ge_text *xml = &maker->xml, once = {0};
    ge_text_printf(xml, "  <Item name=\"");
    ge_xml_escape(xml, name);
    if (band >= 0)
        ge_text_printf(xml, "\" sample=\"%d", band);
    if (*setting) {
        ge_text_printf(xml, "\" %s=\"", attribute);
        ge_xml_escape(xml, setting);
    }
    ge_text_printf(xml, "\">");
    ge_xml_escape(&once, value);
    ge_xml_escape(xml, once.failed ? "" : once.data);
    ge_text_printf(xml, "</Item>\n");
    maker->failed |= once.failed;
    free(once.data);
}

/* A pattern that ends in a star is a prefix. */
static bool is_listed(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        size_t length = strcspn(*patterns, "*");
        if (!strncasecmp(name, *patterns, length) && ((*patterns)[length] || !name[length]))
            return true;
    }
    return false;
}

/* GDAL lists a netCDF variable's attributes for the scene too, as VARIABLE#name. */
static const char *attribute_name(const struct ge_meta *meta, const char *name)
{
    const char *variable = ge_item_find(meta->band[0].items, "", "NETCDF_VARNAME");
    size_t length = variable ? strlen(variable) : 0;
    return variable && !strncmp(name, variable, length) && name[length] == '#' ? name + length + 1
                                                                               : name;
}

static bool is_stale(const struct maker *maker, int band, const struct ge_item *item)
{
    const struct ge_changes *changes = maker->changes;
    /* These describe the input file, or have tags of their own. */
    static const char *const domains[] = {"IMAGE_STRUCTURE", "TILING_SCHEME", "RPC",
                                          "SUBDATASETS",     "OVERVIEWS",     "DERIVED_SUBDATASETS",
                                          "rio_*",           "xml:ESRI",      NULL};
    static const char *const names[] = {
        "STATISTICS_*", "OVR_RESAMPLING_ALG", "NODATA_VALUES", "AREA_OR_POINT",    "GPUENH_*",
        "_FillValue",   "missing_value",      "TIFFTAG_M*",    "TIFFTAG_SOFTWARE", NULL};
    static const char *const envi_layout[] = {"samples",
                                              "lines",
                                              "bands",
                                              "header_offset",
                                              "file_*",
                                              "data_type",
                                              "interleave",
                                              "byte_order",
                                              "map_info",
                                              "projection_info",
                                              "coordinate_system_string",
                                              "geo_points",
                                              "rpc_info",
                                              "data_ignore_value",
                                              "major_frame_offsets",
                                              NULL};
    static const char *const about_units[] = {"scale_factor",
                                              "add_offset",
                                              "units",
                                              "data_gain_*",
                                              "data_offset_*",
                                              "data_reflectance_*",
                                              "reflectance_scale_factor",
                                              NULL};
    static const char *const about_values[] = {"valid_*", "actual_range", NULL};
    const char *name = attribute_name(maker->meta, item->name);
    return is_listed(item->domain, domains) || is_listed(name, names) ||
           (!strcasecmp(item->domain, "ENVI") && is_listed(name, envi_layout)) ||
           ((!keeps_units(changes) || changes->gain) && is_listed(name, about_units)) ||
           ((changes->values || changes->gain) && is_listed(name, about_values)) ||
           ((changes->new_bands || changes->format->bands != maker->meta->bands) && band < 0 &&
            ge_item_counts_bands(item, maker->meta->bands + changes->format->alpha));
}

struct aged_item {
    const struct ge_item *item;
    size_t age;
};

static int compare_keys(const struct ge_item *a, const struct ge_item *b)
{
    int order = strcasecmp(a->domain, b->domain);
    return order ? order : strcasecmp(a->name, b->name);
}

static int compare_items(const void *first, const void *second)
{
    const struct aged_item *a = first, *b = second;
    int order = compare_keys(a->item, b->item);
    return order ? order : a->age < b->age ? -1 : 1;
}

static void add_items(struct maker *maker, int band, const struct ge_item *list)
{
    size_t count = 0;
    for (const struct ge_item *item = list; item; item = item->earlier)
        count++;
    struct aged_item *sorted = malloc(sizeof *sorted * (count + 1));
    if (!sorted) {
        maker->failed = true;
        return;
    }
    for (count = 0; list; list = list->earlier, count++)
        sorted[count] = (struct aged_item){list, count};
    qsort(sorted, count, sizeof *sorted, compare_items);
    for (size_t i = 0; i < count; i++) {
        const struct ge_item *item = sorted[i].item;
        if ((!i || compare_keys(item, sorted[i - 1].item)) && !is_stale(maker, band, item))
            add_item(maker, band, "domain", item->domain, item->name, item->value);
    }
    free(sorted);
}

/* Scale and offset lead from samples to physical units. */
static void add_units(struct maker *maker, int index)
{
    const struct ge_band_meta *band = &maker->meta->band[index];
    if (!keeps_units(maker->changes) || (band->scale == 1 && band->offset == 0 && !band->unit))
        return;
    struct ge_linear map =
        undo_rescale(maker->changes, index, (struct ge_linear){band->scale, band->offset});
    add_item(maker, index, "role", "unittype", "UNITTYPE", band->unit);
    if (map.scale == 1 && map.offset == 0)
        return;
    char number[32];
    snprintf(number, sizeof number, "%.17g", map.offset);
    add_item(maker, index, "role", "offset", "OFFSET", number);
    snprintf(number, sizeof number, "%.17g", map.scale);
    add_item(maker, index, "role", "scale", "SCALE", number);
}

static bool is_primary(const struct ge_band_meta *band)
{
    return ge_band_is(band, "Red") || ge_band_is(band, "Green") || ge_band_is(band, "Blue");
}

static void add_band(struct maker *maker, int index)
{
    const struct ge_changes *changes = maker->changes;
    if (changes->new_bands) {
        if (changes->band_names)
            add_item(maker, index, "role", "description", "DESCRIPTION",
                     changes->band_names[index]);
        return;
    }
    const struct ge_band_meta *band = &maker->meta->band[index];
    add_items(maker, index, band->items);
    add_units(maker, index);
    add_item(maker, index, "role", "description", "DESCRIPTION", band->name);
    if (!maker->tags->rgb || (index >= 3 && !is_primary(band)))
        add_item(maker, index, "role", "colorinterp", "COLORINTERP", band->color);
}

static void add_metadata(struct maker *maker)
{
    const struct ge_changes *changes = maker->changes;
    ge_text_printf(&maker->xml, "<GDALMetadata>\n");
    add_items(maker, -1, maker->meta->items);
    add_item(maker, -1, "", "", "GPUENH_PIPELINE", changes->pipeline);
    add_item(maker, -1, "", "", "GPUENH_SETTINGS", changes->settings);
    for (int i = 0; i < changes->format->bands; i++)
        add_band(maker, i);
    if (changes->format->alpha) {
        const struct ge_band_meta *alpha = &maker->meta->alpha;
        add_items(maker, changes->format->bands, alpha->items);
        add_item(maker, changes->format->bands, "role", "description", "DESCRIPTION", alpha->name);
    }
    ge_text_printf(&maker->xml, "</GDALMetadata>\n");
    if (!maker->xml.failed)
        add_text(maker, GE_TAG_GDAL_METADATA, maker->xml.data);
    free(maker->xml.data);
}

static int compare_tags(const void *a, const void *b)
{
    return ((const struct ge_tag *)a)->id - ((const struct ge_tag *)b)->id;
}

static bool stays_rgb(const struct ge_meta *meta, const struct ge_changes *changes)
{
    const struct ge_band_meta *band = meta->band;
    return !changes->new_bands && changes->format->bands >= 3 && ge_band_is(&band[0], "Red") &&
           ge_band_is(&band[1], "Green") && ge_band_is(&band[2], "Blue");
}

static bool becomes_rgb(const struct ge_meta *meta, const struct ge_changes *changes)
{
    const struct ge_block_format *format = changes->format;
    if (changes->color != GE_TAG_AUTO)
        return changes->color == GE_TAG_RGB && format->bands >= 3;
    if (format->type != GE_UINT8 || format->bands != 3)
        return false;
    /* A file that says blue, green, red would have its colours swapped. */
    const struct ge_band_meta *band = meta->band;
    return changes->ordered || changes->new_bands ||
           !(band[0].color && band[1].color && band[2].color);
}

int ge_tags_make(struct ge_tags *tags, const struct ge_meta *meta, const struct ge_changes *changes,
                 struct ge_error *err)
{
    *tags = (struct ge_tags){
        .at = calloc(MAX_TAGS, sizeof *tags->at),
        .rgb = stays_rgb(meta, changes) || becomes_rgb(meta, changes),
        .premultiplied = meta->premultiplied,
        .georeferenced = ge_geo_located(&meta->geo),
    };
    if (!tags->at)
        return ge_fail_memory(err);

    struct maker maker = {.meta = meta, .changes = changes, .tags = tags};
    add_text(&maker, TIFFTAG_SOFTWARE, "gpuenh " GE_VERSION);
    for (int i = 0; i < meta->kept_count; i++)
        copy_tag(&maker, &meta->kept[i]);
    if (!changes->new_bands && tags->rgb == stays_rgb(meta, changes))
        copy_tag(&maker, &meta->profile);
    add_location(&maker);
    add_metadata(&maker);
    if (changes->format->has_nodata) {
        char number[32];
        snprintf(number, sizeof number, "%.17g", changes->format->nodata);
        add_text(&maker, GE_TAG_GDAL_NODATA, isnan(changes->format->nodata) ? "nan" : number);
    }
    if (maker.failed || maker.xml.failed) {
        ge_tags_free(tags);
        return ge_fail_memory(err);
    }
    qsort(tags->at, (size_t)tags->count, sizeof *tags->at, compare_tags);
    return 0;
}

void ge_tags_free(struct ge_tags *tags)
{
    for (int i = 0; i < tags->count; i++)
        free(tags->at[i].data);
    free(tags->at);
    *tags = (struct ge_tags){0};
}
