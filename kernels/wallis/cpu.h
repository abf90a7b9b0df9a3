/* Wallis on the CPU: its rows of scratch memory, and its vector kernel. */
#ifndef GE_KERNELS_WALLIS_CPU_H
#define GE_KERNELS_WALLIS_CPU_H

#include "kernels/simd.h"
#include "kernels/wallis/wallis.h"

struct ge_wallis_rows {
    int width, pitch; /* of the rows over pixels, and of those over cells or nodes */
    double *columns;  /* GE_MOMENTS rows over pixels; all that follow are over cells or nodes */
    double *cells, *heads, *prefix;
    double *run; /* `whole` rows of moments */
    float *gains, *offsets;
    float *lines[2]; /* gain, offset and weight at each output column, above and below */
};

GE_ISA_DECLARE(int, ge_wallis_signal,
               (const struct ge_call *call, const struct ge_wallis *wallis,
                const struct ge_wallis_rows *rows, const struct ge_image *in,
                const struct ge_image *out));

#endif
