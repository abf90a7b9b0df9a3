/* A survey's moments on CUDA. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/user/statistics/moments.h"
#include "kernels/user/statistics/statistics.h"
}

constexpr int THREADS = 1024;

/* One block a plane, merging in a fixed order so that the result repeats. */
static __global__ void __launch_bounds__(THREADS) survey_moments(ge_image summary, float *table)
{
    __shared__ ge_moments shared[THREADS];
    const ge_rect rect = summary.rect;
    ge_moments own = ge_no_moments();
    for (int i = threadIdx.x; i < rect.w * rect.h; i += THREADS)
        own = ge_moments_with(
            own, *ge_image_at(&summary, blockIdx.x, rect.x + i % rect.w, rect.y + i / rect.w));
    shared[threadIdx.x] = own;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            shared[threadIdx.x] = ge_moments_merge(shared[threadIdx.x], shared[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        ge_moments_store(shared[0], table + blockIdx.x * GE_SURVEY_FLOATS);
}

int ge_user_moments_cuda(ge_lane *lane, const ge_image *summary, float *table, ge_error *err)
{
    return ge_launch(lane, err, survey_moments, summary->bands, THREADS, 0, *summary, table);
}
