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

/* A thread loads this many rows of its column before it uses the first, to hide the wait. */
static __host__ __device__ constexpr int rows_at_once(bool joint)
{
    return joint ? 8 : 16;
}

template <int ROWS>
static __device__ void load_column(float (&samples)[ROWS], const float *from, int pitch, int rows)
{
#pragma unroll
    for (int row = 0; row < ROWS; row++, from += pitch)
        samples[row] = row < rows ? *from : NAN;
}

/* The mean u of each pixel's valid bands. */
template <int ROWS>
static __device__ void load_intensity(float (&means)[ROWS], const ge_wallis_band *bands,
                                      const ge_image &in, const float *from, int rows)
{
    float sums[ROWS] = {}, counts[ROWS] = {};
    for (int band = 0; band < in.bands; band++, from += in.plane) {
        float samples[ROWS];
        load_column(samples, from, in.pitch, rows);
        const ge_wallis_band range = bands[band];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (!isnan(samples[row]))
                sums[row] += unit_of(samples[row], range), counts[row]++;
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        means[row] = __fdividef(sums[row], counts[row]);
}

int ge_wallis_cells(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                    const ge_wallis_tables &t, int signals);
int ge_wallis_nodes(const ge_call *call, const ge_wallis &wallis, const ge_wallis_tables &t,
                    int signals);

#endif
