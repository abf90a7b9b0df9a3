/* Blocks of threads as the workgroups that redo the cells around outliers. Only the device knows
 * whether there are any, so this is one launch, which usually ends at once. */
#include "kernels/highboost/cuda.cuh"
#include "kernels/highboost/redo.h"

namespace
{

constexpr int THREADS = 512;

struct Watch {
    volatile ge_heartbeat *heartbeat;
    unsigned *last_poll;
};

__global__ void __launch_bounds__(THREADS)
    redo_cells(ge_boost_args args, int size, double *planes, volatile ge_heartbeat *heartbeat)
{
    if (args.flags->outlier != args.serial)
        return;
    __shared__ double re[GE_BOOST_MOST_SIZE], im[GE_BOOST_MOST_SIZE];
    ge_redo redo = {};
    redo.view = args.view;
    redo.in = args.in;
    redo.out = args.out;
    redo.strip = {size, re, im, args.view.cosine};
    redo.plane = planes + size_t(blockIdx.x) * 2 * size * size;
    Watch watch = {heartbeat, &args.flags->last_poll};
    for (int64_t i = blockIdx.x; ge_redo_seek(&redo, i); i += gridDim.x)
        if (!ge_redo_cell(&redo, &watch))
            return;
}

} // namespace

GE_DEVICE_INLINE double redo_max(const ge_redo * /*redo*/, double value)
{
    __shared__ double of_warps[THREADS / 32];
    for (int apart = 16; apart > 0; apart /= 2)
        value = fmax(value, __shfl_xor_sync(GE_WARP_ALL, value, apart));
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    for (const double other : of_warps)
        value = fmax(value, other);
    return value;
}

GE_DEVICE_INLINE bool redo_stops(void *watch)
{
    const Watch *own = static_cast<Watch *>(watch);
    return __syncthreads_or(threadIdx.x == 0 && ge_heartbeat_stops(own->heartbeat, own->last_poll));
}

int ge_boost_redo(const ge_call *call, const ge_boost_args &args)
{
    const size_t fit = call->scratch_size / ge_boost_redo_bytes(args.view.radius);
    const int workgroups = int(GE_MIN(fit, size_t(call->lane->device->multiprocessors)));
    return ge_launch(call->lane, call->err, redo_cells, workgroups, THREADS, 0, args,
                     ge_boost_redo_size(args.view.radius),
                     reinterpret_cast<double *>(call->scratch), call->lane->heartbeat);
}
