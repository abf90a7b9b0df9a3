/* Three steps: sum the cells, make the nodes from them, and apply those. The input is read twice
 * and the output written once; at the default grid all else is a few percent of that. */
#ifndef GE_KERNELS_WALLIS_CUDA_CUH
#define GE_KERNELS_WALLIS_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/wallis/wallis.h"
}

constexpr int THREADS = 128;
constexpr int FEW_CELLS = 4; /* up to this many across a window, adding them all up is fastest */

/* A cell's moments come in up to four kinds: over all of it or its head, down and across. */
enum { ALL, HEAD };

struct ge_wallis_tables {
    double *cells; /* [signal][row][kind down][kind across][moment][column] */
    float2 *nodes; /* [signal][row][column] */
    int kinds_down, kinds_across;
    int pitch, rows;

    __host__ __device__ int64_t row_size() const
    {
        return (int64_t)kinds_down * kinds_across * GE_MOMENTS * pitch;
    }

    __device__ double *at(int signal, int row, int down, int across, int column) const
    {
        return cells + ((int64_t)signal * rows + row) * row_size() +
               (down * kinds_across + across) * GE_MOMENTS * pitch + column;
    }
};

static inline __device__ float2 *node_row(const ge_wallis &wallis, const ge_wallis_tables &t,
                                          int signal, int row)
{
    return t.nodes + ((int64_t)signal * wallis.nodes.h + row) * wallis.nodes.w;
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
