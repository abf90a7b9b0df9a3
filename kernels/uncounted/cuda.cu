/* Launches the kernels for uncounted pixels, with a thread for each item. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/uncounted/kernels.h"
}

template <ge_uncounted_kernel KERNEL>
static __global__ void each_item(ge_uncounted args, ge_rect items)
{
    const int column = ge_column();
    for (int row = ge_first_row(); column < items.w && row < items.h; row += ge_row_step())
        ge_uncounted_item(&args, KERNEL, blockIdx.z, items.x + column, items.y + row);
}

int ge_uncounted_cuda(const ge_call *call, const ge_uncounted *args, ge_uncounted_kernel which,
                      ge_rect items, int bands)
{
    static void (*const kernels[])(ge_uncounted, ge_rect) = {
        each_item<GE_UNCOUNTED_HIDE>,  each_item<GE_UNCOUNTED_SUM>,  each_item<GE_UNCOUNTED_BLUR>,
        each_item<GE_UNCOUNTED_FIT>,   each_item<GE_UNCOUNTED_FILL>, each_item<GE_UNCOUNTED_POOL>,
        each_item<GE_UNCOUNTED_FINISH>};
    const dim3 block(64, 4);
    return ge_launch(call->lane, call->err, kernels[which], ge_grid(block, items.w, items.h, bands),
                     block, 0, *args, items);
}
