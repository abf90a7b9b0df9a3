/* Tone on the CPU. */
#include "kernels/simd.h"
#include "kernels/tone/tone.h"

GE_ISA_DECLARE(void, ge_tone_rows,
               (const struct ge_tone *tone, const struct ge_image *in, const struct ge_image *out));

static inline vfloat through(vfloat x, const struct ge_tone_curve *curve)
{
    vfloat u = v_clamp((x - curve->black) * curve->scale, 0, 1);
    vfloat gain = (1 - GE_TONE_STRAIGHT) * curve->lift / (1 + (curve->lift - 1) * u);
    vfloat d = u * (gain + GE_TONE_STRAIGHT) - curve->pivot;
    vfloat bend = v_select(d < 0, v_all(curve->bend_below), v_all(curve->bend_above));
    return curve->pivot + curve->contrast * d / (1 + bend * d);
}

static void map_band(const float *in, float *out, int width, struct ge_tone_curve curve)
{
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat t = through(v_load_some(in + x, width - x, 0), &curve);
        v_store_some(out + x, v_clamp(t, 0, 1) * curve.span + curve.lo, width - x);
    }
}

static void map_color(const struct ge_tone *tone, const struct ge_image *in,
                      const struct ge_image *out, int y)
{
    const int width = out->rect.w;
    struct ge_tone_curve curve[3];
    const float *from[3];
    float *to[3];
    for (int i = 0; i < 3; i++) {
        int band = ge_color_band(tone->color, i);
        curve[i] = tone->curves[band];
        from[i] = ge_image_at(in, band, out->rect.x, y);
        to[i] = ge_image_at(out, band, out->rect.x, y);
    }
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat t[3], sum = {0}, valid = {0}, least = v_all(1), most = {0};
#pragma GCC unroll 3
        for (int i = 0; i < 3; i++) {
            t[i] = through(v_load_some(from[i] + x, width - x, 0), &curve[i]);
            sum += v_max(t[i], v_all(0));
            valid += v_select(v_valid(t[i]), v_all(1), v_all(0));
            least = v_min(t[i], least);
            most = v_max(t[i], most);
        }
        vfloat mean = v_select(valid < curve->fewest, v_all(NAN), sum / valid);
        vfloat pale = (1 - most + least) * (1 - most + least);
        vfloat gain = curve->saturation * (1 + curve->vibrance * pale * pale * (1 - mean * mean));
#pragma GCC unroll 3
        for (int i = 0; i < 3; i++)
            v_store_some(to[i] + x,
                         v_clamp(mean + (t[i] - mean) * gain, 0, 1) * curve[i].span + curve[i].lo,
                         width - x);
    }
}

void GE_ISA(ge_tone_rows)(const struct ge_tone *tone, const struct ge_image *in,
                          const struct ge_image *out)
{
    struct ge_rect rect = out->rect;
    if (tone->color.count == 3) {
        for (int y = rect.y; y < rect.y + rect.h; y++)
            map_color(tone, in, out, y);
        return;
    }
    for (int band = 0; band < out->bands; band++)
        for (int y = rect.y; y < rect.y + rect.h; y++)
            map_band(ge_image_at(in, band, rect.x, y), ge_image_at(out, band, rect.x, y), rect.w,
                     tone->curves[band]);
}
