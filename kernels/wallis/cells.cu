/* Step 1. A thread sums a few columns of a row of cells, and the block then sums across them. */
#include "kernels/wallis/cuda.cuh"

constexpr int WIDTH = 4; /* a thread's columns */
constexpr int MANY_ROWS = 8, FEW_ROWS = 3;
constexpr int MOST_THREADS = GE_ROUND_UP(1024 / WIDTH + 1, 32); /* for the widest cell */

namespace
{

struct column {
    double count = 0, sum = 0, squares = 0;

    template <int ROWS>
    __device__ void add(const wallis_patch<WIDTH, ROWS> &samples, int x, const ge_wallis_band &band)
    {
        float least = NAN, valid = 0, excess = 0, excess_squared = 0;
#pragma unroll
        for (const auto &row : samples.rows)
            least = fminf(least, row.at[x]);
#pragma unroll
        for (const auto &row : samples.rows) {
            const float above = (row.at[x] - least) * band.scale;
            if (!isnan(row.at[x]))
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

struct columns {
    column at[WIDTH];

    template <int ROWS>
    __device__ void add(const wallis_patch<WIDTH, ROWS> &samples, const ge_wallis_band &band)
    {
#pragma unroll
        for (int x = 0; x < WIDTH; x++)
            at[x].add(samples, x, band);
    }

    /* The first is `first` columns into the block's cells, and may be before them. Only `valid`
     * of them are not padding. */
    __device__ void store(double *to, int plane, int grid, int cells, int first, int valid) const
    {
        int cell = max(first, 0) / grid;
#pragma unroll
        for (int x = 0; x < WIDTH; x++) {
            cell += first + x == (cell + 1) * grid;
            if (first + x >= 0 && cell < cells)
                (x < valid ? at[x] : column()).store(to + first + x + (grid % 2 ? 0 : cell), plane);
        }
    }
};

/* Rows of a thread's columns, clipped to the input, that are still to be added. */
template <bool JOINT> struct column_reader {
    const ge_image &in;
    const ge_wallis &wallis;
    const float *from;
    int rows;

    __device__ column_reader(const ge_wallis &call, const ge_image &image, int signal, ge_rect area)
        : in(image), wallis(call)
    {
        area = ge_rect_clip(area, in.rect);
        from = ge_image_at(&in, signal, area.x, area.y);
        rows = area.w ? area.h : 0;
    }

    template <int ROWS> __device__ void take(wallis_patch<WIDTH, ROWS> &samples)
    {
        if (JOINT)
            samples.load_intensity(wallis, in, from, rows);
        else
            samples.load(from, in.pitch, rows);
        from += ROWS * in.pitch;
        rows -= ROWS;
    }

    template <int ROWS>
    __device__ void add_down_to(int left, columns &moments, const ge_wallis_band &range)
    {
        while (rows > left) {
            wallis_patch<WIDTH, ROWS> samples;
            take(samples);
            moments.add(samples, range);
        }
    }

    __device__ void add_to(columns &moments, const ge_wallis_band &range)
    {
        add_down_to<JOINT ? MANY_ROWS / 2 : MANY_ROWS>(FEW_ROWS, moments, range);
        add_down_to<FEW_ROWS>(0, moments, range);
    }
};

} // namespace

template <bool JOINT>
static __global__ void __launch_bounds__(MOST_THREADS)
    sum_cells(ge_wallis wallis, ge_image in, ge_wallis_tables t, int block_cells, int row_blocks)
{
    const int grid = wallis.grid, rest = wallis.rest, signal = blockIdx.y;
    const int row = blockIdx.x / row_blocks, first = blockIdx.x % row_blocks * block_cells;
    const int cells = min(block_cells, wallis.columns - first);
    const int stride = grid | 1, plane = block_cells * stride; /* odd, to spread over the banks */
    double *sums = ge_shared<double>(); /* [kind down][moment][cell][column] */

    const int left = wallis.x + first * grid, y = wallis.y + row * grid;
    const int x = (left & -WIDTH) + WIDTH * (int)threadIdx.x, valid = in.rect.x + in.rect.w - x;
    if (x < left + cells * grid) {
        const ge_wallis_band range = JOINT ? ge_wallis_band{0, 1, 1, 0, 0} : wallis.bands[signal];
        columns moments;
        if (!JOINT && rest && ge_rect_has(in.rect, x, y + rest))
            ge_prefetch(ge_image_at(&in, signal, x, y + rest)); /* the first row after the head */
#pragma unroll 1
        for (int kind = rest ? GE_HEAD : GE_ALL; kind >= GE_ALL; kind--) {
            const ge_rect area = {x, kind == GE_HEAD ? y : y + rest, 1,
                                  kind == GE_HEAD ? rest : grid - rest};
            column_reader<JOINT>(wallis, in, signal, area).add_to(moments, range);
            moments.store(sums + kind * GE_MOMENTS * plane, plane, grid, cells, x - left, valid);
        }
    }
    __syncthreads();

    for (int work = threadIdx.x; work < t.kinds_across * GE_MOMENTS * cells; work += blockDim.x) {
        const int which = work / cells, cell = work % cells;
        const double *from = sums + which * plane + cell * stride;
        double *to = ge_wallis_cell(&t, signal, row, which / GE_MOMENTS, GE_ALL, first + cell) +
                     which % GE_MOMENTS * t.pitch;
        double sum = 0;
#pragma unroll 4
        for (int x = 0; x < rest; x++)
            sum += from[x];
        if (rest)
            to[GE_HEAD * GE_MOMENTS * t.pitch] = sum;
#pragma unroll 4
        for (int x = rest; x < grid; x++)
            sum += from[x];
        *to = sum;
    }
}

int ge_wallis_cells(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                    const ge_wallis_tables &t, int signals)
{
    const int row_blocks =
        GE_DIV_UP(wallis.columns, GE_MAX(WIDTH * (THREADS - 1) / wallis.grid, 1));
    const int block_cells = GE_DIV_UP(wallis.columns, row_blocks);
    const size_t shared =
        sizeof(double) * t.kinds_across * GE_MOMENTS * block_cells * (wallis.grid | 1);
    return ge_launch(call->lane, call->err, wallis.joint ? sum_cells<true> : sum_cells<false>,
                     dim3(row_blocks * wallis.rows, signals),
                     GE_ROUND_UP(GE_DIV_UP(block_cells * wallis.grid + WIDTH - 1, WIDTH), 32),
                     shared, wallis, in, t, block_cells, row_blocks);
}
