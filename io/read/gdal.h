/* The GDAL driver's parts. The library is loaded on first use, so its part of the C interface is
 * declared here, and the product builds and runs without it. */
#ifndef GE_IO_READ_GDAL_H
#define GE_IO_READ_GDAL_H

#include "io/read/raster.h"

enum { GE_GDAL_BYTE = 1 };                 /* a GDALDataType */
enum { GE_GDAL_OPEN_FLAGS = 0x02 | 0x40 }; /* a raster; say why if it fails */

/* For GDAL's cache. Its default is a twentieth of the machine, and the engine keeps its own. */
#define GE_GDAL_CACHE_BYTES ((int64_t)(128 * GE_MIB))

struct ge_gdal_gcp {
    char *id, *info;
    double column, row, x, y, z;
};

struct ge_gdal_color {
    short value[4];
};

#define GE_GDAL_FUNCTIONS(X)                                                                       \
    X(void, GDALAllRegister, (void))                                                               \
    X(int, GDALGetDriverCount, (void))                                                             \
    X(void *, GDALGetDriver, (int))                                                                \
    X(void *, GDALGetDriverByName, (const char *))                                                 \
    X(void, GDALDeregisterDriver, (void *))                                                        \
    X(void, GDALDestroyDriver, (void *))                                                           \
    X(void, GDALSetCacheMax64, (int64_t))                                                          \
    X(void, CPLSetConfigOption, (const char *, const char *))                                      \
    X(int64_t, GDALGetCacheUsed64, (void))                                                         \
    X(int, GDALFlushRasterCache, (void *))                                                         \
    X(char **, CPLGetThreadLocalConfigOptions, (void))                                             \
    X(void, CPLSetThreadLocalConfigOptions, (char **))                                             \
    X(int, CPLGetLastErrorType, (void))                                                            \
    X(int, CPLGetLastErrorNo, (void))                                                              \
    X(void, CPLErrorSetState, (int, int, const char *))                                            \
    X(void *, CPLSetErrorHandler, (void (*)(int, int, const char *)))                              \
    X(void, CPLPushErrorHandlerEx, (void (*)(int, int, const char *), void *))                     \
    X(void *, CPLGetErrorHandlerUserData, (void))                                                  \
    X(void, CPLPopErrorHandler, (void))                                                            \
    X(void *, CPLParseXMLString, (const char *))                                                   \
    X(void *, CPLGetXMLNode, (void *, const char *))                                               \
    X(char *, CPLSerializeXMLTree, (const void *))                                                 \
    X(void, CPLDestroyXMLNode, (void *))                                                           \
    X(char **, CSLAddString, (char **, const char *))                                              \
    X(char **, CSLTokenizeString2, (const char *, const char *, int))                              \
    X(void *, VSIAllocFilesystemPluginCallbacksStruct, (void))                                     \
    X(int, VSIInstallPluginHandler, (const char *, const void *))                                  \
    X(void, VSIFreeFilesystemPluginCallbacksStruct, (void *))                                      \
    X(uint8_t *, VSIGetMemFileBuffer, (const char *, uint64_t *, int))                             \
    X(void *, GDALCreate, (void *, const char *, int, int, int, int, const char *const *))         \
    X(int, GDALSetSpatialRef, (void *, void *))                                                    \
    X(int, GDALSetMetadataItem, (void *, const char *, const char *, const char *))                \
    X(char **, GDALGetMetadataDomainList, (void *))                                                \
    X(void, CPLErrorReset, (void))                                                                 \
    X(const char *, CPLGetLastErrorMsg, (void))                                                    \
    X(const char *, CSLFetchNameValue, (char **, const char *))                                    \
    X(void, CSLDestroy, (char **))                                                                 \
    X(void, VSIFree, (void *))                                                                     \
    X(const char *, GDALVersionInfo, (const char *))                                               \
    X(const char *, CPLGetConfigOption, (const char *, const char *))                              \
    X(void, CPLSetThreadLocalConfigOption, (const char *, const char *))                           \
    X(char *, CPLStrdup, (const char *))                                                           \
    X(void, VSIErrorReset, (void))                                                                 \
    X(int, VSIGetLastErrorNo, (void))                                                              \
    X(void, VSICurlPartialClearCache, (const char *))                                              \
    X(int, VSIStatExL, (const char *, struct stat *, int))                                         \
    X(void *, VSIFOpenExL, (const char *, const char *, int))                                      \
    X(int, VSIFSeekL, (void *, uint64_t, int))                                                     \
    X(uint64_t, VSIFTellL, (void *))                                                               \
    X(size_t, VSIFReadL, (void *, size_t, size_t, void *))                                         \
    X(int, VSIFReadMultiRangeL, (int, void **, const uint64_t *, const size_t *, void *))          \
    X(int, VSIFCloseL, (void *))                                                                   \
    X(char **, VSIReadDirEx, (const char *, int))                                                  \
    X(void *, VSIOpenDir, (const char *, int, const char *const *))                                \
    X(const void *, VSIGetNextDirEntry, (void *))                                                  \
    X(void, VSICloseDir, (void *))                                                                 \
    X(int, VSISync,                                                                                \
      (const char *, const char *, const char *const *, int (*)(double, const char *, void *),     \
       void *, char ***))                                                                          \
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
    X(void *, OSRNewSpatialReference, (const char *))                                              \
    X(int, OSRImportFromEPSG, (void *, int))                                                       \
    X(int, OSRImportFromWkt, (void *, char **))                                                    \
    X(int, OSRImportFromESRI, (void *, char **))                                                   \
    X(const char *, OSRGetAuthorityCode, (void *, const char *))                                   \
    X(void **, OSRFindMatches, (void *, char **, int *, int **))                                   \
    X(void, OSRFreeSRSArray, (void **))                                                            \
    X(void, OSRSetAxisMappingStrategy, (void *, int))                                              \
    X(const int *, OSRGetDataAxisToSRSAxisMapping, (void *, int *))                                \
    X(const char *, OSRGetAxis, (void *, const char *, int, int *))                                \
    X(int, OSRIsSame, (void *, void *))                                                            \
    X(int, OSRExportToProj4, (void *, char **))                                                    \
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

