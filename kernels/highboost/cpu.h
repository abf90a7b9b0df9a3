/* High-boost on the CPU. The taps are real, so one complex transform convolves two planes. */
#ifndef GE_KERNELS_HIGHBOOST_CPU_H
#define GE_KERNELS_HIGHBOOST_CPU_H

#include "kernels/highboost/highboost.h"
#include "kernels/simd.h"

/* A block of outputs of one band. */
struct ge_boost_block {
    int band;
    struct ge_rect rect;
};

/* Two blocks without holes, of which the second may be empty; or one block and its holes. */
struct ge_boost_pair {
    struct ge_boost_filter_view view;
    const struct ge_image *in, *out;
    struct ge_boost_block block[2];
    bool has_holes;
    int width, height; /* of the transform: powers of two from GE_MAX_LANES * 2 to view.size */
    void *scratch;     /* ge_boost_pair_scratch() bytes */
};

static inline size_t ge_boost_pair_scratch(int width, int height)
{
    return 2 * sizeof(float) * (size_t)height * (size_t)(width + 1 + GE_MAX_LANES);
}

GE_ISA_DECLARE(void, ge_boost_pair, (const struct ge_boost_pair *pair));

/* Of a band, in a rectangle of the image. */
struct ge_boost_scan {
    int64_t holes;
    bool outliers;
};

GE_ISA_DECLARE(struct ge_boost_scan, ge_boost_scan,
               (const struct ge_boost_filter_view *view, const struct ge_image *in, int band,
                struct ge_rect rect));

/* See redo.h. */
GE_ISA_DECLARE(int, ge_boost_redo,
               (const struct ge_call *call, const struct ge_image *in, const struct ge_image *out));

#endif
