/* Blocks of threads as the teams that redo the cells around outliers. Only the device knows whether
 * there are any, so this is one launch, which usually ends at once. */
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
    redo_cells(ge_boost_job job, int size, double *planes, volatile ge_heartbeat *heartbeat)
{
    if (job.notes->outlier != job.serial)
        return;
    __shared__ double re[GE_BOOST_MOST_SIZE], im[GE_BOOST_MOST_SIZE];
    ge_redo redo = {};
    redo.view = job.view;
    redo.in = job.in;
    redo.out = job.out;
    redo.strip = {size, re, im, job.view.cosine};
    redo.plane = planes + size_t(blockIdx.x) * 2 * size * size;
    Watch watch = {heartbeat, &job.notes->last_poll};
    for (int64_t i = blockIdx.x; ge_redo_seek(&redo, i); i += gridDim.x)
        if (!ge_redo_cell(&redo, &watch))
            return;
}

} // namespace

GE_DEVICE_INLINE double redo_max(double value)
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

int ge_boost_redo(const ge_call *call, const ge_boost_job &job)
{
    const size_t fit = call->scratch_size / ge_boost_redo_bytes(job.view.radius);
    const int teams = int(GE_MIN(fit, size_t(call->lane->device->multiprocessors)));
    return ge_launch(call->lane, call->err, redo_cells, teams, THREADS, 0, job,
                     ge_boost_redo_size(job.view.radius), reinterpret_cast<double *>(call->scratch),
                     call->lane->heartbeat);
}
