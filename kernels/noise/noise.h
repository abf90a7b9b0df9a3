/* Each band's noise, measured so that ground is not taken for it.
 *
 * After Ponomarenko et al.: in the cosine transform of a block, white noise is independent from
 * one frequency to the next. So the low frequencies pick the flattest blocks, and the high ones of
 * those measure the noise without bias.
 *
 * In a joint step, what a block shares with the neighbouring bands is ground, and is left out. If
 * the step takes all bands as one signal, it will mix them, and is told more: how the variance
 * grows in a line with the brightness, and that the noise of copies adds up. */
#ifndef GE_KERNELS_NOISE_H
#define GE_KERNELS_NOISE_H

#include "kernels/stage.h"

/* A band's entry in the table: deviations at the ends of its range, or 0 if nothing was seen. */
struct ge_noise {
    float black, white, padding[2];
};

/* The step's constants must start with one of these for each band. */
struct ge_noise_range {
    float lo, hi, span, per_span;
};

#define GE_NOISE_FLOATS 4 /* in either of those */

/* A block's place in the range, its mean squares at low and at high frequencies, and what other
 * bands do not explain of the latter. */
enum { GE_NOISE_LEVEL, GE_NOISE_LOW, GE_NOISE_HIGH, GE_NOISE_UNSHARED, GE_NOISE_CHANNELS };

#ifndef __OPENCL_VERSION__

/* `keys` are those that it resolves. The step must know its signals already. */
struct ge_reduction ge_noise_reduction(const struct ge_step *step, const char *keys);
void ge_noise_load(const struct ge_step *step, float *constants);

/* As those of ge_stage_ops. They need no scratch memory. */
int ge_noise_gather_cpu(const struct ge_call *call, int which, const struct ge_image *in,
                        struct ge_rect tile, const struct ge_image *part);
int ge_noise_finish_cpu(const struct ge_call *call, int which, const struct ge_image *summary,
                        float *table);
int ge_noise_gather_cuda(const struct ge_call *call, int which, const struct ge_image *in,
                         struct ge_rect tile, const struct ge_image *part);
int ge_noise_finish_cuda(const struct ge_call *call, int which, const struct ge_image *summary,
                         float *table);
int ge_noise_gather_opencl(const struct ge_call *call, int which, const struct ge_image *in,
                           struct ge_rect tile, const struct ge_image *part);
int ge_noise_finish_opencl(const struct ge_call *call, int which, const struct ge_image *summary,
                           float *table);

#endif

/* What stands in for an invalid sample, so that specks do not spoil every block: the mean of its
 * neighbours if most of them are valid, and else NaN. */
GE_INLINE float ge_noise_patch(const struct ge_image *in, int band, int x, int y)
{
    float eighths = 0;
    int missing = -1;
#if defined(__CUDA_ARCH__) || defined(__OPENCL_VERSION__)
#pragma unroll 1 /* it is rare, and would cost its callers registers */
#endif
    for (int i = 0; i < 9 && missing < 4; i++) {
        float sample = ge_image_get(in, band, x + i % 3 - 1, y + i / 3 - 1);
        missing += isnan(sample) ? 1 : 0;
        eighths += isnan(sample) ? 0 : sample / 8;
    }
    return missing < 4 ? ge_finite(eighths * (8 / (float)(8 - missing))) : NAN;
}

#endif
