/* The light of a colour on the CPU. */
#include "kernels/light/vector.h"

struct vector_blend {
    vfloat mean, most;
};

static inline vfloat light_at(const struct ge_light_unit *unit, const struct ge_image *in, int band,
                              int x, int y, int count)
{
    return v_to_light(v_load_some(ge_image_at(in, band, x, y), count, NAN), unit[band]);
}

static inline struct vector_blend blend_at(struct ge_light_color color, const struct ge_image *in,
                                           int x, int y, int count)
{
    vfloat sum = {0}, valid = {0}, most = {0};
    for (int i = 0; i < color.bands.count; i++) {
        int band = ge_color_band(color.bands, i);
        vfloat u = light_at(color.unit, in, band, x, y, count);
        sum += v_or_zero(u);
        valid += v_count_valid(u);
        most = v_max(u, most);
    }
    return (struct vector_blend){sum / valid, most};
}

void GE_ISA(ge_light_mix)(struct ge_light_color color, const struct ge_image *in,
                          const struct ge_image *mean)
{
    struct ge_rect rect = mean->rect;
    for (int y = rect.y; y < rect.y + rect.h; y++)
        for (int x = rect.x, left = rect.w; left > 0; x += GE_LANES, left -= GE_LANES)
            v_store_some(ge_image_at(mean, 0, x, y), blend_at(color, in, x, y, left).mean, left);
}

void GE_ISA(ge_light_relight)(struct ge_light_color color, const struct ge_image *in,
                              const struct ge_image *enhanced, const struct ge_image *out)
{
    struct ge_rect rect = out->rect;
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        for (int x = rect.x, left = rect.w; left > 0; x += GE_LANES, left -= GE_LANES) {
            struct vector_blend blend = blend_at(color, in, x, y, left);
            vfloat target = v_load_some(ge_image_at(enhanced, 0, x, y), left, NAN);
            vfloat gain = v_min(target / blend.mean, 256.0F / blend.most);
            for (int i = 0; i < color.bands.count; i++) {
                int band = ge_color_band(color.bands, i);
                vfloat u = light_at(color.unit, in, band, x, y, left) * gain;
                v_store_some(ge_image_at(out, band, x, y), v_from_light(u, color.unit[band]), left);
            }
        }
    }
}
