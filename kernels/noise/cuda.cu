/* The noise survey on CUDA. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/noise/block.h"
#include "kernels/noise/fit.h"
}

namespace
{

constexpr int GATHERERS = 128, FITTERS = 256; /* threads in a block */

__global__ void __launch_bounds__(GATHERERS) gather_blocks(ge_noise_args args, ge_image in)
{
    const ge_rect cells = args.cells.rect;
    const int at = ge_column();
    if (at < cells.w * cells.h)
        ge_noise_gather_cell(&args, &in, int(blockIdx.y), cells.x + at % cells.w,
                             cells.y + at / cells.w);
}

__global__ void __launch_bounds__(FITTERS) fit_noise(ge_noise_args args, ge_noise *table)
{
    ge_noise_fit(&args, int(blockIdx.x), table);
}

} // namespace

int ge_noise_gather_cuda(const ge_call *call, int which, const ge_image *in, ge_rect /*tile*/,
                         const ge_image *part)
{
    if (ge_rect_empty(part->rect))
        return 0;
    const dim3 grid(GE_DIV_UP(part->rect.w * part->rect.h, GATHERERS), in->bands);
    return ge_launch(call->lane, call->err, gather_blocks, grid, GATHERERS, 0,
                     ge_noise_args_of(call, which, part), *in);
}

int ge_noise_finish_cuda(const ge_call *call, int which, const ge_image *summary, float *table)
{
    return ge_launch(call->lane, call->err, fit_noise, summary->bands / GE_NOISE_CHANNELS, FITTERS,
                     0, ge_noise_args_of(call, which, summary),
                     reinterpret_cast<ge_noise *>(table));
}
