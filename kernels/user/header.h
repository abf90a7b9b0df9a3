/* A user's kernel file: what its //! lines declare, as a stage that the engine can plan. */
#ifndef GE_KERNELS_USER_HEADER_H
#define GE_KERNELS_USER_HEADER_H

#include "base/arena.h"
#include "kernels/stage.h"
#include "kernels/user/traits.h"

#define GE_KERNEL_SUFFIX ".kernel"
#define GE_GLSL_SUFFIX ".glsl"

#define GE_USER_MAX_PARAMS 16
#define GE_USER_MAX_REACH 512
#define GE_USER_MAX_BYTES (256 * GE_KIB)
#define GE_USER_TIMEOUT 30 /* seconds for one pixel, before a loop counts as endless */

union ge_user_value {
    int whole;
    double real;
    bool flag;
};

/* ceil(factor * parameter + constant) pixels. */
struct ge_reach {
    double factor, constant;
    int param; /* -1 for none */
};

/* `count` bands, or `count` times any number n. */
struct ge_band_count {
    int count;
    bool times_n;
};

struct ge_user_kernel {
    struct ge_stage stage; /* first, so that a step's stage leads back here */
    const char *path, *source;
    bool glsl; /* by the path's suffix; or else it is C */
    struct ge_kernel_traits traits;
    int param_count, param_line[GE_USER_MAX_PARAMS];
    struct ge_param param[GE_USER_MAX_PARAMS + 1];
    struct ge_reach reach[2]; /* in x and in y */
    bool maps_bands;          /* or else it takes each band alone */
    struct ge_band_count bands_in, bands_out;
    int name_count;
    const char **names;
    bool has_range, has_type;
    struct ge_range range;
    enum ge_type type;
    double timeout;    /* seconds for one pixel: GE_USER_TIMEOUT, but in tests */
    const char *clash; /* the error, if a file in the other language has its name too */
    struct ge_arena arena;
};

/* Reads the header and keeps a copy of the source. Errors start "PATH:LINE:". */
int ge_user_kernel_parse(struct ge_user_kernel **kernel, const char *path, const char *bytes,
                         size_t size, struct ge_error *err);
void ge_user_kernel_free(struct ge_user_kernel *kernel);

#endif
