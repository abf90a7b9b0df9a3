/* Despeckle on the CPU: one band at a time. */
#ifndef GE_KERNELS_DESPECKLE_CPU_H
#define GE_KERNELS_DESPECKLE_CPU_H

#include "kernels/despeckle/despeckle.h"
#include "kernels/simd.h"

/* The last mean goes block by block, so that the guide and the power stay in cache. */
#define GE_DESPECKLE_BLOCK 128
#define GE_DESPECKLE_PITCH (GE_DESPECKLE_BLOCK + 2 * GE_DESPECKLE_REACH)

struct ge_despeckle_block {
    float guide[GE_DESPECKLE_PITCH][GE_DESPECKLE_PITCH];
    float power[GE_DESPECKLE_PITCH][GE_DESPECKLE_PITCH];
};

/* Images have one band. `rect` is at most a block. */
GE_ISA_DECLARE(void, ge_despeckle_rough,
               (const struct ge_despeckle_filter *filter, const struct ge_image *in,
                const struct ge_image *rough));
GE_ISA_DECLARE(void, ge_despeckle_average,
               (const struct ge_despeckle_filter *filter, const struct ge_image *in,
                const struct ge_image *pilot, struct ge_despeckle_block *block, struct ge_rect rect,
                const struct ge_image *out));

#endif
