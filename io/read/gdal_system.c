#include "io/read/gdal_system.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/read/gdal.h"
#include "io/read/gdal_scope.h"
#include "io/read/gdal_view.h"
#include "io/read/tiff.h"

#define WKT_CITATION "ESRI PE String = "

enum { TRADITIONAL_ORDER = 0, CERTAIN = 100 };

struct ge_input ge_one_pixel_tiff(const struct ge_input *file, const struct ge_geo *geo)
{
    struct classic_entry {
        uint16_t id, type;
        uint32_t count, value;
    } entries[10] = {
        {TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, 1},     {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, 1},
        {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 1, 8}, {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1, 1},
        {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, 1},   {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1, 1},
    };
    const struct ge_tag *tags[] = {&geo->keys, &geo->doubles, &geo->ascii};
    size_t sizes[3], at = 8 + 2 + sizeof entries + 4, end = at;
    for (int i = 0; i < 3; i++)
        end += sizes[i] = tags[i]->count * (size_t)TIFFDataWidth((TIFFDataType)tags[i]->type);
    uint8_t *bytes = ge_arena_alloc(file->folder->arena, end);
    if (!bytes)
        return ge_input_over(file, NULL, 0);
    uint16_t count = 6;
    for (int i = 0; i < 3; at += sizes[i++]) {
        if (!sizes[i])
            continue;
        struct classic_entry *entry = &entries[count++];
        *entry = (struct classic_entry){tags[i]->id, tags[i]->type, tags[i]->count, (uint32_t)at};
        memcpy(sizes[i] > sizeof entry->value ? bytes + at : (void *)&entry->value, tags[i]->data,
               sizes[i]);
    }
    memcpy(mempcpy(mempcpy(bytes, "II*\0\10\0\0", 8), &count, 2), entries, sizeof entries);
    return ge_input_over(file, bytes, end);
}

static void *copy_in_geotiff_order(void *system)
{
    void *copy = system ? ge_gdal()->OSRClone(system) : NULL;
    if (copy)
        ge_gdal()->OSRSetAxisMappingStrategy(copy, TRADITIONAL_ORDER);
    return copy;
}

static void release(void *system)
{
    if (system)
        ge_gdal()->OSRRelease(system);
}

/* What GDAL makes of these keys: a system to release, or NULL. */
static void *read_keys(const struct ge_input *file, const struct ge_geo *geo)
{
    if (!geo->keys.count)
        return NULL;
    struct ge_input tiff = ge_one_pixel_tiff(file, geo);
    struct ge_gdal_view view = {0};
    ge_view_add(&view, "keys.tif", &tiff);
    const struct ge_gdal_view *outer = ge_view_enter(NULL);
    void *dataset = tiff.bytes ? ge_view_open(&view, "GTiff") : NULL;
    void *system = dataset ? copy_in_geotiff_order(ge_gdal()->GDALGetSpatialRef(dataset)) : NULL;
    ge_view_close(&view);
    ge_view_enter(outer);
    return system;
}

/* Where one of the data's axes points, as GDAL numbers directions. */
static int direction_of(void *system, int axis)
{
    int count = 0, direction = 0;
    const int *order = ge_gdal()->OSRGetDataAxisToSRSAxisMapping(system, &count);
    if (axis < count)
        ge_gdal()->OSRGetAxis(system, NULL, abs(order[axis]) - 1, &direction);
    return direction;
}

/* Keys cannot hold every name, so systems that differ only in those count as one. */
static bool place_alike(void *a, void *b)
{
    const struct ge_gdal *gdal = ge_gdal();
    if (!a || !b || gdal->OSRIsSame(a, b))
        return !a == !b;
    char *first = NULL, *second = NULL;
    gdal->OSRExportToProj4(a, &first);
    gdal->OSRExportToProj4(b, &second);
    bool alike = first && second && !strcmp(first, second) &&
                 direction_of(a, 0) == direction_of(b, 0) &&
                 direction_of(a, 1) == direction_of(b, 1);
    gdal->VSIFree(first);
    gdal->VSIFree(second);
    return alike;
}

static int take_keys(const struct ge_input *tiff, struct ge_geo *geo, struct ge_error *err)
{
    struct ge_tiff_handle *handle;
    int status = ge_tiff_handle_open(&handle, tiff, err);
    if (status)
        return status;
    ge_tiff_read_keys(handle->tiff, tiff->folder->arena, geo);
    ge_tiff_handle_close(handle);
    return 0;
}

