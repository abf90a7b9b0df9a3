/* The driver for every other format. */
#include "io/read/gdal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/guest.h"
#include "io/read/exif.h"
#include "io/read/gdal_scope.h"
#include "io/read/gdal_view.h"
#include "io/read/jpeg2000.h"
#include "io/read/sidecar.h"
#include "io/remote/local_copy.h"
#include "io/remote/storage.h"

#define GIANT_BLOCK (32 * GE_MIB) /* read in windows, from GDAL's cache */

enum { MASK_OF_BAND = 0, MASK_PER_DATASET = 0x02 };

struct gdal_raster {
    const char *name; /* the path for GDAL, if it may see the real folder */
    const struct ge_input *header;
    unsigned long long view_folder; /* if set, stands for the real folder, which is remote */
    const char *copy_folder;        /* or this holds a local copy */
    const struct ge_jpeg2000_offload *offload;
    int type;                 /* a GDALDataType */
    int64_t cache_limit;      /* if set, our blocks leave GDAL's cache once it holds more */
    struct ge_gdal_view *own; /* the one dataset of a sequential format */
};

static void close_dataset(void *handle)
{
    if (!handle)
        return;
    GE_GDAL_SCOPE;
    ge_view_close(handle);
    free(handle);
}

static int explain_refusal(const struct ge_raster *raster, struct ge_error *err)
{
    const struct ge_input *header = ((const struct gdal_raster *)raster->state)->header;
    struct ge_gdal_message cause = ge_view_message(ge_gdal()->CPLGetLastErrorMsg());
    if (strstr(cause.text, "is too small"))
        return ge_fail_truncated(raster->file, err);
    int status = header ? ge_envi_check_header(header, err) : 0;
    if (status)
        return status;
    if (header && raster->file->folder->confined && !raster->file->folder->outer)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %s is not a valid ENVI header, and the spool reads no other kind; "
                       "convert the scene to GeoTIFF, or use gpuenh run",
                       raster->file->path, ge_base_name(header->name));
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: is not a TIFF or a PNG, and GDAL cannot open it (%s); get a good copy, or "
                   "convert it to GeoTIFF",
                   raster->file->path, cause.text);
}

static int open_dataset(const struct ge_raster *raster, struct ge_gdal_view **dataset,
                        struct ge_error *err)
{
    const struct gdal_raster *state = raster->state;
    struct ge_gdal_view *view = calloc(1, sizeof *view);
    if (!view)
        return ge_fail_memory(err);
    ge_gdal()->CPLErrorReset();
    if (raster->driver) {
        ge_view_add(view, ge_base_name(raster->file->name), raster->file);
        if (state->header)
            ge_view_add(view, ge_base_name(state->header->name), state->header);
        ge_view_open(view, raster->driver);
    } else {
        if (state->view_folder)
            ge_view_enter_remote(view, state->view_folder, raster->file->folder);
        ge_gdal_silence_hdf5();
        view->dataset = ge_gdal()->GDALOpenEx(state->name, GE_GDAL_OPEN_FLAGS, NULL, NULL, NULL);
    }
    if (view->dataset) {
        *dataset = view;
        return 0;
    }
    int status = explain_refusal(raster, err);
    close_dataset(view);
    return status;
}

static int read_window(const struct ge_raster *raster, void *dataset, struct ge_rect area,
                       int sample, uint8_t *out)
{
    const struct ge_gdal *gdal = ge_gdal();
    int type = ((const struct gdal_raster *)raster->state)->type, bands = raster->meta.bands;
    int size = (int)ge_unpacked_size(raster->coding), pixel = (int)ge_raster_pixel_bytes(raster);
    int w = GE_MIN(area.w, raster->width - area.x), failed = 0;
    if (sample < bands)
        failed = gdal->GDALDatasetRasterIO(dataset, 0, area.x, area.y, w, area.h, out, w, area.h,
                                           type, raster->interleaved ? bands : 1,
                                           raster->interleaved ? NULL : &(int){sample + 1}, pixel,
                                           pixel * area.w, size);
    int last = raster->interleaved ? raster->samples - 1 : sample;
    for (int i = GE_MAX(sample, bands); !failed && i <= last; i++)
        failed = gdal->GDALRasterIO(
            gdal->GDALGetMaskBand(gdal->GDALGetRasterBand(dataset, i - bands + 1)), 0, area.x,
            area.y, w, area.h, out + (ptrdiff_t)(i - sample) * size, w, area.h, type, pixel,
            pixel * area.w);
    return failed;
}

