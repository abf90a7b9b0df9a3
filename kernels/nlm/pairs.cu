/* The fast kernel of non-local means. Since w(p,q) = w(q,p), it visits only dx >= 0.
 * A block keeps a tile's samples and sums in shared memory.
 *
 * The work is a list: for each dy, the tile's rows from top to bottom, in slabs of a few rows, the
 * first of which only fills the patch sums. Each warp takes an equal stretch of that list. Their
 * number has no factor in common with that of the dy, so they start evenly spread over the rows,
 * and barriers keep them so. No two of them ever add to the same row, and the order of sums is
 * fixed. */
#include <initializer_list>
#include <numeric>

#include "kernels/nlm/march.cuh"

using namespace nlm;

namespace
{

constexpr int MOST_PATCH = 3, MOST_HALO = 16;
constexpr int LEAST_SEARCH = 4; /* below this, most of a group of offsets would go unused */

/* Rows of samples and gains, and of sums: half their length, in pairs of columns. */
constexpr int HALF = (SPAN + MOST_HALO + 2 * MARGIN) / 4, PITCH = 2 * HALF;
constexpr int SUMS_HALF = (SPAN - 8) / 4, SUMS_PITCH = 2 * SUMS_HALF;

struct Tile {
    ge_rect rect;
    int halo, search;
    float4 *sums;    /* at the tile's first pixel */
    float2 *gains;   /* `halo` columns left of it */
    float2 *samples; /* and MARGIN further */
};

/* As many as the registers allow. */
__host__ __device__ constexpr int most_warps(int patch, ge_nlm_sweep sweep)
{
    return patch == 1 && sweep == GE_NLM_FILTER ? 12 : 8;
}

__host__ __device__ constexpr int rows_above(int patch, int search)
{
    return search + slab_rows(patch);
}

__device__ void store_quad(float2 *row, int quad, float4 value)
{
    row[quad] = {value.x, value.y};
    row[HALF + quad] = {value.z, value.w};
}

__device__ float4 *quad_of(const ge_image &image, int x, int y)
{
    return reinterpret_cast<float4 *>(ge_image_at(&image, int(blockIdx.z), x, y));
}

__device__ Side side_at(const Tile &tile, int dx, int row)
{
    const int pair = int(threadIdx.x) * COLUMNS / 2 + dx / 2, own = pair - tile.halo / 2;
    const unsigned pairs = (SPAN - tile.halo) / 2;
    return {Cursor<float2>::at(tile.samples + row * PITCH, HALF, pair),
            Cursor<float2>::at(tile.gains, HALF, pair),
            Cursor<float4>::at(tile.sums + row * SUMS_PITCH, SUMS_HALF, own),
            row,
            {unsigned(own) < pairs, unsigned(own + 1) < pairs}};
}

GE_NLM_INLINE Cursor<float2> gains_at(const Side &side, int down, int height)
{
    return side.gains + min(max(side.row + down, 0), height - 1) * PITCH;
}

GE_NLM_INLINE void advance(Side &side, int rows)
{
    side.samples = side.samples + rows * PITCH;
    side.sums = side.sums + rows * SUMS_PITCH;
    side.row += rows;
}

/* A barrier every so many slabs. */
struct PeriodicBarrier {
    int period, left;

