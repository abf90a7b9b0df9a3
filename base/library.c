#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

static bool find_symbols(void *library, const struct ge_symbol *symbol)
{
    for (; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return false;
        memcpy(symbol->pointer, (const void *)&address, sizeof address);
    }
    return true;
}

bool ge_load_library(const char *const *files, const struct ge_symbol *symbols)
{
    for (; *files; files++) {
        void *library = dlopen(*files, RTLD_LAZY | RTLD_LOCAL);
        if (library && find_symbols(library, symbols))
            return true;
        if (library)
            dlclose(library);
    }
    return false;
}
