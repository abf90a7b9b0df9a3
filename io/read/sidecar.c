/* What a scene's sidecars add. GDAL reads those that it knows, so that a result lies where GDAL
 * says that its input does. It passes over a damaged one in silence, and so that is checked here.
 */
#include "io/read/sidecar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/meta/parse.h"
#include "io/read/gdal.h"
#include "io/read/gdal_scope.h"
#include "io/read/gdal_system.h"
#include "io/read/gdal_view.h"

#define NEED "such sidecars need"

enum { GDAL_WARNING = 2, GDAL_FAILURE = 3, ALOS_COLUMNS = 1026 };

struct sidecars {
    struct ge_fileset *fileset;
    struct ge_raster *raster;
    struct ge_input *file[GE_SIDECAR_UNREAD];
    char *text[GE_SIDECAR_UNREAD];
    bool locates;          /* the .aux.xml has a transform or a system */
    char first_error[300]; /* GDAL's first error, as " (text)" */
};

static int load(struct sidecars *found, enum ge_sidecar kind, struct ge_error *err)
{
    if (found->text[kind])
        return 0;
    int status = ge_load_sidecar(found->file[kind], &found->text[kind], err);
    return status ? status : ge_check_confined(found->file[kind], found->text[kind], err);
}

static bool starts_with(const struct ge_input *file, const char *mark, size_t length, size_t within)
{
    char head[256];
    size_t size = GE_MIN(GE_MIN(within + length, sizeof head), file->size);
    struct ge_error ignored;
    return !ge_input_read(file, head, size, 0, &ignored) && memmem(head, size, mark, length);
}

/* Opens those that could matter. */
static int find_all(struct sidecars *found, struct ge_error *err)
{
    const struct ge_raster *raster = found->raster;
    const struct ge_geo *geo = &raster->meta.geo;
    bool gridded = !raster->by_gdal && geo->has_transform;
    for (enum ge_sidecar kind = GE_NO_SIDECAR + 1; kind < GE_SIDECAR_UNREAD; kind++) {
        if ((gridded && (kind == GE_SIDECAR_WORLD || kind == GE_SIDECAR_TAB)) ||
            (!raster->by_gdal && kind == GE_SIDECAR_HEADER))
            continue;
        /* These describe the first page. */
        if (raster->later_page &&
            (kind == GE_SIDECAR_AUX_XML || kind == GE_SIDECAR_AUX || kind == GE_SIDECAR_MASK))
            continue;
        int status = ge_open_sidecar(found->fileset, raster, kind, &found->file[kind], err);
        if (status)
            return status;
    }
    /* Other programs use these extensions too. The NUL keeps drivers for text off an .aux. */
    struct ge_input **aux = &found->file[GE_SIDECAR_AUX], **xml = &found->file[GE_SIDECAR_XML];
    if (*aux && !starts_with(*aux, "EHFA_HEADER_TAG", sizeof "EHFA_HEADER_TAG", 0))
        *aux = NULL;
    if (*xml && ge_geo_has_system(geo) && !starts_with(*xml, "<isd", 4, 200))
        *xml = NULL;
    return 0;
}

static const struct ge_input *first_of(const struct sidecars *found, enum ge_sidecar first,
                                       enum ge_sidecar last)
{
    while (first < last && !found->file[first])
        first++;
    return found->file[first];
}

static const struct ge_input *rpc_file_of(const struct sidecars *found)
{
    return first_of(found, GE_SIDECAR_RPB, GE_SIDECAR_ALOS_RPC);
}

static void note_error(int level, int code, const char *text)
{
    (void)code;
    struct sidecars *found = ge_gdal()->CPLGetErrorHandlerUserData();
    bool counts = level >= GDAL_FAILURE || (level == GDAL_WARNING && strstr(text, "GeoTransform"));
    struct ge_gdal_message message = ge_view_message(text);
    if (counts && !*found->first_error)
        snprintf(found->first_error, sizeof found->first_error, " (%.*s)",
                 (int)strcspn(message.text, "\n"), message.text);
}

static int fail_unread(const struct sidecars *found, const struct ge_input *file,
                       struct ge_error *err)
{
    char cause[400];
    snprintf(cause, sizeof cause, "is cut off, damaged or of a kind that GDAL does not read%s",
             found->first_error);
    return ge_fail_sidecar(file, cause, err);
}

static int check_aux_xml(struct sidecars *found, struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    const struct ge_input *file = found->file[GE_SIDECAR_AUX_XML];
    int status = load(found, GE_SIDECAR_AUX_XML, err);
    if (status)
        return status;
    void *tree = gdal->CPLParseXMLString(found->text[GE_SIDECAR_AUX_XML]);
    void *root = gdal->CPLGetXMLNode(tree, "=PAMDataset");
    found->locates = gdal->CPLGetXMLNode(root, "SRS") ||
                     gdal->CPLGetXMLNode(root, "GeoTransform") ||
                     gdal->CPLGetXMLNode(root, "GCPList");
    if (!root) {
        status = fail_unread(found, file, err);
    } else if (file->folder->confined) { /* again, now that character references are spelt out */
        char *plain = gdal->CPLSerializeXMLTree(tree);
        status = plain ? ge_check_confined(file, plain, err) : ge_fail_memory(err);
        gdal->VSIFree(plain);
    }
    gdal->CPLDestroyXMLNode(tree);
    return status;
}

