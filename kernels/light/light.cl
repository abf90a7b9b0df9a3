/* The light of a colour on OpenCL. */
#include "kernels/opencl/prelude.clh"

#include "kernels/light/light.clh"

struct blend {
    float4 mean, most;
};

GE_INLINE struct blend blend_at(struct ge_color color, const struct ge_light_image *in, int x,
                                int y)
{
    float4 sum = 0, most = 0, valid = 0;
#pragma unroll 3
    for (int index = 0; index < color.count; index++) {
        const int band = ge_color_band(color, index);
        const float4 u = to_light(*ge_quad_at(&in->image, band, x, y), in->unit[band]);
        sum += fmax(u, 0.0F);
        most = fmax(u, most);
        valid += count_valid(u);
    }
    const struct blend all = {sum * EACH_OF_QUAD(ge_reciprocal, valid), most};
    return all;
}

kernel GE_GROUP(32, 8) void light_mix(struct ge_color color, LIGHT_PARAM(in), GE_IMAGE_PARAM(mean))
{
    const struct ge_light_image in = LIGHT(in);
    const struct ge_image mean = GE_IMAGE(mean);
    const int x = mean.rect.x + 4 * ge_column(), y = mean.rect.y + ge_row();
    if (ge_rect_has(mean.rect, x, y))
        *ge_quad_at(&mean, 0, x, y) = blend_at(color, &in, x, y).mean;
}

kernel GE_GROUP(32, 8) void light_relight(struct ge_color color, LIGHT_PARAM(in),
                                          GE_IMAGE_PARAM(enhanced), GE_IMAGE_PARAM(out))
{
    const struct ge_light_image in = LIGHT(in);
    const struct ge_image enhanced = GE_IMAGE(enhanced), out = GE_IMAGE(out);
    const int x = out.rect.x + 4 * ge_column(), y = out.rect.y + ge_row();
    if (!ge_rect_has(out.rect, x, y))
        return;
    const float4 wanted = *ge_quad_at(&enhanced, 0, x, y);
    const struct blend all = blend_at(color, &in, x, y);
    const float4 gain = fmin(wanted * EACH_OF_QUAD(ge_reciprocal, all.mean),
                             256 * EACH_OF_QUAD(ge_reciprocal, all.most));
    for (int index = 0; index < color.count; index++) {
        const int band = ge_color_band(color, index);
        const struct ge_light_unit unit = in.unit[band];
        const float4 u = to_light(*ge_quad_at(&in.image, band, x, y), unit);
        *ge_quad_at(&out, band, x, y) = from_light(u * gain, unit);
    }
}
