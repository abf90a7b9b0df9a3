/* Retinex on the GPU. A sweep keeps a haloed tile in registers for all of its visits: a thread
 * holds four columns of several rows, a warp a band of the tile, and only their edges move. */
#include "kernels/light/light.cuh"

extern "C" {
#include "kernels/retinex/retinex.h"
}

namespace
{

constexpr int WARPS = 8, TILE_WIDTH = 4 * 32;
constexpr int APEX_CELLS = 256;

/* Turns what was loaded from `source` into R. */
template <int ROWS>
__device__ __forceinline__ void to_level(const ge_light_image &source, quad (&rows)[ROWS])
{
    if (!source.unit)
        return;
    ge_light_unit unit = source.unit[blockIdx.z];
#pragma unroll
    for (int i = 0; i < 4 * ROWS; i++)
        rows[i / 4].at[i % 4] = ge_log2(to_light(rows[i / 4].at[i % 4], unit));
}

/* R is never negative, and 0 / 0 is NaN. */
__device__ __forceinline__ float mean_of_valid(float a, float b, float c, float d)
{
    float count = (float)is_valid(a) + (float)is_valid(b) + (float)is_valid(c) + (float)is_valid(d);
    return __fdividef((fmaxf(a, 0) + fmaxf(b, 0)) + (fmaxf(c, 0) + fmaxf(d, 0)), count);
}

/* A thread for each 4 x 4 block of `blocks`. */
__global__ void retinex_halve(ge_light_image source, ge_rect blocks, ge_image first,
                              ge_image second)
{
    int x = blocks.x + ge_column(), y = blocks.y + ge_first_row();
    quad in[4];
#pragma unroll
    for (int row = 0; row < 4; row++)
        in[row] = load_quad(source.image, blockIdx.z, 4 * x, 4 * y + row);
    to_level(source, in);
    float2 half[2];
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const float *a = in[2 * row].at, *b = in[2 * row + 1].at;
        half[row] = {mean_of_valid(a[0], a[1], b[0], b[1]), mean_of_valid(a[2], a[3], b[2], b[3])};
        if (ge_rect_has(first.rect, 2 * x, 2 * y + row))
            *reinterpret_cast<float2 *>(ge_image_at(&first, blockIdx.z, 2 * x, 2 * y + row)) =
                half[row];
    }
    if (ge_rect_has(second.rect, x, y))
        *ge_image_at(&second, blockIdx.z, x, y) =
            mean_of_valid(half[0].x, half[0].y, half[1].x, half[1].y);
}

/* One level of the apex in shared memory, with a thread for each cell. */
struct apex_level {
    int width, height, start;

    __device__ apex_level(ge_rect base, int level) : width(base.w), height(base.h), start(0)
    {
        for (int i = 0; i < level; i++) {
            start += cells();
            width = (width + 1) / 2;
            height = (height + 1) / 2;
        }
    }

    __device__ int cells() const
    {
        return width * height;
    }

    __device__ bool has(int x, int y) const
    {
        return ge_rect_has({0, 0, width, height}, x, y);
    }

    __device__ float get(const float *levels, int x, int y) const
    {
        return has(x, y) ? levels[start + y * width + x] : NAN;
    }
};

/* Replaces the level's R in `levels` by its G, given the G of the level above. */
__device__ void solve_apex_level(float *levels, float (*white)[APEX_CELLS], apex_level level,
                                 apex_level above, int iterations)
{
    int cell = threadIdx.x, x = cell % level.width, y = cell / level.width;
    float r = level.get(levels, x, y), w = r + above.get(levels, x / 2, y / 2);
    /* W is never below R, so that a visit to oneself changes nothing. */
    int neighbour[8];
#pragma unroll
    for (int visit = 0; visit < 8; visit++) {
        int dx = GE_RETINEX_DX(visit), dy = GE_RETINEX_DY(visit);
        bool valid = is_valid(r + level.get(levels, x + dx, y + dy));
        neighbour[visit] = valid ? cell + dy * level.width + dx : cell;
    }
    for (int i = 0; i < iterations; i++) {
#pragma unroll
        for (int visit = 0; visit < 8; visit++) {
            white[visit % 2][cell] = w;
            __syncthreads();
            w = (w + fmaxf(white[visit % 2][neighbour[visit]], r)) * 0.5F;
        }
    }
    if (level.has(x, y))
        levels[level.start + cell] = w - r;
    __syncthreads();
}

