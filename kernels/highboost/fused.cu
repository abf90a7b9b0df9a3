/* Overlap-save in three kernels, where a library needs seven passes over memory:
 *
 *   rows_forward     reads and scales samples, and transforms along x
 *   filter_columns   transforms along y, multiplies by the response, and transforms back
 *   rows_back        transforms back along x, and boosts
 *
 * The taps are real, so two blocks share a transform as its real and imaginary parts. Their holes
 * take a second plane. The kernels tell each other through flags which rows have samples or holes,
 * and skip the rest: only the device knows, and a library's batch is fixed by the host. */
#include "kernels/highboost/cuda.cuh"
#include "kernels/highboost/fft.cuh"

namespace
{

using fft::POINTS;

constexpr int THREADS = 128;
constexpr size_t MOST_POINTS = 32 * GE_MIB; /* in a batch, which bounds the scratch memory */

enum Plane { SAMPLES, HOLES, PLANES };

template <int SIZE> struct Shape {
    static constexpr int SUBGROUP = SIZE / POINTS;
    static constexpr int LINES = THREADS / SUBGROUP; /* rows or columns for a block of threads */
    static constexpr int GROUPS = SIZE / LINES;
    static constexpr int QUADS = SIZE / 4 / THREADS; /* of a row, for each thread */

    /* A row's room also stages its two blocks. The padding puts a warp's rows on other banks. */
    static constexpr int ROOM = fft::ROOM<SIZE> + 8;
};

/* A batch of pairs of blocks. Planes are in strips of LINES columns, each row after row. */
struct FftBatch {
    int first;      /* block */
    float2 *planes; /* [pair][plane][SIZE * SIZE] */
    int *flags;     /* [pair][group of rows], and last for the whole pair: a bit for each plane */

    template <int SIZE> __device__ float2 *plane(int which) const
    {
        return planes + (size_t(blockIdx.y) * PLANES + which) * SIZE * SIZE;
    }
    template <int SIZE> __device__ int &flag(int group) const
    {
        return flags[blockIdx.y * (Shape<SIZE>::GROUPS + 1) + group];
    }
    __device__ int block(int part) const
    {
        return first + 2 * int(blockIdx.y) + part;
    }
};

/* A thread's part in the transforms of a group of rows. */
template <int SIZE> struct RowThread {
    using S = Shape<SIZE>;
    int t = int(threadIdx.x) % S::SUBGROUP, line = int(threadIdx.x) / S::SUBGROUP;
    float2 points[POINTS];

    static __device__ float *staged(int line, int part)
    {
        return reinterpret_cast<float *>(ge_shared<float2>() + line * S::ROOM) + part * SIZE;
    }
    __device__ float &staged_point(int i, int part) const
    {
        return staged(line, part)[t + i * S::SUBGROUP];
    }
    __device__ float2 *stored(float2 *plane, int group) const
    {
        return plane + (t / S::LINES * SIZE + group * S::LINES + line) * S::LINES + t % S::LINES;
    }
    __device__ __forceinline__ void transform()
    {
        __syncwarp();
        fft::forward<SIZE, 1>(points, ge_shared<float2>() + line * S::ROOM, t,
                              [] { __syncwarp(); });
    }
    __device__ __forceinline__ void transform_into(float2 *plane, int group)
    {
        transform();
        float2 *to = stored(plane, group);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            to[i * S::SUBGROUP * SIZE] = points[i];
    }
};

/* A thread's pieces of a group of rows, in both blocks. */
template <int SIZE> struct Pieces {
    using S = Shape<SIZE>;
    static constexpr int COUNT = 2 * S::QUADS;
    ge_boost_piece at[COUNT];
    float4 raw[COUNT][S::LINES];

    __device__ __forceinline__ Pieces(const ge_boost_args &args, ge_rect rect, int skip,
                                      FftBatch batch, int group)
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            at[i] = {args,
                     rect,
                     skip,
                     batch.block(i % 2),
                     {4 * (i / 2 * THREADS + int(threadIdx.x)), group * S::LINES}};
#pragma unroll
            for (int row = 0; row < S::LINES; row++)
                raw[i][row] = at[i].load(args.in, row);
        }
    }
    static __device__ float4 &staged(int i, int row)
    {
        return reinterpret_cast<float4 *>(
            RowThread<SIZE>::staged(row, i % 2))[i / 2 * THREADS + threadIdx.x];
    }
};

