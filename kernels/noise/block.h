/* What the noise survey measures in one block of 8 x 8 samples, for either back end. */
#ifndef GE_KERNELS_NOISE_BLOCK_H
#define GE_KERNELS_NOISE_BLOCK_H

#define GE_DCT_REAL float
#include "kernels/dct.h"
#include "kernels/noise/args.h"

/* Frequencies go by the sum of their indices: 3 to 9 are low, and those above are high. */
enum { GE_NOISE_LOWS = 43, GE_NOISE_HIGHS = 15, GE_NOISE_MOST_PATCHED = 16 };

#define GE_NOISE_COPY 1e-6F /* the share of its energy in which a copy may differ */

struct ge_noise_block {
    float at[8][8];
    int patched;
};

/* Rare, so it is kept out of line and away from the registers. */
GE_DEVICE_NOINLINE void ge_noise_patch_block(struct ge_image in, int band, int x, int y,
                                             struct ge_noise_block *block)
{
    block->patched = 0;
    for (int i = 0; i < 64 && block->patched <= GE_NOISE_MOST_PATCHED; i++) {
        float sample = *ge_image_at(&in, band, x + i % 8, y + i / 8);
        if (isnan(sample)) {
            sample = ge_noise_patch(&in, band, x + i % 8, y + i / 8);
            block->patched += isnan(sample) ? 64 : 1;
        }
        block->at[i / 8][i % 8] = sample;
    }
}

/* False if too much of it is invalid. It lies within the image. */
GE_DEVICE_INLINE bool ge_noise_read(const struct ge_image *in, int band, int x, int y,
                                    struct ge_noise_block *block)
{
#ifndef __OPENCL_VERSION__
    const float *first = (const float *)__builtin_assume_aligned(ge_image_at(in, band, x, y), 16);
#else
    const global float *first = ge_image_at(in, band, x, y);
#endif
    if (isnan(first[0]) && isnan(first[4]))
        return false;
    int missing = 0;
    GE_UNROLLED(j, 8) {
        GE_UNROLLED(i, 8) {
            block->at[j][i] = first[(ptrdiff_t)j * (in->pitch & -4) + i];
            missing += isnan(block->at[j][i]) ? 1 : 0;
        }
    }
    block->patched = missing;
    if (missing && missing <= GE_NOISE_MOST_PATCHED) {
        struct ge_noise_block patched;
        ge_noise_patch_block(*in, band, x, y, &patched);
        *block = patched;
    }
    return block->patched <= GE_NOISE_MOST_PATCHED;
}

/* Whether some of its noise is missing: it is constant, clipped, or partly on an area of one
 * value. Such corners also occur where the noise is under one step, but then steps are all there
 * is. */
GE_DEVICE_INLINE bool ge_noise_is_suppressed(const struct ge_noise_block *block,
                                             struct ge_noise_range range)
{
    float least = block->at[0][0], most = least;
    GE_UNROLLED(j, 8)
        GE_UNROLLED(i, 8)
            least = GE_MIN(least, block->at[j][i]), most = GE_MAX(most, block->at[j][i]);
    int lowest = 0, highest = 0;
    if (least <= range.lo || most >= range.hi)
        GE_UNROLLED(j, 8)
            GE_UNROLLED(i, 8)
                lowest += block->at[j][i] == least, highest += block->at[j][i] == most;
    if (least == most || (least <= range.lo && lowest >= 4) || (most >= range.hi && highest >= 4))
        return true;

    bool has_even_corner = false;
    GE_UNROLLED(corner, 4) {
        int x = corner % 2 * 5, y = corner / 2 * 5, equal = 0;
        GE_UNROLLED(j, 3)
            GE_UNROLLED(i, 3)
                equal += block->at[y + j][x + i] == block->at[y][x];
        has_even_corner |= equal == 9;
    }
    if (!has_even_corner)
        return false;
    float step = most - least;
    GE_UNROLLED(j, 8) {
        GE_UNROLLED(i, 7) {
            float change = fabsf(block->at[j][i + 1] - block->at[j][i]);
            step = change > 0 && change < step ? change : step;
        }
    }
    return most - least > 4.5F * step;
}

/* In shares of the range. */
struct ge_noise_spectrum {
    float level, low, high[GE_NOISE_HIGHS];
};

#ifdef __OPENCL_VERSION__ /* Oclgrind cannot run what inlining it leaves */
#define GE_NOISE_TRANSFORM GE_DEVICE_NOINLINE
#else
#define GE_NOISE_TRANSFORM GE_DEVICE_INLINE
#endif

