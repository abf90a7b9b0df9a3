/* What GDAL knows about a scene besides its samples. */
#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <tiff.h>

#include "io/meta/parse.h"
#include "io/read/gdal.h"
#include "io/read/gdal_system.h"

/* These are about the file, repeat what is read otherwise, or are a whole product's manifest. */
#define UNREAD_DOMAINS                                                                             \
    "@(IMAGE_STRUCTURE|*SUBDATASETS|OVERVIEWS|COLOR_PROFILE|RPC|IMD|NITF_METADATA|JPEG2000|_*|"    \
    "*vrt*|xml:gml*|xml:ESRI|json:*)"

static void read_items(struct ge_arena *arena, const struct ge_item **list, void *object,
                       const char *domain)
{
    for (char **entry = ge_gdal()->GDALGetMetadata(object, domain); entry && *entry; entry++) {
        if (!strncasecmp(domain, "xml:", 4)) {
            ge_item_add(arena, list, domain, "doc", *entry);
            return;
        }
        size_t length = strcspn(*entry, "=");
        const char *name = ge_arena_copy(arena, *entry, length);
        if (name && (*entry)[length])
            ge_item_add(arena, list, domain, name, *entry + length + 1);
    }
}

static void read_domains(struct ge_raster *raster, const struct ge_item **list, void *object)
{
    struct ge_meta *meta = &raster->meta;
    read_items(meta->arena, list, object, "");
    char **domains = ge_gdal()->GDALGetMetadataDomainList(object);
    for (char **at = domains; at && *at; at++) {
        char **xmp = strcasecmp(*at, "xml:XMP") ? NULL : ge_gdal()->GDALGetMetadata(object, *at);
        bool in_tags = !raster->by_gdal && !strcasecmp(*at, "EXIF");
        if (xmp && *xmp)
            ge_meta_keep(meta, (struct ge_tag){TIFFTAG_XMLPACKET, TIFF_BYTE, (uint32_t)strlen(*xmp),
                                               ge_arena_text(meta->arena, *xmp)});
        else if (**at && !in_tags && fnmatch(UNREAD_DOMAINS, *at, FNM_EXTMATCH | FNM_CASEFOLD))
            read_items(meta->arena, list, object, *at);
    }
    ge_gdal()->CSLDestroy(domains);
}

void ge_gdal_read_rpc(struct ge_meta *meta, void *dataset)
{
    const struct ge_item *items = NULL;
    read_items(meta->arena, &items, dataset, "RPC");
    ge_rpc_from_items(meta, items);
}

static void read_gcps(struct ge_meta *meta, void *dataset, struct ge_axes axes)
{
    int count = ge_gdal()->GDALGetGCPCount(dataset);
    struct ge_gcp *gcps = ge_arena_alloc(meta->arena, sizeof *gcps * (size_t)count);
    const struct ge_gdal_gcp *from = ge_gdal()->GDALGetGCPs(dataset);
    for (int i = 0; gcps && i < count; i++) {
        double ground[] = {from[i].x, from[i].y};
        gcps[i] = (struct ge_gcp){.column = from[i].column,
                                  .row = from[i].row,
                                  .x = axes.sign[0] * ground[axes.from[0]],
                                  .y = axes.sign[1] * ground[axes.from[1]],
                                  .z = from[i].z};
    }
    ge_geo_set_gcps(&meta->geo, gcps, gcps ? count : 0);
}

/* A GeoTIFF holds a transform or control points. Given both, gdalwarp too takes the transform. */
static int read_location(struct ge_raster *raster, void *dataset, struct ge_warnings *warnings,
                         struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    struct ge_geo *geo = &raster->meta.geo;
    double t[6];
    /* Some drivers give the identity for "none". */
    bool gridded = !gdal->GDALGetGeoTransform(dataset, t) &&
                   (t[0] != 0 || t[1] != 1 || t[2] != 0 || t[3] != 0 || t[4] != 0 || t[5] != 1);
    bool tied = !gridded && gdal->GDALGetGCPCount(dataset);
    void *system = tied ? gdal->GDALGetGCPSpatialRef(dataset) : gdal->GDALGetSpatialRef(dataset);
    const char *anchor = gdal->GDALGetMetadataItem(dataset, "AREA_OR_POINT", NULL);
    int status =
        ge_gdal_set_system(raster, system, anchor && !strcasecmp(anchor, "Point"), warnings, err);
    struct ge_axes axes = ge_gdal_axes(system);
    geo->has_transform = false;
    geo->gcp_count = 0;
    if (tied)
        read_gcps(&raster->meta, dataset, axes);
    if (!status && gridded) {
        double ordered[6];
        for (int axis = 0; axis < 2; axis++)
            for (int i = 0; i < 3; i++)
                ordered[3 * axis + i] = axes.sign[axis] * t[3 * axes.from[axis] + i];
        ge_geo_set_transform(geo, ordered);
    }
    return status;
}

static const char *optional_text(struct ge_arena *arena, const char *text)
{
    return text && *text ? ge_arena_text(arena, text) : NULL;
}

static void read_band(struct ge_raster *raster, struct ge_band_meta *meta, void *band)
{
    const struct ge_gdal *gdal = ge_gdal();
    struct ge_arena *arena = raster->meta.arena;
    int has_nodata = 0, color = gdal->GDALGetRasterColorInterpretation(band);
    double nodata = gdal->GDALGetRasterNoDataValue(band, &has_nodata);
    /* For a PNG's transparent colour, which is a mask here, GDAL gives each band a value. */
    if (has_nodata && (raster->by_gdal || raster->mask != raster)) {
        meta->nodata = nodata;
        meta->has_nodata = true;
    }
    meta->scale = gdal->GDALGetRasterScale(band, NULL);
    meta->offset = gdal->GDALGetRasterOffset(band, NULL);
    meta->name = optional_text(arena, gdal->GDALGetDescription(band));
    meta->unit = optional_text(arena, gdal->GDALGetRasterUnitType(band));
    meta->color = optional_text(arena, gdal->GDALGetColorInterpretationName(color));
    read_domains(raster, &meta->items, band);
}

static int read_palette(struct ge_raster *raster, void *table, struct ge_error *err)
{
    int status = ge_raster_add_palette(raster, err);
    struct ge_gdal_color color;
    for (size_t i = 0; !status && i < raster->palette.size; i++)
        if (ge_gdal()->GDALGetColorEntryAsRGB(table, (int)i, &color))
            for (int part = 0; part < 4; part++)
                raster->palette.table[part][i] = (uint8_t)color.value[part];
    return status;
}

int ge_gdal_read_meta(struct ge_fileset *fileset, struct ge_raster *raster, void *dataset,
                      struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    struct ge_meta *meta = &raster->meta;
    int status = fileset->probing ? 0 : read_location(raster, dataset, fileset->warnings, err);
    if (status)
        return status;
    ge_gdal_read_rpc(meta, dataset);
    read_domains(raster, &meta->items, dataset);
    for (int i = 0; i < GE_MIN(meta->bands, gdal->GDALGetRasterCount(dataset)); i++)
        read_band(raster, &meta->band[i], gdal->GDALGetRasterBand(dataset, i + 1));
    if (!raster->by_gdal)
        return 0;
    if (meta->bands >= 4 && ge_band_is(&meta->band[0], "Cyan"))
        return ge_fail_cmyk(raster->file, err);
    void *table = gdal->GDALGetRasterColorTable(gdal->GDALGetRasterBand(dataset, 1));
    return table && ge_band_is(&meta->band[0], "Palette") ? read_palette(raster, table, err) : 0;
}
