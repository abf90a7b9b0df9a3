/* The vector kernels of retinex. */
#ifndef GE_KERNELS_RETINEX_CPU_H
#define GE_KERNELS_RETINEX_CPU_H

#include "kernels/light/vector.h"
#include "kernels/retinex/retinex.h"

/* These take one signal at a time. */
GE_ISA_DECLARE(const struct ge_retinex_kernels *, ge_retinex_cpu, (void));

#endif
