/* Running sums over the threads of a warp or of a one-dimensional block. */
#ifndef GE_KERNELS_SCAN_CUH
#define GE_KERNELS_SCAN_CUH

#include "kernels/backend/cuda.cuh"

/* The sum of `value` over this lane and up to `reach` lanes before it. A lane's reach must be 0,
 * or one more than its neighbour's. */
static __device__ __forceinline__ unsigned ge_warp_sum_through(unsigned value, unsigned reach)
{
#pragma unroll
    for (unsigned by = 1; by < 32; by *= 2) {
        const unsigned below = __shfl_up_sync(GE_WARP_ALL, value, by);
        value += reach >= by ? below : 0;
    }
    return value;
}

/* The sum of `value` over the threads before this one, and over all. `sums` has a word a warp. */
static __device__ __forceinline__ unsigned ge_sum_before(unsigned value, unsigned *sums,
                                                         unsigned &total)
{
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const unsigned in_warp = ge_warp_sum_through(value, lane);
    if (lane == 31)
        sums[warp] = in_warp;
    __syncthreads();
    const unsigned warps = ge_warp_sum_through(lane < blockDim.x / 32 ? sums[lane] : 0, lane);
    __syncthreads();
    total = __shfl_sync(GE_WARP_ALL, warps, 31);
    return __shfl_sync(GE_WARP_ALL, warps, warp) - __shfl_sync(GE_WARP_ALL, in_warp, 31) + in_warp -
           value;
}

#endif
