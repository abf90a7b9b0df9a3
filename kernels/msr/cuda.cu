/* msr on the GPU. See msr.h for what the kernels compute. */
#include "kernels/light/light.cuh"

extern "C" {
#include "kernels/msr/msr.h"
}

namespace
{

/* The two sums. */
struct __align__(8) pair
{
    float light, count;

    __device__ __forceinline__ void add(pair other, float weight)
    {
        light = fmaf(other.light, weight, light);
        count = fmaf(other.count, weight, count);
    }
};

__device__ __forceinline__ pair pair_of(float sample, const ge_light_unit &unit)
{
    float count = is_valid(sample) ? 1 : 0;
    return {fmaf(__saturatef((sample - unit.lo) * unit.gain), 255, count), count};
}

__device__ __forceinline__ pair from_lane(pair p, int lane)
{
    return {__shfl_sync(GE_WARP_ALL, p.light, lane), __shfl_sync(GE_WARP_ALL, p.count, lane)};
}

__device__ __forceinline__ void store_pair(const ge_image &sums, int x, int y, pair p)
{
    if (!ge_rect_has(sums.rect, x, y))
        return;
    float *at = ge_image_at(&sums, 2 * blockIdx.z, x, y);
    at[0] = p.light;
    at[sums.plane] = p.count;
}

/* One by one, since sums start at any node. */
__device__ __forceinline__ void load_sums(const ge_image &sums, int x, int y, quad &light,
                                          quad &count)
{
    const float *at = ge_image_at(&sums, 2 * blockIdx.z, x, y);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        bool inside = ge_rect_has(sums.rect, x + i, y);
        light.at[i] = inside ? at[i] : 0;
        count.at[i] = inside ? at[sums.plane + i] : 0;
    }
}

constexpr int SHRINK_WARPS = 4;

/* A warp takes some rows of SPLINE_WIDTH columns. Its outer lanes only lend theirs. */
constexpr int SPLINE_WIDTH = 4 * 30;

GE_INLINE constexpr int spline_height(bool samples)
{
    return samples ? 16 : 4;
}

template <int CELL>
__device__ __forceinline__ void spline_across(const pair (&column)[4], const ge_image &sums, int x,
                                              int y)
{
    /* What these columns give to their own nodes, and to the next one on either side. */
    constexpr int OWN = 4 / CELL;
    pair node[OWN + 2] = {};
#pragma unroll
    for (int n = 0; n < OWN + 2; n++) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (float weight = ge_msr_spline(CELL, i - (n - 2) * CELL - 1))
                node[n].add(column[i], weight);
    }
    node[1].add(from_lane(node[OWN + 1], (threadIdx.x + 31) % 32), 1);
    node[OWN].add(from_lane(node[0], (threadIdx.x + 1) % 32), 1);
#pragma unroll
    for (int n = 0; n < OWN; n++)
        if (threadIdx.x > 0 && threadIdx.x < 31)
            store_pair(sums, x / CELL + n, y, node[n + 1]);
}

template <int CELL, bool SAMPLES>
__global__ void __launch_bounds__(32 * SHRINK_WARPS)
    msr_spline(ge_light_image source, ge_image sums)
{
    constexpr int NODES = spline_height(SAMPLES) / CELL, ROWS = NODES * CELL + 2 * (CELL - 1);
    int x = (sums.rect.x * CELL & ~3) + (int)(SPLINE_WIDTH * blockIdx.x + 4 * threadIdx.x) - 4;
    int top = sums.rect.y + NODES * ge_first_row();
    if (top >= sums.rect.y + sums.rect.h)
        return;
    ge_light_unit unit = unit_of(source, blockIdx.z);
    quad in[ROWS], counts[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        int y = top * CELL - (CELL - 1) + row;
        if (SAMPLES)
            in[row] = load_quad(source.image, blockIdx.z, x, y);
        else
            load_sums(source.image, x, y, in[row], counts[row]);
    }
#pragma unroll
    for (int n = 0; n < NODES; n++) {
        pair column[4] = {};
#pragma unroll
        for (int k = 0; k < 3 * CELL - 2; k++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                pair p = {in[n * CELL + k].at[i], counts[n * CELL + k].at[i]};
                column[i].add(SAMPLES ? pair_of(p.light, unit) : p, ge_msr_spline(CELL, k));
            }
        }
        spline_across<CELL>(column, sums, x, top + n);
    }
}

