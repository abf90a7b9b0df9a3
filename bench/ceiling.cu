/* The kernel that measures a GPU's rate of exponentials, which is NLM's ceiling. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "bench/timing.h"
}

constexpr int THREADS = 256, CHAINS = 8, STEPS = 1024;

/* x = 2^-x settles near 0.64, so the store never happens, but the compiler cannot know that. */
static __global__ void exponentials(float *sink)
{
    float x[CHAINS], sum = 0;
    for (int i = 0; i < CHAINS; i++)
        x[i] = threadIdx.x + i;
#pragma unroll 8
    for (int step = 0; step < STEPS; step++)
        for (float &value : x)
            value = ge_exp2(-value);
    for (float value : x)
        sum += value;
    if (sum < 0)
        *sink = sum;
}

int ge_bench_exponentials(struct ge_lane *lane, float *sink, double *count, struct ge_error *err)
{
    const int blocks = 16 * lane->device->multiprocessors;
    *count = (double)blocks * THREADS * CHAINS * STEPS;
    return ge_launch(lane, err, exponentials, blocks, THREADS, 0, sink);
}