/* Stages a group of rows. Returns the sum of this thread's magnitudes: NaN if it met a hole. */
template <int SIZE>
__device__ __forceinline__ float stage_rows(const ge_boost_args &args, FftBatch batch, int group)
{
    const Pieces<SIZE> pieces(args, args.in.rect, 0, batch, group);
    float sum = 0;
#pragma unroll
    for (int i = 0; i < pieces.COUNT; i++) {
#pragma unroll
        for (int row = 0; row < Shape<SIZE>::LINES; row++) {
            const float4 x = pieces.at[i].kept(pieces.at[i].clamped(args, pieces.raw[i][row]), row);
            pieces.staged(i, row) = x;
            sum += (fabsf(x.x) + fabsf(x.y)) + (fabsf(x.z) + fabsf(x.w));
        }
    }
    return sum;
}

template <int SIZE>
__global__ void __launch_bounds__(THREADS, 4) rows_forward(ge_boost_args args, FftBatch batch)
{
    const int group = int(blockIdx.x);
    float sum = stage_rows<SIZE>(args, batch, group);
    const bool has_holes = __syncthreads_or(isnan(sum));
    RowThread<SIZE> own;
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        own.points[i] = {own.staged_point(i, 0), own.staged_point(i, 1)};
    unsigned holes[2] = {};
    if (has_holes) {
        sum = 0;
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            float2 &point = own.points[i];
            if (isnan(point.x))
                holes[0] |= 1U << i, point.x = 0;
            if (isnan(point.y))
                holes[1] |= 1U << i, point.y = 0;
            sum += fabsf(point.x) + fabsf(point.y);
        }
    }
    args.flag_outlier(sum);
    const bool any = __syncthreads_or(sum > 0);
    if (threadIdx.x == 0)
        batch.flag<SIZE>(group) = int(any) << SAMPLES | int(has_holes) << HOLES;
    if (any)
        own.transform_into(batch.plane<SIZE>(SAMPLES), group);
    if (has_holes) {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            own.points[i] = {holes[0] >> i & 1 ? 1.0F : 0.0F, holes[1] >> i & 1 ? 1.0F : 0.0F};
        own.transform_into(batch.plane<SIZE>(HOLES), group);
    }
}

/* Multiplies a column's points by the response, which is stored for the first half only. */
template <int SIZE>
__device__ __forceinline__ void apply_response(float2 *points, const float *response, int fx, int t)
{
    const int pitch = ge_boost_pitch(SIZE), column = min(fx, SIZE - fx);
    const float *rising = response + (t * pitch + column),
                *falling = response + ((SIZE - t) * pitch + column);
#pragma unroll
    for (int i = 0; i < POINTS; i++) {
        const int step = i * Shape<SIZE>::SUBGROUP * pitch;
        const float gain = __ldg(i < POINTS / 2 ? rising + step : falling - step);
        points[i] = fft::swapped({points[i].x * gain, points[i].y * gain});
    }
}

