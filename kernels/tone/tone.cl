/* Tone on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/tone/fit.h"
#include "kernels/tone/map.h"

GE_DECLARE_STRUCT_PARAM(ge_tone)

kernel GE_GROUP(32, 1) void fit_curves(GE_STRUCT_PARAM(ge_tone, tone), GE_POINTER_PARAM(curves),
                                       GE_POINTER_PARAM(bands), GE_POINTER_PARAM(stats))
{
    struct ge_tone tone = GE_STRUCT(ge_tone, tone);
    tone.curves = GE_POINTER(curves), tone.bands = GE_POINTER(bands),
    tone.stats = GE_POINTER(stats);
    if (ge_column() < tone.groups)
        ge_tone_fit(&tone, ge_column());
}

kernel GE_GROUP(64, 4) void map_bands(GE_POINTER_PARAM(curves), GE_IMAGE_PARAM(in),
                                      GE_IMAGE_PARAM(out))
{
    const struct ge_image in = GE_IMAGE(in), out = GE_IMAGE(out);
    const global struct ge_tone_curve *curves = GE_POINTER(curves);
    const struct ge_tone_curve curve = curves[ge_layer()];
    GE_POINTWISE(in, out, value, ge_tone_sample(value, &curve));
}

kernel GE_GROUP(64, 4) void map_color(struct ge_color color, GE_POINTER_PARAM(curves),
                                      GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(out))
{
    const struct ge_image in = GE_IMAGE(in), out = GE_IMAGE(out);
    const int x = out.rect.x + 4 * ge_column(), y = out.rect.y + ge_row();
    if (!ge_rect_has(out.rect, x, y))
        return;
    float samples[3][4];
    GE_UNROLLED(i, 3) {
        const float4 quad = *ge_quad_at(&in, ge_color_band(color, i), x, y);
        samples[i][0] = quad.s0, samples[i][1] = quad.s1, samples[i][2] = quad.s2,
        samples[i][3] = quad.s3;
    }
    const struct ge_tone tone = {.curves = GE_POINTER(curves), .color = color};
    struct ge_tone_curve curves[3];
    ge_tone_color_curves(&tone, curves);
    GE_UNROLLED(at, 4)
        ge_tone_pixel(samples[0] + at, samples[1] + at, samples[2] + at, curves);
    GE_UNROLLED(i, 3)
        *ge_quad_at(&out, ge_color_band(color, i), x, y) =
            (float4)(samples[i][0], samples[i][1], samples[i][2], samples[i][3]);
}
