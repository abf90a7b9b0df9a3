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

static size_t cuda_scratch(const ge_step *, ge_phase phase, int, int width, int height, int bands)
{
    return phase == GE_FINISH ? ge_percentiles_scratch(GE_CUDA, width, height, bands) : 0;
}

static int cuda_finish(const ge_call *call, int, const ge_image *summary, float *table)
{
    const ge_percentiles job = ge_stretch_percentiles(call, summary, table);
    return ge_percentiles_cuda(call->lane, &job, call->err);
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const dim3 block(64, 4);
    dim3 grid = ge_pointwise_grid(block, *out);
    return ge_launch(call->lane, call->err, stretch_samples, grid, block, 0, ge_stretch_of(call),
                     *in, *out);
}

const ge_stage_ops ge_stretch_cuda = {cuda_scratch, ge_survey_gather, cuda_finish, cuda_run};
