/* Loads GDAL on first use, and confines it for the spool. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/guest.h"
#include "base/library.h"
#include "base/span.h"
#include "io/read/gdal.h"

/* GDAL 3.0 is libgdal.so.26, and each release since has added one. */
enum { OLDEST_ABI = 26, NEWEST_ABI = 50, ABIS = NEWEST_ABI - OLDEST_ABI + 1 };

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

void ge_gdal_ignore(int level, int code, const char *text)
{
    (void)level, (void)code, (void)text;
}

static bool in_same_library(void *a, void *b)
{
    Dl_info first, second;
    return dladdr(a, &first) && dladdr(b, &second) && first.dli_fbase == second.dli_fbase;
}

/* At its first TIFF, an older GDAL replaces libtiff's handlers. So that is brought about here, and
 * undone for those that the host has set. libtiff's own, which print, stay replaced. */
static void keep_tiff_handlers(const char *const *gdal_files)
{
    static const char path[] = "/vsimem/gpuenh-start.tif";
    void *driver = functions.GDALGetDriverByName("GTiff");
    void *(*set[2])(void *handler), *before[2];
    const struct ge_symbol symbols[] = {
        {"TIFFSetErrorHandler", (void *)&set[0]}, {"TIFFSetWarningHandler", (void *)&set[1]}, {0}};
    if (!driver || !ge_load_library(gdal_files, symbols, NULL))
        return;
    for (int i = 0; i < GE_COUNT(set); i++)
        set[i](before[i] = set[i](NULL));
    functions.GDALClose(functions.GDALCreate(driver, path, 1, 1, 1, GE_GDAL_BYTE, NULL));
    functions.VSIUnlink(path);
    for (int i = 0; i < GE_COUNT(set); i++)
        if (!in_same_library(before[i], (void *)set[i]))
            set[i](before[i]);
}

/* A host that uses GDAL has chosen its drivers, its cache and its handler. */
static void start(const char *const *files)
{
    functions.CPLPushErrorHandlerEx(ge_gdal_ignore, NULL);
    if (!functions.GDALGetDriverCount())
        functions.GDALAllRegister();
    if (ge_is_guest()) {
        keep_tiff_handlers(files);
    } else {
        functions.CPLSetErrorHandler(ge_gdal_ignore); /* for GDAL's own threads */
        functions.GDALSetCacheMax64(GE_GDAL_CACHE_BYTES);
    }
    functions.CPLPopErrorHandler();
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
    start(files);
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
    ge_fork_hold();
    pthread_once(&loading, load);
    ge_fork_allow();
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
