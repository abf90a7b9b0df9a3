/* From a band's blocks to its noise, by a workgroup of either back end. */
#ifndef GE_KERNELS_NOISE_FIT_H
#define GE_KERNELS_NOISE_FIT_H

#include "kernels/noise/args.h"
#include "kernels/survey/select.h"
#include "kernels/workgroup.h"

/* Each round judges flatness against the growth that the last one found. The first assumes the
 * steepest: with none, growing noise would leave only the darkest blocks, which show no slope. */
#define GE_NOISE_ROUNDS 4

/* A slope that adds a hundredth of the range at white. Less is as likely to be fine texture on
 * bright ground, and does not show if it is left. */
#define GE_NOISE_FAINT 1e-4

struct ge_noise_blocks {
    const GE_GLOBAL float *level, *low, *high, *unshared;
    int width, height;
    ptrdiff_t pitch;
};

/* How many have low <= limit * (1 + growth * level). */
GE_DEVICE_INLINE double ge_noise_count(struct ge_noise_blocks blocks, float growth,
                                       float limit GE_SUMS_PARAM)
{
    int count = 0;
    GE_EACH_WARP(y, blocks.height) {
        const GE_GLOBAL float *level = blocks.level + y * blocks.pitch,
                              *low = blocks.low + y * blocks.pitch;
        GE_EACH_LANE(x, blocks.width)
            count += low[x] <= limit * (1 + growth * level[x]);
    }
    return ge_workgroup_sum(count);
}

/* The least limit that more than `rank` blocks are within, found bit by bit. */
GE_DEVICE_INLINE float ge_noise_limit(struct ge_noise_blocks blocks, float growth,
                                      double rank GE_SUMS_PARAM)
{
    uint32_t key = ge_key_of(0);
    for (uint32_t bit = 1U << 30; bit; bit /= 2)
        if (ge_noise_count(blocks, growth, ge_key_value(key + bit - 1) GE_SUMS_ARG) <= rank)
            key += bit;
    return ge_key_value(key);
}

/* The variance as mean + slope * (level - centre). */
struct ge_noise_line {
    double centre, mean, slope;
    double shared;         /* of the high frequencies, what other bands explain */
    double slope_variance; /* the slope's own variance, if no blocks overlap */
};

/* Least squares over the flat blocks. Weights fade, so that rounding cannot flip a block. */
GE_DEVICE_INLINE struct ge_noise_line ge_noise_regress(struct ge_noise_blocks blocks, float growth,
                                                       float limit GE_SUMS_PARAM)
{
    /* Of w, w t, w t t, w h and w t h, of (w h)^2 and the same times t and t t, and of w times
     * all that is high; where t is the level and h is what is unshared. */
    double sum[9] = {0};
    GE_EACH_WARP(y, blocks.height) {
        GE_EACH_LANE(x, blocks.width) {
            ptrdiff_t at = y * blocks.pitch + x;
            float scale = 1 + growth * blocks.level[at];
            float rough = blocks.low[at] / (1.4F * limit * scale);
            if (!(rough < 8))
                continue;
            rough *= rough, rough *= rough;
            double w = 1 / ((1 + rough * rough) * scale * scale);
            double t = blocks.level[at], h = w * blocks.unshared[at];
            sum[0] += w, sum[1] += w * t, sum[2] += w * t * t, sum[3] += h, sum[4] += h * t;
            sum[5] += h * h, sum[6] += h * h * t, sum[7] += h * h * t * t;
            sum[8] += w * blocks.high[at];
        }
    }
    GE_UNROLLED(i, 9)
        sum[i] = ge_workgroup_sum(sum[i]);
    double centre = sum[1] / sum[0], spread = sum[2] - centre * sum[1] + 1e-6 * sum[0];
    /* A mean of 13 or so squares has a variance of about 1/7 of its own square. */
    double scatter = (sum[7] - 2 * centre * sum[6] + centre * centre * sum[5]) / 7;
    struct ge_noise_line line = {centre, sum[3] / sum[0], (sum[4] - centre * sum[3]) / spread,
                                 1 - sum[3] / (sum[8] + DBL_MIN), scatter / (spread * spread)};
    return line;
}

GE_DEVICE_INLINE void ge_noise_fit(const struct ge_noise_args *args, int band,
                                   GE_GLOBAL struct ge_noise *table GE_SUMS_PARAM)
{
    const struct ge_image *cells = &args->cells;
    const GE_GLOBAL float *first = cells->data + cells->plane * GE_NOISE_CHANNELS * band;
    const struct ge_noise_blocks blocks = {first + GE_NOISE_LEVEL * cells->plane,
                                           first + GE_NOISE_LOW * cells->plane,
                                           first + GE_NOISE_HIGH * cells->plane,
                                           first + GE_NOISE_UNSHARED * cells->plane,
                                           cells->rect.w,
                                           cells->rect.h,
                                           cells->pitch};
    const struct ge_noise_range range = args->range[band];
    const double count = ge_noise_count(blocks, 0, FLT_MAX GE_SUMS_ARG),
                 overlap = args->cell < 8 ? 4 : 1;
    const double rank = floor(fmin(fmax(count / 256, 6 * overlap), count / 2));
    /* Photon noise has a variance in proportion to the signal, and nothing grows faster. */
    const double from_dark = fmax((double)range.lo * range.per_span, 0.005);
    double black = 0, slope = 0, shared = 0;
    float growth = args->mixes ? (float)(1 / from_dark) : 0;
    for (int round = 0; count > 0 && round < (args->mixes ? GE_NOISE_ROUNDS : 1); round++) {
        float limit = ge_noise_limit(blocks, growth, rank GE_SUMS_ARG);
        struct ge_noise_line line =
            ge_noise_regress(blocks, growth, GE_MAX(limit, 1e-30F) GE_SUMS_ARG);
        /* A slope counts once it stands three standard errors clear of none, and is not faint. */
        double least_squared = 9 * overlap * line.slope_variance + GE_NOISE_FAINT * GE_NOISE_FAINT;
        slope = args->mixes && line.slope > 0 ? line.slope - least_squared / line.slope : 0;
        slope = GE_CLAMP(slope, 0, line.mean / (line.centre + from_dark));
        black = line.mean - slope * line.centre;
        shared = line.shared;
        if (slope == 0 && growth == 0)
            break; /* the next round would be the same */
        growth = slope > 0 ? (float)(slope / black) : 0;
    }
    /* Bands that explain ground bring their own noise with it: as much again from one, and half as
     * much from two. A little they explain by chance. */
    const double excess = 1 + GE_CLAMP(2 * shared - 0.1, 0, 1) / GE_MAX(args->others, 1);
    if (GE_WORKGROUP_LEADS()) {
        struct ge_noise noise = {ge_finite(sqrt(black / excess) * range.span),
                                 ge_finite(sqrt((black + slope) / excess) * range.span),
                                 {0, 0}};
        table[band] = noise;
    }
}

#endif