/* In a host's process, the size of the cache is not ours to set. */
static void limit_cache(const struct gdal_raster *state, void *dataset)
{
    const struct ge_gdal *gdal = ge_gdal();
    if (!state->cache_limit || gdal->GDALGetCacheUsed64() <= state->cache_limit)
        return;
    for (int band = gdal->GDALGetRasterCount(dataset); band > 0; band--)
        gdal->GDALFlushRasterCache(gdal->GDALGetRasterBand(dataset, band));
}

static int read_area(struct ge_raster *raster, struct ge_reader *reader, struct ge_rect area,
                     int sample, void *out, struct ge_error *err)
{
    const struct gdal_raster *state = raster->state;
    if (raster->jpeg2000 && state->offload->decode &&
        ge_jpeg2000_read(raster->jpeg2000, state->offload, &reader->stored, area, out))
        return 0;
    GE_GDAL_SCOPE;
    struct ge_gdal_view *dataset = state->own;
    if (!dataset && reader->owner != raster) {
        int status = open_dataset(raster, &dataset, err);
        if (status)
            return status;
        ge_reader_hold(reader, raster, dataset, close_dataset);
    }
    if (!dataset)
        dataset = reader->handle;
    ge_gdal()->CPLErrorReset();
    ge_view_enter(dataset);
    int failed = read_window(raster, dataset->dataset, area, sample, out);
    if (!failed)
        limit_cache(state, dataset->dataset);
    ge_view_enter(NULL);
    return failed ? ge_fail_damaged(raster->file,
                                    ge_view_message(ge_gdal()->CPLGetLastErrorMsg()).text, err)
                  : 0;
}

static void close_raster(struct ge_raster *raster)
{
    const struct gdal_raster *state = raster->state;
    close_dataset(state->own);
    if (state->copy_folder)
        ge_local_copy_remove(state->copy_folder);
}

static int read_coding(struct ge_raster *raster, void *dataset, struct ge_error *err)
{
    /* By GDALDataType. The gaps are complex. */
    enum { FLOAT32 = 6, FLOAT16 = 15 };
    static const struct ge_coding codings[] = {[GE_GDAL_BYTE] = {GE_UNSIGNED, 8},
                                               {GE_UNSIGNED, 16},
                                               {GE_SIGNED, 16},
                                               {GE_UNSIGNED, 32},
                                               {GE_SIGNED, 32},
                                               {GE_REAL, 32},
                                               {GE_REAL, 64},
                                               [12] = {GE_UNSIGNED, 64},
                                               {GE_SIGNED, 64},
                                               {GE_SIGNED, 8}};
    const struct ge_gdal *gdal = ge_gdal();
    void *first = gdal->GDALGetRasterBand(dataset, 1);
    int type = gdal->GDALGetRasterDataType(first);
    for (int i = 2; i <= raster->samples; i++)
        type = gdal->GDALDataTypeUnion(
            type, gdal->GDALGetRasterDataType(gdal->GDALGetRasterBand(dataset, i)));
    type = type == FLOAT16 ? FLOAT32 : type;
    if (type >= GE_COUNT(codings) || !codings[type].bits)
        return ge_fail_complex(raster->file, err);
    ((struct gdal_raster *)raster->state)->type = type;
    raster->coding = codings[type];
    const char *kind = gdal->GDALGetMetadataItem(first, "PIXELTYPE", "IMAGE_STRUCTURE");
    if (type == GE_GDAL_BYTE && kind && !strcmp(kind, "SIGNEDBYTE"))
        raster->coding.number = GE_SIGNED;
    return 0;
}

static int mask_flags(void *dataset, int band)
{
    return ge_gdal()->GDALGetMaskFlags(ge_gdal()->GDALGetRasterBand(dataset, band + 1));
}

/* Other masks only repeat nodata or alpha. */
static int read_masks(struct ge_raster *raster, void *dataset, struct ge_error *err)
{
    int bands = raster->meta.bands, shared = 0, own = 0;
    for (int band = 0; band < bands; band++) {
        shared += mask_flags(dataset, band) == MASK_PER_DATASET;
        own += mask_flags(dataset, band) == MASK_OF_BAND;
    }
    if (!shared && !own)
        return 0;
    raster->samples += shared == bands ? 1 : bands;
    int status = ge_raster_set_mask(raster, raster, bands, raster->samples - bands, err);
    for (int band = 0; !status && band < bands; band++)
        if (mask_flags(dataset, band) & ~MASK_PER_DATASET)
            raster->mask_sample[band] = -1;
    return status;
}

