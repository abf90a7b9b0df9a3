/* Fourier transforms in double precision, of a strip of signals at a time, by a workgroup. */
#ifndef GE_KERNELS_HIGHBOOST_STRIP_H
#define GE_KERNELS_HIGHBOOST_STRIP_H

#include <stdlib.h>

#include "kernels/highboost/highboost.h"
#include "kernels/workgroup.h"

#if defined(__cplusplus) || defined(__OPENCL_VERSION__)
#define GE_STRIP_LINES(size) (GE_BOOST_MOST_SIZE / (size))
#else
#define GE_STRIP_LINES(size) 8
#endif

#ifdef __OPENCL_VERSION__
#define GE_STRIP_MEMORY local
#else
#define GE_STRIP_MEMORY
#endif

/* GE_STRIP_LINES(size) signals, with their points at [point * lines + line]. */
struct ge_strip {
    int size;
    GE_STRIP_MEMORY double *re, *im;
    const GE_GLOBAL double *cosine; /* of 2 pi i / GE_BOOST_MOST_SIZE, for half a turn */
};

/* The place of a frequency in a spectrum, and also the frequency at a place. */
GE_DEVICE_INLINE int ge_strip_place(int size, int frequency)
{
    unsigned bits = (unsigned)frequency;
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
#ifdef __OPENCL_VERSION__
    bits = bits * 0x10001 >> 8 & 0xffff; /* or LLVM makes an instruction that Oclgrind lacks */
#else
    bits = (bits & 0x00ff) << 8 | bits >> 8;
#endif
    return (int)(bits * (unsigned)size >> 16);
}

GE_DEVICE_INLINE void ge_strip_butterflies(struct ge_strip strip, int apart, bool inverse)
{
    const int lines = GE_STRIP_LINES(strip.size), step = GE_BOOST_MOST_SIZE / 2 / apart;
    GE_STRIP_MEMORY double *re = strip.re, *im = strip.im;
    GE_WORKGROUP_SYNC();
    GE_EACH_POINT(pair, strip.size / 2, line, lines) {
        const int within = pair & (apart - 1), angle = within * step;
        const int a = (2 * pair - within) * lines + line, b = a + apart * lines;
        const double c = strip.cosine[angle], s = strip.cosine[abs(GE_BOOST_MOST_SIZE / 4 - angle)];
        const double a_re = re[a], a_im = im[a];
        const double b_re = inverse ? c * re[b] - s * im[b] : re[b];
        const double b_im = inverse ? c * im[b] + s * re[b] : im[b];
        const double gap_re = a_re - b_re, gap_im = a_im - b_im;
        re[a] = a_re + b_re;
        im[a] = a_im + b_im;
        re[b] = inverse ? gap_re : c * gap_re + s * gap_im;
        im[b] = inverse ? gap_im : c * gap_im - s * gap_re;
    }
}

/* In place and unscaled. Spectra stay in bit-reversed order. */
GE_DEVICE_INLINE void ge_strip_forward(struct ge_strip strip)
{
    for (int apart = strip.size / 2; apart > 0; apart /= 2)
        ge_strip_butterflies(strip, apart, false);
    GE_WORKGROUP_SYNC();
}

GE_DEVICE_INLINE void ge_strip_inverse(struct ge_strip strip)
{
    for (int apart = 1; apart < strip.size; apart *= 2)
        ge_strip_butterflies(strip, apart, true);
    GE_WORKGROUP_SYNC();
}

#endif
