/* Shrinkage of cosine transforms at every position, for either back end. Define GE_DCT_REAL and
 * GE_SHRINK_INVERSE(x) first.
 *
 * A block with no invalid sample keeps the share g of each coefficient c, but for its mean:
 *
 *   first, coarse   g = c^4 / (c^4 + t^2)
 *   last            g = p^2 / (p^2 + t), where p is the pilot's; the mean becomes the pilot's
 *
 * Its vote for each of its pixels has the weight 1 / (1 + sum of g^2). The threshold t rises with
 * the frequency, as ground has less there.
 *
 * Blocks are found a row at a time, from the top down. The transforms down the columns are shared
 * by all the blocks of a row, and votes are summed down each column of blocks before they are
 * transformed back along the row. That takes 18 transforms of 8 points where a block alone has 32.
 */
#ifndef GE_KERNELS_DENOISE_SHRINK_H
#define GE_KERNELS_DENOISE_SHRINK_H

#include "kernels/dct.h"
#include "kernels/denoise/denoise.h"

/* The weight of a pixel's own vote, which decides where no block is valid. It is for no change,
 * or in the last pass for the pilot. */
#define GE_SHRINK_OWN_VOTE 1e-3F

/* The pilot comes as its distance from the input, which only rounding beside a huge sample could
 * take this far. */
#define GE_SHRINK_FARTHEST 32.0F

GE_DEVICE_INLINE float ge_shrink_threshold(enum ge_denoise_pass pass, int frequency)
{
    return pass == GE_DENOISE_FIRST    ? 0.68F + 0.29F * (float)frequency
           : pass == GE_DENOISE_COARSE ? 0.06F
                                       : 0.15F + 0.15F * (float)frequency;
}

/* Row k of a block that has been transformed down its columns, and of its distance from the pilot.
 * Leaves in `row` the coefficients to remove, and adds to the sum of g^2. */
GE_DEVICE_INLINE void ge_shrink_row(enum ge_denoise_pass pass, int k, ge_dct_real *row,
                                    ge_dct_real *distance, ge_dct_real *kept)
{
    const int side = GE_SHRINK_SIDE(pass);
    ge_dct(side, row);
    if (pass == GE_DENOISE_LAST)
        ge_dct(side, distance);
    GE_UNROLLED_UP_TO(l, side, 8) {
        const float power = ge_dct_power(side, k) * ge_dct_power(side, l);
        float t = ge_shrink_threshold(pass, k + l) / power;
        if (k + l == 0) {
            row[0] = pass == GE_DENOISE_LAST ? distance[0] * power : row[0] * 0;
            continue;
        }
        ge_dct_real size = pass == GE_DENOISE_LAST ? row[l] - distance[l] : row[l] * row[l];
        t *= pass == GE_DENOISE_LAST ? 1 : t;
        ge_dct_real inverse = GE_SHRINK_INVERSE(size * size + t), gain = 1 - t * inverse;
        *kept += gain * gain;
        row[l] *= inverse * (t * power);
    }
}

/* Adds a block's votes to the sums for the rows that it covers, as `sums` and `weights` move down
 * by one. Gives what its column of blocks has for each pixel of its top row, and their weight. */
GE_DEVICE_INLINE ge_dct_real ge_shrink_vote(enum ge_denoise_pass pass, ge_dct_real (*removed)[8],
                                            ge_dct_real weight, ge_dct_real (*sums)[8],
                                            ge_dct_real *weights, ge_dct_real *top)
{
    const int side = GE_SHRINK_SIDE(pass);
    GE_UNROLLED_UP_TO(l, side, 8) {
        ge_dct_real column[8];
        GE_UNROLLED_UP_TO(k, side, 8)
            column[k] = removed[k][l];
        ge_idct(side, column);
        top[l] = sums[0][l] + weight * column[0];
        GE_UNROLLED_UP_TO(j, side - 2, 6)
            sums[j][l] = sums[j + 1][l] + weight * column[j + 1];
        sums[side - 2][l] = weight * column[side - 1];
    }
    ge_idct(side, top);
    ge_dct_real top_weight = weights[0] + weight;
    GE_UNROLLED_UP_TO(j, side - 2, 6)
        weights[j] = weights[j + 1] + weight;
    weights[side - 2] = weight;
    return top_weight;
}

#endif
