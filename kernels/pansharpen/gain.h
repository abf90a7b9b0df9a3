/* How much of the pan's detail a band gets in one cell. Free of branches, so that a compiler can
 * make vectors of it. */
#ifndef GE_KERNELS_PANSHARPEN_GAIN_H
#define GE_KERNELS_PANSHARPEN_GAIN_H

#include "kernels/pansharpen/pansharpen.h"
#include "kernels/workgroup.h"

#define GE_FAINTEST_CONTRAST 1e-8F /* squared, as a share of the range */
#define GE_MOST_GAIN 8.0F

/* What the gains of a call have in common. */
struct ge_gain_rule {
    float lost;  /* how much of a cell's contrast its enlargement loses, for the correction */
    float doubt; /* in every regression, however good its fit */
};

/* In bands far blurrier than their cells, contrast is noise or an earlier resampling's steps. It is
 * then taken out instead of restored, and gives no gain. */
GE_INLINE struct ge_gain_rule ge_gain_rule_of(const struct ge_gain_args *args)
{
    const float lost = args->method == GE_CUBIC ? 0.5F : args->method == GE_BILINEAR ? 0.8F : 0;
    const float spurious = GE_CLAMP((args->optics->blur - 0.5F) * 4, 0.0F, 1.0F);
    struct ge_gain_rule rule = {lost - spurious * (lost + 1.25F), 30 * spurious * spurious};
    return rule;
}

/* A cell less the mean of its four neighbours, of which an invalid one counts as the cell. */
GE_DEVICE_INLINE float ge_cell_contrast(const GE_GLOBAL float *cell, int pitch, float scale)
{
    const int steps[] = {-1, 1, -pitch, pitch};
    float sum = 0;
    GE_UNROLLED(i, 4) {
        const float neighbour = cell[steps[i]], difference = *cell - neighbour;
        sum += isnan(neighbour) ? 0 : difference;
    }
    return (sum + *cell * 0) * (scale / 4); /* an invalid cell stays so */
}

struct ge_cell_gain {
    float gain, correction;
};

/* `own` and `pan` are the cell in the planes of contrast. */
GE_DEVICE_INLINE struct ge_cell_gain ge_cell_gain_of(const GE_GLOBAL float *own,
                                                     const GE_GLOBAL float *pan, int pitch,
                                                     float own_mean, float pan_mean,
                                                     struct ge_pansharpen_band band,
                                                     float pan_scale, struct ge_gain_rule rule)
{
    float both = 0, own_power = 0, pan_power = GE_FAINTEST_CONTRAST;
    GE_UNROLLED(i, 9) {
        const int dx = i % 3 - 1, dy = i / 3 - 1;
        const float weight = (dx ? 0.25F : 0.5F) * (dy ? 0.25F : 0.5F);
        const float x = own[dy * pitch + dx], y = pan[dy * pitch + dx];
        const bool valid = !isnan(x * y);
        const float a = valid ? x : 0, b = valid ? y : 0;
        both += weight * a * b, own_power += weight * a * a, pan_power += weight * b * b;
    }
    const float slope = both / pan_power, spread = sqrtf(own_power / pan_power);
    const float fit = slope / sqrtf((own_power + GE_FAINTEST_CONTRAST) / pan_power);
    /* Beside nodata there may be no ratio; the comparisons then pass it over. */
    const float ratio = fabsf(own_mean * band.scale / (pan_mean * pan_scale));
    const float prior = ratio < 1.5F * spread ? ratio : 1.5F * spread;
    const float doubt = rule.doubt + 4 * (1 - fit * fit) * GE_CLAMP(0.5F + fit, 0.0F, 1.0F);
    const float most = GE_MOST_GAIN * (ratio > 1 ? ratio : 1);
    const float blend = (slope + doubt * prior) / (1 + doubt), g = GE_CLAMP(blend, -most, most);
    const float gain = g * band.span * pan_scale,
                correction = rule.lost * (*own - g * *pan) * band.span;
    struct ge_cell_gain result = {fabsf(gain) <= FLT_MAX ? gain : 0,
                                  fabsf(correction) <= FLT_MAX ? correction : 0};
    return result;
}

/* One sample of the result. Without the pan it stays as it is. Beside something bright, a gain that
 * is a little too high would leave black specks, so a positive band may darken only about twice as
 * much as the pan does. */
GE_DEVICE_INLINE float ge_sharpened(float in, float base, float pan, float smooth_pan, float gain,
                                    float correction, bool positive)
{
    const float sum = base + (gain * (pan - smooth_pan) + correction), ratio = pan / smooth_pan;
    const float share = pan <= 0 ? 0 : pan < smooth_pan ? ratio : 1;
    const float least = base < 0 ? base : 0.5F * share * base;
    const float kept = (positive & (sum < least)) ? least : sum;
    return ((fabsf(sum) <= FLT_MAX) & !isnan(in)) ? kept : in;
}

#endif