__global__ void __launch_bounds__(APEX_CELLS)
    retinex_apex(ge_image base, int iterations, ge_image shade)
{
    __shared__ float levels[2 * APEX_CELLS + 32], white[2][APEX_CELLS];
    int cell = threadIdx.x, x = cell % base.rect.w, y = cell / base.rect.w, top = 0;
    levels[cell] = ge_image_get(&base, blockIdx.z, x, y);
    __syncthreads();
    for (; apex_level(base.rect, top).cells() > 1; top++) {
        apex_level fine(base.rect, top), coarse(base.rect, top + 1);
        int i = 2 * (cell % coarse.width), j = 2 * (cell / coarse.width);
        if (cell < coarse.cells())
            levels[coarse.start + cell] =
                mean_of_valid(fine.get(levels, i, j), fine.get(levels, i + 1, j),
                              fine.get(levels, i, j + 1), fine.get(levels, i + 1, j + 1));
        __syncthreads();
    }
    if (cell == 0)
        levels[apex_level(base.rect, top).start] = 0;
    __syncthreads();
    for (; top > 0; top--)
        solve_apex_level(levels, white, {base.rect, top - 1}, {base.rect, top}, iterations);
    if (y < base.rect.h)
        *ge_image_at(&shade, blockIdx.z, x, y) = levels[cell];
}

/* A thread's pixels. */
template <int ROWS> struct retinex_patch {
    quad level[ROWS], white[ROWS];
};

/* A byte for each of a thread's rows and for those above and below: from bit 1 on, whether the
 * columns -1 to 4 are valid. The GPU moves a byte into its predicates in one instruction. */
struct __align__(16) validity
{
    unsigned word[4];

    __device__ __forceinline__ bool has(int column, int row) const
    {
        return word[(row + 1) / 4] & 1U << ((row + 1) % 4 * 8 + column + 2);
    }
};

struct edge_exchange {
    /* Where warps leave a row for their neighbours. Two in turn need one barrier a visit. */
    quad edge[2][WARPS + 2][32];

    /* Read anew in each visit, or the compiler would keep its bits apart, and run out of room. */
    validity valid[WARPS][32];
};

template <int DY>
__device__ __forceinline__ quad trade_row(edge_exchange &shared, int turn, quad mine)
{
    shared.edge[turn][threadIdx.y + 1][threadIdx.x] = mine;
    __syncthreads();
    return shared.edge[turn][threadIdx.y + (1 + DY)][threadIdx.x];
}

/* The columns DX to DX + 3. */
template <int DX> __device__ __forceinline__ quad shifted(const quad &q)
{
    if (DX > 0)
        return {{q.at[1], q.at[2], q.at[3], __shfl_down_sync(GE_WARP_ALL, q.at[0], 1)}};
    if (DX < 0)
        return {{__shfl_up_sync(GE_WARP_ALL, q.at[3], 1), q.at[0], q.at[1], q.at[2]}};
    return q;
}

template <int VISIT, int ROWS>
__device__ __forceinline__ void visit(retinex_patch<ROWS> &own, edge_exchange &shared)
{
    constexpr int DX = GE_RETINEX_DX(VISIT), DY = GE_RETINEX_DY(VISIT);
    constexpr int TURN = (VISIT - (VISIT > 2) - (VISIT > 6)) % 2;
    quad beyond = {};
    if (DY)
        beyond = trade_row<DY>(shared, TURN, own.white[DY < 0 ? ROWS - 1 : 0]);
    else
        __syncwarp();
    validity valid = shared.valid[threadIdx.y][threadIdx.x];
    /* Moving towards the neighbour, each row is read before it changes. */
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        int row = DY < 0 ? ROWS - 1 - i : i;
        quad other = shifted<DX>(DY && i == ROWS - 1 ? beyond : own.white[row + DY]);
#pragma unroll
        for (int column = 0; column < 4; column++) {
            float &white = own.white[row].at[column];
            float sum = white + fmaxf(other.at[column], own.level[row].at[column]);
            if (valid.has(column + DX, row + DY))
                white = sum * 0.5F;
        }
    }
}

__device__ __forceinline__ unsigned valid_bits(const quad &q)
{
    unsigned bits = 0;
#pragma unroll
    for (int column = 0; column < 4; column++)
        bits |= is_valid(q.at[column]) ? 4U << column : 0;
    return bits;
}

