/* What a kernel's code shows before it is compiled. */
#ifndef GE_KERNELS_USER_TRAITS_H
#define GE_KERNELS_USER_TRAITS_H

#include "base/error.h"

/* The functions that give a band's totals. */
#define GE_TOTAL_NAMES GE_WORDS("band_min", "band_max", "band_sum", "band_mean")

struct ge_kernel_traits {
    bool surveys;    /* it uses survey_mean() or its like */
    unsigned totals; /* a bit for each of GE_TOTAL_NAMES that it calls, and does not define */
    bool has_loops;  /* other than a single each_offset */
    bool has_arrays;
    bool has_globals; /* in GLSL: it may have some that are not constants */
    int pixel_line;   /* where pixel() is declared */
    int vector;       /* in GLSL, the components of what pixel() returns */
};

/* Errors start "PATH:LINE:". */
int ge_kernel_traits_read(struct ge_kernel_traits *traits, const char *path, const char *source,
                          bool glsl, struct ge_error *err);

#endif
