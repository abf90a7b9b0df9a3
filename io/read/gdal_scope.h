/* A host may use the same GDAL, so our options and error handler are the calling thread's only,
 * and only while we call it. */
#ifndef GE_IO_READ_GDAL_SCOPE_H
#define GE_IO_READ_GDAL_SCOPE_H

#include "io/read/gdal.h"

/* What the thread had before. */
struct ge_gdal_scope {
    bool outermost;
    char **options;
    int error_level, error_code;
    char *error_text;
};

/* Only after ge_gdal_require(). Scopes may nest, and fork() waits for them. */
void ge_gdal_enter(struct ge_gdal_scope *scope);
void ge_gdal_leave(struct ge_gdal_scope *scope);

/* Enters a scope that lasts to the end of the block. */
#define GE_GDAL_SCOPE                                                                              \
    __attribute__((cleanup(ge_gdal_leave))) struct ge_gdal_scope gdal_scope;                       \
    ge_gdal_enter(&gdal_scope)

#endif