static int read_layout(struct ge_raster *raster, void *dataset, const char *driver,
                       struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    void *first = gdal->GDALGetRasterBand(dataset, 1);
    const char *order = gdal->GDALGetMetadataItem(dataset, "INTERLEAVE", "IMAGE_STRUCTURE");
    const char *codec = gdal->GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE");
    raster->lossy =
        !strcmp(driver, "JPEG") || !strcmp(driver, "WEBP") || (codec && !strcmp(codec, "JPEG"));
    raster->interleaved = raster->meta.bands <= 4 || (order && !strcmp(order, "PIXEL"));
    raster->sequential =
        !strcmp(driver, "JPEG") || !strcmp(driver, "WEBP") || strstr(driver, "GIF");

    int w, h;
    gdal->GDALGetBlockSize(first, &w, &h);
    w = GE_CLAMP(w, 1, raster->width);
    h = GE_CLAMP(h, 1, raster->height);
    size_t block = (size_t)w * (size_t)h * ge_raster_pixel_bytes(raster);
    raster->unit_w = w;
    raster->unit_h = block > GIANT_BLOCK && w == raster->width ? 1 : h;
    raster->sequential |= raster->unit_h != h;
    if (ge_is_guest() && raster->unit_h == h)
        ((struct gdal_raster *)raster->state)->cache_limit =
            gdal->GDALGetCacheUsed64() + GE_GDAL_CACHE_BYTES;
    raster->work_bytes = 4 * block + GE_MIB; /* JPEG 2000 decodes to 32-bit planes */
    snprintf(raster->format, sizeof raster->format, "%s through GDAL, blocks %dx%d", driver, w, h);
    return ge_check_unit(raster, (double)block, err);
}

/* So that no output replaces a file that, say, a VRT refers to. */
static void note_files(struct ge_folder *folder, void *dataset)
{
    char **paths = ge_gdal()->GDALGetFileList(dataset);
    for (int i = 0; paths && paths[i]; i++) {
        struct stat info;
        struct ge_input *file = ge_arena_alloc(folder->arena, sizeof *file);
        if (!file || stat(paths[i], &info) != 0)
            continue;
        *file = (struct ge_input){
            .device = info.st_dev, .inode = info.st_ino, .fd = -1, .next = folder->inputs};
        folder->inputs = file;
    }
    ge_gdal()->CSLDestroy(paths);
}

static int describe(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct ge_warnings *warnings = fileset->warnings;
    const struct gdal_raster *state = raster->state;
    void *dataset = state->own->dataset;
    const struct ge_gdal *gdal = ge_gdal();
    GE_GDAL_SCOPE;
    const char *driver = gdal->GDALGetDescription(gdal->GDALGetDatasetDriver(dataset));
    int status = ge_raster_set_size(raster, gdal->GDALGetRasterXSize(dataset),
                                    gdal->GDALGetRasterYSize(dataset),
                                    gdal->GDALGetRasterCount(dataset), err);
    if (status || (status = read_coding(raster, dataset, err)) ||
        (status = read_masks(raster, dataset, err)) ||
        (status = read_layout(raster, dataset, driver, err)) ||
        (!strcmp(driver, "ENVI") &&
         (status = ge_envi_check(raster, state->header, dataset, warnings, err))))
        return status;
    if (!raster->driver)
        note_files(raster->file->folder, dataset);
    if (!strncmp(driver, "JP2", 3) && !fileset->probing) {
        const struct ge_jpeg2000_index *index = ge_jpeg2000_index(raster->file, &fileset->arena);
        raster->jpeg2000 = index && ge_jpeg2000_matches(index, raster) ? index : NULL;
    }
    if (!strcmp(driver, "JPEG") && !ge_read_jpeg_exif(&raster->meta, raster->file))
        ge_warn_of_exif(warnings, raster->file);
    return ge_gdal_read_meta(fileset, raster, dataset, err);
}

