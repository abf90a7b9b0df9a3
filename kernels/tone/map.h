/* From samples to their results, on a GPU. */
#ifndef GE_KERNELS_TONE_MAP_H
#define GE_KERNELS_TONE_MAP_H

#include "kernels/tone/tone.h"
#include "kernels/workgroup.h"

#ifdef __cplusplus
#define ge_saturate __saturatef
#endif

/* Keeps NaN, which saturation alone would turn into 0. */
GE_DEVICE_INLINE float ge_tone_through(float x, const struct ge_tone_curve *curve)
{
    const float u = fmaf(x, 0, ge_saturate((x - curve->black) * curve->scale));
    const float gain =
        (1 - GE_TONE_STRAIGHT) * curve->lift * ge_reciprocal(1 + (curve->lift - 1) * u);
    const float d = u * (gain + GE_TONE_STRAIGHT) - curve->pivot;
    const float bend = d < 0 ? curve->bend_below : curve->bend_above;
    return curve->pivot + curve->contrast * d * ge_reciprocal(1 + bend * d);
}

GE_DEVICE_INLINE float ge_tone_in_range(float t, const struct ge_tone_curve *curve)
{
    return isnan(t) ? t : ge_saturate(t) * curve->span + curve->lo;
}

/* Of a band alone. */
GE_DEVICE_INLINE float ge_tone_sample(float x, const struct ge_tone_curve *curve)
{
    return ge_tone_in_range(ge_tone_through(x, curve), curve);
}

/* One copy of what they share saves registers. */
GE_DEVICE_INLINE void ge_tone_color_curves(const struct ge_tone *tone, struct ge_tone_curve *curves)
{
    GE_UNROLLED(i, 3) {
        const GE_GLOBAL struct ge_tone_curve *own = tone->curves + ge_color_band(tone->color, i);
        curves[i] = *tone->curves;
        curves[i].black = own->black, curves[i].scale = own->scale;
        curves[i].lo = own->lo, curves[i].span = own->span;
    }
}

/* Replaces the three samples of a colour. */
GE_DEVICE_INLINE void ge_tone_pixel(float *first, float *second, float *third,
                                    const struct ge_tone_curve *curves)
{
    float t[3] = {*first, *second, *third}, sum = 0, valid = 0, least = 1, most = 0;
    GE_UNROLLED(i, 3) {
        t[i] = ge_tone_through(t[i], curves + i);
        sum += fmaxf(t[i], 0);
        valid += isnan(t[i]) ? 0.0F : 1.0F;
        least = fminf(t[i], least);
        most = fmaxf(t[i], most);
    }
    const float mean = valid < curves->fewest ? NAN : sum * ge_reciprocal(valid);
    const float pale = (1 - most + least) * (1 - most + least);
    const float gain =
        curves->saturation * (1 + curves->vibrance * pale * pale * (1 - mean * mean));
    *first = ge_tone_in_range(mean + (t[0] - mean) * gain, curves);
    *second = ge_tone_in_range(mean + (t[1] - mean) * gain, curves + 1);
    *third = ge_tone_in_range(mean + (t[2] - mean) * gain, curves + 2);
}

#endif
