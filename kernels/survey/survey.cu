/* Sampling a lattice and selecting percentiles on CUDA. */
#include "kernels/backend/scan.cuh"

extern "C" {
#include "kernels/survey/select.h"
}

static __global__ void sample_points(ge_image in, int cell, ge_image part)
{
    const int i = part.rect.x + ge_column(), band = blockIdx.z;
    if (i >= part.rect.x + part.rect.w)
        return;
    for (int j = part.rect.y + ge_first_row(); j < part.rect.y + part.rect.h; j += ge_row_step())
        *ge_image_at(&part, band, i, j) = ge_image_get(&in, band, i * cell, j * cell);
}

/* `subgroup` neighbouring threads, a power of two up to a warp, share a box's columns. */
static __global__ void sample_boxes(ge_image in, int cell, int box, int subgroup, ge_image part)
{
    const int i = part.rect.x + ge_column() / subgroup, member = ge_column() % subgroup,
              band = blockIdx.z;
    for (int j = part.rect.y + ge_first_row(); j < part.rect.y + part.rect.h; j += ge_row_step()) {
        const ge_rect square = ge_rect_clip({i * cell, j * cell, box, box}, in.rect);
        double sum = 0;
        int count = 0;
        for (int x = member; x < square.w; x += subgroup) {
#pragma unroll 4
            for (int y = 0; y < square.h; y++) {
                float value = *ge_image_at(&in, band, square.x + x, square.y + y);
                sum += isnan(value) ? 0 : value;
                count += !isnan(value);
            }
        }
        for (int apart = subgroup / 2; apart; apart /= 2) {
            sum += __shfl_xor_sync(GE_WARP_ALL, sum, apart);
            count += __shfl_xor_sync(GE_WARP_ALL, count, apart);
        }
        if (member == 0 && i < part.rect.x + part.rect.w)
            *ge_image_at(&part, band, i, j) = count ? (float)(sum / count) : NAN;
    }
}

int ge_sample_cuda(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                   const struct ge_image *part, struct ge_error *err)
{
    if (ge_rect_empty(part->rect) || !part->bands)
        return 0;
    int subgroup = 1;
    while (subgroup < 32 && 4 * subgroup < box)
        subgroup *= 2;
    const dim3 block(32, 8),
        grid = ge_grid(block, part->rect.w * subgroup, part->rect.h, part->bands);
    if (box == 1)
        return ge_launch(lane, err, sample_points, grid, block, 0, *in, cell, *part);
    return ge_launch(lane, err, sample_boxes, grid, block, 0, *in, cell, box, subgroup, *part);
}

/* Radix selection, with a launch for each of a key's three digits. Every block counts its share of
 * a plane, and the last one to finish picks the digit. Counts are integers, so order cannot show.
 */
constexpr int THREADS = 256, DIGITS_EACH = GE_DIGITS / THREADS, QUADS_EACH = 4;

static __device__ constexpr int bits_below(int place)
{
    return GE_MAX(32 - GE_DIGIT_BITS * (place + 1), 0);
}

template <int PLACE>
static __device__ void count_value(float value, const uint32_t prefix[2],
                                   uint32_t (*counts)[GE_DIGITS])
{
    if (isnan(value))
        return;
    const uint32_t key = ge_key_of(value);
    if constexpr (PLACE == 0) {
        atomicAdd(&counts[0][key >> bits_below(0)], 1U);
    } else {
        for (int side = 0; side < 2; side++)
            if ((key ^ prefix[side]) >> bits_below(PLACE - 1) == 0)
                atomicAdd(&counts[side][(key ^ prefix[side]) >> bits_below(PLACE)], 1U);
    }
}

template <int PLACE>
static __device__ void count_share(const ge_image &summary, int plane, const uint32_t prefix[2],
                                   uint32_t (*counts)[GE_DIGITS])
{
    const int row_quads = GE_DIV_UP(summary.rect.w, 4), quads = row_quads * summary.rect.h;
    const int threads = gridDim.x * THREADS;
    for (int first = ge_column(); first < quads; first += QUADS_EACH * threads) {
        float4 quad[QUADS_EACH];
        int left[QUADS_EACH];
#pragma unroll
        for (int k = 0; k < QUADS_EACH; k++) {
            const int index = min(first + k * threads, quads - 1);
            const int x = index % row_quads * 4, y = index / row_quads;
            quad[k] = *reinterpret_cast<const float4 *>(
                ge_image_at(&summary, plane, summary.rect.x + x, summary.rect.y + y));
            left[k] = first + k * threads < quads ? summary.rect.w - x : 0;
        }
#pragma unroll
        for (int k = 0; k < QUADS_EACH; k++) {
            const float values[] = {quad[k].x, quad[k].y, quad[k].z, quad[k].w};
            for (int i = 0; i < 4; i++)
                count_value<PLACE>(i < left[k] ? values[i] : NAN, prefix, counts);
        }
    }
}

