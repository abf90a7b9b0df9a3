/* What the references of nlm and denoise share. */
#ifndef GE_BENCH_REFERENCE_NOISE_H
#define GE_BENCH_REFERENCE_NOISE_H

#include "bench/reference/reference.h"

struct ge_reference_noise {
    double black, white;
};

enum ge_reference_bands { GE_BANDS_APART, GE_BANDS_COMPARED, GE_BANDS_MIXED };

/* Where bands are mixed, the noise may grow, and that of copies adds up. Returns false if memory
 * ran out. */
bool ge_reference_measure(const struct ge_reference_args *args, int band,
                          enum ge_reference_bands how, struct ge_reference_noise *noise);

/* A sample; or if it is invalid, the mean of its neighbours where five or more are valid. */
double ge_reference_patched(const struct ge_reference_args *args, int band, int x, int y);

/* The orthonormal cosine transform of 4 x 4 or 8 x 8 values, or its inverse, in place. */
void ge_reference_dct(double *block, int side, bool inverse);

#endif