static int open_image(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct gdal_raster *state = raster->state;
    const char *array;
    GE_GDAL_SCOPE;
    if (open_dataset(raster, &state->own, err) ||
        ge_gdal_choose_array(fileset, raster, state->own->dataset, &array, err))
        return (int)err->status;
    if (!array)
        return 0;
    state->name = array;
    close_dataset(state->own);
    state->own = NULL;
    return open_dataset(raster, &state->own, err);
}

/* A copier that sets the size first leaves zeros where the data has yet to come. */
static bool starts_blank(const struct ge_input *file)
{
    uint64_t start[8] = {0}, any = 0;
    struct ge_error ignored;
    ge_input_read(file, start, GE_MIN(sizeof start, file->size), 0, &ignored);
    for (int i = 0; i < GE_COUNT(start); i++)
        any |= start[i];
    return !any;
}

static int choose_driver(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct gdal_raster *state = raster->state;
    const struct ge_input *file = raster->file;
    int status = ge_gdal_identify(file, &raster->driver, err);
    if (status || raster->driver)
        return status;
    struct ge_input *header;
    if ((status = ge_open_sidecar(fileset, raster, GE_SIDECAR_HEADER, &header, err)))
        return status;
    state->header = header;
    if (!file->folder->confined)
        return 0;
    if (header) {
        raster->driver = "ENVI";
        return ge_envi_check_confined(header, err);
    }
    if (ge_envi_needs_header(file))
        return ge_fail(err, GE_ERR_TRUNCATED,
                       "%s: has no ENVI header (.hdr) beside it; deliver that too, or convert the "
                       "scene to GeoTIFF",
                       file->path);
    if (file->folder->outer)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: is not in a format that is read from archives (TIFF, PNG, JPEG 2000, "
                       "JPEG, NITF or ENVI with its .hdr); unpack it",
                       file->path);
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: is not in a format that the spool reads (TIFF, PNG, JPEG 2000, JPEG, NITF "
                   "or ENVI with its .hdr); convert it to GeoTIFF, or use gpuenh run",
                   file->path);
}

/* So that GDAL reads through our cache, and sees no secrets. */
static int name_remote_file(struct ge_fileset *fileset, const struct ge_raster *raster,
                            struct ge_error *err)
{
    struct gdal_raster *state = raster->state;
    const struct ge_input *file = raster->file;
    if (!ge_needs_local_copy(file)) {
        state->view_folder = ge_view_new_folder();
        state->name =
            ge_arena_text(&fileset->arena, ge_view_path(state->view_folder, file->name).text);
    } else if (ge_local_copy_make(fileset, file, &state->copy_folder, err)) {
        return (int)err->status;
    } else {
        state->name =
            ge_arena_printf(&fileset->arena, "%s/%s", state->copy_folder, ge_base_name(file->name));
    }
    return state->name ? 0 : ge_fail_memory(err);
}

int ge_gdal_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    const char *file = raster->file->name, *folder = file[0] == '/' ? "" : fileset->folder.path;
    struct gdal_raster *state = ge_arena_alloc(&fileset->arena, sizeof *state);
    /* GDAL would read a prefix such as "HDF5:" into a bare name. */
    char *name = ge_arena_printf(&fileset->arena, "%s%s%s",
                                 *folder == '/' || *file == '/' ? "" : "./", folder, file);
    if (!state || !name)
        return ge_fail_memory(err);
    state->name = name;
    state->offload = &fileset->offload;
    raster->state = state;
    raster->by_gdal = true;
    raster->read = read_area;
    raster->close = close_raster;

    int status = choose_driver(fileset, raster, err);
    if (raster->driver && fileset->reads_all) /* else each tile's header would take a request */
        ge_input_expect(raster->file, 0, raster->file->size);
    if (!status)
        status =
            ge_gdal_require(raster->file, "is not a TIFF or a PNG, and other formats need", err);
    if (!status && !raster->driver && raster->file->storage == &ge_remote_storage)
        status = name_remote_file(fileset, raster, err);
    if (!status)
        status = open_image(fileset, raster, err);
    if (status == GE_ERR_SCENE && !raster->driver && !state->header && starts_blank(raster->file))
        return ge_fail_truncated(raster->file, err);
    if (!status)
        status = describe(fileset, raster, err);
    ge_view_enter(NULL);
    if (!raster->sequential) {
        close_dataset(state->own);
        state->own = NULL;
    }
    return status;
}
