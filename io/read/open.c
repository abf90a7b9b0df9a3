/* Tells a file's format from its first bytes, and hands it to that driver. */
#include <string.h>

#include "io/read/raster.h"

static int open_format(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    static const struct {
        char magic[5];
        int (*open)(struct ge_fileset *, struct ge_raster *, struct ge_error *);
    } formats[] = {{"II*\0", ge_tiff_open},
                   {"MM\0*", ge_tiff_open},
                   {"II+\0", ge_tiff_open},
                   {"MM\0+", ge_tiff_open},
                   {"\x89PNG", ge_png_open}};
    char magic[4];
    int status = ge_input_read(raster->file, magic, sizeof magic, 0, err);
    if (status)
        return status;
    int (*open)(struct ge_fileset *, struct ge_raster *, struct ge_error *) = ge_gdal_open;
    for (int i = 0; i < GE_COUNT(formats); i++)
        if (!memcmp(magic, formats[i].magic, sizeof magic))
            open = formats[i].open;
    if (open == ge_gdal_open &&
        ge_has_any_suffix(raster->file->name, GE_WORDS(".tar.bz2", ".tbz2", ".tbz", ".tar.xz",
                                                       ".txz", ".tar.zst", ".tzst", ".7z", ".rar")))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: is a kind of archive that is not read; unpack it, or pack it again as "
                       "tar, tar.gz or zip",
                       raster->file->path);
    if (open == ge_png_open && raster->dataset && strcmp(raster->dataset, "1") != 0)
        return ge_fail_one_image(raster, err);
    /* Only in a TIFF can a hole be told to be harmless. */
    if (open != ge_tiff_open && raster->file->holes.count)
        return ge_fail_unwritten(raster->file, err);
    return open(fileset, raster, err);
}

int ge_raster_open(struct ge_fileset *fileset, const char *name, struct ge_raster **raster,
                   struct ge_error *err)
{
    struct ge_input *file;
    int status = ge_input_open(&fileset->folder, name, &file, err);
    if (status)
        return status;
    *raster = ge_raster_new(fileset, file);
    if (!*raster)
        return ge_fail_memory(err);
    (*raster)->dataset = fileset->dataset;
    status = open_format(fileset, *raster, err);
    if (!status && !fileset->probing)
        status = ge_read_sidecars(fileset, *raster, err);
    return fileset->arena.failed ? ge_fail_memory(err) : status;
}
