#include "io/read/raster.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/read/sidecar.h"

void *ge_buffer_reserve(struct ge_buffer *buffer, size_t size)
{
    if (size > buffer->size || !buffer->data) {
        /* Compressed sizes vary: leave room for the next to be a little larger. */
        size += size / 8 + 64;
        free(buffer->data);
        buffer->data = malloc(size);
        buffer->size = buffer->data ? size : 0;
    }
    return buffer->data;
}

void ge_reader_drop_handle(struct ge_reader *reader)
{
    if (reader->handle)
        reader->close_handle(reader->handle);
    reader->handle = NULL;
    reader->owner = NULL;
}

void ge_reader_hold(struct ge_reader *reader, const struct ge_raster *owner, void *handle,
                    void (*close_handle)(void *handle))
{
    ge_reader_drop_handle(reader);
    reader->owner = owner;
    reader->handle = handle;
    reader->close_handle = close_handle;
}

struct ge_raster *ge_raster_new(struct ge_delivery *delivery, const struct ge_input *file)
{
    struct ge_raster *raster = ge_heap_alloc(&delivery->heap, sizeof *raster);
    if (raster) {
        raster->file = file;
        raster->next = delivery->rasters;
        delivery->rasters = raster;
    }
    return raster;
}

void ge_delivery_close(struct ge_delivery *delivery)
{
    for (struct ge_raster *raster = delivery->rasters; raster; raster = raster->next)
        if (raster->close)
            raster->close(raster);
    free(delivery->sidecars.names);
    ge_folder_close(&delivery->folder);
    ge_heap_free(&delivery->heap);
}

static int open_format(struct ge_delivery *delivery, struct ge_raster *raster, struct ge_error *err)
{
    static const struct {
        char magic[5];
        int (*open)(struct ge_delivery *, struct ge_raster *, struct ge_error *);
    } formats[] = {{"II*\0", ge_tiff_open},
                   {"MM\0*", ge_tiff_open},
                   {"II+\0", ge_tiff_open},
                   {"MM\0+", ge_tiff_open},
                   {"\x89PNG", ge_png_open}};
    char magic[4];
    int status = ge_input_read(raster->file, magic, sizeof magic, 0, err);
    if (status)
        return status;
    int (*open)(struct ge_delivery *, struct ge_raster *, struct ge_error *) = ge_gdal_open;
    for (int i = 0; i < GE_COUNT(formats); i++)
        if (!memcmp(magic, formats[i].magic, sizeof magic))
            open = formats[i].open;
    /* Only in a TIFF can a hole be told to be harmless. */
    if (open != ge_tiff_open && raster->file->holes.count)
        return ge_fail_unwritten(raster->file, err);
    return open(delivery, raster, err);
}

int ge_raster_open(struct ge_delivery *delivery, const char *name, struct ge_raster **raster,
                   struct ge_error *err)
{
    struct ge_input *file;
    int status = ge_input_open(&delivery->folder, name, &file, err);
    if (status)
        return status;
    *raster = ge_raster_new(delivery, file);
    if (!*raster)
        return ge_fail_memory(err);
    status = open_format(delivery, *raster, err);
    if (!status && !delivery->probing)
        status = ge_read_sidecars(delivery, *raster, err);
    return delivery->heap.failed ? ge_fail_memory(err) : status;
}

int ge_check_size(const char *name, int64_t width, int64_t height, int64_t bands,
                  struct ge_error *err)
{
    if (width > GE_MAX_SIDE || height > GE_MAX_SIDE)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %lld x %lld px is past the limit of %d px a side; split the scene",
                       name, (long long)width, (long long)height, GE_MAX_SIDE);
    if (bands > GE_MAX_BANDS)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %lld bands are past the limit of %d bands; split the scene", name,
                       (long long)bands, GE_MAX_BANDS);
    if (width * height * bands > GE_MAX_SAMPLES)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %lld x %lld x %lld is past the limit of 2^40 samples; split the scene",
                       name, (long long)width, (long long)height, (long long)bands);
    return 0;
}

int ge_raster_set_size(struct ge_raster *raster, int64_t width, int64_t height, int64_t samples,
                       struct ge_error *err)
{
    if (width < 1 || height < 1 || samples < 1)
        return ge_fail_damaged(raster->file, "it has no pixels", err);
    int status = ge_check_size(raster->file->path, width, height, samples, err);
    if (status)
        return status;
    raster->width = (int)width;
    raster->height = (int)height;
    raster->samples = (int)samples;
    if (!ge_meta_init(&raster->meta, raster->file->folder->heap, raster->samples))
        return ge_fail_memory(err);
    return 0;
}

int ge_check_unit(const struct ge_raster *raster, double bytes, struct ge_error *err)
{
    char size[16], limit[16];
    if (bytes <= (double)GE_MAX_UNIT_BYTES)
        return 0;
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: a block of %s that must be decoded whole is past the limit of %s; "
                   "rewrite the scene in smaller tiles",
                   raster->file->path, ge_format_bytes(size, (uint64_t)GE_MIN(bytes, 1e19)),
                   ge_format_bytes(limit, GE_MAX_UNIT_BYTES));
}

int ge_raster_set_mask(struct ge_raster *raster, struct ge_raster *mask, int first, int count,
                       struct ge_error *err)
{
    int bands = raster->meta.bands;
    raster->mask = mask;
    raster->mask_sample = ge_heap_alloc(raster->meta.heap, sizeof(int) * (size_t)bands);
    if (!raster->mask_sample)
        return ge_fail_memory(err);
    for (int band = 0; band < bands; band++)
        raster->mask_sample[band] = count == 1 ? first : band < count ? first + band : -1;
    return 0;
}

int ge_raster_add_palette(struct ge_raster *raster, struct ge_error *err)
{
    if (raster->coding.number != GE_UNSIGNED || raster->coding.bits > 16)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: a palette needs unsigned samples of up to 16 bits; expand it to RGB",
                       raster->file->path);
    size_t size = raster->coding.bits > 8 ? 65536 : 256;
    uint8_t *tables = ge_heap_alloc(raster->meta.heap, 4 * size);
    if (!tables)
        return ge_fail_memory(err);
    raster->palette.size = size;
    for (size_t i = 0; i < 4; i++)
        raster->palette.table[i] = tables + i * size;
    memset(raster->palette.table[3], 255, size);
    return 0;
}

int ge_fail_complex(const struct ge_input *file, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: complex samples are not supported; convert them to amplitude or power",
                   file->path);
}

int ge_fail_cmyk(const struct ge_input *file, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE, "%s: CMYK colour is not supported; convert it to RGB",
                   file->path);
}
