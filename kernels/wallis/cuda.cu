/* Three steps: sum the cells, make the nodes from them, and apply those. The input is read twice
 * and the output written once; at the default grid all else is a few percent of that. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/wallis/wallis.h"
}

constexpr int THREADS = 128, FEW_ROWS = 3;
constexpr int FEW_CELLS = 4; /* up to this many across a window, adding them all up is fastest */

/* A cell's moments come in up to four kinds: over all of it or its head, down and across. */
enum { ALL, HEAD };

struct tables {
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

static tables lay_out(const ge_wallis &wallis)
{
    tables t = {};
    t.kinds_across = wallis.rest ? 2 : 1;
    t.kinds_down = wallis.rest || wallis.whole > FEW_CELLS ? 2 : 1; /* see scan_down() */
    t.pitch = GE_ROUND_UP(wallis.columns, 4);
    t.rows = wallis.rows;
    return t;
}

static size_t cell_bytes(const tables &t, int signals)
{
    return sizeof(double) * t.row_size() * t.rows * signals;
}

static size_t node_bytes(const ge_wallis &wallis, int signals)
{
    return sizeof(float2) * ge_rect_area(wallis.nodes) * signals;
}

static __device__ float2 *node_row(const ge_wallis &wallis, const tables &t, int signal, int row)
{
    return t.nodes + ((int64_t)signal * wallis.nodes.h + row) * wallis.nodes.w;
}

/* Some number, too, for an invalid sample. */
static __device__ float unit_of(float sample, const ge_wallis_band &band)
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

/* Step 1. A thread sums a column of a row of cells, and then the block sums across the cells. */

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

template <bool JOINT>
static __global__ void __launch_bounds__(1024)
    sum_cells(ge_wallis wallis, ge_image in, tables t, int block_cells, int row_blocks)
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

static int launch_cells(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                        const tables &t, int signals)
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

/* Step 2, for windows of few cells. */

static __device__ void store_node(const ge_wallis &wallis, const tables &t, int signal, int row,
                                  int i, const double *moments)
{
    ge_wallis_node node = ge_wallis_node_of(&wallis, wallis.bands + signal, moments[GE_COUNTS],
                                            moments[GE_SUMS], moments[GE_SQUARES]);
    node_row(wallis, t, signal, row)[i] = make_float2(node.gain, node.offset);
}

template <int WHOLE> static __global__ void nodes_from_cells(ge_wallis wallis, tables t)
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
                const double *cell = t.at(signal, row + y, y == WHOLE, x == WHOLE, i + x);
                for (int moment = 0; moment < GE_MOMENTS; moment++)
                    if (wallis.rest || (x < WHOLE && y < WHOLE))
                        moments[moment] += cell[moment * t.pitch];
            }
        }
        store_node(wallis, t, signal, row, i, moments);
    }
}

/* Step 2, for windows of many cells. Within each run of rows, ALL becomes the suffix from that row
 * on, and HEAD the prefix up to that row's head. */
