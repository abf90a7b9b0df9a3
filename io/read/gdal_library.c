/* Loads GDAL on first use, and confines it for the spool. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "base/span.h"
#include "io/read/gdal.h"

/* GDAL 3.0 is libgdal.so.26, and each release since has added one. */
enum { OLDEST_ABI = 26, NEWEST_ABI = 50, ABIS = NEWEST_ABI - OLDEST_ABI + 1 };

/* Its default is a twentieth of the machine, and the engine keeps its own cache. */
#define CACHE_BYTES (128 * GE_MIB)

static struct ge_gdal functions;
static bool loaded;
static struct ge_error load_error;

static int (*set_hdf5_printer)(int64_t stack, void *printer, void *context); /* or NULL */

/* An HDF5 without threads has one setting for all of them, and must not be called beside GDAL. */
static void find_hdf5(const char *const *gdal_files)
{
    int (*ask_threadsafe)(unsigned *answer);
    unsigned is_threadsafe = 0;
    const struct ge_symbol symbols[] = {{"H5is_library_threadsafe", (void *)&ask_threadsafe},
                                        {"H5Eset_auto2", (void *)&set_hdf5_printer},
                                        {0}};
    if (!ge_load_library(gdal_files, symbols, NULL) || ask_threadsafe(&is_threadsafe) < 0 ||
        !is_threadsafe)
        set_hdf5_printer = NULL;
}

void ge_gdal_silence_hdf5(void)
{
    if (set_hdf5_printer)
        set_hdf5_printer(0, NULL, NULL);
}

static void load(void)
{
#define SYMBOL(result, name, arguments) {#name, (void *)&functions.name},
    static const struct ge_symbol symbols[] = {GE_GDAL_FUNCTIONS(SYMBOL){0}};
    char numbered[ABIS][16];
    const char *usual[ABIS + 2] = {"libgdal.so"}, *chosen = getenv("GPUENH_GDAL");
    for (int i = 0; i < ABIS; i++) {
        snprintf(numbered[i], sizeof numbered[i], "libgdal.so.%d", NEWEST_ABI - i);
        usual[1 + i] = numbered[i];
    }
    const char *const *files = chosen && *chosen ? GE_WORDS(chosen) : usual;
    loaded = ge_load_library(files, symbols, &load_error);
    if (!loaded)
        return;
    find_hdf5(files);
    functions.CPLSetErrorHandler(functions.CPLQuietErrorHandler);
    functions.CPLSetConfigOption("GDAL_NUM_THREADS", "1"); /* chunks are already read in parallel */
    functions.CPLSetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "YES");
    functions.GDALSetCacheMax64(CACHE_BYTES);
    functions.GDALAllRegister();
}

/* GDAL opens some sidecars, and the files that they name, with whatever driver takes them. */
static void confine(void)
{
    const char *const *safe =
        GE_WORDS("GTiff", "PNG", "JPEG", "JP2OpenJPEG", "NITF", "ENVI", "HFA");
    for (int i = functions.GDALGetDriverCount() - 1; i >= 0; i--) {
        void *driver = functions.GDALGetDriver(i);
        if (ge_span_word(ge_span_of(functions.GDALGetDescription(driver)), safe) < 0) {
            functions.GDALDeregisterDriver(driver);
            functions.GDALDestroyDriver(driver);
        }
    }
    functions.CPLSetConfigOption("CPL_VSIL_CURL_ALLOWED_FILENAME", "none");
}

int ge_gdal_require(const struct ge_input *file, const char *need, struct ge_error *err)
{
    static pthread_once_t loading = PTHREAD_ONCE_INIT, confining = PTHREAD_ONCE_INIT;
    pthread_once(&loading, load);
    if (!loaded)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %s GDAL, which cannot be loaded (%s); install it, or name its library "
                       "in GPUENH_GDAL",
                       file->path, need, load_error.text);
    /* This lasts, so an archive alone does not bring it on: other scenes may need any driver. */
    if ((file->folder->outer ? file->folder->outer : file->folder)->confined)
        pthread_once(&confining, confine);
    return 0;
}

const struct ge_gdal *ge_gdal(void)
{
    return &functions;
}
