#include "io/read/raster.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct ge_raster *ge_raster_new(struct ge_fileset *fileset, const struct ge_input *file)
{
    struct ge_raster *raster = ge_arena_alloc(&fileset->arena, sizeof *raster);
    if (raster) {
        raster->file = file;
        raster->next = fileset->rasters;
        fileset->rasters = raster;
    }
    return raster;
}

void ge_fileset_close(struct ge_fileset *fileset)
{
    for (struct ge_raster *raster = fileset->rasters; raster; raster = raster->next)
        if (raster->close)
            raster->close(raster);
    free(fileset->sidecars.names);
    ge_folder_close(&fileset->folder);
    ge_arena_free(&fileset->arena);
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
    if (!ge_meta_init(&raster->meta, raster->file->folder->arena, raster->samples))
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
    raster->mask_sample = ge_arena_alloc(raster->meta.arena, sizeof(int) * (size_t)bands);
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
    uint8_t *tables = ge_arena_alloc(raster->meta.arena, 4 * size);
    if (!tables)
        return ge_fail_memory(err);
    raster->palette.size = size;
    for (size_t i = 0; i < 4; i++)
        raster->palette.table[i] = tables + i * size;
    memset(raster->palette.table[3], 255, size);
    return 0;
}

int ge_fail_one_image(const struct ge_raster *raster, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SETTING,
                   "%s: input.dataset asks for '%.60s', but it has only one image; leave that out",
                   raster->file->path, raster->dataset);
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
