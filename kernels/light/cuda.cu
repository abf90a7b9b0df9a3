/* The light of a colour on the GPU. */
#include "kernels/light/light.cuh"

namespace
{

struct quad_blend {
    quad mean, most;
};

__device__ __forceinline__ quad_blend blend_at(const ge_light_color &color, const ge_image &in,
                                               int x, int y)
{
    quad_blend all = {};
    quad valid = {};
#pragma unroll 4
    for (int index = 0; index < color.bands.count; index++) {
        const int band = ge_color_band(color.bands, index);
        quad q = load_quad(in, band, x, y);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float u = to_light(q.at[i], color.unit[band]);
            all.mean.at[i] += fmaxf(u, 0);
            all.most.at[i] = fmaxf(u, all.most.at[i]);
            valid.at[i] += is_valid(u) ? 1.0F : 0.0F;
        }
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        all.mean.at[i] = __fdividef(all.mean.at[i], valid.at[i]);
    return all;
}

__global__ void light_mix(ge_light_color color, ge_image in, ge_image mean)
{
    int x = mean.rect.x + 4 * ge_column();
    for (int y = mean.rect.y + ge_first_row(); ge_rect_has(mean.rect, x, y); y += ge_row_step())
        *ge_quad_at(mean, 0, x, y) = blend_at(color, in, x, y).mean;
}

__global__ void light_relight(ge_light_color color, ge_image in, ge_image enhanced, ge_image out)
{
    int x = out.rect.x + 4 * ge_column();
    for (int y = out.rect.y + ge_first_row(); ge_rect_has(out.rect, x, y); y += ge_row_step()) {
        quad gain = load_quad(enhanced, 0, x, y);
        quad_blend all = blend_at(color, in, x, y);
#pragma unroll
        for (int i = 0; i < 4; i++)
            gain.at[i] =
                fminf(__fdividef(gain.at[i], all.mean.at[i]), __fdividef(256, all.most.at[i]));
        for (int index = 0; index < color.bands.count; index++) {
            const int band = ge_color_band(color.bands, index);
            ge_light_unit unit = color.unit[band];
            quad q = load_quad(in, band, x, y);
#pragma unroll
            for (int i = 0; i < 4; i++)
                q.at[i] = from_light(to_light(q.at[i], unit) * gain.at[i], unit);
            *ge_quad_at(out, band, x, y) = q;
        }
    }
}

template <typename Kernel, typename... Images>
int launch_over(ge_rect rect, Kernel kernel, const ge_call *call, const ge_image *in,
                Images... images)
{
    dim3 block(32, 8);
    return ge_launch(call->lane, call->err, kernel, ge_grid(block, GE_DIV_UP(rect.w, 4), rect.h, 1),
                     block, 0, ge_light_color_of(call), *in, images...);
}

} // namespace

int ge_light_mix_cuda(const ge_call *call, const ge_image *in, const ge_image *mean)
{
    return launch_over(mean->rect, light_mix, call, in, *mean);
}

int ge_light_relight_cuda(const ge_call *call, const ge_image *in, const ge_image *enhanced,
                          const ge_image *out)
{
    return launch_over(out->rect, light_relight, call, in, *enhanced, *out);
}
