/* Step 2. A window of few cells is added up directly, and a larger one from scans. */
#include "kernels/wallis/cuda.cuh"

static __device__ void store_node(const ge_wallis &wallis, const ge_wallis_tables &t, int signal,
                                  int row, int i, const double *moments)
{
    ge_wallis_node node = ge_wallis_node_of(&wallis, wallis.bands + signal, moments[GE_COUNTS],
                                            moments[GE_SUMS], moments[GE_SQUARES]);
    node_row(wallis, t, signal, row)[i] = make_float2(node.gain, node.offset);
}

template <int WHOLE> static __global__ void nodes_from_cells(ge_wallis wallis, ge_wallis_tables t)
{
    const int i = ge_column(), signal = blockIdx.z;
    if (i >= wallis.nodes.w)
        return;
    for (int row = ge_first_row(); row < wallis.nodes.h; row += ge_row_step()) {
        double moments[GE_MOMENTS] = {};
#pragma unroll
        for (int y = 0; y <= WHOLE; y++) {
#pragma unroll
            for (int x = 0; x <= WHOLE; x++) {
                const double *cell =
                    ge_wallis_cell(&t, signal, row + y, y == WHOLE, x == WHOLE, i + x);
                for (int moment = 0; moment < GE_MOMENTS; moment++)
                    if (wallis.rest || (x < WHOLE && y < WHOLE))
                        moments[moment] += cell[moment * t.pitch];
            }
        }
        store_node(wallis, t, signal, row, i, moments);
    }
}

/* Within each run of rows, GE_ALL becomes the suffix from that row
 * on, and GE_HEAD the prefix up to that row's head. */
static __global__ void scan_down(ge_wallis wallis, ge_wallis_tables t)
{
    constexpr int AHEAD = 8;
    const int which = ge_column(), signal = blockIdx.z;
    if (which >= t.kinds_across * GE_MOMENTS * t.pitch || which % t.pitch >= wallis.columns)
        return;
    const int64_t step = ge_wallis_row_size(&t);
    for (int run = ge_first_row(); run * wallis.whole < t.rows; run += ge_row_step()) {
        const int first = run * wallis.whole, rows = min(wallis.whole, t.rows - first);
        double *all = ge_wallis_cell(&t, signal, first, GE_ALL, GE_ALL, which);
        double *heads = ge_wallis_cell(&t, signal, first, GE_HEAD, GE_ALL, which);
        double sum = 0, cell[AHEAD], head[AHEAD];
        for (int y = 0; run > 0 && y < rows; y += AHEAD) {
#pragma unroll
            for (int k = 0; k < AHEAD; k++) {
                cell[k] = y + k < rows ? all[(y + k) * step] : 0;
                head[k] = y + k < rows && wallis.rest ? heads[(y + k) * step] : 0;
            }
#pragma unroll
            for (int k = 0; k < AHEAD; sum += cell[k++])
                if (y + k < rows)
                    heads[(y + k) * step] = sum + head[k];
        }
        sum = 0;
        for (int y = rows - 1; first < wallis.nodes.h && y >= 0; y -= AHEAD) {
#pragma unroll
            for (int k = 0; k < AHEAD; k++)
                cell[k] = y - k >= 0 ? all[(y - k) * step] : 0;
#pragma unroll
            for (int k = 0; k < AHEAD; k++)
                if (y - k >= 0)
                    all[(y - k) * step] = sum += cell[k];
        }
    }
}

/* A column of cells, summed down the windows of a row of nodes. */
static __device__ double summed_down(const ge_wallis &wallis, const ge_wallis_tables &t, int signal,
                                     int row, int across, int moment, int column)
{
    if (column >= wallis.columns)
        return 0;
    return ge_wallis_cell(&t, signal, row, GE_ALL, across, column)[moment * t.pitch] +
           ge_wallis_cell(&t, signal, row + wallis.whole, GE_HEAD, across,
                          column)[moment * t.pitch];
}