/* Leaves the parts of each point swapped, which is how rows_back() needs them. */
template <int SIZE>
__global__ void __launch_bounds__(THREADS, 4) filter_columns(ge_boost_args args, FftBatch batch)
{
    using S = Shape<SIZE>;
    __shared__ int filled[S::GROUPS];
    const int thread = int(threadIdx.x), t = thread / S::LINES, column = thread % S::LINES;
    const int plane = int(blockIdx.z);
    int met = 0;
    for (int group = thread; group < S::GROUPS; group += THREADS) {
        const int flag = batch.flag<SIZE>(group);
        filled[group] = flag & 1 << plane;
        met |= flag;
    }
    /* Where every scaled sample is 0 or missing, holes change nothing. */
    const bool any = __syncthreads_or(met & 1 << SAMPLES),
               has_holes = __syncthreads_or(met & 1 << HOLES);
    const int needed = any ? 1 << SAMPLES | int(has_holes) << HOLES : 0;
    if (thread == 0 && blockIdx.x == 0 && plane == SAMPLES)
        batch.flag<SIZE>(S::GROUPS) = needed;
    if (!(needed >> plane))
        return;

    float2 *strip = batch.plane<SIZE>(plane) + blockIdx.x * SIZE * S::LINES + thread;
    float2 *room = ge_shared<float2>() + column, points[POINTS];
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        points[i] = filled[t / S::LINES + i * S::SUBGROUP / S::LINES] ? __ldcg(strip + i * THREADS)
                                                                      : float2{0, 0};
    fft::forward<SIZE, S::LINES>(points, room, t, [] { __syncthreads(); });
    apply_response<SIZE>(points, args.view.response, int(blockIdx.x) * S::LINES + column, t);
    __syncthreads();
    fft::forward<SIZE, S::LINES>(points, room, t, [] { __syncthreads(); });

    /* Only the rows that rows_back() reads. */
    const ge_boost_mosaic &mosaic = args.mosaic;
    const int top = mosaic.margin / S::LINES * S::LINES;
    const int end = GE_ROUND_UP(mosaic.rows_of(batch.block(0)), S::LINES);
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        if (i * S::SUBGROUP >= top - t && i * S::SUBGROUP < end - t)
            strip[i * THREADS] = points[i];
}

/* Transforms a group of rows back, and stages them. */
template <int SIZE>
__device__ __forceinline__ void stage_back(float2 *plane, int group, bool present)
{
    RowThread<SIZE> own = {};
    if (present) {
        const float2 *from = own.stored(plane, group);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            own.points[i] = __ldcs(from + i * Shape<SIZE>::SUBGROUP * SIZE);
        own.transform();
        __syncwarp();
    }
#pragma unroll
    for (int i = 0; i < POINTS; i++) {
        own.staged_point(i, 0) = own.points[i].y;
        own.staged_point(i, 1) = own.points[i].x;
    }
}

template <int SIZE>
__device__ __forceinline__ void boost_rows(const ge_boost_args &args, const Pieces<SIZE> &pieces)
{
    constexpr int LINES = Shape<SIZE>::LINES;
    const float all = 4 * args.view.quadrant[args.view.radius * (args.view.radius + 2)];
#pragma unroll
    for (int i = 0; i < pieces.COUNT; i++) {
        const ge_boost_piece &piece = pieces.at[i];
        if (piece.is_interior(args, LINES)) {
#pragma unroll
            for (int row = 0; row < LINES; row++) {
                const float4 raw = pieces.raw[i][row];
                const float4 result =
                    piece.boosted(args, raw, raw, {all, all, all, all}, pieces.staged(i, row));
                if (piece.has(row))
                    *piece.in(args.out, row) = result;
            }
            continue;
        }
#pragma unroll 2
        for (int row = max(piece.first, 0); row < min(piece.end, LINES); row++) {
            const float4 raw = piece.load(args.in, row);
            *piece.in(args.out, row) =
                piece.boosted(args, raw, raw, piece.taps_inside(args, row), pieces.staged(i, row));
        }
    }
}

