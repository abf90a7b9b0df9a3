/* Tone on CUDA. */
#include "kernels/backend/pointwise.cuh"

extern "C" {
#include "kernels/tone/fit.h"
#include "kernels/tone/map.h"
}

static __global__ void fit_curves(ge_tone tone)
{
    if (ge_column() < tone.groups)
        ge_tone_fit(&tone, ge_column());
}

static __global__ void map_bands(ge_tone tone, ge_image in, ge_image out)
{
    ge_pointwise(in, out, [&](int band) {
        const ge_tone_curve curve = tone.curves[band];
        return [curve](float value) { return ge_tone_sample(value, &curve); };
    });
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
        ge_tone_color_curves(&tone, curves);
#pragma unroll
        for (int at = 0; at < 4; at++)
            ge_tone_pixel(quads[0].at + at, quads[1].at + at, quads[2].at + at, curves);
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
