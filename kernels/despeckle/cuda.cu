/* Despeckle on CUDA: the surveys, and the passes before and after the pilot. */
#include "kernels/backend/cuda.cuh"

#define ge_saturate __saturatef
extern "C" {
#include "kernels/despeckle/means.h"
}

namespace
{

constexpr int REACH = GE_DESPECKLE_REACH;
constexpr int ROUGH_ROWS = 4; /* for each thread */

/* The last mean. A thread has four pixels of a row at a time. */
constexpr int TILE_W = 64, TILE_H = 48, THREADS = 256;
constexpr int QUADS = (TILE_W + 2 * REACH) / 4, ROWS = TILE_H + 2 * REACH;

constexpr int WIDE_ROWS = GE_DESPECKLE_WIDE_ROWS;
static_assert(REACH * REACH + WIDE_ROWS * WIDE_ROWS <= GE_DESPECKLE_DISC);

using Quad = ge_quad<float>;

__global__ void survey_blocks(ge_despeckle_source source, ge_speckle_survey survey, ge_image in,
                              int cell, ge_image part)
{
    const ge_rect cells = part.rect;
    for (int j = ge_first_row(); j < cells.h && ge_column() < cells.w; j += ge_row_step())
        ge_speckle_fill_cell(&source.inputs, survey, &in, source.band, int(blockIdx.z), cell,
                             cells.x + ge_column(), cells.y + j, &part);
}

__global__ void make_filters(ge_despeckle_source source, int bands, ge_despeckle_filter *filters)
{
    if (ge_column() < bands)
        filters[ge_column()] = ge_despeckle_filter_of(&source, ge_column());
}

/* `x` is a multiple of four. NaN beyond the image, unless the quad is known to be INSIDE. */
template <bool INSIDE> __device__ __forceinline__ Quad fetch(const ge_image &image, int x, int y)
{
    Quad quad = {{NAN, NAN, NAN, NAN}};
    if (INSIDE || ge_rect_has(image.rect, x, y))
        quad = *ge_quad_at(image, int(blockIdx.z), x, y);
    const int rest = image.rect.x + image.rect.w - x;
#pragma unroll
    for (int i = 1; i < 4; i++)
        quad.at[i] = INSIDE || i < rest ? quad.at[i] : NAN;
    return quad;
}

template <bool INSIDE, int COUNT>
__device__ __forceinline__ void fetch_rows(const ge_image &image, int x, int y, int step,
                                           float (&rows)[COUNT][12])
{
#pragma unroll
    for (int k = 0; k < 3 * COUNT; k++) {
        const Quad quad = fetch<INSIDE>(image, x + 4 * (k % 3 - 1), y + k / 3 * step);
#pragma unroll
        for (int i = 0; i < 4; i++)
            rows[k / 3][k % 3 * 4 + i] = quad.at[i];
    }
}

/* The twelve samples from x - 4, in rows that are `step` apart. */
template <int COUNT>
__device__ __forceinline__ void fetch_around(const ge_image &image, int x, int y, int step,
                                             float (&rows)[COUNT][12])
{
    if (ge_rect_has(image.rect, x - 4, y) && ge_rect_has(image.rect, x + 7, y + (COUNT - 1) * step))
        fetch_rows<true>(image, x, y, step, rows);
    else
        fetch_rows<false>(image, x, y, step, rows);
}

__global__ void __launch_bounds__(256)
    rough_means(const ge_despeckle_filter *filters, ge_image in, ge_image rough)
{
    const ge_despeckle_filter filter = filters[blockIdx.z];
    const int x = rough.rect.x + 4 * ge_column(), bottom = rough.rect.y + rough.rect.h;
    if (x >= rough.rect.x + rough.rect.w)
        return;
    for (int y = rough.rect.y + ROUGH_ROWS * ge_first_row(); y < bottom;
         y += ROUGH_ROWS * ge_row_step()) {
        float samples[ROUGH_ROWS + 2][12], rows[ROUGH_ROWS + 2][6];
        fetch_around(in, x, y - 1, 1, samples);
#pragma unroll
        for (int i = 0; i < (ROUGH_ROWS + 2) * 6; i++)
            rows[i / 6][i % 6] = ge_radar_floored(
                ge_radar_decode(filter.coding, samples[i / 6][3 + i % 6]), filter.floor);
#pragma unroll
        for (int j = 0; j < ROUGH_ROWS; j++) {
            Quad result;
#pragma unroll
            for (int i = 0; i < 4; i++)
                result.at[i] = filter.pilot_gain *
                               ge_log2(ge_despeckle_rough_mean(filter.target, rows + j, i));
            if (y + j < bottom)
                *ge_quad_at(rough, int(blockIdx.z), x, y + j) = result;
        }
    }
}

/* Returns whether any of the four is valid. */
__device__ __forceinline__ bool make_guide(const ge_despeckle_filter &filter, const ge_image &in,
                                           const ge_image &pilot, int x, int y, Quad *guides,
                                           Quad *powers)
{
    constexpr int RING = GE_DESPECKLE_RING;
    float around[3][12];
    fetch_around(pilot, x, y - RING, RING, around);
    Quad power = fetch<false>(in, x, y), guide;
    const bool any = ge_despeckle_guide(&filter, around, power.at, guide.at);
    *guides = guide;
    *powers = power;
    return any;
}

/* One row of the disc. The pointers are REACH to the left of the four pixels. */
__device__ __forceinline__ void add_row(ge_despeckle_sums &sums, const Quad &centre,
                                        const Quad *guides, const Quad *powers, int dy, int like)
{
#pragma unroll
    for (int k = 0; k < 1 + REACH / 2; k++) {
        const Quad guide = guides[k], power = powers[k];
        ge_despeckle_add_quad(&sums, centre.at, guide.at, power.at, k, dy, like);
    }
}

__global__ void __launch_bounds__(THREADS, 3)
    average(const ge_despeckle_filter *filters, ge_image in, ge_image pilot, ge_image out)
{
    __shared__ Quad guides[ROWS][QUADS], powers[ROWS][QUADS];
    const ge_despeckle_filter filter = filters[blockIdx.z];
    const int columns = GE_DIV_UP(out.rect.w, TILE_W), thread = int(threadIdx.x);
    const ge_rect tile =
        ge_rect_clip({out.rect.x + int(blockIdx.x) % columns * TILE_W,
                      out.rect.y + int(blockIdx.x) / columns * TILE_H, TILE_W, TILE_H},
                     out.rect);
    bool any = false;
#pragma unroll 1
    for (int at = thread; at < (tile.h + 2 * REACH) * QUADS; at += THREADS) {
        const int i = at % QUADS, j = at / QUADS;
        any |= make_guide(filter, in, pilot, tile.x - REACH + 4 * i, tile.y - REACH + j,
                          &guides[j][i], &powers[j][i]);
    }
    const bool works = __syncthreads_or(any);

    const int i = thread % (TILE_W / 4);
#pragma unroll 1
    for (int j = thread / (TILE_W / 4); j < tile.h && 4 * i < tile.w; j += THREADS / (TILE_W / 4)) {
        Quad samples = *ge_quad_at(in, int(blockIdx.z), tile.x + 4 * i, tile.y + j);
        if (works) {
            const int row = j + REACH;
            const Quad centre = guides[row][i + REACH / 4];
            ge_despeckle_sums sums = {};
            /* Rows of one width share their code. Fully unrolled, it is a tenth slower. */
#pragma unroll 1
            for (int dy = -WIDE_ROWS; dy <= WIDE_ROWS; dy++)
                add_row(sums, centre, &guides[row + dy][i], &powers[row + dy][i], dy, WIDE_ROWS);
#pragma unroll
            for (int far = WIDE_ROWS + 1; far <= REACH; far++) {
#pragma unroll 1
                for (int dy = -far; dy <= far; dy += 2 * far)
                    add_row(sums, centre, &guides[row + dy][i], &powers[row + dy][i], far, far);
            }
            const Quad own = powers[row][i + REACH / 4];
            ge_despeckle_settle(&filter, &sums, own.at, samples.at);
        }
        *ge_quad_at(out, int(blockIdx.z), tile.x + 4 * i, tile.y + j) = samples;
    }
}

size_t scratch(const ge_step *step, ge_kind kind, ge_phase phase, int /*which*/, int width,
               int height, int bands)
{
    if (phase != GE_RUN)
        return 0;
    return ge_scratch_size(sizeof(ge_despeckle_filter) * size_t(bands)) +
           ge_despeckle_scratch(step, kind, width, height, bands);
}

int gather(const ge_call *call, int which, const ge_image *in, ge_rect /*tile*/,
           const ge_image *part)
{
    if (ge_rect_empty(part->rect))
        return 0;
    const dim3 block(32, 2);
    return ge_launch(call->lane, call->err, survey_blocks,
                     ge_grid(block, part->rect.w, part->rect.h, in->bands), block, 0,
                     ge_despeckle_source_of(call), ge_despeckle_survey_of(call->step, which), *in,
                     call->step->reduction[which].cell, *part);
}

int run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const int bands = out->bands;
    char *next = call->scratch;
    auto *filters = static_cast<ge_despeckle_filter *>(
        ge_scratch_take(&next, sizeof(ge_despeckle_filter) * size_t(bands)));
    const ge_despeckle_planes planes = ge_despeckle_carve(call->step, &next, out->rect, bands);
    const ge_rect rough = planes.rough.rect;
    const dim3 block(32, 8);
    const dim3 tiles(GE_DIV_UP(out->rect.w, TILE_W) * GE_DIV_UP(out->rect.h, TILE_H), 1, bands);
    const bool failed =
        ge_launch(call->lane, call->err, make_filters, dim3(GE_DIV_UP(bands, 32)), dim3(32), 0,
                  ge_despeckle_source_of(call), bands, filters) ||
        ge_launch(call->lane, call->err, rough_means,
                  ge_grid(block, GE_DIV_UP(rough.w, 4), GE_DIV_UP(rough.h, ROUGH_ROWS), bands),
                  block, 0, filters, *in, planes.rough) ||
        ge_despeckle_pilot(call, &planes, next) ||
        ge_launch(call->lane, call->err, average, tiles, dim3(THREADS), 0, filters, *in,
                  planes.pilot, *out);
    return failed ? int(call->err->status) : 0;
}

} // namespace

const ge_stage_ops ge_despeckle_cuda = {scratch, gather, ge_survey_finish, run};
