/* Compiled code, kept in memory and in the user's cache folder by all that it was made from. */
#ifndef GE_KERNELS_CODE_CACHE_H
#define GE_KERNELS_CODE_CACHE_H

#include "base/error.h"
#include "base/text.h"

struct ge_code_request {
    const struct ge_text *key; /* the source, after comments that name the compiler and options */
    int (*compile)(void *context, const char *key, struct ge_text *code, struct ge_error *err);
    void *context;
    bool afresh; /* replaces what the caches have */
};

/* Appends the code, compiling it only if no cache has it. Thread-safe. */
int ge_cached_code(const struct ge_code_request *request, struct ge_text *code,
                   struct ge_error *err);

#endif
