/* Fourier transforms on the CPU, of a power of two points. Each vector lane has its own signal,
 * so there are no shuffles, and spectra stay in bit-reversed order, so there is no sorting. */
#ifndef GE_KERNELS_HIGHBOOST_FFT_H
#define GE_KERNELS_HIGHBOOST_FFT_H

#include "kernels/simd.h"

#define GE_FFT_MOST 2048

typedef struct vcomplex {
    vfloat re, im;
} vcomplex;

struct ge_fft_tables {
    float cosine[GE_FFT_MOST], sine[GE_FFT_MOST]; /* of 2 pi i / GE_FFT_MOST */
    uint16_t reversed[GE_FFT_MOST];
};

const struct ge_fft_tables *ge_fft_tables(void);

/* The place of a frequency in a spectrum, and also the frequency at a place. */
static inline int ge_fft_place(const struct ge_fft_tables *tables, int size, int frequency)
{
    return tables->reversed[frequency << __builtin_ctz((unsigned)(GE_FFT_MOST / size))];
}

/* In place and unscaled. Points differ between instruction sets, so call with GE_ISA(). */
GE_ISA_DECLARE(void, ge_fft_forward, (vcomplex * points, int size));
GE_ISA_DECLARE(void, ge_fft_inverse, (vcomplex * points, int size));

#endif
