/* INI files, parsed by inih. */
#ifndef GE_CONFIG_INI_H
#define GE_CONFIG_INI_H

#include "base/error.h"
#include "config/scan.h"

struct ge_ini_line {
    int number;
    struct ge_span section; /* as typed; empty before the first heading */
    const char *key;        /* as typed; NULL for a heading */
    struct ge_span value;   /* without its comment, but still in its quotes */
};

typedef int ge_ini_visit(void *user, const struct ge_ini_line *line, struct ge_error *err);

/* Visits each heading and setting, up to the first error, which gains the prefix "NAME:LINE".
 * `visit` must not parse another file. */
int ge_ini_parse(const void *bytes, size_t size, const char *name, ge_ini_visit *visit, void *user,
                 struct ge_error *err);

#endif
