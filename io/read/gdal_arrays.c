/* Chooses among the arrays of a container such as HDF5 or netCDF, which GDAL calls subdatasets. */
#include <stdlib.h>
#include <string.h>

#include "config/scan.h"
#include "io/read/gdal.h"

#define MOST_LISTED 500 /* bytes of names in a message */

static const char *array_at(char **arrays, int index)
{
    return ge_gdal()->CSLFetchNameValue(arrays, GE_PATH("SUBDATASET_%d_NAME", index + 1));
}

/* What users call it: group/name in NETCDF:"file":/group/name or HDF5:"file"://group/name. */
static const char *short_name(const char *array)
{
    const char *quote = strrchr(array, '"'), *colon = strrchr(array, ':');
    const char *name = quote && quote[1] == ':' ? quote + 2 : colon ? colon + 1 : array;
    return name + strspn(name, "/");
}

/* GDAL writes the blanks in HDF5's names as underscores. */
static bool is_called(const char *name, const char *wanted)
{
    wanted += strspn(wanted, "/");
    while (*name && (*name == *wanted || (*name == '_' && *wanted == ' ')))
        name++, wanted++;
    return !*name && !*wanted;
}

/* By its whole name, else by its name within a group if no other has that, else by number. */
static const char *find_array(char **arrays, const char *wanted)
{
    const char *array, *in_group = NULL;
    int in_groups = 0, number;
    for (int i = 0; (array = array_at(arrays, i)); i++) {
        if (is_called(short_name(array), wanted))
            return array;
        if (is_called(ge_base_name(short_name(array)), wanted))
            in_group = in_groups++ ? NULL : array;
    }
    if (!in_groups && ge_span_int(ge_span_of(wanted), &number) && number > 0)
        return array_at(arrays, number - 1);
    return in_group;
}

static int fail_listing(const struct ge_raster *raster, char **arrays, struct ge_error *err)
{
    struct ge_text names = {0};
    int unlisted = 0;
    const char *array;
    for (int i = 0; (array = array_at(arrays, i)); i++)
        if (names.length < MOST_LISTED)
            ge_text_printf(&names, "%s%s", i ? ", " : "", short_name(array));
        else
            unlisted++;
    if (unlisted)
        ge_text_printf(&names, " and %d more, which gdalinfo lists", unlisted);
    int status = names.failed ? ge_fail_memory(err)
                              : ge_fail(err, GE_ERR_SETTING,
                                        "%s: input.dataset asks for '%.60s'; choose from %s",
                                        raster->file->path, raster->dataset, names.data);
    free(names.data);
    return status;
}

/* GDAL opens a container's only array at once, and lists none. */
static int check_only_array(const struct ge_raster *raster, void *whole, struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    void *band = gdal->GDALGetRasterCount(whole) ? gdal->GDALGetRasterBand(whole, 1) : NULL;
    const char *name = band ? gdal->GDALGetMetadataItem(band, "NETCDF_VARNAME", NULL) : NULL;
    if (!strcmp(raster->dataset, "1") || (name && is_called(name, ge_base_name(raster->dataset))))
        return 0;
    if (name)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.dataset asks for '%.60s', but it has only %s", raster->file->path,
                       raster->dataset, name);
    if (strncmp(gdal->GDALGetDescription(gdal->GDALGetDatasetDriver(whole)), "HDF5", 4) != 0)
        return ge_fail_one_image(raster, err);
    const char *path = gdal->GDALGetDescription(whole);
    const char *wanted = raster->dataset + strspn(raster->dataset, "/");
    /* It may be described by the array's own name already. */
    bool is_array = !strncmp(path, "HDF5:", 5);
    void *array = is_array ? NULL
                           : gdal->GDALOpenEx(GE_PATH("HDF5:\"%s\"://%s", path, wanted),
                                              GE_GDAL_OPEN_FLAGS, NULL, NULL, NULL);
    if (array)
        gdal->GDALClose(array);
    return array || (is_array && is_called(short_name(path), wanted))
               ? 0
               : ge_fail_one_image(raster, err);
}

int ge_gdal_choose_array(struct ge_fileset *fileset, const struct ge_raster *raster, void *whole,
                         const char **array, struct ge_error *err)
{
    const struct ge_gdal *gdal = ge_gdal();
    char **arrays = gdal->GDALGetMetadata(whole, "SUBDATASETS");
    const char *chosen = array_at(arrays, 0);
    *array = NULL;
    if (!raster->dataset) {
        if (array_at(arrays, 1))
            ge_warn(fileset->warnings, "%s: has several images, and only the first is read; %s",
                    raster->file->path,
                    raster->driver ? "gdal_translate extracts others"
                                   : "input.dataset chooses another");
        if (gdal->GDALGetRasterCount(whole) || !chosen || raster->driver)
            return 0;
    } else if (!chosen) {
        return check_only_array(raster, whole, err);
    } else if (raster->driver) { /* GDAL sees only this file, under a name that does not last */
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.dataset cannot choose among the images of %s; gdal_translate "
                       "extracts them",
                       raster->file->path, raster->driver);
    } else if (!(chosen = find_array(arrays, raster->dataset))) {
        return fail_listing(raster, arrays, err);
    }
    *array = ge_arena_text(&fileset->arena, chosen);
    return *array ? 0 : ge_fail_memory(err);
}
