/* The GDAL driver's parts. The library is loaded on first use, so its part of the C interface is
 * declared here, and the product builds and runs without it. */
#ifndef GE_IO_READ_GDAL_H
#define GE_IO_READ_GDAL_H

#include "io/read/raster.h"

struct ge_gdal_gcp {
    char *id, *info;
    double column, row, x, y, z;
};

struct ge_gdal_color {
    short value[4];
};

#define GE_GDAL_FUNCTIONS(X)                                                                       \
    X(void, GDALAllRegister, (void))                                                               \
    X(void, GDALSetCacheMax64, (int64_t))                                                          \
    X(void, CPLSetConfigOption, (const char *, const char *))                                      \
    X(void, CPLQuietErrorHandler, (int, int, const char *))                                        \
    X(void *, CPLSetErrorHandler, (void (*)(int, int, const char *)))                              \
    X(void, CPLErrorReset, (void))                                                                 \
    X(const char *, CPLGetLastErrorMsg, (void))                                                    \
    X(const char *, CSLFetchNameValue, (char **, const char *))                                    \
    X(void, CSLDestroy, (char **))                                                                 \
    X(void, VSIFree, (void *))                                                                     \
    X(void *, VSIFileFromMemBuffer, (const char *, void *, uint64_t, int))                         \
    X(int, VSIFCloseL, (void *))                                                                   \
    X(int, VSIUnlink, (const char *))                                                              \
    X(void *, GDALOpenEx,                                                                          \
      (const char *, unsigned, const char *const *, const char *const *, const char *const *))     \
    X(void, GDALClose, (void *))                                                                   \
    X(void *, GDALGetDatasetDriver, (void *))                                                      \
    X(char **, GDALGetFileList, (void *))                                                          \
    X(const char *, GDALGetDescription, (void *))                                                  \
    X(char **, GDALGetMetadata, (void *, const char *))                                            \
    X(const char *, GDALGetMetadataItem, (void *, const char *, const char *))                     \
    X(int, GDALGetRasterXSize, (void *))                                                           \
    X(int, GDALGetRasterYSize, (void *))                                                           \
    X(int, GDALGetRasterCount, (void *))                                                           \
    X(int, GDALGetGeoTransform, (void *, double *))                                                \
    X(int, GDALGetGCPCount, (void *))                                                              \
    X(const struct ge_gdal_gcp *, GDALGetGCPs, (void *))                                           \
    X(void *, GDALGetSpatialRef, (void *))                                                         \
    X(void *, GDALGetGCPSpatialRef, (void *))                                                      \
    X(void *, OSRClone, (void *))                                                                  \
    X(int, OSRAutoIdentifyEPSG, (void *))                                                          \
    X(int, OSRExportToWktEx, (void *, char **, const char *const *))                               \
    X(void, OSRRelease, (void *))                                                                  \
    X(void *, GDALGetRasterBand, (void *, int))                                                    \
    X(int, GDALGetRasterDataType, (void *))                                                        \
    X(int, GDALDataTypeUnion, (int, int))                                                          \
    X(void, GDALGetBlockSize, (void *, int *, int *))                                              \
    X(double, GDALGetRasterNoDataValue, (void *, int *))                                           \
    X(double, GDALGetRasterScale, (void *, int *))                                                 \
    X(double, GDALGetRasterOffset, (void *, int *))                                                \
    X(const char *, GDALGetRasterUnitType, (void *))                                               \
    X(int, GDALGetRasterColorInterpretation, (void *))                                             \
    X(const char *, GDALGetColorInterpretationName, (int))                                         \
    X(void *, GDALGetRasterColorTable, (void *))                                                   \
    X(int, GDALGetColorEntryAsRGB, (void *, int, struct ge_gdal_color *))                          \
    X(int, GDALGetMaskFlags, (void *))                                                             \
    X(void *, GDALGetMaskBand, (void *))                                                           \
    X(int, GDALRasterIO, (void *, int, int, int, int, int, void *, int, int, int, int, int))       \
    X(int, GDALDatasetRasterIO,                                                                    \
      (void *, int, int, int, int, int, void *, int, int, int, int, int *, int, int, int))

struct ge_gdal {
#define GE_GDAL_MEMBER(result, name, arguments) result(*name) arguments; // NOLINT(bugprone-macro-*)
    GE_GDAL_FUNCTIONS(GE_GDAL_MEMBER)
#undef GE_GDAL_MEMBER
};

/* Loads the library that GPUENH_GDAL names, or else any GDAL 3. NULL if there is none. */
const struct ge_gdal *ge_gdal(void);

/* The driver for a file in a format that holds everything itself, or NULL. Fails if such a file
 * is cut off, which GDAL would notice late or never. */
int ge_gdal_identify(const struct ge_input *file, const char **driver, struct ge_error *err);

/* Whether a file in no known format is named as bare samples are. */
bool ge_envi_needs_header(const struct ge_input *file);

/* Fails if this is the start of an ENVI header, and passes any other kind. */
int ge_envi_check_header(const struct ge_input *header, struct ge_error *err);

/* Fails if an ENVI scene that GDAL has opened is not whole. `header` may be NULL. */
int ge_envi_check(const struct ge_raster *raster, const struct ge_input *header, void *dataset,
                  struct ge_warnings *warnings, struct ge_error *err);

int ge_gdal_read_meta(struct ge_raster *raster, void *dataset, struct ge_error *err);

#endif
