/* A band's extremes, sum and mean over every pixel. Floats are added as whole numbers of 2^-150, so
 * the sum is exact: no order can show in it. */
#ifndef GE_KERNELS_USER_TOTALS_H
#define GE_KERNELS_USER_TOTALS_H

#include "kernels/image.h"
#include "kernels/user/abi.h"

#ifdef __OPENCL_VERSION__
#define GE_TALLY local struct ge_tally
#else
#define GE_TALLY struct ge_tally
#endif

#define GE_TALLY_CELL 256
#define GE_TALLY_DIGITS 20   /* of 16 bits: enough for 2^40 of the largest float */
#define GE_TALLY_THREADS 128 /* in a work-group, each with a tally in local memory */

/* The planes of the summary. Those for the digits hold two each, as a float's bits. */
enum { GE_TALLY_LEAST = GE_TALLY_DIGITS / 2, GE_TALLY_MOST, GE_TALLY_COUNT, GE_TALLY_CHANNELS };

struct ge_tally {
    long digit[GE_TALLY_DIGITS]; /* each with room for a cell's worth of carries */
    long count;
    float least, most;
};

union ge_float_bits {
    float real;
    unsigned bits;
};

GE_INLINE float ge_float_with_bits(unsigned long bits)
{
    union ge_float_bits value;
    value.bits = (unsigned)bits;
    return value.real;
}

GE_INLINE unsigned ge_bits_of_float(float real)
{
    union ge_float_bits value;
    value.real = real;
    return value.bits;
}

GE_INLINE void ge_tally_clear(GE_TALLY *tally)
{
    for (int i = 0; i < GE_TALLY_DIGITS; i++)
        tally->digit[i] = 0;
    tally->count = 0;
    tally->least = INFINITY;
    tally->most = -INFINITY;
}

GE_INLINE void ge_tally_widen(GE_TALLY *tally, long count, float least, float most)
{
    tally->count += count;
    tally->least = least < tally->least ? least : tally->least;
    tally->most = most > tally->most ? most : tally->most;
}

GE_INLINE void ge_tally_merge(GE_TALLY *tally, const GE_TALLY *other)
{
    for (int i = 0; i < GE_TALLY_DIGITS; i++)
        tally->digit[i] += other->digit[i];
    ge_tally_widen(tally, other->count, other->least, other->most);
}

/* Leaves 16 bits in each digit but the last, which has the sign. */
GE_INLINE void ge_tally_carry(GE_TALLY *tally)
{
    for (int i = 0; i + 1 < GE_TALLY_DIGITS; i++) {
        tally->digit[i + 1] += tally->digit[i] >> 16;
        tally->digit[i] &= 0xffff;
    }
}

/* Starts a tally with every `step`th column of the samples of cell (i, j), from the `first`. */
GE_INLINE void ge_tally_samples(GE_TALLY *tally, const struct ge_image *in, int band, int i, int j,
                                int first, int step)
{
    struct ge_rect cell = {i * GE_TALLY_CELL, j * GE_TALLY_CELL, GE_TALLY_CELL, GE_TALLY_CELL};
    cell = ge_rect_clip(cell, in->rect);
    float least = INFINITY, most = -INFINITY;
    int count = 0;
    ge_tally_clear(tally);
    for (int y = 0; y < cell.h; y++) {
        GE_GLOBAL const float *row = ge_image_at(in, band, cell.x, cell.y + y);
        for (int x = first; x < cell.w; x += step) {
            float sample = row[x];
            unsigned bits = ge_bits_of_float(sample), exponent = bits >> 23 & 255;
            if (exponent == 255)
                continue;
            long whole = (long)(bits & 0x7fffff) + (exponent ? 0x800000 : 0);
            exponent += !exponent;
            whole <<= exponent % 16;
            tally->digit[exponent / 16] += bits >> 31 ? -whole : whole;
            least = sample < least ? sample : least;
            most = sample > most ? sample : most;
            count++;
        }
    }
    ge_tally_widen(tally, count, least, most);
}