/* Adds the sidecars up to the kind `last`. */
static int fill_view(struct sidecars *found, struct ge_gdal_view *view, enum ge_sidecar last,
                     struct ge_error *err)
{
    for (enum ge_sidecar kind = GE_NO_SIDECAR + 1; kind <= last; kind++) {
        const struct ge_input *file = found->file[kind];
        if (!file)
            continue;
        struct ge_input shown = *file;
        if (kind != GE_SIDECAR_AUX) {
            int status = load(found, kind, err);
            if (status)
                return status;
            /* GDAL takes its numbers from fixed columns, whether or not the line has them. */
            if (kind == GE_SIDECAR_ALOS_RPC && strcspn(found->text[kind], "\r\n") < ALOS_COLUMNS)
                return ge_fail_sidecar(file, "is cut off", err);
            shown = ge_input_over(file, found->text[kind], strlen(found->text[kind]));
        }
        const char *name = ge_sidecar_usual_name(file->folder->arena, ge_base_name(file->name),
                                                 ge_base_name(found->raster->file->name), kind);
        ge_view_add(view, name, &shown);
    }
    return 0;
}

static int ask_about_scene(struct sidecars *found, struct ge_error *err)
{
    struct ge_raster *raster = found->raster;
    struct ge_gdal_view view = {.first_directory = raster->later_directory};
    ge_view_add(&view, ge_base_name(raster->file->name), raster->file);
    int status = fill_view(found, &view, GE_SIDECAR_WORLD, err);
    if (status)
        return status;
    if (ge_view_open(&view, raster->driver)) {
        ge_gdal()->GDALGetSpatialRef(view.dataset); /* which reads the .aux.xml */
        status = found->locates && *found->first_error
                     ? fail_unread(found, found->file[GE_SIDECAR_AUX_XML], err)
                     : ge_gdal_read_meta(found->fileset, raster, view.dataset, err);
    } else {
        status = ge_fail(err, GE_ERR_SCENE,
                         "%s: GDAL, which reads its sidecars, cannot open it%s; rewrite it, or "
                         "remove them",
                         raster->file->path, found->first_error);
    }
    ge_view_close(&view);
    return status;
}

/* GDAL looks for RPCs beside only some formats, so a TIFF stands in for the scene. */
static int ask_about_rpcs(struct sidecars *found, enum ge_sidecar last, struct ge_meta *meta,
                          struct ge_error *err)
{
    const struct ge_input *file = found->raster->file;
    struct ge_input tiff = ge_one_pixel_tiff(file, &(struct ge_geo){0});
    struct ge_gdal_view view = {0};
    ge_view_add(&view, ge_base_name(file->name), &tiff);
    int status = tiff.bytes ? fill_view(found, &view, last, err) : ge_fail_memory(err);
    if (!status && ge_view_open(&view, "GTiff"))
        ge_gdal_read_rpc(meta, view.dataset);
    ge_view_close(&view);
    return status;
}

static int check_rpcs(struct sidecars *found, struct ge_error *err)
{
    struct ge_raster *raster = found->raster;
    struct ge_meta whole = {.arena = raster->meta.arena};
    int status = ask_about_rpcs(found, GE_SIDECAR_ALOS_HEADER, &whole, err);
    if (!status && !whole.geo.rpc)
        status = fail_unread(found, rpc_file_of(found), err);
    if (!status && !raster->meta.geo.rpc)
        status = ask_about_rpcs(found, GE_SIDECAR_AIRBUS_PRODUCT, &raster->meta, err);
    /* Where nothing says which part of the product a tile is, GDAL takes it for the first. */
    const double **rpc = &raster->meta.geo.rpc;
    if (!status && *rpc && rpc_file_of(found) == found->file[GE_SIDECAR_AIRBUS_RPC] &&
        ge_is_later_tile(ge_base_name(raster->file->name)) && ge_rpc_agree(*rpc, whole.geo.rpc, 0))
        return ge_fail(
            err, GE_ERR_SCENE,
            "%s: only the product's DIM_*.XML says where this tile lies in its RPCs; put "
            "that beside it",
            raster->file->path);
    return status;
}

