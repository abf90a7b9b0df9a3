/* Step 3. A thread filters a few rows of one column, or of four. */
#include "kernels/wallis/cuda.cuh"

namespace
{

struct node_line {
    float gain, offset, weight;
};

__device__ node_line between(node_line a, node_line b, float along)
{
    return {a.gain + along * (b.gain - a.gain), a.offset + along * (b.offset - a.offset),
            a.weight + along * (b.weight - a.weight)};
}

/* The nodes above and below some columns of one cell, interpolated across, on the way down. */
template <int WIDTH> struct node_interpolator {
    const float2 *nodes; /* below and to the left */
    int down;            /* pixels past the nodes above */
    float step, across;
    node_line above[2], below[2]; /* at the first and the last column */

    __device__ node_interpolator(const ge_wallis &wallis, const ge_wallis_tables &t, int signal,
                                 int x, int y)
    {
        const unsigned grid = wallis.grid;
        nodes =
            node_row(wallis, t, signal, y / grid - wallis.nodes.y) + (x / grid - wallis.nodes.x);
        down = y % grid;
        step = ge_reciprocal(grid);
        across = x % grid * step;
        read(above);
        nodes += wallis.nodes.w;
        read(below);
    }

    __device__ void read(node_line *to) const
    {
        const float2 a = __ldg(nodes), b = __ldg(nodes + 1);
        const node_line left = {a.x, a.y, a.x > 0 ? 1.0F : 0.0F},
                        right = {b.x, b.y, b.x > 0 ? 1.0F : 0.0F};
        to[0] = between(left, right, across);
        to[1] = between(left, right, across + (WIDTH - 1) * step);
    }

    /* Replaces each u of the first `height` rows by u'. Only every WIDTH-th row can meet nodes. */
    template <int HEIGHT>
    __device__ void filter(const ge_wallis &wallis, wallis_patch<WIDTH, HEIGHT> &units, int height)
    {
#pragma unroll
        for (int y = 0; y < HEIGHT; y++, down++) {
            if (y % WIDTH == 0 && y > 0 && y < height && down == wallis.grid) {
                down = 0;
                above[0] = below[0], above[1] = below[1];
                nodes += wallis.nodes.w;
                read(below);
            }
            const node_line first = between(above[0], below[0], down * step);
            const node_line last = between(above[1], below[1], down * step);
            for (int x = 0; x < WIDTH; x++) {
                const node_line here =
                    x ? between(first, last, (float)x / GE_MAX(WIDTH - 1, 1)) : first;
                float &u = units.rows[y].at[x];
                u = (here.gain * u + here.offset) * ge_reciprocal(here.weight);
            }
        }
    }
};

} // namespace

/* Even an overflow leaves a valid sample valid. */
static __device__ float result_for(float sample, float result)
{
    return isnan(sample) ? sample : fmaxf(fminf(result, FLT_MAX), -FLT_MAX);
}

template <int WIDTH, int HEIGHT>
static __device__ void apply_to_band(const ge_wallis &wallis, const ge_image &in,
                                     const ge_image &out, const ge_wallis_tables &t, int band,
                                     int left, int top, int height)
{
    wallis_patch<WIDTH, HEIGHT> samples, units;
    samples.load(ge_image_at(&in, band, left, top), in.pitch, height);
    const ge_wallis_band range = wallis.bands[band];
    node_interpolator<WIDTH> nodes(wallis, t, band, left, top);
    samples.each([&](int x, int y, float sample) { units.rows[y].at[x] = unit_of(sample, range); });
    nodes.filter(wallis, units, height);
    samples.each([&](int x, int y, float &sample) {
        sample = result_for(sample, units.rows[y].at[x] * range.span + range.lo);
    });
    samples.store(ge_image_at(&out, band, left, top), out.pitch, height);
}

static __device__ float color_gain(float before, float after)
{
    const float lift = fmaxf(after, GE_WALLIS_DARK) * ge_reciprocal(fmaxf(before, GE_WALLIS_DARK));
    return ge_exp2(ge_log2(fminf(lift, GE_WALLIS_LIFT)) * GE_WALLIS_POWER);
}

