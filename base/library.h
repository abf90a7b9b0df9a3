/* Libraries that are loaded on first use, so that the programs start without them. */
#ifndef GE_BASE_LIBRARY_H
#define GE_BASE_LIBRARY_H

#include "base/error.h"

struct ge_symbol {
    const char *name; /* NULL ends a table */
    void *pointer;    /* to the function pointer to set */
};

/* Sets every pointer from a library that dlopen() gave. If that fails, dlerror() says why. */
bool ge_find_symbols(void *library, const struct ge_symbol *symbols);

/* Loads, for good, the first of `files` that has every symbol, and returns whether one had. If
 * none had, why->text holds the most telling of the loader's messages. `why` may be NULL. */
bool ge_load_library(const char *const *files, const struct ge_symbol *symbols,
                     struct ge_error *why);

#endif