/* Of the level's pixels, `columns` and `rows` lie from the thread's first on. Returns whether the
 * tile has a valid one. All beyond the tile counts as invalid. */
template <int ROWS>
__device__ __forceinline__ bool find_valid(const retinex_patch<ROWS> &own, int columns, int rows,
                                           edge_exchange &shared)
{
    if (threadIdx.y < 4)
        shared.edge[threadIdx.y / 2][threadIdx.y % 2 * (WARPS + 1)][threadIdx.x] = {
            {NAN, NAN, NAN, NAN}};
    quad above = trade_row<-1>(shared, 0, own.level[ROWS - 1]);
    quad below = trade_row<1>(shared, 1, own.level[0]);
    unsigned across = 0x01010101U * ((4U << GE_CLAMP(columns, 0, 4)) - 4), any = 0;
    validity valid = {};
#pragma unroll
    for (int word = 0; 4 * word < ROWS + 2; word++) {
        unsigned bits = 0;
#pragma unroll
        for (int byte = 0; byte < 4 && 4 * word + byte < ROWS + 2; byte++) {
            int row = 4 * word + byte - 1;
            bits |= valid_bits(row < 0 ? above : row == ROWS ? below : own.level[row]) << 8 * byte;
        }
        int inside = rows + 1 - 4 * word;
        bits &= inside >= 4 ? across : across & ((1U << 8 * max(inside, 0)) - 1);
        unsigned left = __shfl_up_sync(GE_WARP_ALL, bits, 1) >> 4 & 0x02020202;
        unsigned right = __shfl_down_sync(GE_WARP_ALL, bits, 1) << 4 & 0x40404040;
        valid.word[word] = bits | (threadIdx.x > 0 ? left : 0) | (threadIdx.x < 31 ? right : 0);
        any |= bits;
    }
    shared.valid[threadIdx.y][threadIdx.x] = valid;
    return __syncthreads_or(any);
}

/* Reads COUNT rows down from (x, y). The last row, `last`, stands in for those below it. */
template <int COUNT, typename T>
__device__ __forceinline__ void load_rows(const ge_image &image, int x, int y, int last, T *rows)
{
    const char *at =
        reinterpret_cast<const char *>(ge_image_at(&image, blockIdx.z, x, min(y, last)));
    unsigned pitch = sizeof(float) * image.pitch;
#pragma unroll
    for (int row = 0; row < COUNT; row++) {
        rows[row] = *reinterpret_cast<const T *>(at);
        if (y + row < last)
            at += pitch;
    }
}

/* Where the level has no pixel, any values will do. */
template <int SHIFT, int ROWS>
__device__ __forceinline__ void load_patch(const ge_retinex_sweep &sweep, int x, int y,
                                           retinex_patch<ROWS> &own)
{
    ge_rect seen = sweep.level.image.rect;
    int last = seen.y + seen.h - 1;
    x = min(x, (seen.x + seen.w - 1) & ~3);
    ge_vector<float, (4 >> SHIFT)> shade[ROWS >> SHIFT];
    load_rows<ROWS>(sweep.level.image, x, y, last, own.level);
    load_rows<(ROWS >> SHIFT)>(sweep.shade, x >> SHIFT, y >> SHIFT, last >> SHIFT, shade);
    to_level(sweep.level, own.level);
#pragma unroll
    for (int i = 0; i < 4 * ROWS; i++)
        own.white[i / 4].at[i % 4] =
            own.level[i / 4].at[i % 4] + shade[i / 4 >> SHIFT].at[i % 4 >> SHIFT];
}

template <int ROWS>
__device__ __forceinline__ void store_patch(const ge_light_image &out, ge_rect kept, int x, int y,
                                            retinex_patch<ROWS> &own)
{
    if (x < kept.x || x >= kept.x + kept.w || y + ROWS <= kept.y || y >= kept.y + kept.h)
        return;
#pragma unroll
    for (int i = 0; i < 4 * ROWS; i++)
        own.white[i / 4].at[i % 4] -= own.level[i / 4].at[i % 4];
    if (out.unit) {
        ge_light_unit unit = out.unit[blockIdx.z];
#pragma unroll
        for (int i = 0; i < 4 * ROWS; i++)
            own.white[i / 4].at[i % 4] = from_light(ge_exp2(8 - own.white[i / 4].at[i % 4]), unit);
    }
    float *at = ge_image_at(&out.image, blockIdx.z, x, y);
#pragma unroll
    for (int row = 0; row < ROWS; row++, at += out.image.pitch)
        if ((unsigned)(y + row - kept.y) < (unsigned)kept.h)
            *reinterpret_cast<quad *>(at) = own.white[row];
}

