/* For kernels in which each sample's result depends on that sample alone. */
#ifndef GE_KERNELS_POINTWISE_CUH
#define GE_KERNELS_POINTWISE_CUH

#include "kernels/backend/cuda.cuh"

constexpr int GE_POINTWISE_ROWS = 2; /* a thread's, so that several loads are in flight */

static inline dim3 ge_pointwise_grid(dim3 block, const ge_image &out)
{
    return ge_grid(block, GE_DIV_UP(out.rect.w, 4), GE_DIV_UP(out.rect.h, GE_POINTWISE_ROWS),
                   out.bands);
}

/* `map_for(band)` gives the function of a sample. It is called once the loads are under way. */
template <typename MapFor>
static __device__ __forceinline__ void ge_pointwise(const ge_image &in, const ge_image &out,
                                                    MapFor map_for)
{
    constexpr int ROWS = GE_POINTWISE_ROWS;
    const int x = out.rect.x + 4 * ge_column(), band = blockIdx.z, bottom = out.rect.y + out.rect.h;
    if (x >= out.rect.x + out.rect.w)
        return;
    for (int y = out.rect.y + ROWS * ge_first_row(); y < bottom; y += ROWS * ge_row_step()) {
        ge_quad<float> quads[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            quads[row] = *ge_quad_at(in, band, x, min(y + row, bottom - 1));
        const auto map = map_for(band);
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            for (float &value : quads[row].at)
                value = map(value);
            if (y + row < bottom)
                *ge_quad_at(out, band, x, y + row) = quads[row];
        }
    }
}

#endif