/* Loads the library that GPUENH_GDAL names, or else any GDAL 3. `need` says why `file` needs it,
 * and ends in a verb. A confined file leaves the whole process only the drivers that are safe. */
int ge_gdal_require(const struct ge_input *file, const char *need, struct ge_error *err);

/* Only after that. What may fail or read a file is called in a scope: see io/read/gdal_scope.h. */
const struct ge_gdal *ge_gdal(void);

/* An error handler. GDAL's own quiet one prints debug messages. */
void ge_gdal_ignore(int level, int code, const char *text);

/* For the calling thread. netCDF does it only for the first, and on the others HDF5 would print a
 * trace for each optional attribute that a file lacks. */
void ge_gdal_silence_hdf5(void);

/* The driver for a file in a format that holds everything itself, or NULL. Fails if such a file
 * is cut off, which GDAL would notice late or never. */
int ge_gdal_identify(const struct ge_input *file, const char **driver, struct ge_error *err);

/* Whether a file in no known format is named as bare samples are. */
bool ge_envi_needs_header(const struct ge_input *file);

int ge_envi_check_confined(const struct ge_input *header, struct ge_error *err);

/* Fails if this is the start of an ENVI header, and passes any other kind. */
int ge_envi_check_header(const struct ge_input *header, struct ge_error *err);

/* Fails if an ENVI scene that GDAL has opened is not whole. `header` may be NULL. */
int ge_envi_check(const struct ge_raster *raster, const struct ge_input *header, void *dataset,
                  struct ge_warnings *warnings, struct ge_error *err);

/* Sets *array to GDAL's name for the part of a container that input.dataset names, or else for its
 * first; and to NULL where `whole` itself is to be read. */
int ge_gdal_choose_array(struct ge_fileset *fileset, const struct ge_raster *raster, void *whole,
                         const char **array, struct ge_error *err);

/* Lays what GDAL knows of the dataset over the raster's metadata. */
int ge_gdal_read_meta(struct ge_fileset *fileset, struct ge_raster *raster, void *dataset,
                      struct ge_error *err);

/* Takes the dataset's RPCs, if it has any. */
void ge_gdal_read_rpc(struct ge_meta *meta, void *dataset);

#endif
