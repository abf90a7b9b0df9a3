/* Step 1. A thread sums a column of a row of cells, and then the block sums across the cells. */
#include "kernels/wallis/cuda.cuh"

constexpr int FEW_ROWS = 3;

namespace
{

struct column {
    double count = 0, sum = 0, squares = 0;

    template <int ROWS> __device__ void add(const float (&values)[ROWS], const ge_wallis_band &band)
    {
        float least = NAN, valid = 0, excess = 0, excess_squared = 0;
#pragma unroll
        for (float value : values)
            least = fminf(least, value);
#pragma unroll
        for (float value : values) {
            const float above = (value - least) * band.scale;
            if (!isnan(value))
                valid++, excess += above, excess_squared += above * above;
        }
        const double origin = unit_of(least, band), extra = fminf(excess, GE_WALLIS_LIMIT);
        const double total = origin * valid + extra;
        count += valid;
        sum += total;
        squares +=
            origin * (total + extra) + fminf(excess_squared, GE_WALLIS_LIMIT * GE_WALLIS_LIMIT);
    }

    __device__ void store(double *to, int plane) const
    {
        to[GE_COUNTS * plane] = count;
        to[GE_SUMS * plane] = sum;
        to[GE_SQUARES * plane] = squares;
    }
};

/* Rows of one column of the input, clipped to it, that are still to be added. */
template <bool JOINT> struct strand {
    const ge_image &in;
    const ge_wallis_band *bands;
    const float *from;
    int rows;

    __device__ strand(const ge_wallis &wallis, const ge_image &image, int signal, ge_rect area)
        : in(image), bands(wallis.bands + signal)
    {
        area = ge_rect_clip(area, in.rect);
        from = ge_image_at(&in, signal, area.x, area.y);
        rows = area.w ? area.h : 0;
    }

    template <int ROWS> __device__ void take(float (&values)[ROWS])
    {
        if (JOINT)
            load_intensity(values, bands, in, from, rows);
        else
            load_column(values, from, in.pitch, rows);
        from += ROWS * in.pitch;
        rows -= ROWS;
    }

    __device__ void add_to(column &moments, const ge_wallis_band &range)
    {
        float many[rows_at_once(JOINT)], few[FEW_ROWS];
        while (rows > FEW_ROWS) {
            take(many);
            moments.add(many, range);
        }
        if (rows > 0) {
            take(few);
            moments.add(few, range);
        }
    }
};

} // namespace

template <bool JOINT>
static __global__ void __launch_bounds__(1024)
    sum_cells(ge_wallis wallis, ge_image in, ge_wallis_tables t, int block_cells, int row_blocks)
{
    const int grid = wallis.grid, rest = wallis.rest, signal = blockIdx.y;
    const int row = blockIdx.x / row_blocks, first = blockIdx.x % row_blocks * block_cells;
    const int cells = min(block_cells, wallis.columns - first);
    const int stride = grid | 1, plane = block_cells * stride; /* odd, to spread over the banks */
    double *columns = ge_shared<double>(); /* [kind down][moment][cell][column] */

    if ((int)threadIdx.x < cells * grid) {
        const int x = wallis.x + first * grid + threadIdx.x, y = wallis.y + row * grid;
        double *mine = columns + threadIdx.x / grid * stride + threadIdx.x % grid;
        strand<JOINT> head(wallis, in, signal, {x, y, 1, rest});
        strand<JOINT> tail(wallis, in, signal, {x, y + rest, 1, grid - rest});
        const ge_wallis_band range = JOINT ? ge_wallis_band{0, 1, 1, 0, 0} : wallis.bands[signal];
        column moments;
        float early[FEW_ROWS]; /* a short tail arrives with the head, not after it */
        tail.take(early);
        head.add_to(moments, range);
        if (rest)
            moments.store(mine + HEAD * GE_MOMENTS * plane, plane);
        moments.add(early, range);
        tail.add_to(moments, range);
        moments.store(mine, plane);
    }
    __syncthreads();

    for (int task = threadIdx.x; task < t.kinds_across * GE_MOMENTS * cells; task += blockDim.x) {
        const int which = task / cells, cell = task % cells;
        const double *from = columns + which * plane + cell * stride;
        double *to =
            t.at(signal, row, which / GE_MOMENTS, ALL, first + cell) + which % GE_MOMENTS * t.pitch;
        double sum = 0;
#pragma unroll 4
        for (int x = 0; x < rest; x++)
            sum += from[x];
        if (rest)
            to[HEAD * GE_MOMENTS * t.pitch] = sum;
#pragma unroll 4
        for (int x = rest; x < grid; x++)
            sum += from[x];
        *to = sum;
    }
}

int ge_wallis_cells(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                    const ge_wallis_tables &t, int signals)
{
    const int row_blocks = GE_DIV_UP(wallis.columns, GE_MAX(THREADS / wallis.grid, 1));
    const int block_cells = GE_DIV_UP(wallis.columns, row_blocks);
    const size_t shared =
        sizeof(double) * t.kinds_across * GE_MOMENTS * block_cells * (wallis.grid | 1);
    return ge_launch(call->lane, call->err, wallis.joint ? sum_cells<true> : sum_cells<false>,
                     dim3(row_blocks * wallis.rows, signals),
                     GE_ROUND_UP(block_cells * wallis.grid, 32), shared, wallis, in, t, block_cells,
                     row_blocks);
}