/* Takes the taps that fell on holes out of what boost_rows() stored. */
template <int SIZE>
__device__ __forceinline__ void correct_rows(const ge_boost_args &args, const Pieces<SIZE> &pieces)
{
    constexpr int LINES = Shape<SIZE>::LINES;
#pragma unroll
    for (int i = 0; i < pieces.COUNT; i++) {
        const ge_boost_piece &piece = pieces.at[i];
        float4 stored[LINES];
#pragma unroll
        for (int row = 0; row < LINES; row++)
            stored[row] = piece.has(row) ? *piece.in(args.out, row) : float4{};
#pragma unroll
        for (int row = 0; row < LINES; row++) {
            const float4 lost = pieces.staged(i, row);
            const float4 result = piece.boosted(args, pieces.raw[i][row], stored[row],
                                                {-lost.x, -lost.y, -lost.z, -lost.w}, {});
            if (piece.has(row))
                *piece.in(args.out, row) = result;
        }
    }
}

template <int SIZE>
__global__ void __launch_bounds__(THREADS, 4) rows_back(ge_boost_args args, FftBatch batch)
{
    const ge_boost_mosaic &mosaic = args.mosaic;
    const int group = int(blockIdx.x) + mosaic.margin / Shape<SIZE>::LINES;
    if (group * Shape<SIZE>::LINES >= mosaic.rows_of(batch.block(0)))
        return;
    const int present = batch.flag<SIZE>(Shape<SIZE>::GROUPS);
    auto restage = [&](int plane) {
        stage_back<SIZE>(batch.plane<SIZE>(plane), group, present);
        const Pieces<SIZE> pieces(args, args.out.rect, mosaic.margin, batch, group);
        __syncthreads();
        return pieces;
    };
    boost_rows(args, restage(SAMPLES));
    if (present & 1 << HOLES) {
        __syncthreads();
        correct_rows(args, restage(HOLES));
    }
}

int batch_pairs(int size, int blocks)
{
    const int pairs = GE_DIV_UP(blocks, 2), most = int(MOST_POINTS / size / size);
    return GE_MIN(pairs, most);
}

size_t planes_bytes(int size, int pairs)
{
    return sizeof(float2) * PLANES * pairs * size * size;
}

template <int SIZE> int run_batches(const ge_call *call, const ge_boost_args &args)
{
    using S = Shape<SIZE>;
    constexpr size_t SHARED = sizeof(float2[S::LINES][S::ROOM]);
    const int blocks = args.mosaic.count(), most = batch_pairs(SIZE, blocks);
    const int each = GE_DIV_UP(GE_DIV_UP(blocks, 2), GE_DIV_UP(blocks, 2 * most));
    const int kept = S::GROUPS - args.mosaic.margin / S::LINES * 2;
    FftBatch batch = {0, reinterpret_cast<float2 *>(call->scratch),
                      reinterpret_cast<int *>(call->scratch + planes_bytes(SIZE, most))};
    int status = 0;
    for (; batch.first < blocks && !status; batch.first += 2 * each) {
        const int pairs = GE_MIN(each, GE_DIV_UP(blocks - batch.first, 2));
        auto launch = [&](auto kernel, int groups, int planes) {
            return ge_launch(call->lane, call->err, kernel, dim3(groups, pairs, planes), THREADS,
                             SHARED, args, batch);
        };
        status = launch(rows_forward<SIZE>, S::GROUPS, 1);
        status = status ? status : launch(filter_columns<SIZE>, S::GROUPS, PLANES);
        status = status ? status : launch(rows_back<SIZE>, kept, 1);
    }
    return status;
}

} // namespace

size_t ge_boost_fused_scratch(int size, int blocks)
{
    const int pairs = batch_pairs(size, blocks);
    return planes_bytes(size, pairs) +
           sizeof(int) * pairs * (Shape<GE_BOOST_MOST_FUSED>::GROUPS + 1);
}

int ge_boost_fused(const ge_call *call, const ge_boost_args &args)
{
    return args.view.size == 512 ? run_batches<512>(call, args) : run_batches<1024>(call, args);
}
