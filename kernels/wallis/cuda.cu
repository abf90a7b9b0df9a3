/* Step 3. A thread filters a few rows of one column. */
#include "kernels/wallis/cuda.cuh"

namespace
{

struct line {
    float gain, offset, weight;
};

__device__ line between(line a, line b, float along)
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

    __device__ walk(const ge_wallis &wallis, const ge_wallis_tables &t, int signal, int x, int y)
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

} // namespace

/* Even an overflow leaves a valid sample valid. */
static __device__ float result_for(float sample, float result)
{
    return isnan(sample) ? sample : fmaxf(fminf(result, FLT_MAX), -FLT_MAX);
}

template <int ROWS>
static __device__ void apply_to_band(const ge_wallis &wallis, const ge_image &in,
                                     const ge_image &out, const ge_wallis_tables &t, int band,
                                     int x, int y, int rows)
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
                                          const ge_image &out, const ge_wallis_tables &t, int x,
                                          int y, int rows)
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
    apply_nodes(ge_wallis wallis, ge_image in, ge_image out, ge_wallis_tables t)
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

static ge_wallis_tables lay_out(const ge_wallis &wallis)
{
    ge_wallis_tables t = {};
    t.kinds_across = wallis.rest ? 2 : 1;
    t.kinds_down = wallis.rest || wallis.whole > FEW_CELLS ? 2 : 1; /* see scan_down() */
    t.pitch = GE_ROUND_UP(wallis.columns, 4);
    t.rows = wallis.rows;
    return t;
}

static size_t cell_bytes(const ge_wallis_tables &t, int signals)
{
    return sizeof(double) * t.row_size() * t.rows * signals;
}

static size_t node_bytes(const ge_wallis &wallis, int signals)
{
    return sizeof(float2) * ge_rect_area(wallis.nodes) * signals;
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
    ge_wallis_tables t = lay_out(wallis);
    char *scratch = call->scratch;
    t.cells = static_cast<double *>(ge_scratch_take(&scratch, cell_bytes(t, signals)));
    t.nodes = static_cast<float2 *>(ge_scratch_take(&scratch, node_bytes(wallis, signals)));

    int status = ge_wallis_cells(call, wallis, *in, t, signals);
    if (status || (status = ge_wallis_nodes(call, wallis, t, signals)))
        return status;
    const dim3 block(THREADS);
    const dim3 grid =
        ge_grid(block, out->rect.w, GE_DIV_UP(out->rect.h, rows_at_once(wallis.joint)), signals);
    return ge_launch(call->lane, call->err, wallis.joint ? apply_nodes<true> : apply_nodes<false>,
                     grid, block, 0, wallis, *in, *out, t);
}

const ge_stage_ops ge_wallis_cuda = {cuda_scratch, nullptr, nullptr, cuda_run};