static __global__ void scan_down(ge_wallis wallis, tables t)
{
    constexpr int AHEAD = 8;
    const int which = ge_column(), signal = blockIdx.z;
    if (which >= t.kinds_across * GE_MOMENTS * t.pitch || which % t.pitch >= wallis.columns)
        return;
    const int64_t step = t.row_size();
    for (int run = ge_first_row(); run * wallis.whole < t.rows; run += ge_row_step()) {
        const int first = run * wallis.whole, rows = min(wallis.whole, t.rows - first);
        double *all = t.at(signal, first, ALL, ALL, which);
        double *heads = t.at(signal, first, HEAD, ALL, which);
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
static __device__ double summed_down(const ge_wallis &wallis, const tables &t, int signal, int row,
                                     int across, int moment, int column)
{
    if (column >= wallis.columns)
        return 0;
    return t.at(signal, row, ALL, across, column)[moment * t.pitch] +
           t.at(signal, row + wallis.whole, HEAD, across, column)[moment * t.pitch];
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
static __global__ void nodes_from_runs(ge_wallis wallis, tables t, int runs, int row_blocks)
{
    const int whole = wallis.whole, signal = blockIdx.y;
    const int row = blockIdx.x / row_blocks, first = blockIdx.x % row_blocks * runs * whole;
    const int stride = whole | 1, plane = runs * stride;
    double *suffixes = ge_shared<double>(), *prefixes = suffixes + GE_MOMENTS * plane;

    /* A node's prefix ends one cell before its head, and is empty at the start of a run. */
    for (int k = threadIdx.x; k < runs * whole; k += blockDim.x) {
        const int i = first + k, at = k / whole * stride + k % whole;
        for (int m = 0; m < GE_MOMENTS; m++) {
            suffixes[m * plane + at] = summed_down(wallis, t, signal, row, ALL, m, i);
            prefixes[m * plane + at] =
                k % whole ? summed_down(wallis, t, signal, row, ALL, m, i + whole - 1) : 0;
        }
    }
    __syncthreads();
    for (int task = threadIdx.x; task < 2 * GE_MOMENTS * runs; task += blockDim.x) {
        const bool backwards = task < GE_MOMENTS * runs;
        scan_run(suffixes + task * stride + (backwards ? whole - 1 : 0), whole, backwards ? -1 : 1);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < min(runs * whole, wallis.nodes.w - first); k += blockDim.x) {
        const int i = first + k, at = k / whole * stride + k % whole;
        double moments[GE_MOMENTS];
        for (int m = 0; m < GE_MOMENTS; m++)
            moments[m] =
                suffixes[m * plane + at] + prefixes[m * plane + at] +
                (wallis.rest ? summed_down(wallis, t, signal, row, HEAD, m, i + whole) : 0);
        store_node(wallis, t, signal, row, i, moments);
    }
}

static int launch_nodes(const ge_call *call, const ge_wallis &wallis, const tables &t, int signals)
{
    static void (*const by_cells[FEW_CELLS])(ge_wallis, tables) = {
        nodes_from_cells<1>, nodes_from_cells<2>, nodes_from_cells<3>, nodes_from_cells<4>};
    const int whole = wallis.whole;
    if (whole <= FEW_CELLS) {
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

/* Step 3. A thread filters a few rows of one column. */

struct line {
    float gain, offset, weight;
};

static __device__ line between(line a, line b, float along)
{
    return {a.gain + along * (b.gain - a.gain), a.offset + along * (b.offset - a.offset),
            a.weight + along * (b.weight - a.weight)};
}

/* The nodes above and below a pixel, interpolated across, on the way down its column. */
struct walk {
    const float2 *nodes; /* below and to the left */
    int down;            /* pixels past the nodes above */
    float step, across;
    line above, below;

    __device__ walk(const ge_wallis &wallis, const tables &t, int signal, int x, int y)
    {
        nodes = node_row(wallis, t, signal, y / wallis.grid - wallis.nodes.y) +
                (x / wallis.grid - wallis.nodes.x);
        down = y % wallis.grid;
        step = __fdividef(1, wallis.grid);
        across = x % wallis.grid * step;
        above = read();
        nodes += wallis.nodes.w;
        below = read();
    }

    __device__ line read() const
    {
        const float2 left = __ldg(nodes), right = __ldg(nodes + 1);
        return between({left.x, left.y, left.x > 0 ? 1.0F : 0.0F},
                       {right.x, right.y, right.x > 0 ? 1.0F : 0.0F}, across);
    }

    /* Filters the next pixel. */
    __device__ float filter(const ge_wallis &wallis, float u)
    {
        if (down == wallis.grid) {
            down = 0;
            above = below;
            nodes += wallis.nodes.w;
            below = read();
        }
        const line here = between(above, below, down++ * step);
        return __fdividef(here.gain * u + here.offset, here.weight);
    }
};

/* Even an overflow leaves a valid sample valid. */
static __device__ float result_for(float sample, float result)
{
    return isnan(sample) ? sample : fmaxf(fminf(result, FLT_MAX), -FLT_MAX);
}

template <int ROWS>
static __device__ void apply_to_band(const ge_wallis &wallis, const ge_image &in,
                                     const ge_image &out, const tables &t, int band, int x, int y,
                                     int rows)
{
    float samples[ROWS];
    load_column(samples, ge_image_at(&in, band, x, y), in.pitch, rows);
    const ge_wallis_band range = wallis.bands[band];
    walk nodes(wallis, t, band, x, y);
    float *to = ge_image_at(&out, band, x, y);
#pragma unroll
    for (int row = 0; row < ROWS; row++, to += out.pitch) {
        if (row == rows)
            break;
        const float filtered = nodes.filter(wallis, unit_of(samples[row], range));
        *to = result_for(samples[row], filtered * range.span + range.lo);
    }
}

/* Reads each band twice, the second time from the cache. */
template <int ROWS>
static __device__ void apply_to_all_bands(const ge_wallis &wallis, const ge_image &in,
                                          const ge_image &out, const tables &t, int x, int y,
                                          int rows)
{
    walk nodes(wallis, t, 0, x, y);
    float changes[ROWS];
    load_intensity(changes, wallis.bands, in, ge_image_at(&in, 0, x, y), rows);
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (row < rows)
            changes[row] = nodes.filter(wallis, changes[row]) - changes[row];
    for (int band = 0; band < in.bands; band++) {
        float samples[ROWS], *to = ge_image_at(&out, band, x, y);
        load_column(samples, ge_image_at(&in, band, x, y), in.pitch, rows);
        const float span = wallis.bands[band].span;
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (row < rows)
                to[row * out.pitch] = result_for(samples[row], samples[row] + changes[row] * span);
    }
}

/* Starts from the end, which step 1 has left in the cache. */
template <bool JOINT>
static __global__ void __launch_bounds__(THREADS)
    apply_nodes(ge_wallis wallis, ge_image in, ge_image out, tables t)
{
    constexpr int ROWS = rows_at_once(JOINT);
    const int x = out.rect.x + ge_column(), band = gridDim.z - 1 - blockIdx.z;
    if (x >= out.rect.x + out.rect.w)
        return;
    const int strips = GE_DIV_UP(out.rect.h, ROWS);
    for (int strip = strips - 1 - ge_first_row(); strip >= 0; strip -= ge_row_step()) {
        const int y = out.rect.y + ROWS * strip, rows = out.rect.h - ROWS * strip;
        if (JOINT)
            apply_to_all_bands<ROWS>(wallis, in, out, t, x, y, rows);
        else
            apply_to_band<ROWS>(wallis, in, out, t, band, x, y, rows);
    }
}

static size_t cuda_scratch(const ge_step *step, ge_phase, int, int width, int height, int bands)
{
    const ge_wallis wallis = ge_wallis_largest(step, width, height);
    const int signals = ge_step_signals(step, bands);
    return ge_scratch_size(cell_bytes(lay_out(wallis), signals)) +
           ge_scratch_size(node_bytes(wallis, signals));
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const ge_wallis wallis = ge_wallis_of(call, out->rect);
    const int signals = ge_step_signals(call->step, in->bands);
    tables t = lay_out(wallis);
    char *scratch = call->scratch;
    t.cells = static_cast<double *>(ge_scratch_take(&scratch, cell_bytes(t, signals)));
    t.nodes = static_cast<float2 *>(ge_scratch_take(&scratch, node_bytes(wallis, signals)));

    int status = launch_cells(call, wallis, *in, t, signals);
    if (status || (status = launch_nodes(call, wallis, t, signals)))
        return status;
    const dim3 block(THREADS);
    const dim3 grid =
        ge_grid(block, out->rect.w, GE_DIV_UP(out->rect.h, rows_at_once(wallis.joint)), signals);
    return ge_launch(call->lane, call->err, wallis.joint ? apply_nodes<true> : apply_nodes<false>,
                     grid, block, 0, wallis, *in, *out, t);
}

const ge_stage_ops ge_wallis_cuda = {cuda_scratch, nullptr, nullptr, cuda_run};