/* Has GDAL write a GeoTIFF of one pixel in memory. */
static int write_keys(const struct ge_input *file, void *system, bool point, struct ge_geo *geo,
                      struct ge_error *err)
{
    static atomic_ullong files;
    const struct ge_gdal *gdal = ge_gdal();
    char path[64];
    int length = snprintf(path, sizeof path, "/vsimem/gpuenh-%llu.tif", ++files);
    void *dataset =
        gdal->GDALCreate(gdal->GDALGetDriverByName("GTiff"), path, 1, 1, 1, GE_GDAL_BYTE, NULL);
    if (dataset) {
        gdal->GDALSetSpatialRef(dataset, system);
        if (point)
            gdal->GDALSetMetadataItem(dataset, "AREA_OR_POINT", "Point", NULL);
        gdal->GDALClose(dataset);
    }
    uint64_t size = 0;
    uint8_t *bytes = gdal->VSIGetMemFileBuffer(path, &size, true);
    struct ge_input tiff = ge_input_over(file, bytes, size);
    int status = bytes ? take_keys(&tiff, geo, err) : ge_fail_memory(err);
    gdal->VSIFree(bytes);
    snprintf(path + length, sizeof path - (size_t)length, ".aux.xml");
    gdal->VSIUnlink(path);
    return status;
}

/* GDAL puts a system that GeoKeys cannot express, such as a rotated pole, in a sidecar. But it
 * also reads one from a citation, up to some length. */
static void write_citation(struct ge_arena *arena, void *system, struct ge_geo *geo)
{
    char *wkt = NULL;
    ge_gdal()->OSRExportToWktEx(system, &wkt,
                                (const char *[]){"FORMAT=WKT2_2018", "MULTILINE=NO", NULL});
    size_t size = sizeof WKT_CITATION + (wkt ? strlen(wkt) : 0) + 1;
    uint16_t keys[][4] = {
        {1, 1, 0, 3},
        {GE_KEY_MODEL, 0, 1, GE_USER_DEFINED},
        {GE_KEY_RASTER, 0, 1, geo->point ? GE_RASTER_POINT : GE_RASTER_AREA},
        {GE_KEY_PROJECTED_CITATION, GE_TAG_GEO_ASCII, (uint16_t)(size - 1), 0},
    };
    char *text = wkt && size <= UINT16_MAX ? ge_arena_alloc(arena, size) : NULL;
    void *copy = ge_arena_copy(arena, keys, sizeof keys);
    if (text && copy) {
        snprintf(text, size, WKT_CITATION "%s|", wkt);
        geo->keys = (struct ge_tag){GE_TAG_GEO_KEYS, TIFF_SHORT, sizeof keys / 2, copy};
        geo->doubles = (struct ge_tag){0};
        geo->ascii = (struct ge_tag){GE_TAG_GEO_ASCII, TIFF_ASCII, (uint32_t)size, text};
    }
    ge_gdal()->VSIFree(wkt);
}

static bool reads_alike(const struct ge_input *file, const struct ge_geo *geo, void *system)
{
    void *read = read_keys(file, geo);
    bool alike = place_alike(read, system);
    release(read);
    return alike;
}

static int renew_keys(struct ge_raster *raster, void *system, bool point,
                      struct ge_warnings *warnings, struct ge_error *err)
{
    struct ge_geo *geo = &raster->meta.geo;
    int status = write_keys(raster->file, system, point, geo, err);
    if (status || reads_alike(raster->file, geo, system))
        return status;
    struct ge_geo cited = *geo;
    write_citation(raster->meta.arena, system, &cited);
    if (reads_alike(raster->file, &cited, system))
        *geo = cited;
    else if (ge_geo_has_system(geo))
        ge_warn(warnings,
                "%s: a GeoTIFF cannot hold all of its coordinate system; the result has what GDAL "
                "would write",
                raster->file->path);
    else
        return ge_fail(
            err, GE_ERR_SCENE,
            "%s: a GeoTIFF cannot hold its coordinate system; reproject it with gdalwarp",
            raster->file->path);
    return 0;
}

