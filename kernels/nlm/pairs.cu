/* The fast kernel of non-local means. Since w(p,q) = w(q,p), it visits only dx >= 0, and counts
 * dx = 0 at half weight. A block keeps a tile's samples and sums in shared memory.
 *
 * The work is a list: for each dy, the tile's rows from top to bottom, in beats of a few rows, the
 * first of which only fills the patch sums. Each warp takes an equal stretch of that list. There is
 * an odd number of dy, so the warps start evenly spread over the rows, and a barrier after each
 * beat keeps them so. No two of them ever add to the same row, and the order of sums is fixed. */
#include <initializer_list>

#include "kernels/nlm/march.cuh"

using namespace nlm;

namespace
{

constexpr int MOST_WARPS = 8, MOST_PATCH = 3, MOST_HALO = 16;
constexpr int LEAST_SEARCH = 4; /* below this, most of a group of offsets would go unused */

/* Rows of samples and gains, and of sums: half their length, in pairs of columns. */
constexpr int HALF = (SPAN + MOST_HALO + 2 * MOST_PATCH + 3) / 4, PITCH = 2 * HALF;
constexpr int SUMS_HALF = (SPAN - 8) / 4, SUMS_PITCH = 2 * SUMS_HALF;

struct Tile {
    ge_rect rect;
    int halo, search;
    float4 *sums;    /* at the tile's first pixel */
    float2 *gains;   /* `halo` columns left of it */
    float2 *samples; /* and the patch radius further */
};

__host__ __device__ constexpr int rows_above(int patch, int search)
{
    return search + beat_rows(patch);
}

__device__ float &column_of(float2 *row, int column)
{
    return (&Cursor<float2>::at(row, HALF, column / 2).even->x)[column % 2];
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

/* Beats `first` to `end` of one dy. A stretch that starts midway also begins with a dry beat. */
template <int PATCH, ge_nlm_sweep SWEEP, bool MASKED>
GE_NLM_INLINE void march_down(const Tile &tile, int dx, int dy, int first, int end)
{
    constexpr int BEAT = beat_rows(PATCH);
    March<PATCH, SWEEP, MASKED> march = {};
    Sums<SWEEP> sums = {};
#pragma unroll
    for (int k = 0; k < march.GROUP; k++)
        march.set_bias(k, dx + k > tile.search ? INFINITY : 0);
    if (dx == 0)
        march.set_bias(0, SWEEP != GE_NLM_NEAREST ? 1 : dy == 0 ? INFINITY : 0);
    else if (march.GROUP % 2)
        march.set_bias(0, INFINITY);

    const int upper = first * BEAT - rows_above(PATCH, tile.search);
    Side p = side_at(tile, 0, upper + max(-dy, 0)), q = side_at(tile, dx, upper + max(dy, 0));
#pragma unroll 1
    for (int beat = first; beat < end; beat++) {
        const unsigned height = beat == first ? 0 : tile.rect.h;
#pragma unroll
        for (int down = 0; down < BEAT; down++) {
            const bool p_row = unsigned(p.row + down) < height,
                       q_row = unsigned(q.row + down) < height;
            const bool p_kept[2] = {p_row && p.inside[0], p_row && p.inside[0]};
            const bool q_kept[2] = {q_row && q.inside[0], q_row && q.inside[1]};
            Sums<SWEEP> q_sums = {};
            sums.load(p.sums + down * SUMS_PITCH, p_kept);
            march.step(p.samples + down * PITCH, q.samples + down * PITCH,
                       gains_at(p, down, tile.rect.h), gains_at(q, down, tile.rect.h), PITCH,
                       down % 2, sums, q_sums);
            sums.store(p.sums + down * SUMS_PITCH, p_kept);
            sums.load(q.sums + down * SUMS_PITCH, q_kept);
            sums.merge(q_sums);
            sums.store(q.sums + down * SUMS_PITCH, q_kept);
        }
        advance(p, BEAT);
        advance(q, BEAT);
        __syncthreads();
    }
}

template <int PATCH, ge_nlm_sweep SWEEP, bool MASKED>
GE_NLM_INLINE void search(const Tile &tile, int gap)
{
    constexpr int GROUP = group_size(PATCH, MASKED);
    const int beats = gap * int(blockDim.y), share = gap * (2 * tile.search + 1);
    /* The shuffle tells the compiler that a warp's lanes agree. */
    const int start = __shfl_sync(GE_WARP_ALL, int(threadIdx.y), 0) * share;
#pragma unroll 1
    for (int dx = 0; dx + GROUP % 2 <= tile.search; dx += GROUP / 2 * 2) {
        /* The first warp's extra beat is a repeat, of the dry beat that it starts with. */
        int dy = start / beats - tile.search, first = start % beats - 1, left = share + 1;
#pragma unroll 1
        while (left > 0) {
            const int from = max(first, 0), end = first < 0 ? 1 : min(beats, first + left);
            march_down<PATCH, SWEEP, MASKED>(tile, dx, dy, from, end);
            left -= end - from;
            dy += first >= 0;
            first = 0;
        }
    }
}

/* Fills the samples, with 0 for those that reach no pixel of the tile. Returns this thread's
 * findings: whether it met an invalid sample, and a valid one. */
template <int PATCH>
__device__ int2 load_samples(const Tile &tile, const ge_image &in, ge_nlm_scale scale, int height)
{
    constexpr int ACROSS = GE_DIV_UP(2 * PITCH, 32), BATCH = 4;
    const ge_rect needed = ge_rect_grow(tile.rect, tile.search + PATCH);
    const int left = tile.rect.x - tile.halo - PATCH + int(threadIdx.x);
    const int end = height + tile.search + PATCH;
    int2 met = {0, 0};
    for (int row = BATCH * int(threadIdx.y) - rows_above(PATCH, tile.search); row < end;
         row += BATCH * int(blockDim.y)) {
        float raw[BATCH * ACROSS];
#pragma unroll
        for (int i = 0; i < BATCH * ACROSS; i++)
            raw[i] = ge_nlm_fetch(in, int(blockIdx.z), left + i % ACROSS * 32,
                                  tile.rect.y + row + i / ACROSS);
#pragma unroll
        for (int i = 0; i < BATCH * ACROSS; i++) {
            const int right = i % ACROSS * 32, y = row + i / ACROSS;
            const bool matters = ge_rect_has(needed, left + right, tile.rect.y + y);
            met = {met.x | (matters && isnan(raw[i])), met.y | (matters && !isnan(raw[i]))};
            if (y < end && right + int(threadIdx.x) < 2 * PITCH)
                column_of(tile.samples + y * PITCH, right + int(threadIdx.x)) =
                    matters ? ge_nlm_scaled(scale, raw[i]) : 0;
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

template <ge_nlm_sweep SWEEP> __device__ void start_sums(const Tile &tile, const ge_image &gains)
{
    const float nothing = SWEEP == GE_NLM_NEAREST ? INFINITY : 0;
    const int warps = int(blockDim.y), lane = int(threadIdx.x);
    for (int i = int(threadIdx.y) * 32 + lane; i < tile.rect.h * SUMS_PITCH; i += warps * 32)
        tile.sums[i] = {nothing, nothing, 0, 0};
    const int rows = SWEEP == GE_NLM_FILTER_BY_GAIN ? tile.rect.h : 0;
#pragma unroll 4
    for (int y = int(threadIdx.y); y < rows; y += warps) {
#pragma unroll
        for (int x = 0; x < SPAN; x += 32)
            if (x + lane < tile.rect.w)
                column_of(tile.gains + y * PITCH, tile.halo + x + lane) = __ldg(
                    ge_image_at(&gains, int(blockIdx.z), tile.rect.x + x + lane, tile.rect.y + y));
    }
}

__device__ void store_results(const Tile &tile, const ge_nlm_pass &pass, ge_nlm_sweep sweep,
                              ge_nlm_scale scale, float grow)
{
    constexpr int ACROSS = SPAN / 32, BATCH = 4;
    const int band = int(blockIdx.z), lane = int(threadIdx.x);
    for (int row = BATCH * int(threadIdx.y); row < tile.rect.h; row += BATCH * int(blockDim.y)) {
        float raw[BATCH * ACROSS];
#pragma unroll
        for (int i = 0; i < BATCH * ACROSS; i++)
            raw[i] = ge_nlm_fetch(pass.in, band, tile.rect.x + lane + i % ACROSS * 32,
                                  tile.rect.y + row + i / ACROSS);
#pragma unroll
        for (int i = 0; i < BATCH * ACROSS; i++) {
            const int x = lane + i % ACROSS * 32, y = row + i / ACROSS;
            if (x >= tile.rect.w || y >= tile.rect.h)
                continue;
            const float *sum =
                &Cursor<float4>::at(tile.sums + y * SUMS_PITCH, SUMS_HALF, x / 2).even->x + x % 2;
            *ge_image_at(&pass.out, band, tile.rect.x + x, tile.rect.y + y) =
                ge_nlm_result(sweep, scale, raw[i], sum[0] * grow, sum[2]);
        }
    }
}

template <int PATCH, ge_nlm_sweep SWEEP>
__global__ void __launch_bounds__(32 * MOST_WARPS, 1)
    sweep_pairs(ge_nlm_pass pass, ge_nlm_tiling tiling)
{
    const int above = rows_above(PATCH, pass.search), height = tiling.height;
    Tile tile;
    tile.rect = ge_rect_clip({tiling.rect.x + int(blockIdx.x) * tiling.width,
                              tiling.rect.y + int(blockIdx.y) * height, tiling.width, height},
                             tiling.rect);
    tile.halo = tiling.halo;
    tile.search = pass.search;
    tile.sums = ge_shared<float4>();
    tile.gains = reinterpret_cast<float2 *>(tile.sums + height * SUMS_PITCH);
    tile.samples = tile.gains + (above + (SWEEP == GE_NLM_FILTER_BY_GAIN ? height : 0)) * PITCH;

    const ge_nlm_scale scale = ge_nlm_input_scale(pass, int(blockIdx.z));
    const int2 met = load_samples<PATCH>(tile, pass.in, scale, height);
    start_sums<SWEEP>(tile, pass.out);
    const bool holed = __syncthreads_or(met.x), any = __syncthreads_or(met.y);
    const float shrink = holed ? (2 * PATCH + 1) / sqrtf(MASKED_GAIN) : 1;
    if (!holed) {
        search<PATCH, SWEEP, false>(tile, tiling.gap);
    } else if (any) {
        mask_samples(&tile.samples[-above * PITCH].x,
                     (above + height + pass.search + PATCH) * 2 * PITCH, shrink);
        search<PATCH, SWEEP, true>(tile, tiling.gap);
    }
    store_results(tile, pass, SWEEP, scale, SWEEP == GE_NLM_NEAREST ? 1 : 1 / shrink);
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

size_t shared_for(const ge_nlm_pass &pass, int height)
{
    const int rows = rows_above(pass.patch, pass.search) + height + pass.search + pass.patch +
                     (pass.sweep == GE_NLM_FILTER_BY_GAIN ? height : 0);
    return sizeof(float4[SUMS_PITCH]) * height + sizeof(float2[PITCH]) * rows;
}

template <int PATCH> auto kernel_for(ge_nlm_sweep sweep)
{
    return sweep == GE_NLM_FILTER    ? sweep_pairs<PATCH, GE_NLM_FILTER>
           : sweep == GE_NLM_NEAREST ? sweep_pairs<PATCH, GE_NLM_NEAREST>
                                     : sweep_pairs<PATCH, GE_NLM_FILTER_BY_GAIN>;
}

} // namespace

ge_nlm_tiling ge_nlm_pairs_tiling(const ge_nlm_pass &pass, ge_rect rect, size_t shared_memory)
{
    ge_nlm_tiling best = {};
    if (pass.patch > MOST_PATCH || pass.search < LEAST_SEARCH || GE_MIN(rect.w, rect.h) < 32)
        return best;
    const int halo = halo_for(pass.patch, pass.search), beat = beat_rows(pass.patch);
    int least = INT32_MAX;
    for (int warps = MOST_WARPS; warps >= 4 && !best.warps && halo <= MOST_HALO; warps /= 2) {
        /* A warp's q must stay above the next warp's p for a whole beat. */
        for (int gap = GE_DIV_UP(pass.search, beat) + 1;; gap++) {
            const int height = (gap * warps - 1) * beat - pass.search;
            const size_t shared = shared_for(pass, height);
            if (shared > shared_memory)
                break;
            const int beats = GE_DIV_UP(rect.h, height) * gap;
            if (beats <= least)
                best = {rect, warps, gap, halo, SPAN - halo, height, shared};
            least = GE_MIN(least, beats);
        }
    }
    return best;
}

int ge_nlm_pairs(const ge_call *call, const ge_nlm_pass &pass, const ge_nlm_tiling &tiling)
{
    const dim3 grid(GE_DIV_UP(tiling.rect.w, tiling.width), GE_DIV_UP(tiling.rect.h, tiling.height),
                    pass.out.bands);
    const auto kernel = pass.patch == 1   ? kernel_for<1>(pass.sweep)
                        : pass.patch == 2 ? kernel_for<2>(pass.sweep)
                                          : kernel_for<3>(pass.sweep);
    return ge_launch(call->lane, call->err, kernel, grid, dim3(32, tiling.warps), tiling.shared,
                     pass, tiling);
}
