/* Transforms in double precision, written once for a team: a block of a GPU's threads, or the one
 * thread of a CPU with its vector lanes. Every member makes every call. */
#ifndef GE_KERNELS_HIGHBOOST_TEAM_H
#define GE_KERNELS_HIGHBOOST_TEAM_H

#include <stdlib.h>

#include "kernels/highboost/highboost.h"

/* GE_TEAM_EACH shares out points 0..count-1 of every line of a strip. */
#ifdef __cplusplus
#define GE_TEAM static __device__ __forceinline__
#define GE_TEAM_SYNC() __syncthreads()
#define GE_TEAM_LINES(size) (GE_BOOST_MOST_SIZE / (size))
#define GE_TEAM_EACH(point, count, line, lines)                                                    \
    for (int line = int(threadIdx.x) % (lines), point = int(threadIdx.x) / (lines);                \
         point < (count); point += int(blockDim.x) / (lines))
#else
#define GE_TEAM static inline __attribute__((always_inline))
#define GE_TEAM_SYNC() (void)0
#define GE_TEAM_LINES(size) 8
#ifdef __clang__
#define GE_TEAM_LANES
#else
#define GE_TEAM_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
// NOLINTBEGIN(bugprone-macro-parentheses): it declares them
#define GE_TEAM_EACH(point, count, line, lines)                                                    \
    for (int point = 0; point < (count); point++)                                                  \
    GE_TEAM_LANES for (int line = 0; line < (lines); line++)
// NOLINTEND(bugprone-macro-parentheses)
#endif

/* GE_TEAM_LINES(size) signals, with their points at [point * lines + line]. */
struct ge_strip {
    int size;
    double *re, *im;
    const double *cosine; /* of 2 pi i / GE_BOOST_MOST_SIZE, for half a turn */
};

/* The place of a frequency in a spectrum, and also the frequency at a place. */
GE_TEAM int ge_strip_place(int size, int frequency)
{
    unsigned bits = (unsigned)frequency;
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
    bits = (bits & 0x00ff) << 8 | bits >> 8;
    return (int)(bits * (unsigned)size >> 16);
}

GE_TEAM void ge_strip_butterflies(struct ge_strip strip, int half, bool inverse)
{
    const int lines = GE_TEAM_LINES(strip.size), step = GE_BOOST_MOST_SIZE / 2 / half;
    double *re = strip.re, *im = strip.im;
    GE_TEAM_SYNC();
    GE_TEAM_EACH(pair, strip.size / 2, line, lines) {
        const int within = pair & (half - 1), angle = within * step;
        const int a = (2 * pair - within) * lines + line, b = a + half * lines;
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
GE_TEAM void ge_strip_forward(struct ge_strip strip)
{
    for (int half = strip.size / 2; half > 0; half /= 2)
        ge_strip_butterflies(strip, half, false);
    GE_TEAM_SYNC();
}

GE_TEAM void ge_strip_inverse(struct ge_strip strip)
{
    for (int half = 1; half < strip.size; half *= 2)
        ge_strip_butterflies(strip, half, true);
    GE_TEAM_SYNC();
}

#endif
