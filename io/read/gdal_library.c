#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/read/gdal.h"

/* GDAL 3.0 is libgdal.so.26, and each release since has added one. */
enum { OLDEST_ABI = 26, NEWEST_ABI = 50 };

/* Its default is a twentieth of the machine, and the engine keeps its own cache. */
#define CACHE_BYTES (128 * GE_MIB)

static struct ge_gdal functions;
static char trouble[400]; /* the loader's own words, if it failed */

static void *try_library(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    const char *said = library ? "" : dlerror();
    /* A library that lacks one of its own needs says more than one that is absent. */
    if (library || !*trouble || strncmp(said, name, strlen(name)) != 0)
        snprintf(trouble, sizeof trouble, "%s", said);
    return library;
}

static void *open_library(void)
{
    const char *chosen = getenv("GPUENH_GDAL");
    if (chosen && *chosen)
        return try_library(chosen);
    void *library = try_library("libgdal.so");
    for (int abi = NEWEST_ABI; !library && abi >= OLDEST_ABI; abi--) {
        char name[32];
        snprintf(name, sizeof name, "libgdal.so.%d", abi);
        library = try_library(name);
    }
    return library;
}

static void load(void)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {
#define SYMBOL(result, name, arguments) {#name, offsetof(struct ge_gdal, name)},
        GE_GDAL_FUNCTIONS(SYMBOL)};
    void *library = open_library();
    if (!library)
        return;
    for (int i = 0; i < GE_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address) {
            snprintf(trouble, sizeof trouble, "%s", dlerror());
            return;
        }
        memcpy((char *)&functions + symbols[i].offset, &address, sizeof address);
    }
    functions.CPLSetErrorHandler(functions.CPLQuietErrorHandler);
    functions.CPLSetConfigOption("GDAL_NUM_THREADS", "1"); /* chunks are already read in parallel */
    functions.CPLSetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "YES");
    functions.GDALSetCacheMax64(CACHE_BYTES);
    functions.GDALAllRegister();
}

/* GDAL opens some sidecars, and the files that they name, with whatever driver takes them. */
static void confine(void)
{
    static const char *const safe[] = {"GTiff", "PNG",  "JPEG", "JP2OpenJPEG",
                                       "NITF",  "ENVI", "HFA"};
    for (int i = functions.GDALGetDriverCount() - 1; i >= 0; i--) {
        void *driver = functions.GDALGetDriver(i);
        bool keep = false;
        for (int k = 0; k < GE_COUNT(safe); k++)
            keep |= !strcmp(functions.GDALGetDescription(driver), safe[k]);
        if (!keep) {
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
    if (*trouble)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %s GDAL, which cannot be loaded (%s); install it, or name its library "
                       "in GPUENH_GDAL",
                       file->path, need, trouble);
    if (file->folder->confined)
        pthread_once(&confining, confine);
    return 0;
}

const struct ge_gdal *ge_gdal(void)
{
    return &functions;
}