/* Running sums in place, backwards if `step` is negative. */
static __device__ void scan_run(double *values, int count, int step)
{
    constexpr int AHEAD = 8;
    double sum = 0, ahead[AHEAD];
    for (int i = 0; i < count; i += AHEAD) {
#pragma unroll
        for (int k = 0; k < AHEAD; k++)
            ahead[k] = i + k < count ? values[(i + k) * step] : 0;
#pragma unroll
        for (int k = 0; k < AHEAD; k++)
            if (i + k < count)
                values[(i + k) * step] = sum += ahead[k];
    }
}

/* The same across, in shared memory. A block makes `runs` runs of one row of nodes. */
static __global__ void nodes_from_runs(ge_wallis wallis, ge_wallis_tables t, int runs,
                                       int row_blocks)
{
    const int whole = wallis.whole, signal = blockIdx.y;
    const int row = blockIdx.x / row_blocks, first = blockIdx.x % row_blocks * runs * whole;
    const int stride = whole | 1, plane = runs * stride;
    double *suffixes = ge_shared<double>(), *prefixes = suffixes + GE_MOMENTS * plane;

    /* A node's prefix ends one cell before its head, and is empty at the start of a run. */
    for (int k = threadIdx.x; k < runs * whole; k += blockDim.x) {
        const int i = first + k, at = k / whole * stride + k % whole;
        for (int m = 0; m < GE_MOMENTS; m++) {
            suffixes[m * plane + at] = summed_down(wallis, t, signal, row, GE_ALL, m, i);
            prefixes[m * plane + at] =
                k % whole ? summed_down(wallis, t, signal, row, GE_ALL, m, i + whole - 1) : 0;
        }
    }
    __syncthreads();
    for (int work = threadIdx.x; work < 2 * GE_MOMENTS * runs; work += blockDim.x) {
        const bool backwards = work < GE_MOMENTS * runs;
        scan_run(suffixes + work * stride + (backwards ? whole - 1 : 0), whole, backwards ? -1 : 1);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < min(runs * whole, wallis.nodes.w - first); k += blockDim.x) {
        const int i = first + k, at = k / whole * stride + k % whole;
        double moments[GE_MOMENTS];
        for (int m = 0; m < GE_MOMENTS; m++)
            moments[m] =
                suffixes[m * plane + at] + prefixes[m * plane + at] +
                (wallis.rest ? summed_down(wallis, t, signal, row, GE_HEAD, m, i + whole) : 0);
        store_node(wallis, t, signal, row, i, moments);
    }
}

int ge_wallis_nodes(const ge_call *call, const ge_wallis &wallis, const ge_wallis_tables &t,
                    int signals)
{
    static void (*const by_cells[GE_FEW_CELLS])(ge_wallis, ge_wallis_tables) = {
        nodes_from_cells<1>, nodes_from_cells<2>, nodes_from_cells<3>, nodes_from_cells<4>};
    const int whole = wallis.whole;
    if (whole <= GE_FEW_CELLS) {
        const dim3 block(32, 8);
        return ge_launch(call->lane, call->err, by_cells[whole - 1],
                         ge_grid(block, wallis.nodes.w, wallis.nodes.h, signals), block, 0, wallis,
                         t);
    }
    const dim3 block(128);
    const dim3 grid =
        ge_grid(block, t.kinds_across * GE_MOMENTS * t.pitch, GE_DIV_UP(t.rows, whole), signals);
    int status = ge_launch(call->lane, call->err, scan_down, grid, block, 0, wallis, t);
    if (status)
        return status;
    const int row_runs = GE_DIV_UP(wallis.nodes.w, whole);
    const int row_blocks = GE_DIV_UP(row_runs, GE_MAX(2 * THREADS / whole, 1));
    const int runs = GE_DIV_UP(row_runs, row_blocks);
    return ge_launch(
        call->lane, call->err, nodes_from_runs, dim3(row_blocks * wallis.nodes.h, signals),
        GE_MIN(GE_ROUND_UP(runs * whole, 32), THREADS),
        sizeof(double) * 2 * GE_MOMENTS * runs * (whole | 1), wallis, t, runs, row_blocks);
}
