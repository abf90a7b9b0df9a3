/* What the back ends of the high-boost filter share. */
#ifndef GE_KERNELS_HIGHBOOST_H
#define GE_KERNELS_HIGHBOOST_H

#include <float.h>

#include "kernels/stage.h"

enum ge_boost_filter { GE_BOOST_IDEAL, GE_BOOST_GAUSSIAN, GE_BOOST_BUTTERWORTH, GE_BOOST_LOG };

struct ge_boost_params {
    int filter; /* enum ge_boost_filter */
    double cutoff;
    int order;
    double boost;
    int radius;
};

/* Transforms see (x - middle) * factor. The filter ignores an offset, but rounding does not. */
struct ge_boost_band {
    float middle, factor;
};

/* The step's constants, and what kernels need to read them. */
struct ge_boost_filter_view {
    int radius;
    int size; /* of the square blocks that overlap-save transforms */
    float boost;
    float limit; /* scaled samples beyond this are outliers; see redo.h */

    /* The taps' transform on a block, over size^2, at [fy * ge_boost_pitch(size) + fx] for
     * frequencies 0..size/2. It is real, even and symmetric. */
    const GE_GLOBAL float *response;

    /* At [j * (radius + 1) + i], the sum of the taps with dx <= i and dy <= j, in the quadrant
     * where both are at least 0. Taps on an axis count half, so four quadrants make a whole. */
    const GE_GLOBAL float *quadrant;

    /* The response again, on a block of ge_boost_redo_size() and with no padding. */
    const GE_GLOBAL double *precise;
    const GE_GLOBAL double *cosine; /* see struct ge_strip */

    const GE_GLOBAL struct ge_boost_band *bands;
};

#define GE_BOOST_MOST_SIZE 2048

/* Few sizes, each at least four radii, so that a quarter or more of a block is output. */
static inline int ge_boost_size(int radius)
{
    return radius <= 64 ? 512 : radius <= 256 ? 1024 : GE_BOOST_MOST_SIZE;
}

/* The side of the grid on which the taps are defined. */
static inline int ge_boost_grid(int radius)
{
    int grid = 1;
    while (grid < 4 * radius)
        grid *= 2;
    return grid;
}

/* Small, so that little is redone for a lone outlier. */
static inline int ge_boost_redo_size(int radius)
{
    return GE_MAX(ge_boost_grid(radius), 128);
}

static inline size_t ge_boost_redo_bytes(int radius)
{
    size_t size = (size_t)ge_boost_redo_size(radius);
    return 2 * sizeof(double) * size * size;
}

GE_INLINE int ge_boost_pitch(int size)
{
    return size / 2 + 16;
}

/* The sum of the taps that fall inside `rect` from a pixel of it. */
GE_INLINE float ge_boost_taps_inside(const struct ge_boost_filter_view *view, struct ge_rect rect,
                                     int x, int y)
{
    int r = view->radius;
    int left = GE_MIN(x - rect.x, r), right = GE_MIN(rect.x + rect.w - 1 - x, r);
    int up = GE_MIN(y - rect.y, r) * (r + 1), down = GE_MIN(rect.y + rect.h - 1 - y, r) * (r + 1);
    const GE_GLOBAL float *sum = view->quadrant;
    return (sum[up + left] + sum[up + right]) + (sum[down + left] + sum[down + right]);
}

#ifndef __OPENCL_VERSION__
/* Where each part starts among the constants. */
static inline size_t ge_boost_quadrant_at(int radius)
{
    int size = ge_boost_size(radius);
    return (size_t)ge_boost_pitch(size) * (size_t)(size / 2 + 1);
}

static inline size_t ge_boost_cosine_at(int radius)
{
    return ge_boost_quadrant_at(radius) + GE_ROUND_UP((size_t)(radius + 1) * (radius + 1), 4);
}

static inline size_t ge_boost_precise_at(int radius)
{
    return ge_boost_cosine_at(radius) + GE_BOOST_MOST_SIZE / 2 * sizeof(double) / sizeof(float);
}

static inline size_t ge_boost_bands_at(int radius)
{
    size_t side = (size_t)ge_boost_redo_size(radius) / 2 + 1;
    return ge_boost_precise_at(radius) + side * side * sizeof(double) / sizeof(float);
}

/* Bands count from the call's first. */
static inline struct ge_boost_filter_view ge_boost_view(const struct ge_call *call)
{
    const struct ge_boost_params *p = (const struct ge_boost_params *)call->step->params;
    struct ge_boost_filter_view view = {
        p->radius,
        ge_boost_size(p->radius),
        (float)p->boost,
        /* Even a block full of such samples then rounds to under 1e-4 of the range. */
        (float)(256 / GE_MAX(p->boost, 1)),
        call->constants,
        call->constants + ge_boost_quadrant_at(p->radius),
        (const double *)(call->constants + ge_boost_precise_at(p->radius)),
        (const double *)(call->constants + ge_boost_cosine_at(p->radius)),
        (const struct ge_boost_band *)(call->constants + ge_boost_bands_at(p->radius)) + call->band,
    };
    return view;
}

/* Fills all the constants but the bands. Returns false if memory ran out. */
bool ge_boost_design(const struct ge_boost_params *params, float *constants);

/* Loads cuFFT, if the step needs it on a GPU. */
int ge_boost_cufft_prepare(const struct ge_step *step, struct ge_error *err);

extern const struct ge_stage ge_stage_highboost;
extern const struct ge_stage_ops ge_boost_cpu, ge_boost_cuda, ge_boost_opencl;
#endif

#endif