GE_INLINE void ge_tally_store_cell(GE_TALLY *tally, const struct ge_image *part, int band, int x,
                                   int y)
{
    GE_GLOBAL float *cell = ge_image_at(part, band * GE_TALLY_CHANNELS, x, y);
    const long plane = part->plane;
    ge_tally_carry(tally);
    for (long i = 0; i < GE_TALLY_DIGITS / 2; i++)
        cell[i * plane] = ge_float_with_bits(
            (unsigned long)(tally->digit[2 * i] + tally->digit[2 * i + 1] * 65536));
    cell[GE_TALLY_LEAST * plane] = tally->least;
    cell[GE_TALLY_MOST * plane] = tally->most;
    cell[GE_TALLY_COUNT * plane] = (float)tally->count;
}

/* Starts a tally with every `step`th cell of a band's summary, from the `first`. */
GE_INLINE void ge_tally_cells(GE_TALLY *tally, const struct ge_image *summary, int band, int first,
                              int step)
{
    const struct ge_rect all = summary->rect;
    const long plane = summary->plane;
    ge_tally_clear(tally);
    for (int at = first; at < all.w * all.h; at += step) {
        GE_GLOBAL const float *cell =
            ge_image_at(summary, band * GE_TALLY_CHANNELS, all.x + at % all.w, all.y + at / all.w);
        for (long i = 0; i < GE_TALLY_DIGITS / 2; i++) {
            unsigned bits = ge_bits_of_float(cell[i * plane]);
            tally->digit[2 * i] += i + 1 < GE_TALLY_DIGITS / 2 ? (long)bits : (long)(int)bits;
        }
        ge_tally_widen(tally, (long)cell[GE_TALLY_COUNT * plane], cell[GE_TALLY_LEAST * plane],
                       cell[GE_TALLY_MOST * plane]);
    }
}

/* The bits of the double nearest to a carried, positive sum over `divisor`, by long division. */
GE_INLINE unsigned long ge_tally_over(const GE_TALLY *tally, long divisor)
{
    long quotient = 0, rest = 0, exponent = 0; /* the quotient gets a bit more than a double has */
    for (int at = 16 * GE_TALLY_DIGITS - 1; at > -128; at--) {
        long bit = at < 0 ? 0 : tally->digit[at / 16] >> at % 16 & 1;
        if (quotient >> 53) {
            rest |= bit;
            continue;
        }
        rest = 2 * rest + bit;
        quotient = 2 * quotient + (rest >= divisor);
        rest -= rest >= divisor ? divisor : 0;
        exponent = at - 150 + 53;
    }
    long mantissa = quotient / 2 + (quotient & 1 && (rest || quotient & 2));
    return quotient ? (unsigned long)(((exponent + 1022) << 52) + mantissa) : 0;
}

/* Without a sample, all is NaN but the sum. */
GE_INLINE void ge_tally_store_table(GE_TALLY *tally, GE_GLOBAL float *table)
{
    ge_tally_carry(tally);
    unsigned long sign = tally->digit[GE_TALLY_DIGITS - 1] < 0 ? 1UL << 63 : 0;
    for (int i = 0; sign && i < GE_TALLY_DIGITS; i++)
        tally->digit[i] = -tally->digit[i];
    ge_tally_carry(tally);
    unsigned long sum = sign | ge_tally_over(tally, 1);
    unsigned long mean = tally->count ? sign | ge_tally_over(tally, tally->count) : 0x7ff8UL << 48;
    for (int i = 0; i < GE_TOTAL_FLOATS; i++)
        table[i] = 0;
    table[GE_TOTAL_MIN] = tally->count ? tally->least : NAN;
    table[GE_TOTAL_MAX] = tally->count ? tally->most : NAN;
    table[GE_TOTAL_SUM] = ge_float_with_bits(sum);
    table[GE_TOTAL_SUM + 1] = ge_float_with_bits(sum >> 32);
    table[GE_TOTAL_MEAN] = ge_float_with_bits(mean);
    table[GE_TOTAL_MEAN + 1] = ge_float_with_bits(mean >> 32);
}

#endif
