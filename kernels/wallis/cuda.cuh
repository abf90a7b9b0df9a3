/* What the three steps of tables.h share on CUDA. */
#ifndef GE_KERNELS_WALLIS_CUDA_CUH
#define GE_KERNELS_WALLIS_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/wallis/tables.h"
}

constexpr int THREADS = 128;

static inline __device__ float2 *node_row(const ge_wallis &wallis, const ge_wallis_tables &t,
                                          int signal, int row)
{
    return reinterpret_cast<float2 *>(ge_wallis_node_row(&wallis, &t, signal, row));
}

/* Some number, too, for an invalid sample. */
static inline __device__ float unit_of(float sample, const ge_wallis_band &band)
{
    return fminf(fmaxf((sample - band.lo) * band.scale, -GE_WALLIS_LIMIT), GE_WALLIS_LIMIT);
}

/* A thread's samples, all loaded before the first is used so that it waits only once. */
template <int WIDTH, int HEIGHT> struct wallis_patch {
    using row = ge_vector<float, WIDTH>;
    row rows[HEIGHT];

    template <typename Visit> __device__ void each(Visit visit)
    {
#pragma unroll
        for (int y = 0; y < HEIGHT; y++)
#pragma unroll
            for (int x = 0; x < WIDTH; x++)
                visit(x, y, rows[y].at[x]);
    }

    /* Rows from `height` on are invalid. */
    __device__ void load(const float *from, int pitch, int height)
    {
#pragma unroll
        for (int y = 0; y < HEIGHT; y++, from += pitch) {
            for (float &sample : rows[y].at)
                sample = NAN;
            if (y < height)
                rows[y] = *reinterpret_cast<const row *>(from);
        }
    }

    /* The mean u of each pixel's valid bands. */
    __device__ void load_intensity(const ge_wallis &wallis, const ge_image &in, const float *from,
                                   int height)
    {
        float sums[HEIGHT][WIDTH] = {}, counts[HEIGHT][WIDTH] = {};
        for (int i = 0; i < wallis.color.count; i++) {
            const int band = ge_color_band(wallis.color, i);
            load(from + band * in.plane, in.pitch, height);
            const ge_wallis_band range = wallis.bands[band];
            each([&](int x, int y, float sample) {
                if (!isnan(sample))
                    sums[y][x] += unit_of(sample, range), counts[y][x]++;
            });
        }
        each([&](int x, int y, float &mean) { mean = sums[y][x] * ge_reciprocal(counts[y][x]); });
    }

    __device__ void store(float *to, int pitch, int height) const
    {
#pragma unroll
        for (int y = 0; y < HEIGHT; y++, to += pitch)
            if (y < height)
                *reinterpret_cast<row *>(to) = rows[y];
    }
};

int ge_wallis_cells(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                    const ge_wallis_tables &t, int signals);
int ge_wallis_nodes(const ge_call *call, const ge_wallis &wallis, const ge_wallis_tables &t,
                    int signals);

#endif
