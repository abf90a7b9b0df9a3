#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/exit.h"
#include "base/fork.h"
#include "base/guest.h"

bool ge_find_symbols(void *library, const struct ge_symbol *symbols)
{
    for (const struct ge_symbol *symbol = symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return false;
        memcpy(symbol->pointer, (const void *)&address, sizeof address);
    }
    return true;
}

static void *open_library(const char *file)
{
    ge_fork_hold();
    /* Only a guest must know whether it is new, and asking searches the path once more. */
    void *library = ge_is_guest() ? dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) : NULL;
    if (!library && (library = dlopen(file, RTLD_LAZY | RTLD_LOCAL)))
        ge_exit_guard_renew();
    ge_fork_allow();
    return library;
}

bool ge_load_library(const char *const *files, const struct ge_symbol *symbols,
                     struct ge_error *why)
{
    for (const char *const *file = files; *file; file++) {
        void *library = open_library(*file);
        if (library && ge_find_symbols(library, symbols))
            return true;
        /* A library that lacks a symbol or one of its own needs says more than an absent one. */
        const char *message = dlerror();
        if (why && message && (file == files || strncmp(message, *file, strlen(*file)) != 0))
            ge_error_set(why, GE_ERR_SETTING, "%s", message);
        if (library)
            dlclose(library);
    }
    return false;
}
