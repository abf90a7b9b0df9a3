/* Pansharpen's vector code. */
#ifndef GE_KERNELS_PANSHARPEN_CPU_H
#define GE_KERNELS_PANSHARPEN_CPU_H

#include "kernels/pansharpen/pansharpen.h"
#include "kernels/simd.h"

GE_ISA_DECLARE(int, ge_pansharpen_reduce,
               (const struct ge_call *call, const struct ge_reduce_args *args));
GE_ISA_DECLARE(int, ge_pansharpen_gains,
               (const struct ge_call *call, const struct ge_gain_args *args));
GE_ISA_DECLARE(int, ge_pansharpen_inject,
               (const struct ge_call *call, const struct ge_inject_args *args));
GE_ISA_DECLARE(void, ge_pansharpen_score,
               (const struct ge_call *call, const struct ge_image *in,
                const struct ge_image *part));

#endif
