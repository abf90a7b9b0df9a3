/* Radix-4 transforms, depth first so that all but the first level or two stay in the L1 cache. */
#include "kernels/highboost/fft.h"

#define LEAF 128 /* points that are finished level by level */

static inline vcomplex add(vcomplex a, vcomplex b)
{
    return (vcomplex){a.re + b.re, a.im + b.im};
}

static inline vcomplex subtract(vcomplex a, vcomplex b)
{
    return (vcomplex){a.re - b.re, a.im - b.im};
}

static inline vcomplex times_i(vcomplex a)
{
    return (vcomplex){-a.im, a.re};
}

/* By the angle `step` of the tables, clockwise if `sign` is -1. */
static inline vcomplex turn(vcomplex a, const struct ge_fft_tables *tables, int step, float sign)
{
    float c = tables->cosine[step], s = sign * tables->sine[step];
    return (vcomplex){a.re * c - a.im * s, a.im * c + a.re * s};
}

/* One level of decimation in frequency, on each run of `span` points. */
static void split(vcomplex *points, int size, int span, const struct ge_fft_tables *tables)
{
    const ptrdiff_t quarter = span / 4;
    const int unit = GE_FFT_MOST / span;
    for (int i = 0; i < quarter; i++) {
        for (vcomplex *at = points + i; at < points + size; at += span) {
            vcomplex a = at[0], b = at[quarter], c = at[2 * quarter], d = at[3 * quarter];
            vcomplex even = add(a, c), odd = add(b, d);
            vcomplex rest = subtract(a, c), cross = times_i(subtract(b, d));
            at[0] = add(even, odd);
            at[quarter] = turn(subtract(even, odd), tables, 2 * i * unit, -1);
            at[2 * quarter] = turn(subtract(rest, cross), tables, i * unit, -1);
            at[3 * quarter] = turn(add(rest, cross), tables, 3 * i * unit, -1);
        }
    }
}

/* Undoes split(), times 4. */
static void merge(vcomplex *points, int size, int span, const struct ge_fft_tables *tables)
{
    const ptrdiff_t quarter = span / 4;
    const int unit = GE_FFT_MOST / span;
    for (int i = 0; i < quarter; i++) {
        for (vcomplex *at = points + i; at < points + size; at += span) {
            vcomplex a = at[0], b = turn(at[quarter], tables, 2 * i * unit, 1);
            vcomplex c = turn(at[2 * quarter], tables, i * unit, 1);
            vcomplex d = turn(at[3 * quarter], tables, 3 * i * unit, 1);
            vcomplex even = add(a, b), odd = subtract(a, b);
            vcomplex rest = add(c, d), cross = times_i(subtract(c, d));
            at[0] = add(even, rest);
            at[quarter] = add(odd, cross);
            at[2 * quarter] = subtract(even, rest);
            at[3 * quarter] = subtract(odd, cross);
        }
    }
}

/* The level that is left over when the size is an odd power of two. */
static void mix_pairs(vcomplex *points, int size)
{
    for (vcomplex *at = points; at < points + size; at += 2) {
        vcomplex a = at[0], b = at[1];
        at[0] = add(a, b);
        at[1] = subtract(a, b);
    }
}

static int leaf_of(int size)
{
    while (size > LEAF)
        size /= 4;
    return size;
}

static bool is_odd_power(int size)
{
    return __builtin_ctz((unsigned)size) % 2 == 1;
}

void GE_ISA(ge_fft_forward)(vcomplex *points, int size)
{
    const struct ge_fft_tables *tables = ge_fft_tables();
    const int leaf = leaf_of(size);
    for (int start = 0; start < size; start += leaf) {
        for (int span = size; span >= 4; span /= 4)
            if (start % span == 0)
                split(points + start, GE_MAX(span, leaf), span, tables);
        if (is_odd_power(size))
            mix_pairs(points + start, leaf);
    }
}

void GE_ISA(ge_fft_inverse)(vcomplex *points, int size)
{
    const struct ge_fft_tables *tables = ge_fft_tables();
    const int leaf = leaf_of(size);
    for (int end = leaf; end <= size; end += leaf) {
        if (is_odd_power(size))
            mix_pairs(points + end - leaf, leaf);
        for (int span = is_odd_power(size) ? 8 : 4; span <= size; span *= 4)
            if (end % span == 0)
                merge(points + end - GE_MAX(span, leaf), GE_MAX(span, leaf), span, tables);
    }
}