/* The part of the output that a tile gets right. At an end of the level it needs no halo. */
__device__ __forceinline__ ge_rect kept_part(ge_rect tile, int reach, ge_rect out)
{
    int left = blockIdx.x ? reach : 0, right = blockIdx.x + 1 < gridDim.x ? reach : 0;
    int top = blockIdx.y ? reach : 0, bottom = blockIdx.y + 1 < gridDim.y ? reach : 0;
    return ge_rect_clip({tile.x + left, tile.y + top, tile.w - left - right, tile.h - top - bottom},
                        out);
}

template <int ROWS>
__global__ void __launch_bounds__(32 * WARPS, 2) retinex_sweep(ge_retinex_sweep sweep)
{
    __shared__ edge_exchange shared;
    int reach = ge_retinex_reach(sweep.iterations);
    ge_rect seen = sweep.level.image.rect, tile = {seen.x, seen.y, TILE_WIDTH, WARPS * ROWS};
    tile.x += blockIdx.x * (tile.w - 2 * reach);
    tile.y += blockIdx.y * (tile.h - 2 * reach);
    int x = tile.x + 4 * threadIdx.x, y = tile.y + ROWS * threadIdx.y;

    retinex_patch<ROWS> own;
    if (sweep.shift)
        load_patch<1>(sweep, x, y, own);
    else
        load_patch<0>(sweep, x, y, own);
    bool any = find_valid(own, seen.x + seen.w - x, seen.y + seen.h - y, shared);
#pragma unroll 1
    for (int left = any ? sweep.iterations : 0; left > 0; left--) {
        visit<0>(own, shared);
        visit<1>(own, shared);
        visit<2>(own, shared);
        visit<3>(own, shared);
        visit<4>(own, shared);
        visit<5>(own, shared);
        visit<6>(own, shared);
        visit<7>(own, shared);
    }
    store_patch(sweep.out, kept_part(tile, reach, sweep.out.image.rect), x, y, own);
}

int halve(const ge_call *call, const ge_light_image *source, const ge_image next[2],
          bool only_second)
{
    ge_rect blocks = next[1].data ? next[1].rect : ge_light_cells(next[0].rect, 1);
    dim3 block(32, 8);
    return ge_launch(call->lane, call->err, retinex_halve,
                     ge_grid(block, blocks.w, blocks.h, source->image.bands), block, 0, *source,
                     blocks, only_second ? ge_image{} : next[0], next[1]);
}

int apex(const ge_call *call, const ge_image *level, int iterations, const ge_image *shade)
{
    int threads = GE_ROUND_UP(level->rect.w * level->rect.h, 32);
    return ge_launch(call->lane, call->err, retinex_apex, dim3(1, 1, level->bands), dim3(threads),
                     0, *level, iterations, *shade);
}

dim3 sweep_grid(const ge_retinex_sweep *sweep, int rows)
{
    const ge_image &level = sweep->level.image;
    int halos = 2 * ge_retinex_reach(sweep->iterations);
    return dim3(GE_MAX(GE_DIV_UP(level.rect.w - halos, TILE_WIDTH - halos), 1),
                GE_MAX(GE_DIV_UP(level.rect.h - halos, WARPS * rows - halos), 1), level.bands);
}

/* Low tiles waste more on their halos, but end sooner if there is a multiprocessor for each. */
int sweep_level(const ge_call *call, const ge_retinex_sweep *sweep)
{
    constexpr int LOW = 4, HIGH = 12;
    dim3 low = sweep_grid(sweep, LOW), high = sweep_grid(sweep, HIGH);
    bool few =
        low.y == high.y || (int64_t)low.x * low.y * low.z <= call->lane->device->multiprocessors;
    return ge_launch(call->lane, call->err, few ? retinex_sweep<LOW> : retinex_sweep<HIGH>,
                     few ? low : high, dim3(32, WARPS), 0, *sweep);
}

} // namespace

const ge_retinex_kernels *ge_retinex_cuda(void)
{
    static const ge_retinex_kernels kernels = {halve, apex, APEX_CELLS, sweep_level};
    return &kernels;
}
