/* Libraries that are loaded on first use, so that the programs start without them. */
#ifndef GE_BASE_LIBRARY_H
#define GE_BASE_LIBRARY_H

#include "base/common.h"

struct ge_symbol {
    const char *name; /* NULL ends a table */
    void *pointer;    /* to the function pointer to set */
};

/* Loads, for good, the first of `files` that has every symbol. Returns whether one had. */
bool ge_load_library(const char *const *files, const struct ge_symbol *symbols);

#endif
