#include "io/archive/library.h"

#include <pthread.h>

#include "base/library.h"

static struct ge_libarchive library;
static bool loaded;

static void load(void)
{
#define SYMBOL(name) {"archive_" #name, &library.name},
    const struct ge_symbol symbols[] = {GE_LIBARCHIVE_CALLS(SYMBOL){0}};
    /* A wheel's copy has a name of its own, so that no other library binds to it. */
    loaded = ge_load_library(GE_WORDS("libgpuenh-archive.so", GE_LIBARCHIVE_FILE), symbols, NULL);
    library.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

const struct ge_libarchive *ge_libarchive(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? &library : NULL;
}