/* The field at SIDE x SIDE positions from (x, y), which lie in one aligned block of 4 x 4. */
template <int SIDE>
__device__ __forceinline__ void interpolate(const ge_msr_field &field, int x, int y,
                                            ge_vector<float, SIDE> (&out)[SIDE])
{
    const ge_image &image = field.image;
    if (field.shift == 0) {
        int last = image.rect.y + image.rect.h - 1;
#pragma unroll
        for (int j = 0; j < SIDE; j++)
            out[j] = *reinterpret_cast<ge_vector<float, SIDE> *>(
                ge_image_at(&image, blockIdx.z, x, min(y + j, last)));
        return;
    }
    const float *row = ge_image_at(&image, blockIdx.z, ge_msr_centre(x, field.shift) - 2,
                                   ge_msr_centre(y, field.shift) - 2);
    float node[5][5], across[SIDE][5];
#pragma unroll
    for (int j = 0; j < 5; j++, row += image.pitch) {
#pragma unroll
        for (int i = 0; i < 5; i++)
            node[j][i] = row[i];
    }
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        float w[5];
        ge_msr_weights(x + i, field.shift, w);
#pragma unroll
        for (int j = 0; j < 5; j++)
            across[i][j] = w[0] * node[j][0] + w[1] * node[j][1] + w[2] * node[j][2] +
                           w[3] * node[j][3] + w[4] * node[j][4];
    }
#pragma unroll
    for (int j = 0; j < SIDE; j++) {
        float w[5];
        ge_msr_weights(y + j, field.shift, w);
#pragma unroll
        for (int i = 0; i < SIDE; i++)
            out[j].at[i] = w[0] * across[i][0] + w[1] * across[i][1] + w[2] * across[i][2] +
                           w[3] * across[i][3] + w[4] * across[i][4];
    }
}

/* A block blurs a tile down its columns into shared memory, and then along the rows. Each thread
 * makes a run of RUN results, so that a value once loaded serves RUN taps. */
constexpr int RUN = 8, TILE_WIDTH = 128, TILE_HEIGHT = 16, THREADS = TILE_WIDTH / RUN * TILE_HEIGHT;

GE_INLINE int run_length(int radius)
{
    return GE_ROUND_UP(2 * radius + RUN, RUN);
}

/* Odd, so that the rows start in different banks. */
GE_INLINE int blur_pitch(int radius)
{
    return TILE_WIDTH - RUN + run_length(radius) + 1;
}

/* Loads 0 to length - 1 in order. `taps` starts with RUN zeros, and ends with enough of them. */
template <typename Load>
__device__ __forceinline__ void blur_run(const float *taps, int length, pair (&out)[RUN], Load load)
{
    for (int first = 0; first < length; first += RUN) {
        pair in[RUN];
        quad near[2 * RUN / 4];
#pragma unroll
        for (int i = 0; i < RUN; i++)
            in[i] = load(first + i);
#pragma unroll
        for (int i = 0; i < 2 * RUN / 4; i++)
            near[i] = reinterpret_cast<const quad *>(taps + first)[i];
#pragma unroll
        for (int i = 0; i < RUN; i++) {
#pragma unroll
            for (int j = 0; j < RUN; j++)
                out[j].add(in[i], near[(RUN + i - j) / 4].at[(RUN + i - j) % 4]);
        }
    }
}