/* Reads each band twice, the second time from the cache. */
template <int WIDTH, int HEIGHT>
static __device__ void apply_to_color(const ge_wallis &wallis, const ge_image &in,
                                      const ge_image &out, const ge_wallis_tables &t, int left,
                                      int top, int height)
{
    node_interpolator<WIDTH> nodes(wallis, t, 0, left, top);
    wallis_patch<WIDTH, HEIGHT> samples;
    samples.load_intensity(wallis, in, ge_image_at(&in, 0, left, top), height);
    wallis_patch<WIDTH, HEIGHT> before = samples, after = samples, gains;
    nodes.filter(wallis, after, height);
    gains.each([&](int x, int y, float &gain) {
        gain = color_gain(before.rows[y].at[x], after.rows[y].at[x]);
    });
    for (int i = 0; i < wallis.color.count; i++) {
        const int band = ge_color_band(wallis.color, i);
        samples.load(ge_image_at(&in, band, left, top), in.pitch, height);
        const ge_wallis_band range = wallis.bands[band];
        samples.each([&](int x, int y, float &sample) {
            const float apart = unit_of(sample, range) - before.rows[y].at[x];
            const float u = after.rows[y].at[x] + apart * gains.rows[y].at[x];
            sample = result_for(sample, u * range.span + range.lo);
        });
        samples.store(ge_image_at(&out, band, left, top), out.pitch, height);
    }
}

/* Starts from the end, which step 1 has left in the cache. */
template <bool JOINT, int WIDTH, int HEIGHT>
static __global__ void __launch_bounds__(THREADS)
    apply_nodes(ge_wallis wallis, ge_image in, ge_image out, ge_wallis_tables t)
{
    const int x = out.rect.x + WIDTH * ge_column(), band = gridDim.z - 1 - blockIdx.z;
    if (x >= out.rect.x + out.rect.w)
        return;
    const int strips = GE_DIV_UP(out.rect.h, HEIGHT);
    for (int strip = strips - 1 - ge_first_row(); strip >= 0; strip -= ge_row_step()) {
        const int y = out.rect.y + HEIGHT * strip, height = out.rect.h - HEIGHT * strip;
        if (JOINT)
            apply_to_color<WIDTH, HEIGHT>(wallis, in, out, t, x, y, height);
        else
            apply_to_band<WIDTH, HEIGHT>(wallis, in, out, t, band, x, y, height);
    }
}

template <bool JOINT, int WIDTH, int HEIGHT>
static int launch_apply(const ge_call *call, const ge_wallis &wallis, const ge_image &in,
                        const ge_image &out, const ge_wallis_tables &t)
{
    const dim3 block(64, THREADS / 64);
    const dim3 grid = ge_grid(block, GE_DIV_UP(out.rect.w, WIDTH), GE_DIV_UP(out.rect.h, HEIGHT),
                              JOINT ? 1 : out.bands);
    return ge_launch(call->lane, call->err, apply_nodes<JOINT, WIDTH, HEIGHT>, grid, block, 0,
                     wallis, in, out, t);
}

static int cuda_filter(const ge_call *call, ge_wallis wallis, const ge_image *in,
                       const ge_image *out)
{
    const int signals = wallis.joint ? 1 : in->bands;
    const ge_wallis_tables t = ge_wallis_tables_in(call->scratch, &wallis, signals);
    int status = ge_wallis_cells(call, wallis, *in, t, signals);
    if (status || (status = ge_wallis_nodes(call, wallis, t, signals)))
        return status;
    /* Four columns share their nodes if the grid is a multiple of four. */
    const auto wide = wallis.joint ? launch_apply<true, 4, 2> : launch_apply<false, 4, 4>;
    const auto narrow = wallis.joint ? launch_apply<true, 1, 8> : launch_apply<false, 1, 16>;
    return (wallis.grid % 4 ? narrow : wide)(call, wallis, *in, *out, t);
}

static int cuda_run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    return ge_wallis_run(call, in, out, cuda_filter);
}

const ge_stage_ops ge_wallis_cuda = {ge_wallis_tables_scratch, nullptr, nullptr, cuda_run};
