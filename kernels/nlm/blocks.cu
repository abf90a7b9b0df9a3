/* Non-local means in the smallest windows. A tile is loaded into shared memory once. Each thread
 * keeps the patches of a small block of pixels in registers, and visits every offset alone. */
#include "kernels/nlm/cuda.cuh"

namespace
{

constexpr int MOST_PATCH = 3, MOST_SEARCH = 3;
constexpr int WARPS = 4;
constexpr int WIDE = 3; /* of a thread's block; odd, so that a warp reads from every bank */
constexpr int TILE_W = 32 * WIDE, PITCH = TILE_W + 32;

template <int PATCH> struct PixelBlock {
    static constexpr int HIGH = PATCH < 3 ? 6 : 4, TILE_H = WARPS * HIGH;
    static constexpr int COLUMNS = WIDE + 2 * PATCH, ROWS = HIGH + 2 * PATCH;
    float total[HIGH][WIDE], weight[HIGH][WIDE];

    /* `q` is the corner of the patches at one offset, and p(x, y) reads the thread's own. */
    template <bool MASKED, typename Own>
    __device__ __forceinline__ void visit(Own p, const float *q)
    {
        constexpr float AREA = (2 * PATCH + 1) * (2 * PATCH + 1);
        float squares[WIDE][ROWS], counts[WIDE][ROWS];
#pragma unroll
        for (int y = 0; y < ROWS; y++) {
            float square[COLUMNS], count[COLUMNS], squared[WIDE], counted[WIDE];
#pragma unroll
            for (int x = 0; x < COLUMNS; x++) {
                const float difference = p(x, y) - q[y * PITCH + x];
                square[x] = MASKED ? fmaxf(difference * difference, 0) : difference * difference;
                count[x] = isnan(difference) ? 0 : 1;
            }
            ge_nlm_sum_windows<PATCH, WIDE>(square, squared);
            ge_nlm_sum_windows<PATCH, WIDE>(count, counted);
#pragma unroll
            for (int x = 0; x < WIDE; x++)
                squares[x][y] = squared[x], counts[x][y] = counted[x];
        }
#pragma unroll
        for (int x = 0; x < WIDE; x++) {
            float distance[HIGH], count[HIGH];
            ge_nlm_sum_windows<PATCH, HIGH>(squares[x], distance);
            ge_nlm_sum_windows<PATCH, HIGH>(counts[x], count);
#pragma unroll
            for (int y = 0; y < HIGH; y++) {
                const float sample = q[(y + PATCH) * PITCH + x + PATCH];
                const float w =
                    ge_exp2(MASKED ? -distance[y] * AREA * ge_reciprocal(count[y]) : -distance[y]);
                if (!MASKED || !isnan(sample)) {
                    total[y][x] += w * sample;
                    weight[y][x] += w;
                }
            }
        }
    }

    /* With holes there are counts to keep too, and no registers left for the patches. */
    template <bool MASKED> __device__ __forceinline__ void sweep(const float *corner, int search)
    {
        float own[ROWS][COLUMNS];
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            own[i / COLUMNS][i % COLUMNS] = corner[i / COLUMNS * PITCH + i % COLUMNS];
        bool any = !MASKED;
#pragma unroll
        for (int i = 0; i < HIGH * WIDE; i++) {
            total[i / WIDE][i % WIDE] = own[i / WIDE + PATCH][i % WIDE + PATCH];
            weight[i / WIDE][i % WIDE] = 1;
            any |= !isnan(total[i / WIDE][i % WIDE]);
        }
        if (!any)
            return;
        const auto p = [&](int x, int y) -> float {
            if (MASKED)
                return static_cast<const volatile float *>(corner)[y * PITCH + x];
            return own[y][x];
        };
#pragma unroll 1
        for (int dy = -search; dy <= search; dy++)
#pragma unroll 1
            for (int dx = -search; dx <= search; dx++)
                if (dx || dy)
                    visit<MASKED>(p, corner + dy * PITCH + dx);
    }
};

/* Loads scaled samples, as far as `halo` around the tile. Returns whether this thread met only
 * valid ones. */
template <int TILE_H>
__device__ __forceinline__ bool load_tile(float *samples, const ge_image &in, ge_rect tile,
                                          int halo, ge_nlm_scale scale)
{
    constexpr int AT_ONCE = TILE_H / WARPS + 2; /* rows whose loads overlap */
    const ge_rect needed = ge_rect_grow(tile, halo), there = ge_rect_clip(needed, in.rect);
    const int lane = int(threadIdx.x), rows = TILE_H + 2 * halo;
    bool clean = there.w == needed.w && there.h == needed.h;
    const float beyond = clean ? 0 : NAN;
    for (int first = int(threadIdx.y); first < rows; first += AT_ONCE * WARPS) {
        const float *row = ge_image_at(&in, int(blockIdx.z), needed.x + lane, needed.y + first);
        float loaded[AT_ONCE][PITCH / 32];
#pragma unroll
        for (int j = 0; j < AT_ONCE; j++, row += WARPS * in.pitch) {
            const bool is_there =
                unsigned(needed.y + first + j * WARPS - there.y) < unsigned(there.h);
#pragma unroll
            for (int i = 0; i < PITCH / 32; i++) {
                const bool inside =
                    unsigned(needed.x + lane + 32 * i - there.x) < unsigned(there.w);
                loaded[j][i] = is_there && inside ? __ldg(row + 32 * i) : beyond;
            }
        }
#pragma unroll
        for (int j = 0; j < AT_ONCE && first + j * WARPS < rows; j++) {
#pragma unroll
            for (int i = 0; i < PITCH / 32; i++) {
                samples[(first + j * WARPS) * PITCH + lane + 32 * i] =
                    ge_nlm_scaled(scale, loaded[j][i]);
                clean &= !isnan(loaded[j][i]);
            }
        }
    }
    return clean;
}

/* A warp's rows, from their scaled means. Unless they are WHOLE, `part` cuts them short. */
template <int HIGH, bool WHOLE>
__device__ __forceinline__ void store_rows(const ge_nlm_args &args, ge_rect part,
                                           ge_nlm_scale scale, const float (*means)[TILE_W])
{
    const int band = int(blockIdx.z), lane = int(threadIdx.x);
    const float *in = ge_image_at(&args.in, band, part.x + lane, part.y);
    float *out = ge_image_at(&args.out, band, part.x + lane, part.y);
    const auto has = [&](int i, int y) { return WHOLE || (y < part.h && lane + 32 * i < part.w); };
    float given[HIGH][WIDE];
#pragma unroll
    for (int y = 0; y < HIGH; y++, in += args.in.pitch)
#pragma unroll
        for (int i = 0; i < WIDE; i++)
            given[y][i] = has(i, y) ? __ldg(in + 32 * i) : 0;
#pragma unroll
    for (int y = 0; y < HIGH; y++, out += args.out.pitch)
#pragma unroll
        for (int i = 0; i < WIDE; i++)
            if (has(i, y))
                out[32 * i] =
                    ge_nlm_shifted(scale, given[y][i],
                                   means[y][lane + 32 * i] - ge_nlm_scaled(scale, given[y][i]));
}

template <int PATCH> __global__ void __launch_bounds__(32 * WARPS, 3) sweep_blocks(ge_nlm_args args)
{
    constexpr int HIGH = PixelBlock<PATCH>::HIGH, TILE_H = PixelBlock<PATCH>::TILE_H;
    __shared__ float samples[(TILE_H + 2 * (PATCH + MOST_SEARCH)) * PITCH];
    __shared__ float means[WARPS][HIGH][TILE_W]; /* turns the blocks into whole rows */
    const int band = int(blockIdx.z), lane = int(threadIdx.x), warp = int(threadIdx.y);
    const ge_rect out = args.out.rect;
    const ge_rect tile = ge_rect_clip(
        {out.x + int(blockIdx.x) * TILE_W, out.y + int(blockIdx.y) * TILE_H, TILE_W, TILE_H}, out);
    const ge_nlm_scale scale = ge_nlm_scale_of(&args.scales, band);
    const bool clean =
        __syncthreads_and(load_tile<TILE_H>(samples, args.in, tile, PATCH + args.search, scale));

    PixelBlock<PATCH> block;
    const float *corner = samples + (args.search + warp * HIGH) * PITCH + args.search + lane * WIDE;
    if (clean)
        block.template sweep<false>(corner, args.search);
    else
        block.template sweep<true>(corner, args.search);
#pragma unroll
    for (int i = 0; i < HIGH * WIDE; i++)
        means[warp][i / WIDE][lane * WIDE + i % WIDE] =
            block.total[i / WIDE][i % WIDE] * ge_reciprocal(block.weight[i / WIDE][i % WIDE]);
    __syncwarp();

    const ge_rect part = {tile.x, tile.y + warp * HIGH, tile.w, tile.h - warp * HIGH};
    if (part.w == TILE_W && part.h >= HIGH)
        store_rows<HIGH, true>(args, part, scale, means[warp]);
    else
        store_rows<HIGH, false>(args, part, scale, means[warp]);
}

template <int PATCH> int launch(const ge_call *call, const ge_nlm_args &args)
{
    const ge_rect out = args.out.rect;
    const dim3 grid(GE_DIV_UP(out.w, TILE_W), GE_DIV_UP(out.h, PixelBlock<PATCH>::TILE_H),
                    args.out.bands);
    return ge_launch(call->lane, call->err, sweep_blocks<PATCH>, grid, dim3(32, WARPS), 0, args);
}

} // namespace

bool ge_nlm_blocks_suit(const ge_nlm_args &args)
{
    return args.sweep == GE_NLM_FILTER && args.patch <= MOST_PATCH && args.search <= MOST_SEARCH &&
           GE_DIV_UP(args.out.rect.h, PixelBlock<MOST_PATCH>::TILE_H) <= 65535;
}

int ge_nlm_blocks(const ge_call *call, const ge_nlm_args &args)
{
    return (args.patch == 1 ? launch<1> : args.patch == 2 ? launch<2> : launch<3>)(call, args);
}
