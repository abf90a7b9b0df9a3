/* Non-local means on the CPU: one block of one band, in cache. */
#ifndef GE_KERNELS_NLM_CPU_H
#define GE_KERNELS_NLM_CPU_H

#include "kernels/nlm/nlm.h"
#include "kernels/simd.h"

#define GE_NLM_BLOCK_WIDTH 264
#define GE_NLM_BLOCK_HEIGHT 128
#define GE_NLM_ROWS 4 /* are filtered together, and share their squared differences */

/* Up to this search radius, each weight serves both pixels of its pair. */
#define GE_NLM_CPU_PAIRED 24

/* The planes share one pitch, point at the block's first pixel, and have margins all round. */
struct ge_nlm_block {
    const struct ge_call *call;
    int width, height, patch, search_x, search_y;
    struct ge_rect held; /* the samples that there are, from its first pixel */
    ptrdiff_t pitch;
    const float *samples;  /* scaled; NaN where invalid */
    const bool *has_holes; /* for each row: whether a sample that matters is invalid */
    const float *gain;
    float *shift;  /* sum of w * (x(q) - x(p)); or the least distance */
    float *weight; /* sum of w, without the pixel's own */
};

/* Adds every offset but (0, 0) into `shift` and `weight`. Fails only if it is cancelled. */
GE_ISA_DECLARE(int, ge_nlm_sweep, (const struct ge_nlm_block *block, enum ge_nlm_sweep sweep));

#endif
