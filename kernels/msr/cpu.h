/* The vector kernels of msr. */
#ifndef GE_KERNELS_MSR_CPU_H
#define GE_KERNELS_MSR_CPU_H

#include "kernels/light/vector.h"
#include "kernels/msr/msr.h"

/* These take one signal at a time. */
GE_ISA_DECLARE(const struct ge_msr_kernels *, ge_msr_cpu, (void));

#endif
