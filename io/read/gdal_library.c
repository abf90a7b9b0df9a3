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
static bool loaded;

static void *open_library(void)
{
    const char *chosen = getenv("GPUENH_GDAL");
    if (chosen && *chosen)
        return dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
    void *library = NULL;
    for (int abi = NEWEST_ABI; !library && abi >= OLDEST_ABI; abi--) {
        char name[32];
        snprintf(name, sizeof name, "libgdal.so.%d", abi);
        library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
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
        if (!address)
            return;
        memcpy((char *)&functions + symbols[i].offset, &address, sizeof address);
    }
    functions.CPLSetErrorHandler(functions.CPLQuietErrorHandler);
    functions.CPLSetConfigOption("GDAL_NUM_THREADS", "1"); /* chunks are already read in parallel */
    functions.CPLSetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "YES");
    functions.GDALSetCacheMax64(CACHE_BYTES);
    functions.GDALAllRegister();
    loaded = true;
}

const struct ge_gdal *ge_gdal(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? &functions : NULL;
}