int ge_gdal_set_system(struct ge_raster *raster, void *system, bool point,
                       struct ge_warnings *warnings, struct ge_error *err)
{
    struct ge_geo *geo = &raster->meta.geo;
    void *own = read_keys(raster->file, geo), *wanted = copy_in_geotiff_order(system);
    int status = 0;
    if (own && !wanted) {
        geo->keys = geo->doubles = geo->ascii = (struct ge_tag){0};
        geo->point = false;
    } else if (wanted && !(own && ge_gdal()->OSRIsSame(own, wanted))) {
        status = renew_keys(raster, wanted, point, warnings, err);
    }
    release(own);
    release(wanted);
    return status;
}

struct ge_axes ge_gdal_axes(void *system)
{
    struct ge_axes axes = {{0, 1}, {1, 1}};
    void *usual = copy_in_geotiff_order(system);
    if (!usual)
        return axes;
    /* Each list gives, for an axis of the data, the system's axis from 1, negative if reversed. */
    int given = 0, needed = 0;
    const int *has = ge_gdal()->OSRGetDataAxisToSRSAxisMapping(system, &given);
    const int *wants = ge_gdal()->OSRGetDataAxisToSRSAxisMapping(usual, &needed);
    for (int to = 0; to < 2 && given >= 2 && needed >= 2; to++) {
        axes.from[to] = abs(has[1]) == abs(wants[to]);
        axes.sign[to] = has[axes.from[to]] == -wants[to] ? -1 : 1;
    }
    release(usual);
    return axes;
}

/* Esri's text has no codes. As for a shapefile, only a match in name and definition counts. */
static void *identify(void *system)
{
    const struct ge_gdal *gdal = ge_gdal();
    if (gdal->OSRGetAuthorityCode(system, NULL))
        return system;
    int count = 0, *confidence = NULL;
    void **matches = gdal->OSRFindMatches(system, NULL, &count, &confidence);
    void *match = count && confidence[0] == CERTAIN ? gdal->OSRClone(matches[0]) : NULL;
    gdal->OSRFreeSRSArray(matches);
    gdal->VSIFree(confidence);
    if (!match)
        return system;
    release(system);
    return match;
}

void *ge_gdal_parse_system(char *text)
{
    const struct ge_gdal *gdal = ge_gdal();
    void *system = gdal->OSRNewSpatialReference(NULL);
    text += strspn(text, " \t\r\n");
    int failed;
    /* Not OSRSetFromUserInput(), which would also follow a path or a URL. */
    if (!strncasecmp(text, "EPSG:", 5)) {
        char *end;
        failed = gdal->OSRImportFromEPSG(system, (int)strtol(text + 5, &end, 10)) ||
                 end[strspn(end, " \t\r\n")];
    } else if (strchr(text, '[')) {
        failed = gdal->OSRImportFromWkt(system, &text);
    } else {
        char **lines = gdal->CSLTokenizeString2(text, "\r\n", 0);
        failed = gdal->OSRImportFromESRI(system, lines);
        gdal->CSLDestroy(lines);
    }
    if (!failed)
        return identify(system);
    release(system);
    return NULL;
}

/* Heights and the epoch come last among the keys. */
static uint32_t horizontal_length(const struct ge_geo *geo)
{
    const uint16_t *keys = geo->keys.data;
    uint32_t length = 4;
    while (length + 4 <= geo->keys.count && keys[length] < GE_KEY_VERTICAL)
        length += 4;
    return length;
}

static void *read_horizontal_keys(const struct ge_raster *raster)
{
    struct ge_geo geo = raster->meta.geo;
    geo.keys.count = horizontal_length(&geo);
    geo.keys.data =
        ge_arena_copy(raster->meta.arena, geo.keys.data, geo.keys.count * sizeof(uint16_t));
    if (!geo.keys.data)
        return NULL;
    ((uint16_t *)geo.keys.data)[3] = (uint16_t)(geo.keys.count / 4 - 1);
    return read_keys(raster->file, &geo);
}

bool ge_gdal_same_system(const struct ge_raster *a, const struct ge_raster *b)
{
    const struct ge_geo *x = &a->meta.geo, *y = &b->meta.geo;
    GE_GDAL_SCOPE;
    bool whole = horizontal_length(x) < x->keys.count && horizontal_length(y) < y->keys.count;
    void *first = whole ? read_keys(a->file, x) : read_horizontal_keys(a);
    void *second = whole ? read_keys(b->file, y) : read_horizontal_keys(b);
    bool same = place_alike(first, second);
    release(first);
    release(second);
    return same;
}
