/* A block of threads for each square. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/survey/extremes.h"
}

constexpr int SQUARE_THREADS = 256, QUADS = GE_SQUARE_SIDE / 4;

template <typename T> static __global__ void find_extremes(ge_extremes call)
{
    const T *samples = static_cast<const T *>(call.samples) + blockIdx.z * call.stride;
    const float nodata = call.nodata[blockIdx.z];
    const int x = blockIdx.x * GE_SQUARE_SIDE + threadIdx.x % QUADS * 4;
    const int top = blockIdx.y * GE_SQUARE_SIDE;
    const int bottom = x < call.width ? min(top + GE_SQUARE_SIDE, call.height) : 0;
    ge_bounds valid = ge_no_bounds();
    bool has_invalid = false;
#pragma unroll 8
    for (int y = top + threadIdx.x / QUADS; y < bottom; y += SQUARE_THREADS / QUADS) {
        const ge_quad<T> quad = *reinterpret_cast<const ge_quad<T> *>(samples + y * call.pitch + x);
        for (int i = 0; i < 4 && x + i < call.width; i++) {
            const float value = quad.at[i];
            if (isfinite(value) && value != nodata)
                valid = ge_bounds_join(valid, {value, value});
            else
                has_invalid = true;
        }
    }
    for (int by = 16; by; by /= 2)
        valid = ge_bounds_join(valid, {__shfl_xor_sync(GE_WARP_ALL, valid.least, by),
                                       __shfl_xor_sync(GE_WARP_ALL, valid.most, by)});
    __shared__ ge_bounds of_warp[SQUARE_THREADS / 32];
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = valid;
    has_invalid = __syncthreads_or(has_invalid);
    if (threadIdx.x)
        return;
    for (const ge_bounds &more : of_warp)
        valid = ge_bounds_join(valid, more);
    call.squares[(size_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = {
        {valid.least + 0.0F, valid.most + 0.0F}, has_invalid};
}

int ge_extremes_cuda(struct ge_lane *lane, const struct ge_extremes *extremes, struct ge_error *err)
{
    static void (*const by_type[])(ge_extremes) = {find_extremes<uint8_t>, find_extremes<uint16_t>,
                                                   find_extremes<int16_t>, find_extremes<float>};
    const dim3 grid(GE_DIV_UP(extremes->width, GE_SQUARE_SIDE),
                    GE_DIV_UP(extremes->height, GE_SQUARE_SIDE), extremes->planes);
    return ge_launch(lane, err, by_type[extremes->type], grid, SQUARE_THREADS, 0, *extremes);
}