GE_NOISE_TRANSFORM struct ge_noise_spectrum ge_noise_transform(const struct ge_noise_block *block,
                                                               struct ge_noise_range range)
{
    const float limit = 1e9F, origin = block->at[0][0];
    float columns[8][8], line[8];
    for (int i = 0; i < 8; i++) {
        GE_UNROLLED(j, 8) {
            float share = (block->at[j][i] - origin) * range.per_span;
            share = share < limit ? share : limit;
            line[j] = share > -limit ? share : -limit;
        }
        ge_dct(8, line);
        GE_UNROLLED(k, 8)
            columns[k][i] = line[k];
    }
    struct ge_noise_spectrum spectrum = {0, 0, {0}};
    GE_UNROLLED(k, 8) {
        ge_dct(8, columns[k]);
        GE_UNROLLED(l, 8) {
            float value = columns[k][l], power = ge_dct_power(8, k) * ge_dct_power(8, l);
            if (k + l > 9)
                spectrum.high[(k - 3) * (k - 2) / 2 + 7 - l] = value * sqrtf(power);
            else if (k + l > 2)
                spectrum.low += value * value * (power / GE_NOISE_LOWS);
        }
    }
    spectrum.level = (origin - range.lo) * range.per_span + columns[0][0] / 64;
    return spectrum;
}

GE_DEVICE_INLINE float ge_noise_dot(const float *a, const float *b)
{
    float sum = 0;
    for (int i = 0; i < GE_NOISE_HIGHS; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Takes from `v` what lies along `along`, and returns the energy that is left. */
GE_DEVICE_INLINE float ge_noise_reject(float *v, const float *along)
{
    float energy = ge_noise_dot(along, along);
    float share = energy > 1e-24F ? ge_noise_dot(v, along) / energy : 0;
    for (int i = 0; i < GE_NOISE_HIGHS; i++)
        v[i] -= share * along[i];
    return ge_noise_dot(v, v);
}

/* Fills the channels of high frequencies, with the help of the bands on either side. One that is a
 * copy explains nothing, and its noise adds up with this one's when the bands are mixed. */
GE_DEVICE_INLINE void ge_noise_compare(const struct ge_noise_args *args, const struct ge_image *in,
                                       int band, int x, int y, struct ge_noise_spectrum own,
                                       float *channels)
{
    struct ge_noise_spectrum rest = own, used = {0, 0, {0}};
    int freedom = GE_NOISE_HIGHS, copies = 1;
    for (int side = 0; side < args->others; side++) {
        int other = (band + (side ? in->bands - 1 : 1)) % in->bands;
        struct ge_noise_block block;
        if (!ge_noise_read(in, other, x, y, &block))
            continue;
        struct ge_noise_spectrum beside = ge_noise_transform(&block, args->range[other]);
        struct ge_noise_spectrum apart = beside;
        float energy = ge_noise_dot(beside.high, beside.high);
        if (energy <= 1e-24F)
            continue;
        if (ge_noise_reject(apart.high, own.high) < GE_NOISE_COPY * energy) {
            copies += args->mixes;
        } else if (ge_noise_reject(beside.high, used.high) >= GE_NOISE_COPY * energy) {
            ge_noise_reject(rest.high, beside.high);
            used = beside;
            freedom--;
        }
    }
    channels[GE_NOISE_HIGH] = ge_noise_dot(own.high, own.high) * (float)copies / GE_NOISE_HIGHS;
    channels[GE_NOISE_UNSHARED] =
        ge_noise_dot(rest.high, rest.high) * (float)copies / (float)freedom;
}

/* Describes the first block of a cell that can be read, trying every fourth pixel so that a sliver
 * of valid ones is not missed. The search ends where the smallest tile would. */
GE_DEVICE_INLINE void ge_noise_gather_cell(const struct ge_noise_args *args,
                                           const struct ge_image *in, int band, int i, int j)
{
    const int left = i * args->cell, top = j * args->cell;
    const int right = GE_MIN(GE_MIN(left + args->cell, (left / GE_MAX_CELL + 1) * GE_MAX_CELL),
                             in->rect.x + in->rect.w - 7);
    const int bottom = GE_MIN(GE_MIN(top + args->cell, (top / args->rows + 1) * args->rows),
                              in->rect.y + in->rect.h - 7);
    struct ge_noise_block block;
    int x = left, y = left < right ? top : bottom;
    bool found = false;
    while (y < bottom) {
        found = ge_noise_read(in, band, x, y, &block);
        if (found)
            break;
        x = x + 4 < right ? x + 4 : left;
        y += x == left ? 4 : 0;
    }
    float channels[GE_NOISE_CHANNELS] = {0, NAN, 0, 0};
    if (found && !ge_noise_is_suppressed(&block, args->range[band])) {
        struct ge_noise_spectrum own = ge_noise_transform(&block, args->range[band]);
        channels[GE_NOISE_LOW] = own.low;
        ge_noise_compare(args, in, band, x, y, own, channels);
        GE_UNROLLED(k, GE_NOISE_CHANNELS)
            channels[k] *= 64 / (float)(64 - block.patched); /* patches bring next to no noise */
        channels[GE_NOISE_LEVEL] = GE_CLAMP(own.level, 0, 1);
    }
    GE_UNROLLED(k, GE_NOISE_CHANNELS)
        *ge_image_at(&args->cells, GE_NOISE_CHANNELS * band + k, i, j) = channels[k];
}

#endif
