/* The vector kernels of the noise survey. */
#ifndef GE_KERNELS_NOISE_CPU_H
#define GE_KERNELS_NOISE_CPU_H

#include "kernels/noise/args.h"
#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_noise_gather_band,
               (const struct ge_noise_args *args, const struct ge_image *in, int band));
GE_ISA_DECLARE(void, ge_noise_finish_band,
               (const struct ge_noise_args *args, int band, struct ge_noise *table));

#endif