static int ask_gdal(struct sidecars *found, struct ge_error *err)
{
    const struct ge_raster *raster = found->raster;
    const struct ge_input *reason = rpc_file_of(found);
    if (!reason)
        reason = first_of(found, GE_SIDECAR_AUX_XML, GE_SIDECAR_XML);
    if (!reason && raster->by_gdal)
        reason = first_of(found, GE_SIDECAR_ALOS_HEADER, GE_SIDECAR_WORLD);
    int status = reason ? ge_gdal_require(reason, NEED, err) : 0;
    if (status || !reason)
        return status;
    GE_GDAL_SCOPE;
    ge_gdal()->CPLPushErrorHandlerEx(note_error, found);
    if (found->file[GE_SIDECAR_AUX_XML])
        status = check_aux_xml(found, err);
    if (!status && raster->driver)
        status = ask_about_scene(found, err);
    if (!status && found->file[GE_SIDECAR_TAB] && !ge_geo_located(&raster->meta.geo) &&
        !found->file[GE_SIDECAR_WORLD])
        status = fail_unread(found, found->file[GE_SIDECAR_TAB], err);
    if (!status && rpc_file_of(found))
        status = check_rpcs(found, err);
    ge_gdal()->CPLPopErrorHandler();
    return status;
}

/* As in GDAL, it outranks a TIFF's control points. Whatever else GDAL finds outranks it. */
static int read_world_file(struct sidecars *found, double transform[6], struct ge_error *err)
{
    int status = load(found, GE_SIDECAR_WORLD, err);
    if (!status && !ge_parse_world_file(transform, found->text[GE_SIDECAR_WORLD]))
        return ge_fail_sidecar(found->file[GE_SIDECAR_WORLD],
                               "is not a world file, which has six numbers with no marks between "
                               "thousands, and nothing else",
                               err);
    if (!found->raster->by_gdal)
        found->raster->meta.geo.gcp_count = 0;
    return status;
}

/* GDAL reads a .prj beside only a few formats. */
static int read_prj(struct sidecars *found, struct ge_error *err)
{
    const struct ge_input *file = found->file[GE_SIDECAR_PRJ];
    int status = ge_gdal_require(file, NEED, err);
    if (status || (status = load(found, GE_SIDECAR_PRJ, err)))
        return status;
    GE_GDAL_SCOPE;
    void *system = ge_gdal_parse_system(found->text[GE_SIDECAR_PRJ]);
    if (!system)
        return ge_fail_sidecar(file, "holds no coordinate system that GDAL can read", err);
    struct ge_raster *raster = found->raster;
    status =
        ge_gdal_set_system(raster, system, raster->meta.geo.point, found->fileset->warnings, err);
    ge_gdal()->OSRRelease(system);
    return status;
}

/* GDAL lists which bands have a mask. Without that list, all have. */
static void read_mask_flags(struct ge_raster *raster)
{
    enum { PER_DATASET = 0x02 };
    bool listed = false;
    for (const struct ge_item *item = raster->mask->meta.items; item; item = item->earlier)
        listed |= !strncmp(item->name, "INTERNAL_MASK_FLAGS_", strlen("INTERNAL_MASK_FLAGS_"));
    for (int band = 0; listed && band < raster->meta.bands; band++) {
        char name[40];
        snprintf(name, sizeof name, "INTERNAL_MASK_FLAGS_%d", band + 1);
        const char *flags = ge_item_find(raster->mask->meta.items, "", name);
        if (!flags)
            raster->mask_sample[band] = -1;
        else if (strtol(flags, NULL, 10) & PER_DATASET)
            raster->mask_sample[band] = 0;
    }
}

static int read_mask(struct sidecars *found, struct ge_error *err)
{
    struct ge_raster *raster = found->raster;
    struct ge_raster *mask = ge_raster_new(found->fileset, found->file[GE_SIDECAR_MASK]);
    int status = mask ? ge_tiff_open(found->fileset, mask, err) : ge_fail_memory(err);
    if (status)
        return status;
    if (mask->width != raster->width || mask->height != raster->height)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: this mask is %d x %d px, but its scene is %d x %d; remove or remake it",
                       mask->file->path, mask->width, mask->height, raster->width, raster->height);
    if (!(status = ge_raster_set_mask(raster, mask, 0, mask->meta.bands, err)))
        read_mask_flags(raster);
    return status;
}

static int read_all(struct sidecars *found, struct ge_error *err)
{
    struct ge_geo *geo = &found->raster->meta.geo;
    double world[6];
    int status = find_all(found, err);
    bool has_world = found->file[GE_SIDECAR_WORLD];
    if (status || (has_world && (status = read_world_file(found, world, err))) ||
        (status = ask_gdal(found, err)))
        return status;
    if (has_world && !geo->has_transform && !geo->gcp_count)
        ge_geo_set_transform(geo, world);
    if (found->file[GE_SIDECAR_PRJ] && !ge_geo_has_system(geo))
        status = read_prj(found, err);
    return status || !found->file[GE_SIDECAR_MASK] || found->raster->mask ? status
                                                                          : read_mask(found, err);
}

int ge_read_sidecars(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct sidecars found = {.fileset = fileset, .raster = raster};
    int status = read_all(&found, err);
    for (int i = 0; i < GE_COUNT(found.text); i++)
        free(found.text[i]);
    return status;
}