    GE_NLM_INLINE void tick()
    {
        if (--left == 0) {
            __syncthreads();
            left = period;
        }
    }
};

/* Slabs `first` to `end` of one dy. A stretch that starts midway also begins with a dry slab. */
template <int PATCH, ge_nlm_sweep SWEEP, bool MASKED>
GE_NLM_INLINE void march_down(const Tile &tile, int dx, int dy, int first, int end,
                              PeriodicBarrier &barrier)
{
    constexpr int SLAB = slab_rows(PATCH);
    March<PATCH, SWEEP, MASKED> march = {};
    ColumnSums<SWEEP> sums = {};
#pragma unroll
    for (int k = 0; k < march.GROUP; k++)
        march.set_bias(k, dx + k > tile.search ? INFINITY : 0);
    if (dx == 0) /* which is met from both ends */
        march.set_bias(0, SWEEP != GE_NLM_NEAREST ? 1 - march.GROUP % 2 : dy == 0 ? INFINITY : 0);
    else if (march.GROUP % 2)
        march.set_bias(0, INFINITY);

    const int upper = first * SLAB - rows_above(PATCH, tile.search);
    Side p = side_at(tile, 0, upper + max(-dy, 0)), q = side_at(tile, dx, upper + max(dy, 0));
    auto fetch = [&](int down) {
        march.fetch(p.samples + (down + PATCH) * PITCH, q.samples + (down + PATCH) * PITCH);
    };
#pragma unroll 1
    for (int slab = first; slab < end; slab++) {
        fetch(0);
        const unsigned height = slab == first ? 0 : tile.rect.h;
#pragma unroll
        for (int down = 0; down < SLAB; down++) {
            const bool p_row = unsigned(p.row + down) < height,
                       q_row = unsigned(q.row + down) < height;
            const bool p_kept[2] = {p_row && p.inside[0], p_row && p.inside[0]};
            const bool q_kept[2] = {q_row && q.inside[0], q_row && q.inside[march.GROUP / 2 % 2]};
            ColumnSums<SWEEP> q_sums = {};
            sums.load(p.sums + down * SUMS_PITCH, p_kept);
            march.step(p.samples + down * PITCH, q.samples + down * PITCH,
                       gains_at(p, down, tile.rect.h), gains_at(q, down, tile.rect.h), down % 2,
                       sums, q_sums);
            /* Ahead of the stores, so that the next row's arithmetic can hide their latency. */
            if (down + 1 < SLAB)
                fetch(down + 1);
            sums.store(p.sums + down * SUMS_PITCH, p_kept);
            sums.load(q.sums + down * SUMS_PITCH, q_kept);
            sums.merge(q_sums);
            sums.store(q.sums + down * SUMS_PITCH, q_kept);
        }
        advance(p, SLAB);
        advance(q, SLAB);
        barrier.tick();
    }
}

template <int PATCH, ge_nlm_sweep SWEEP, bool MASKED>
GE_NLM_INLINE void search(const Tile &tile, int slabs)
{
    constexpr int GROUP = group_size(PATCH, MASKED);
    /* The shuffle tells the compiler that a warp's lanes agree. */
    const int warp = __shfl_sync(GE_WARP_ALL, int(threadIdx.y), 0), warps = int(blockDim.y);
    const int all = slabs * (2 * tile.search + 1), start = all * warp / warps;
    const int share = all * (warp + 1) / warps - start;
    const int slack = slabs / warps - GE_DIV_UP(tile.search, slab_rows(PATCH));
#pragma unroll 1
    for (int dx = 0; dx + GROUP % 2 <= tile.search; dx += GROUP / 2 * 2) {
        /* Every warp starts with an extra, dry slab. The first has one already, and repeats it. */
        int dy = start / slabs - tile.search, first = start % slabs - 1, left = share + 1;
        PeriodicBarrier barrier = {slack, slack};
#pragma unroll 1
        while (left > 0) {
            const int from = max(first, 0), end = first < 0 ? 1 : min(slabs, first + left);
            march_down<PATCH, SWEEP, MASKED>(tile, dx, dy, from, end, barrier);
            left -= end - from;
            dy += first >= 0;
            first = 0;
        }
        if (share * warps < all)
            barrier.tick();
        __syncthreads();
    }
}

/* Fills the samples, with 0 for those that reach no pixel of the tile. Returns this thread's
 * findings: whether it met an invalid sample, and a valid one. */
template <int PATCH>
__device__ int2 load_samples(const Tile &tile, const ge_image &in, ge_nlm_scale scale, int height)
{
    constexpr int AT_ONCE = 7; /* loads in flight: no other block is there to hide their latency */
    const int reach = tile.search + PATCH, above = rows_above(PATCH, tile.search);
    const int left = tile.rect.x - tile.halo - MARGIN, top = tile.rect.y - above;
    const int count = (above + height + reach) * HALF, threads = 32 * int(blockDim.y);
    const ge_rect needed = {tile.rect.x - GE_ROUND_UP(reach, 4), tile.rect.y - reach,
                            tile.rect.w + 2 * GE_ROUND_UP(reach, 4), tile.rect.h + 2 * reach};
    const ge_rect held = ge_rect_clip(needed, in.rect);
    int2 met = {0, 0};
    for (int first = int(threadIdx.y * 32 + threadIdx.x); first < count;
         first += AT_ONCE * threads) {
        float4 raw[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const unsigned at = first + i * threads;
            const int x = left + int(at % HALF) * 4, y = top + int(at / HALF);
            raw[i] =
                ge_rect_has(held, x, y) ? __ldg(quad_of(in, x, y)) : float4{NAN, NAN, NAN, NAN};
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const unsigned at = first + i * threads;
            const int x = left + int(at % HALF) * 4, row = int(at / HALF),
                      rest = held.x + held.w - x;
            float4 quad = {};
            if (ge_rect_has(needed, x, top + row)) {
                quad = {ge_nlm_scaled(scale, raw[i].x),
                        rest > 1 ? ge_nlm_scaled(scale, raw[i].y) : NAN,
                        rest > 2 ? ge_nlm_scaled(scale, raw[i].z) : NAN,
                        rest > 3 ? ge_nlm_scaled(scale, raw[i].w) : NAN};
                met.x |= isnan((quad.x + quad.y) + (quad.z + quad.w));
                met.y |= !isnan(fmaxf(fmaxf(quad.x, quad.y), fmaxf(quad.z, quad.w)));
            }
            if (int(at) < count)
                store_quad(tile.samples + (row - above) * PITCH, int(at % HALF), quad);
        }
    }
    return met;
}

/* See MASKED_GAIN and gather_flags(). */
__device__ void mask_samples(float *samples, int count, float shrink)
{
    for (int i = int(threadIdx.y * 32 + threadIdx.x); i < count; i += int(blockDim.y) * 32)
        samples[i] = __uint_as_float(
            isnan(samples[i]) ? 0x7fffffffU : __float_as_uint(samples[i] * shrink) & ~1U);
    __syncthreads();
}

/* Calls use(row, quad of `image`) for the tile's columns from 4 * threadIdx.x. */
template <typename Use>
GE_NLM_INLINE void for_each_quad(const Tile &tile, const ge_image &image, Use use)
{
    constexpr int AT_ONCE = 8;
    const int x = 4 * int(threadIdx.x), rows = x < tile.rect.w ? tile.rect.h : 0;
    for (int first = AT_ONCE * int(threadIdx.y); first < rows; first += AT_ONCE * int(blockDim.y)) {
        float4 quads[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            quads[i] = *quad_of(image, tile.rect.x + x, tile.rect.y + min(first + i, rows - 1));
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i < rows)
                use(first + i, quads[i]);
    }
}

template <ge_nlm_sweep SWEEP> __device__ void start_sums(const Tile &tile, const ge_image &gains)
{
    const float nothing = SWEEP == GE_NLM_NEAREST ? INFINITY : 0;
    const int lane = int(threadIdx.x), threads = 32 * int(blockDim.y);
    for (int i = int(threadIdx.y) * 32 + lane; i < tile.rect.h * SUMS_PITCH; i += threads)
        tile.sums[i] = {nothing, nothing, 0, 0};
    if constexpr (SWEEP == GE_NLM_FILTER_BY_GAIN)
        for_each_quad(tile, gains, [&](int row, float4 quad) {
            store_quad(tile.gains + row * PITCH, tile.halo / 4 + lane, quad);
        });
}

template <ge_nlm_sweep SWEEP>
__device__ void store_results(const Tile &tile, const ge_nlm_args &args, ge_nlm_scale scale,
                              float grow)
{
    const int lane = int(threadIdx.x);
    for_each_quad(tile, args.in, [&](int row, float4 x) {
        const float4 a = tile.sums[row * SUMS_PITCH + lane];
        const float4 b = tile.sums[row * SUMS_PITCH + SUMS_HALF + lane];
        *quad_of(args.out, tile.rect.x + 4 * lane,
                 tile.rect.y + row) = {ge_nlm_result(SWEEP, scale, x.x, a.x * grow, a.z),
                                       ge_nlm_result(SWEEP, scale, x.y, a.y * grow, a.w),
                                       ge_nlm_result(SWEEP, scale, x.z, b.x * grow, b.z),
                                       ge_nlm_result(SWEEP, scale, x.w, b.y * grow, b.w)};
    });
}

template <int PATCH, ge_nlm_sweep SWEEP>
__global__ void __launch_bounds__(32 * most_warps(PATCH, SWEEP), 1)
    sweep_pairs(ge_nlm_args args, ge_nlm_tiling tiling)
{
    const int above = rows_above(PATCH, args.search), height = tiling.height;
    Tile tile;
    tile.rect = ge_rect_clip({tiling.rect.x + int(blockIdx.x) * tiling.width,
                              tiling.rect.y + int(blockIdx.y) * height, tiling.width, height},
                             tiling.rect);
    tile.halo = tiling.halo;
    tile.search = args.search;
    tile.sums = ge_shared<float4>();
    tile.gains = reinterpret_cast<float2 *>(tile.sums + height * SUMS_PITCH);
    tile.samples = tile.gains + (above + (SWEEP == GE_NLM_FILTER_BY_GAIN ? height : 0)) * PITCH;

    const ge_nlm_scale scale = ge_nlm_input_scale(args, int(blockIdx.z));
    const int2 met = load_samples<PATCH>(tile, args.in, scale, height);
    start_sums<SWEEP>(tile, args.out);
    const bool has_holes = __syncthreads_or(met.x), any = __syncthreads_or(met.y);
    const float shrink = has_holes ? (2 * PATCH + 1) / sqrtf(MASKED_GAIN) : 1;
    if (!has_holes) {
        search<PATCH, SWEEP, false>(tile, tiling.slabs);
    } else if (any) {
        mask_samples(&tile.samples[-above * PITCH].x,
                     (above + height + args.search + PATCH) * 2 * PITCH, shrink);
        search<PATCH, SWEEP, true>(tile, tiling.slabs);
    }
    store_results<SWEEP>(tile, args, scale, SWEEP == GE_NLM_NEAREST ? 1 : 1 / shrink);
}

/* The sums of q are whole only right of the last group's largest dx. */
int halo_for(int patch, int search)
{
    int halo = 8;
    for (const bool masked : {false, true}) {
        const int group = group_size(patch, masked), stride = group / 2 * 2;
        halo = GE_MAX(halo, (search - group % 2) / stride * stride + group - 1);
    }
    return GE_ROUND_UP(halo, COLUMNS);
}

size_t shared_for(const ge_nlm_args &args, int height)
{
    const int rows = rows_above(args.patch, args.search) + height + args.search + args.patch +
                     (args.sweep == GE_NLM_FILTER_BY_GAIN ? height : 0);
    return sizeof(float4[SUMS_PITCH]) * height + sizeof(float2[PITCH]) * rows;
}

template <int PATCH> auto kernel_for(ge_nlm_sweep sweep)
{
    return sweep == GE_NLM_FILTER    ? sweep_pairs<PATCH, GE_NLM_FILTER>
           : sweep == GE_NLM_NEAREST ? sweep_pairs<PATCH, GE_NLM_NEAREST>
                                     : sweep_pairs<PATCH, GE_NLM_FILTER_BY_GAIN>;
}

} // namespace

