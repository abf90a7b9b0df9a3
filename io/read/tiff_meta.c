/* A TIFF's georeferencing and descriptive tags. */
#include <math.h>
#include <string.h>

#include "io/meta/parse.h"
#include "io/read/tiff.h"

/* Copies a tag that is an array of `type`; its count is 0 if there is none. libtiff defines unknown
 * tags as it meets them, and GDAL, once loaded, defines these otherwise: so ask how to ask. */
static struct ge_tag get_array(TIFF *tiff, struct ge_arena *arena, uint16_t id, TIFFDataType type)
{
    const TIFFField *field = TIFFFindField(tiff, id, type);
    const void *data = NULL;
    uint32_t count = 0;
    if (field && !TIFFFieldPassCount(field)) {
        if (type == TIFF_ASCII && TIFFGetField(tiff, id, &data) && data)
            count = (uint32_t)strlen(data);
    } else if (field && TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
        TIFFGetField(tiff, id, &count, &data);
    } else if (field) {
        uint16_t short_count = 0;
        TIFFGetField(tiff, id, &short_count, &data);
        count = short_count;
    }
    char *copy =
        data && count ? ge_arena_copy(arena, data, count * (size_t)TIFFDataWidth(type)) : NULL;
    if (!copy)
        return (struct ge_tag){0};
    if (type == TIFF_ASCII && copy[count - 1])
        count++;
    return (struct ge_tag){id, (uint16_t)type, count, copy};
}

/* NaN if the tag's type is none of these. */
static double number_at(const struct ge_tag *tag, uint32_t index)
{
    switch (tag->type) {
    case TIFF_SHORT:
        return ((const uint16_t *)tag->data)[index];
    case TIFF_SSHORT:
        return ((const int16_t *)tag->data)[index];
    case TIFF_LONG:
        return ((const uint32_t *)tag->data)[index];
    case TIFF_SLONG:
        return ((const int32_t *)tag->data)[index];
    case TIFF_FLOAT:
        return ((const float *)tag->data)[index];
    default:
        return NAN;
    }
}

/* Gives shorts or doubles, whatever the tag holds: Pillow picks a type that fits the values. */
static struct ge_tag get_numbers(TIFF *tiff, struct ge_arena *arena, uint16_t id, TIFFDataType type)
{
    const TIFFField *field = TIFFFindField(tiff, id, TIFF_ANY);
    TIFFDataType stored = field ? TIFFFieldDataType(field) : type;
    /* How wide libtiff keeps a rational depends on its version. */
    struct ge_tag own = get_array(tiff, arena, id, TIFFDataWidth(stored) <= 4 ? stored : type);
    if (!own.count || own.type == type)
        return own;
    void *data = ge_arena_alloc(arena, own.count * (size_t)TIFFDataWidth(type));
    for (uint32_t i = 0; i < own.count; i++) {
        double value = number_at(&own, i);
        if (!data || isnan(value) || (type == TIFF_SHORT && (value < 0 || value > UINT16_MAX)))
            return (struct ge_tag){0};
        if (type == TIFF_SHORT)
            ((uint16_t *)data)[i] = (uint16_t)value;
        else
            ((double *)data)[i] = value;
    }
    return (struct ge_tag){id, (uint16_t)type, own.count, data};
}

void ge_tiff_read_keys(TIFF *tiff, struct ge_arena *arena, struct ge_geo *geo)
{
    geo->keys = get_numbers(tiff, arena, GE_TAG_GEO_KEYS, TIFF_SHORT);
    geo->doubles = get_numbers(tiff, arena, GE_TAG_GEO_DOUBLES, TIFF_DOUBLE);
    geo->ascii = get_array(tiff, arena, GE_TAG_GEO_ASCII, TIFF_ASCII);
    geo->point = ge_geo_key(geo, GE_KEY_RASTER) == GE_RASTER_POINT;
}

static void read_location(TIFF *tiff, struct ge_meta *meta)
{
    struct ge_geo *geo = &meta->geo;
    struct ge_tag scale = get_numbers(tiff, meta->arena, GE_TAG_PIXEL_SCALE, TIFF_DOUBLE);
    struct ge_tag ties = get_numbers(tiff, meta->arena, GE_TAG_TIE_POINTS, TIFF_DOUBLE);
    struct ge_tag matrix = get_numbers(tiff, meta->arena, GE_TAG_TRANSFORM, TIFF_DOUBLE);
    struct ge_tag rpc = get_numbers(tiff, meta->arena, GE_TAG_RPC, TIFF_DOUBLE);
    const double *s = scale.data, *t = ties.data, *m = matrix.data;
    if (scale.count >= 2 && ties.count >= 6 && s[0] != 0 && s[1] != 0) {
        double down = -fabs(s[1]); /* like GDAL, take a negative scale for a writer's slip */
        ge_geo_set_transform(geo,
                             (double[]){t[3] - t[0] * s[0], s[0], 0, t[4] - t[1] * down, 0, down});
        if (scale.count >= 3 && isfinite(s[2] + t[2] + t[5]))
            meta->band[0].height = (struct ge_linear){s[2], t[5] - t[2] * s[2]};
    } else if (matrix.count == 16) {
        ge_geo_set_transform(geo, (double[]){m[3], m[0], m[1], m[7], m[4], m[5]});
        if (isfinite(m[10] + m[11]))
            meta->band[0].height = (struct ge_linear){m[10], m[11]};
    } else {
        ge_geo_set_gcps(geo, ties.data, (int)(ties.count / 6));
    }
    geo->rpc = rpc.count == GE_RPC_COUNT ? rpc.data : NULL;
    /* Only now, because the numbers above already follow the keys' convention for pixels. */
    ge_tiff_read_keys(tiff, meta->arena, geo);
}

