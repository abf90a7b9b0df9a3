/* The vector kernels of denoise. */
#ifndef GE_KERNELS_DENOISE_CPU_H
#define GE_KERNELS_DENOISE_CPU_H

#include "kernels/denoise/denoise.h"
#include "kernels/simd.h"

struct ge_denoise_survey;
struct ge_denoise_group;

/* A kernel's scratch memory is this many rows, each of ge_denoise_row() floats. */
#define GE_DENOISE_WORK_ROWS 96

static inline ptrdiff_t ge_denoise_row(int width)
{
    /* An odd number of cache lines spreads the rows over the cache. */
    return GE_ROUND_UP(width + 4 * GE_MAX_LANES, GE_MAX_LANES) | GE_MAX_LANES;
}

GE_ISA_DECLARE(void, ge_denoise_project,
               (const struct ge_denoise_mix *mix, const struct ge_image *components, int y,
                float *work));
GE_ISA_DECLARE(void, ge_denoise_restore,
               (const struct ge_denoise_mix *mix, const struct ge_image *components,
                const struct ge_image *noise, const struct ge_image *out, int y, float *work));
GE_ISA_DECLARE(void, ge_denoise_shrink, (const struct ge_denoise_shrink *args, float *work));

/* The products of one band with those before it, and the weights once all are there. */
GE_ISA_DECLARE(void, ge_denoise_multiply,
               (const struct ge_image *points, const struct ge_denoise_group *group, int band));
GE_ISA_DECLARE(void, ge_denoise_solve,
               (const struct ge_denoise_survey *survey, const struct ge_denoise_group *group,
                float *weights));

#endif
