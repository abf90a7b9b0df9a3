/* Tone on CUDA. */
#include "kernels/backend/pointwise.cuh"

extern "C" {
#include "kernels/tone/fit.h"
}

static __global__ void fit_curves(ge_tone tone)
{
    if (ge_column() < tone.groups)
        ge_tone_fit(&tone, ge_column());
}

/* Keeps NaN, which saturation alone would turn into 0. */
static __device__ float through(float x, const ge_tone_curve &curve)
{
    const float u = fmaf(x, 0, __saturatef((x - curve.black) * curve.scale));
    const float gain =
        (1 - GE_TONE_STRAIGHT) * curve.lift * ge_reciprocal(1 + (curve.lift - 1) * u);
    const float d = u * (gain + GE_TONE_STRAIGHT) - curve.pivot;
    const float bend = d < 0 ? curve.bend_below : curve.bend_above;
    return curve.pivot + curve.contrast * d * ge_reciprocal(1 + bend * d);
}

static __device__ float in_range(float t, const ge_tone_curve &curve)
{
    return isnan(t) ? t : __saturatef(t) * curve.span + curve.lo;
}

static __global__ void map_bands(ge_tone tone, ge_image in, ge_image out)
{
    ge_pointwise(in, out, [&](int band) {
        const ge_tone_curve curve = tone.curves[band];
        return [curve](float value) { return in_range(through(value, curve), curve); };
    });
}

static __device__ void map_pixel(ge_quad<float> quads[3], int at, const ge_tone_curve curves[3])
{
    float t[3], sum = 0, valid = 0, least = 1, most = 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        t[i] = through(quads[i].at[at], curves[i]);
        sum += fmaxf(t[i], 0);
        valid += isnan(t[i]) ? 0.0F : 1.0F;
        least = fminf(t[i], least);
        most = fmaxf(t[i], most);
    }
    const float mean = valid < curves->fewest ? NAN : sum * ge_reciprocal(valid);
    const float pale = (1 - most + least) * (1 - most + least);
    const float gain =
        curves->saturation * (1 + curves->vibrance * pale * pale * (1 - mean * mean));
#pragma unroll
    for (int i = 0; i < 3; i++)
        quads[i].at[at] = in_range(mean + (t[i] - mean) * gain, curves[i]);
}

static __global__ void map_color(ge_tone tone, ge_image in, ge_image out)
{
    const int x = out.rect.x + 4 * ge_column(), bottom = out.rect.y + out.rect.h;
    if (x >= out.rect.x + out.rect.w)
        return;
    for (int y = out.rect.y + ge_first_row(); y < bottom; y += ge_row_step()) {
        ge_quad<float> quads[3];
        ge_tone_curve curves[3];
#pragma unroll
        for (int i = 0; i < 3; i++)
            quads[i] = *ge_quad_at(in, ge_color_band(tone.color, i), x, y);
#pragma unroll
        for (int i = 0; i < 3; i++) { /* one copy of what they share saves registers */
            const ge_tone_curve &own = tone.curves[ge_color_band(tone.color, i)];
            curves[i] = *tone.curves;
            curves[i].black = own.black, curves[i].scale = own.scale;
            curves[i].lo = own.lo, curves[i].span = own.span;
        }
#pragma unroll
        for (int at = 0; at < 4; at++)
            map_pixel(quads, at, curves);
#pragma unroll
        for (int i = 0; i < 3; i++)
            *ge_quad_at(out, ge_color_band(tone.color, i), x, y) = quads[i];
    }
}

static int cuda_map(const ge_call *call, const ge_tone *tone, const ge_image *in,
                    const ge_image *out)
{
    int status =
        ge_launch(call->lane, call->err, fit_curves, GE_DIV_UP(tone->groups, 32), 32, 0, *tone);
    if (status)
        return status;
    const dim3 block(64, 4);
    const int quads = GE_DIV_UP(out->rect.w, 4);
    if (tone->color.count == 3)
        return ge_launch(call->lane, call->err, map_color, ge_grid(block, quads, out->rect.h, 1),
                         block, 0, *tone, *in, *out);
    const dim3 grid = ge_pointwise_grid(block, *out);
    return ge_launch(call->lane, call->err, map_bands, grid, block, 0, *tone, *in, *out);
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    return ge_tone_run(call, in, out, cuda_map);
}

const ge_stage_ops ge_tone_cuda = {ge_tone_scratch, ge_survey_gather, ge_survey_finish, cuda_run};
