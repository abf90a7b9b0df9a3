/* What the references of retinex and msr share. */
#ifndef GE_BENCH_REFERENCE_LIGHT_H
#define GE_BENCH_REFERENCE_LIGHT_H

#include "bench/reference/reference.h"
#include "kernels/light/light.h"

/* Turns a plane of light u into u', in place. Returns false if memory ran out. */
typedef bool ge_reference_enhancer(const struct ge_reference_args *args, int band, double *light);

/* Enhances the light of each band, or of a colour's mean. */
bool ge_reference_light(const struct ge_reference_args *args, int mode,
                        ge_reference_enhancer *enhance);

#endif
