/* A band's totals on CUDA. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/user/statistics/statistics.h"
#include "kernels/user/statistics/totals.h"
}

/* Into the first. */
static __device__ void merge_tallies(ge_tally *tally)
{
    for (unsigned half = GE_TALLY_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            ge_tally_merge(&tally[threadIdx.x], &tally[threadIdx.x + half]);
    }
}

/* One block a cell. */
static __global__ void __launch_bounds__(GE_TALLY_THREADS) tally_cells(ge_image in, ge_image part)
{
    __shared__ ge_tally tally[GE_TALLY_THREADS];
    const int i = part.rect.x + blockIdx.x, j = part.rect.y + blockIdx.y;
    ge_tally_samples(&tally[threadIdx.x], &in, blockIdx.z, i, j, threadIdx.x, GE_TALLY_THREADS);
    merge_tallies(tally);
    if (threadIdx.x == 0)
        ge_tally_store_cell(tally, &part, blockIdx.z, i, j);
}

/* One block a band. */
static __global__ void __launch_bounds__(GE_TALLY_THREADS)
    total_cells(ge_image summary, float *table)
{
    __shared__ ge_tally tally[GE_TALLY_THREADS];
    ge_tally_cells(&tally[threadIdx.x], &summary, blockIdx.x, threadIdx.x, GE_TALLY_THREADS);
    merge_tallies(tally);
    if (threadIdx.x == 0)
        ge_tally_store_table(tally, table + blockIdx.x * GE_TOTAL_FLOATS);
}

int ge_user_tally_cuda(ge_lane *lane, const ge_image *in, const ge_image *part, ge_error *err)
{
    return ge_launch(lane, err, tally_cells, dim3(part->rect.w, part->rect.h, in->bands),
                     GE_TALLY_THREADS, 0, *in, *part);
}

int ge_user_totals_cuda(ge_lane *lane, const ge_image *summary, float *table, ge_error *err)
{
    return ge_launch(lane, err, total_cells, summary->bands / GE_TALLY_CHANNELS, GE_TALLY_THREADS,
                     0, *summary, table);
}