template <bool SAMPLES>
__device__ __forceinline__ void blur_down(const ge_msr_surround &args, const float *taps, int x,
                                          int y, pair (&out)[RUN])
{
    const ge_image &image = args.source.image;
    if (x < image.rect.x || x >= image.rect.x + image.rect.w)
        return;
    ge_light_unit unit = unit_of(args.source, blockIdx.z);
    const float *at = ge_image_at(&image, (SAMPLES ? 1 : 2) * blockIdx.z, x, y);
    auto next = [&](bool inside) {
        pair p = SAMPLES ? pair_of(inside ? at[0] : NAN, unit)
                         : pair{inside ? at[0] : 0, inside ? at[image.plane] : 0};
        at += image.pitch;
        return p;
    };
    int length = run_length(args.radius), first = y - image.rect.y;
    if (first >= 0 && first + length <= image.rect.h)
        blur_run(taps, length, out, [&](int) { return next(true); });
    else
        blur_run(taps, length, out,
                 [&](int i) { return next((unsigned)(first + i) < (unsigned)image.rect.h); });
}

template <bool SAMPLES>
__global__ void __launch_bounds__(THREADS) msr_surround(ge_msr_surround args)
{
    __shared__ __align__(16) float taps[GE_ROUND_UP(2 * GE_MSR_MAX_RADIUS + 2 * RUN, RUN)];
    __shared__ quad result[TILE_HEIGHT][TILE_WIDTH / 4 + 1];
    pair *blurred = ge_shared<pair>();
    unsigned across = GE_DIV_UP(args.out.rect.w, TILE_WIDTH);
    int left = args.out.rect.x + TILE_WIDTH * (int)(blockIdx.x % across);
    int top = args.out.rect.y + TILE_HEIGHT * (int)(blockIdx.x / across);
    int thread = threadIdx.x, pitch = blur_pitch(args.radius);
    if (thread < GE_COUNT(taps))
        taps[thread] =
            thread >= RUN && thread - RUN <= 2 * args.radius ? args.taps[thread - RUN] : 0;
    __syncthreads();

    for (int work = thread; work < (pitch - 1) * (TILE_HEIGHT / RUN); work += THREADS) {
        int column = work % (pitch - 1), row = work / (pitch - 1) * RUN;
        pair run[RUN] = {};
        blur_down<SAMPLES>(args, taps, left + column - args.radius, top + row - args.radius, run);
#pragma unroll
        for (int j = 0; j < RUN; j++)
            blurred[(row + j) * pitch + column] = run[j];
    }
    __syncthreads();

    int row = thread % TILE_HEIGHT, column = thread / TILE_HEIGHT * RUN;
    pair run[RUN] = {};
    blur_run(taps, run_length(args.radius), run,
             [&](int i) { return blurred[row * pitch + column + i]; });
#pragma unroll
    for (int j = 0; j < RUN; j++) /* the mean is at least 1, or NaN where nothing is valid */
        result[row][(column + j) / 4].at[j % 4] =
            args.weight * fmaxf(ge_log2(__fdividef(run[j].light, run[j].count)), 0);
    __syncthreads();

    column = thread % (TILE_WIDTH / 4) * 4, row = thread / (TILE_WIDTH / 4) * 4;
    if (row >= TILE_HEIGHT || !ge_rect_has(args.out.rect, left + column, top + row))
        return;
    quad wider[4] = {};
    if (args.wider.image.data)
        interpolate(args.wider, left + column, top + row, wider);
#pragma unroll
    for (int j = 0; j < 4; j++) {
        quad q = result[row + j][column / 4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            q.at[i] += wider[j].at[i];
        if (top + row + j < args.out.rect.y + args.out.rect.h)
            *ge_quad_at(args.out, blockIdx.z, left + column, top + row + j) = q;
    }
}

__global__ void msr_survey(ge_light_image in, ge_msr_field field, int cell, ge_image part)
{
    int i = part.rect.x + ge_column(), j = part.rect.y + ge_first_row();
    if (!ge_rect_has(part.rect, i, j))
        return;
    float u =
        to_light(*ge_image_at(&in.image, blockIdx.z, i * cell, j * cell), in.unit[blockIdx.z]);
    ge_vector<float, 1> around[1];
    interpolate(field, i * cell, j * cell, around);
    *ge_image_at(&part, blockIdx.z, i, j) = (ge_log2(u) - around[0].at[0]) * GE_MSR_LN2;
}

/* A thread for each block of 4 x 4 pixels. */
__global__ void __launch_bounds__(256, 3)
    msr_apply(ge_light_image in, ge_msr_field field, const float *limits, ge_image out)
{
    int x = out.rect.x + 4 * ge_column(), y = out.rect.y + 4 * ge_first_row();
    if (!ge_rect_has(out.rect, x, y))
        return;
    int rows = out.rect.y + out.rect.h - y;
    quad q[4];
#pragma unroll
    for (int j = 0; j < 4; j++)
        q[j] =
            *reinterpret_cast<quad *>(ge_image_at(&in.image, blockIdx.z, x, y + min(j, rows - 1)));
    quad around[4];
    interpolate(field, x, y, around);
    ge_light_unit unit = in.unit[blockIdx.z];
    ge_msr_stretch stretch = ge_msr_stretch_of(limits + GE_MSR_LIMITS * blockIdx.z);
#pragma unroll
    for (int j = 0; j < 4; j++) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float s = ge_log2(to_light(q[j].at[i], unit)) - around[j].at[i];
            float t = __saturatef(fmaf(s, stretch.gain, stretch.offset));
            q[j].at[i] = fmaf(t, 255 * unit.step, fmaf(s, 0, unit.lo)); /* NaN again if s is */
        }
        if (j < rows)
            *ge_quad_at(out, blockIdx.z, x, y + j) = q[j];
    }
}