static void keep_short(TIFF *tiff, struct ge_meta *meta, uint16_t id)
{
    uint16_t value;
    if (TIFFGetField(tiff, id, &value))
        ge_meta_keep(meta,
                     (struct ge_tag){id, TIFF_SHORT, 1, ge_arena_copy(meta->arena, &value, 2)});
}

static void keep_rational(TIFF *tiff, struct ge_meta *meta, uint16_t id)
{
    float value;
    if (!TIFFGetField(tiff, id, &value) || !(value > 0 && value < 0x1p31F))
        return;
    uint32_t parts[2] = {0, 1};
    for (; value != floorf(value) && parts[1] < 1U << 30; value *= 2)
        parts[1] *= 2;
    parts[0] = (uint32_t)value;
    ge_meta_keep(meta, (struct ge_tag){id, TIFF_RATIONAL, 1, ge_arena_copy(meta->arena, parts, 8)});
}

static void read_descriptions(TIFF *tiff, struct ge_meta *meta)
{
    static const uint16_t texts[] = {TIFFTAG_DOCUMENTNAME, TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_MAKE,
                                     TIFFTAG_MODEL,        TIFFTAG_DATETIME,         TIFFTAG_ARTIST,
                                     TIFFTAG_HOSTCOMPUTER, TIFFTAG_COPYRIGHT};
    for (int i = 0; i < GE_COUNT(texts); i++) {
        struct ge_tag tag = get_array(tiff, meta->arena, texts[i], TIFF_ASCII);
        /* These programs describe the file's layout there, and trust it when they read. */
        bool layout = tag.data && (!strncmp(tag.data, "{\"shape\":", 9) ||
                                   !strncmp(tag.data, "ImageJ=", 7) || strstr(tag.data, "<OME "));
        if (!layout)
            ge_meta_keep(meta, tag);
    }
    ge_meta_keep(meta, get_array(tiff, meta->arena, TIFFTAG_XMLPACKET, TIFF_BYTE));
    keep_short(tiff, meta, TIFFTAG_ORIENTATION);
    keep_short(tiff, meta, TIFFTAG_RESOLUTIONUNIT);
    keep_rational(tiff, meta, TIFFTAG_XRESOLUTION);
    keep_rational(tiff, meta, TIFFTAG_YRESOLUTION);
}

static void read_alpha(TIFF *tiff, struct ge_meta *meta)
{
    uint16_t count, *kinds;
    if (!TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) || count > meta->bands)
        return;
    for (int i = 0; i < count; i++) {
        if (kinds[i] == EXTRASAMPLE_ASSOCALPHA || kinds[i] == EXTRASAMPLE_UNASSALPHA)
            meta->band[meta->bands - count + i].color = "Alpha";
        meta->premultiplied |= kinds[i] == EXTRASAMPLE_ASSOCALPHA;
    }
}

void ge_tiff_read_meta(TIFF *tiff, struct ge_raster *raster, const struct ge_fileset *fileset)
{
    struct ge_meta *meta = &raster->meta;
    read_location(tiff, meta);
    read_descriptions(tiff, meta);
    if (((const struct ge_tiff *)raster->state)->method != GE_TIFF_COLOR) {
        read_alpha(tiff, meta);
        meta->profile = get_array(tiff, meta->arena, TIFFTAG_ICCPROFILE, TIFF_UNDEFINED);
    }

    const char *xml = get_array(tiff, meta->arena, GE_TAG_GDAL_METADATA, TIFF_ASCII).data;
    if (xml && *xml && !ge_parse_gdal_metadata(meta, xml))
        ge_warn(fileset->warnings, "%s: its GDAL metadata is not well-formed XML, and is dropped",
                raster->file->path);

    const char *text = get_array(tiff, meta->arena, GE_TAG_GDAL_NODATA, TIFF_ASCII).data;
    double nodata = 0;
    bool has_nodata = ge_parse_real(text, &nodata);
    if (text && *text && !has_nodata && !fileset->nodata_is_set)
        ge_warn(fileset->warnings,
                "%s: its nodata value \"%.40s\" is not a number; set input.nodata",
                raster->file->path, text);
    for (int i = 0; i < meta->bands; i++) {
        meta->band[i].has_nodata = has_nodata;
        meta->band[i].nodata = nodata;
    }
}
