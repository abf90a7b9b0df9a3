/* McCann99 retinex, after Funt, Ciurea and McCann, "Retinex in MATLAB".
 *
 * The kernels count in stops. A level of the pyramid holds R = log2 u, and its solution is the
 * shade G = 8 * (1 - P), so that u' = 2^(8 - G). With W = R + G, the light that a pixel takes
 * for white, a visit to the neighbour n needs just one of its values:
 *
 *     W <- (W + max(W(n), R)) / 2 */
#ifndef GE_KERNELS_RETINEX_H
#define GE_KERNELS_RETINEX_H

#include "kernels/light/light.h"

struct ge_retinex_params {
    int iterations;
    int color;
};

/* The most iterations in one sweep. More would spend the kernels' time on their halos. */
#define GE_RETINEX_SWEEP 4

/* How far iterations look, as a multiple of four: three visits in each go to any one side. */
GE_INLINE int ge_retinex_reach(int iterations)
{
    return GE_ROUND_UP(3 * iterations, 4);
}

/* The steps to the neighbours N, NE, E, SE, S, SW, W and NW. */
#define GE_RETINEX_DX(visit) ((visit) % 4 == 0 ? 0 : (visit) < 4 ? 1 : -1)
#define GE_RETINEX_DY(visit) GE_RETINEX_DX(((visit) + 6) % 8)

#ifndef __OPENCL_VERSION__
/* Some iterations on one level. Every rectangle starts at multiples of four. */
struct ge_retinex_sweep {
    struct ge_light_image level; /* just as far as the iterations look */
    struct ge_image shade;       /* G so far, over all of that */
    int shift;                   /* 1 if `shade` is the coarser level's, else 0 */
    int iterations;
    struct ge_light_image out; /* the new G, or with units the stage's output */
};

/* Kernels for one kind of device. A source with units holds samples, and one without holds R. */
struct ge_retinex_kernels {
    /* Averages the next level, and the one after it unless that has no data. If only the second
     * is wanted, the first may or may not be written. */
    int (*halve)(const struct ge_call *call, const struct ge_light_image *source,
                 const struct ge_image next[2], bool only_second);

    /* Solves a whole level of at most `apex_cells`, and all that lie above it. */
    int (*apex)(const struct ge_call *call, const struct ge_image *level, int iterations,
                const struct ge_image *shade);
    int apex_cells;

    int (*sweep)(const struct ge_call *call, const struct ge_retinex_sweep *sweep);
};

const struct ge_retinex_kernels *ge_retinex_cuda(void);
extern const struct ge_retinex_kernels ge_retinex_opencl;

extern const struct ge_stage ge_stage_retinex;
#endif

#endif
