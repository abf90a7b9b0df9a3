/* Stretch on CUDA. */
#include "kernels/backend/pointwise.cuh"

extern "C" {
#include "kernels/stretch/stretch.h"
}

static __global__ void stretch_samples(ge_stretch stretch, ge_image in, ge_image out)
{
    ge_pointwise(in, out, [&](int band) {
        const ge_stretch_band range = stretch.bands[band];
        const ge_stretch_line line = ge_stretch_line_of(&stretch, band);
        return [range, line, power = stretch.power](float value) {
            float t = __saturatef((value / 2 - line.start) * line.slope + line.flat);
            if (power != 1)
                t = __saturatef(ge_exp2(ge_log2(t) * power));
            return isnan(value) ? value : t * range.span + range.lo;
        };
    });
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const dim3 block(64, 4);
    dim3 grid = ge_pointwise_grid(block, *out);
    return ge_launch(call->lane, call->err, stretch_samples, grid, block, 0, ge_stretch_of(call),
                     *in, *out);
}

const ge_stage_ops ge_stretch_cuda = {nullptr, ge_survey_gather, ge_survey_finish, cuda_run};
