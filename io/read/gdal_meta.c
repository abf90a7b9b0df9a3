/* What GDAL knows about a scene besides its samples. */
#include <string.h>

#include "io/meta/parse.h"
#include "io/read/gdal.h"

static void read_items(struct ge_heap *heap, const struct ge_item **list, void *object,
                       const char *domain)
{
    for (char **entry = ge_gdal()->GDALGetMetadata(object, domain); entry && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        const char *name = ge_heap_copy(heap, *entry, length);
        if (name && (*entry)[length])
            ge_item_add(heap, list, domain, name, *entry + length + 1);
    }
}

static void read_crs(struct ge_meta *meta, void *crs)
{
    const struct ge_gdal *gdal = ge_gdal();
    void *copy = crs ? gdal->OSRClone(crs) : NULL;
    if (!copy)
        return;
    gdal->OSRAutoIdentifyEPSG(copy);
    static const char *const formats[] = {"FORMAT=WKT1", "FORMAT=WKT2"};
    bool done = false;
    for (int i = 0; !done && i < GE_COUNT(formats); i++) {
        char *wkt = NULL;
        done = !gdal->OSRExportToWktEx(copy, &wkt, (const char *[]){formats[i], NULL}) &&
               ge_parse_crs(meta, wkt);
        gdal->VSIFree(wkt);
    }
    gdal->OSRRelease(copy);
}

static void read_location(struct ge_meta *meta, void *dataset)
{
    const struct ge_gdal *gdal = ge_gdal();
    double t[6];
    /* Some drivers give the identity for "none". */
    if (!gdal->GDALGetGeoTransform(dataset, t) &&
        (t[0] != 0 || t[1] != 1 || t[2] != 0 || t[3] != 0 || t[4] != 0 || t[5] != 1))
        ge_geo_set_transform(&meta->geo, t);
    int count = meta->geo.has_transform ? 0 : gdal->GDALGetGCPCount(dataset);
    struct ge_gcp *gcps = ge_heap_alloc(meta->heap, sizeof *gcps * (size_t)count);
    const struct ge_gdal_gcp *from = gdal->GDALGetGCPs(dataset);
    for (int i = 0; gcps && i < count; i++)
        gcps[i] = (struct ge_gcp){from[i].column, from[i].row, 0, from[i].x, from[i].y, from[i].z};
    ge_geo_set_gcps(&meta->geo, gcps, gcps ? count : 0);
    read_crs(meta, count ? gdal->GDALGetGCPSpatialRef(dataset) : gdal->GDALGetSpatialRef(dataset));
}

static const char *optional_text(struct ge_heap *heap, const char *text)
{
    return text && *text ? ge_heap_text(heap, text) : NULL;
}

static void read_band(struct ge_heap *heap, struct ge_band_meta *meta, void *band)
{
    const struct ge_gdal *gdal = ge_gdal();
    int has_nodata = 0, color = gdal->GDALGetRasterColorInterpretation(band);
    meta->nodata = gdal->GDALGetRasterNoDataValue(band, &has_nodata);
    meta->has_nodata = has_nodata;
    meta->scale = gdal->GDALGetRasterScale(band, NULL);
    meta->offset = gdal->GDALGetRasterOffset(band, NULL);
    meta->name = optional_text(heap, gdal->GDALGetDescription(band));
    meta->unit = optional_text(heap, gdal->GDALGetRasterUnitType(band));
    meta->color = optional_text(heap, gdal->GDALGetColorInterpretationName(color));
    read_items(heap, &meta->items, band, "");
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

int ge_gdal_read_meta(struct ge_raster *raster, void *dataset, struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    struct ge_meta *meta = &raster->meta;
    read_items(meta->heap, &meta->items, dataset, "");
    read_items(meta->heap, &meta->items, dataset, "IMAGERY");
    read_items(meta->heap, &meta->items, dataset, "RPC");
    ge_rpc_from_items(meta);
    read_location(meta, dataset);
    for (int i = 0; i < meta->bands; i++)
        read_band(meta->heap, &meta->band[i], gdal->GDALGetRasterBand(dataset, i + 1));
    if (meta->bands >= 4 && ge_band_is(&meta->band[0], "Cyan"))
        return ge_fail_cmyk(raster->file, err);
    void *table = gdal->GDALGetRasterColorTable(gdal->GDALGetRasterBand(dataset, 1));
    return table && ge_band_is(&meta->band[0], "Palette") ? read_palette(raster, table, err) : 0;
}