int shrink(const ge_call *call, const ge_light_image *source, int shift, const ge_image *sums)
{
    auto kernel = source->unit ? (shift == 1 ? msr_spline<2, true> : msr_spline<4, true>)
                               : (shift == 1 ? msr_spline<2, false> : msr_spline<4, false>);
    int columns = (sums->rect.w << shift) + (sums->rect.x * (1 << shift) & 3);
    dim3 grid(GE_DIV_UP(columns, SPLINE_WIDTH),
              GE_DIV_UP(sums->rect.h << shift, spline_height(source->unit) * SHRINK_WARPS),
              sums->bands / 2);
    return ge_launch(call->lane, call->err, kernel, grid, dim3(32, SHRINK_WARPS), 0, *source,
                     *sums);
}

int surround(const ge_call *call, const ge_msr_surround *args)
{
    const ge_image &out = args->out;
    /* In one line, since the tallest scene has more rows of tiles than a grid may. */
    dim3 grid(GE_DIV_UP(out.rect.w, TILE_WIDTH) * GE_DIV_UP(out.rect.h, TILE_HEIGHT), 1, out.bands);
    return ge_launch(call->lane, call->err,
                     args->source.unit ? msr_surround<true> : msr_surround<false>, grid,
                     dim3(THREADS), sizeof(pair) * TILE_HEIGHT * blur_pitch(args->radius), *args);
}

int survey(const ge_call *call, const ge_light_image *in, const ge_msr_field *field, int cell,
           const ge_image *part)
{
    dim3 block(32, 8);
    return ge_launch(call->lane, call->err, msr_survey,
                     ge_grid(block, part->rect.w, part->rect.h, part->bands), block, 0, *in, *field,
                     cell, *part);
}

int apply(const ge_call *call, const ge_light_image *in, const ge_msr_field *field,
          const float *limits, const ge_image *out)
{
    dim3 block(32, 8);
    dim3 grid = ge_grid(block, GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, 4), out->bands);
    return ge_launch(call->lane, call->err, msr_apply, grid, block, 0, *in, *field, limits, *out);
}

} // namespace

const ge_msr_kernels *ge_msr_cuda(void)
{
    static const ge_msr_kernels kernels = {shrink, surround, survey, apply};
    return &kernels;
}