template <int PLACE>
static __device__ void pick_digit(ge_selection *selection, int side, double percent, float *out)
{
    __shared__ uint32_t sums[THREADS / 32];
    uint32_t counts[DIGITS_EACH], mine = 0, total;
    const int first = threadIdx.x * DIGITS_EACH;
    for (int i = 0; i < DIGITS_EACH; i++)
        mine += counts[i] = __ldcg(&selection->counts[PLACE ? side : 0][first + i]);
    uint32_t rank = selection->rank[side], before = ge_sum_before(mine, sums, total);
    if (total == 0 && threadIdx.x == 0)
        *out = NAN;
    if (PLACE == 0 && total)
        rank = ge_percentile_rank(percent, total);
    for (int i = 0; i < DIGITS_EACH; before += counts[i++]) {
        if (rank - before < counts[i]) {
            selection->prefix[side] |= (uint32_t)(first + i) << bits_below(PLACE);
            selection->rank[side] = rank - before;
            *out = ge_key_value(selection->prefix[side]);
        }
    }
}

template <int PLACE>
static __global__ void select_digit(ge_percentiles args, ge_percents percents, int first)
{
    constexpr int SIDES = PLACE ? 2 : 1; /* the first digit's counts serve both */
    __shared__ uint32_t counts[SIDES][GE_DIGITS];
    ge_selection *selection = static_cast<ge_selection *>(args.scratch) + blockIdx.y;
    const int plane = (first + blockIdx.y) / percents.pairs,
              pair = (first + blockIdx.y) % percents.pairs;
    const uint32_t prefix[2] = {selection->prefix[0], selection->prefix[1]};
    for (int i = threadIdx.x; i < SIDES * GE_DIGITS; i += THREADS)
        counts[i / GE_DIGITS][i % GE_DIGITS] = 0;
    __syncthreads();
    count_share<PLACE>(args.summary, plane, prefix, counts);
    __syncthreads();
    for (int i = threadIdx.x; i < SIDES * GE_DIGITS; i += THREADS)
        if (uint32_t count = counts[i / GE_DIGITS][i % GE_DIGITS])
            atomicAdd(&selection->counts[i / GE_DIGITS][i % GE_DIGITS], count);
    __threadfence();
    __syncthreads();
    bool last =
        threadIdx.x == 0 && atomicInc(&selection->blocks_done, gridDim.x - 1) == gridDim.x - 1;
    if (!__syncthreads_or(last))
        return;
    __threadfence();
    float *out = args.out + (int64_t)plane * args.stride + 2 * pair;
    pick_digit<PLACE>(selection, 0, percents.at[2 * pair], out);
    pick_digit<PLACE>(selection, 1, percents.at[2 * pair + 1], out + 1);
    for (int i = threadIdx.x; i < SIDES * GE_DIGITS; i += THREADS)
        selection->counts[i / GE_DIGITS][i % GE_DIGITS] = 0;
}

int ge_percentiles_cuda(struct ge_lane *lane, const struct ge_percentiles *args,
                        const struct ge_percents *percents, struct ge_error *err)
{
    static void (*const by_place[])(ge_percentiles, ge_percents,
                                    int) = {select_digit<0>, select_digit<1>, select_digit<2>};
    const int quads = GE_DIV_UP(args->summary.rect.w, 4) * args->summary.rect.h;
    const int selections = args->summary.bands * percents->pairs;
    int status = 0;
    for (int first = 0; first < selections && !status; first += GE_SELECTIONS) {
        const int planes = GE_MIN(selections - first, GE_SELECTIONS);
        const int to_fill = GE_DIV_UP(8 * lane->device->multiprocessors, planes);
        const dim3 grid(GE_CLAMP(GE_DIV_UP(quads, THREADS * QUADS_EACH), 1, to_fill), planes);
        status = ge_cuda_check(
            cudaMemsetAsync(args->scratch, 0, planes * sizeof(ge_selection), ge_stream(lane)),
            "clearing a histogram", err);
        for (int place = 0; place < GE_COUNT(by_place) && !status; place++)
            status =
                ge_launch(lane, err, by_place[place], grid, THREADS, 0, *args, *percents, first);
    }
    return status;
}
