/* How to tell that an ENVI scene is whole. GDAL reads what either of its files lacks as a default.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "io/meta/parse.h"
#include "io/read/gdal.h"
#include "io/read/sidecar.h"

bool ge_envi_needs_header(const struct ge_input *file)
{
    char magic[4] = "";
    struct ge_error ignored;
    ge_input_read(file, magic, sizeof magic, 0, &ignored);
    return !fnmatch("*.@(img|bil|bip|bsq|dat|raw|bin)", file->name, FNM_CASEFOLD | FNM_EXTMATCH) &&
           memcmp(magic, "EHFA", sizeof magic) != 0; /* Erdas Imagine's files are .img too */
}

static int fail_lacking(const struct ge_input *header, const char *entry, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_TRUNCATED,
                   "%s: this header is cut off or incomplete, for it gives no %s; copy it again, "
                   "or add that line",
                   header->path, entry);
}

static int read_header(const struct ge_input *file, struct ge_envi_header *header,
                       struct ge_error *err)
{
    char *text;
    int status = ge_load_sidecar(file, &text, err);
    bool envi = !status && ge_parse_envi_header(header, text);
    free(text);
    if (!envi)
        return status;
    if (header->cut)
        return ge_fail_truncated(file, err);
    return header->has_type ? 0 : fail_lacking(file, "data type", err);
}

int ge_envi_check_confined(const struct ge_input *header, struct ge_error *err)
{
    char *text;
    int status = ge_load_sidecar(header, &text, err);
    if (!status)
        status = ge_check_confined(header, text, err);
    free(text);
    return status;
}

int ge_envi_check_header(const struct ge_input *header, struct ge_error *err)
{
    return read_header(header, &(struct ge_envi_header){0}, err);
}

int ge_envi_check(const struct ge_raster *raster, const struct ge_input *header, void *dataset,
                  struct ge_warnings *warnings, struct ge_error *err)
{
    const char *skipped = ge_gdal()->GDALGetMetadataItem(dataset, "header_offset", "ENVI");
    const char *zipped = ge_gdal()->GDALGetMetadataItem(dataset, "file_compression", "ENVI");
    size_t sample = ge_unpacked_size(raster->coding);
    uint64_t needed =
        (uint64_t)raster->width * (uint64_t)raster->height * (uint64_t)raster->meta.bands * sample +
        (skipped ? strtoull(skipped, NULL, 10) : 0);
    bool plain = !zipped || !strtol(zipped, NULL, 10);
    if (plain && needed > raster->file->size)
        return ge_fail_truncated(raster->file, err);
    if (!header)
        return 0;
    struct ge_envi_header said = {0};
    int status = read_header(header, &said, err);
    if (status)
        return status;
    /* One band that fills its file can lie in only one way. */
    if (!said.has_interleave && (raster->meta.bands > 1 || needed != raster->file->size))
        return fail_lacking(header, "interleave (bsq, bil or bip)", err);
    if (!said.has_byte_order && sample > 1)
        ge_warn(warnings,
                "%s: gives no byte order, so little-endian is assumed; add \"byte order = 0\", or "
                "1 for big-endian",
                header->path);
    return 0;
}
