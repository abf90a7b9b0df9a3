/* The arithmetic of despeckle's means, for both kinds of GPU. Define ge_saturate(), ge_log2() and
 * ge_reciprocal() first. */
#ifndef GE_KERNELS_DESPECKLE_MEANS_H
#define GE_KERNELS_DESPECKLE_MEANS_H

#include "kernels/despeckle/despeckle.h"
#include "kernels/workgroup.h"

#define GE_DESPECKLE_WIDE_ROWS 4 /* above and below the centre, the disc has its full width */

GE_DEVICE_INLINE float ge_despeckle_encode(const struct ge_despeckle_filter *filter, float power)
{
    const struct ge_radar_coding coding = filter->coding;
    if (filter->view_gain != 0)
        return ge_despeckle_shade(power, filter->floor) * filter->view_gain;
    if (coding.units == GE_UNITS_DB)
        power = ge_log2(power) * (1 / GE_LOG2_PER_DB);
    else if (coding.units == GE_UNITS_AMPLITUDE)
        power = copysignf(sqrtf(fabsf(power)), power);
    return (power - coding.offset) * ge_reciprocal(coding.scale);
}

GE_DEVICE_INLINE void ge_despeckle_order(float *a, float *b)
{
    const float lesser = fminf(*a, *b);
    *b = fmaxf(*a, *b);
    *a = lesser;
}

#define GE_DESPECKLE_ORDER(a, b) ge_despeckle_order(&(a), &(b))

/* Of the 3 x 3 samples from rows[0][x]. */
GE_DEVICE_INLINE float ge_despeckle_rough_mean(float target, float (*rows)[6], int x)
{
    const float centre = rows[1][x + 1];
    float sorted[9], sum = 0, weights = 0, own = 0;
    GE_UNROLLED(i, 9)
        sorted[i] = isnan(rows[i / 3][x + i % 3]) ? centre : rows[i / 3][x + i % 3];
    GE_MEDIAN_OF_NINE(sorted, GE_DESPECKLE_ORDER);
    const float per_target = ge_reciprocal(sorted[4] * target);
    GE_UNROLLED(i, 9) {
        const float near = rows[i / 3][x + i % 3], ratio = near * per_target;
        const float square = ratio * ratio;
        float weight = ge_saturate(ge_reciprocal(1 + square * square)); /* NaN gives 0 */
        own = i == 4 ? weight : own;
        weight *= (i / 3 == 1 ? 1 : GE_DESPECKLE_SIDE) * (i % 3 == 1 ? 1 : GE_DESPECKLE_SIDE);
        sum += weight * fmaxf(near, 0);
        weights += weight;
    }
    return (1 - own) * centre + own * sum * ge_reciprocal(weights);
}

/* Turns four samples into `power`, and finds their guides. `around` has the pilot from four pixels
 * to their left, in rows that are a ring apart. Returns whether any of them is valid. */
GE_DEVICE_INLINE bool ge_despeckle_guide(const struct ge_despeckle_filter *filter,
                                         float (*around)[12], float *power, float *guide)
{
    bool any = false;
    GE_UNROLLED(i, 4) {
        const float centre = around[1][4 + i];
        float rim = NAN, crest = NAN;
        GE_UNROLLED(k, 9) {
            const float near = around[k / 3][4 + i + (k % 3 - 1) * GE_DESPECKLE_RING];
            if (k != 4)
                rim = fminf(rim, near), crest = fmaxf(crest, near);
        }
        const float clutter = fminf(crest, centre);
        const float filled = centre + fminf(fmaxf(rim - centre, 0), GE_DESPECKLE_PIT);
        const float value = ge_radar_decode(filter->coding, power[i]);
        const float own = filter->pilot_gain * ge_log2(ge_radar_floored(value, filter->floor));
        const float share = ge_saturate(5 * (own - clutter) * filter->per_target - 5.5F);
        const bool valid = !isnan(centre);
        guide[i] =
            valid ? filter->guide_gain * (filled + share * (own - filled)) : GE_DESPECKLE_NOWHERE;
        power[i] = valid ? value : 0;
        any |= valid;
    }
    return any;
}

/* The last mean of four pixels. */
struct ge_despeckle_sums {
    float total[4], weight[4];
};

/* Adds quad k of a row of the disc, which is as wide as row `like`, in five instructions for each
 * pixel and offset. `centre` holds the pixels' own guides. */
GE_DEVICE_INLINE void ge_despeckle_add_quad(struct ge_despeckle_sums *sums, const float *centre,
                                            const float *guide, const float *power, int k, int dy,
                                            int like)
{
    GE_UNROLLED(pair, 16) {
        const int from = pair / 4, to = pair % 4, dx = 4 * k + from - GE_DESPECKLE_REACH - to;
        if (dx * dx + like * like > GE_DESPECKLE_DISC)
            continue;
        const float gap = centre[to] - guide[from];
        const float root = ge_saturate(
            fmaf(-gap, gap, ge_despeckle_closeness(0, dy) - GE_DESPECKLE_FALL * (float)(dx * dx)));
        const float w = root * root;
        sums->total[to] = fmaf(w, power[from], sums->total[to]);
        sums->weight[to] += w;
    }
}

/* Replaces four samples, whose power is `own`, by their results. */
GE_DEVICE_INLINE void ge_despeckle_settle(const struct ge_despeckle_filter *filter,
                                          const struct ge_despeckle_sums *sums, const float *own,
                                          float *samples)
{
    GE_UNROLLED(k, 4) {
        const float mean = sums->total[k] * ge_reciprocal(sums->weight[k]);
        const float result = ge_despeckle_encode(filter, mean + filter->grain * (own[k] - mean));
        if (!isnan(samples[k]) && fabsf(own[k]) < filter->limit && fabsf(result) <= FLT_MAX)
            samples[k] = result;
    }
}

#endif