ge_nlm_tiling ge_nlm_pairs_tiling(const ge_nlm_args &args, ge_rect rect, const ge_device &device)
{
    if (args.patch > MOST_PATCH || args.search < LEAST_SEARCH || GE_MIN(rect.w, rect.h) < 32)
        return {};
    const int halo = halo_for(args.patch, args.search), slab = slab_rows(args.patch);
    if (halo > MOST_HALO)
        return {};
    const int lists = 2 * args.search + 1,
              columns = GE_DIV_UP(rect.w, SPAN - halo) * args.out.bands;
    ge_nlm_tiling best = {};
    int64_t least = INT64_MAX;
    for (int warps = most_warps(args.patch, args.sweep); warps > 0 && !best.warps; warps -= 4) {
        if (std::gcd(warps, lists) > 1)
            continue;
        /* A warp's q must stay above the next warp's p for a whole slab. */
        for (int slabs = warps * (GE_DIV_UP(args.search, slab) + 1);; slabs++) {
            const int height = (slabs - 1) * slab - args.search;
            const size_t shared = shared_for(args, height);
            if (shared > device.shared_memory)
                break;
            const int64_t tiles = int64_t(columns) * GE_DIV_UP(rect.h, height);
            const int64_t time =
                GE_DIV_UP(tiles, device.multiprocessors) * (GE_DIV_UP(slabs * lists, warps) + 2);
            if (time <= least)
                best = {rect, warps, slabs, halo, SPAN - halo, height, shared};
            least = GE_MIN(least, time);
        }
    }
    return best;
}

int ge_nlm_pairs(const ge_call *call, const ge_nlm_args &args, const ge_nlm_tiling &tiling)
{
    const dim3 grid(GE_DIV_UP(tiling.rect.w, tiling.width), GE_DIV_UP(tiling.rect.h, tiling.height),
                    args.out.bands);
    const auto kernel = args.patch == 1   ? kernel_for<1>(args.sweep)
                        : args.patch == 2 ? kernel_for<2>(args.sweep)
                                          : kernel_for<3>(args.sweep);
    return ge_launch(call->lane, call->err, kernel, grid, dim3(32, tiling.warps), tiling.shared,
                     args, tiling);
}
