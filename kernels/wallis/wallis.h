/* How the back ends find the moments of each node's window.
 *
 * The scene is cut into cells of `grid` pixels, placed so that node i's window starts with cell i.
 * Along each axis a window is then `whole` cells and the first `rest` pixels, or head, of one more:
 *
 *     cells    |  i  | i+1 | i+2 | i+3 |
 *     window   [=========== x ========]          whole = 3
 *
 * Floats would lose the variance of flat, bright ground. So they only sum a few rows of a column,
 * about the least of those samples, and any window that holds them all has a variance to match
 * their spread. From there on sums are in double precision.
 *
 * Sums are only ever added, since a running sum would remember a bright target after passing it.
 * To cost the same at any size, cells are grouped in runs of `whole`, and a window is a suffix of
 * one run plus a prefix of the next (van Herk's method). */
#ifndef GE_KERNELS_WALLIS_H
#define GE_KERNELS_WALLIS_H

#include "kernels/stage.h"

enum ge_wallis_formula { GE_WALLIS_CLASSIC, GE_WALLIS_DAMPED };

#ifndef __OPENCL_VERSION__
struct ge_wallis_params {
    int window, grid;
    struct ge_levels mean, stddev;
    double contrast, brightness;
    int formula, color;
};
#endif

/* A band's constants. Kernels work on u = (x - lo) * scale, which is 0..1 over the range. */
struct ge_wallis_band {
    float lo, scale, span;
    float pull;       /* brightness * mean */
    float per_stddev; /* 1 / stddev */
};

/* u is held within this, so that a variance fits in a float. */
#define GE_WALLIS_LIMIT 1e18F

/* Colour is scaled by (I' / I)^POWER, with both at least DARK and their ratio at most LIFT. */
#define GE_WALLIS_POWER 0.7F
#define GE_WALLIS_DARK 0.02F
#define GE_WALLIS_LIFT 6.0F

/* The moments of u: how many valid samples, their sum and the sum of their squares. */
enum { GE_COUNTS, GE_SUMS, GE_SQUARES, GE_MOMENTS };

/* One part of a call, for an output rectangle. */
struct ge_wallis {
    const GE_GLOBAL struct ge_wallis_band *bands; /* in the lane's memory */
    bool joint;
    struct ge_color color; /* if joint */
    int grid, whole, rest;
    struct ge_rect nodes; /* those around the output */
    int x, y;             /* the pixel at which the first node's window starts */
    int columns, rows;    /* of cells */
    float damping;        /* 1 / the largest gain */
    float keep;           /* 1 - brightness */
};

/* u' = gain * u + offset. Both are 0 for a node with no valid sample, and only then is the gain. */
struct ge_wallis_node {
    float gain, offset;
};

GE_INLINE struct ge_wallis_node ge_wallis_node_of(const struct ge_wallis *wallis,
                                                  const struct ge_wallis_band *band, double count,
                                                  double sum, double squares)
{
    /* The tiny terms stand in for branches, so that a loop over nodes can be vectorised. */
    double share = 1 / (count + DBL_MIN), mean = sum * share;
    float valid = (float)(count * share), variance = fabsf((float)(squares * share - mean * mean));
    float gain = 1 / (sqrtf(variance) * band->per_stddev + wallis->damping) + FLT_MIN;
    float offset = band->pull + (wallis->keep - gain) * (float)mean;
    struct ge_wallis_node node = {gain * valid, offset * valid};
    return node;
}

#ifndef __OPENCL_VERSION__
/* Filters each part of the call's bands. */
typedef int ge_wallis_filter(const struct ge_call *call, struct ge_wallis wallis,
                             const struct ge_image *in, const struct ge_image *out);
int ge_wallis_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out,
                  ge_wallis_filter *filter);

/* With the most nodes and cells that an output of this size can have, and no bands. */
struct ge_wallis ge_wallis_largest(const struct ge_step *step, int width, int height);

extern const struct ge_stage ge_stage_wallis;
extern const struct ge_stage_ops ge_wallis_cpu, ge_wallis_cuda, ge_wallis_opencl;
#endif

#endif
