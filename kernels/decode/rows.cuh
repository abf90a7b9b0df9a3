/* From decompressed rows to planes of native samples: byte order, predictors and interleaving. */
#ifndef GE_KERNELS_DECODE_ROWS_CUH
#define GE_KERNELS_DECODE_ROWS_CUH

#include "kernels/backend/scan.cuh"
#include "kernels/decode/task.cuh"

/* Neighbours in a line, which is one plane of a row. Each thread takes one group at a time. */
template <typename T> struct alignas(16) sample_group {
    static constexpr unsigned SIZE = 16 / sizeof(T);
    T at[SIZE];
};

/* For each warp, the sum of its part of the line that it ends in; and the same for all the steps
 * before. Steps use two in turn, which saves a barrier. */
struct line_sums {
    unsigned warps[DECODE_WARPS], earlier;
};

/* The sum of `value` over the `groups` threads before this one, in this step or earlier ones. */
static __device__ unsigned sum_in_line(unsigned value, unsigned groups, unsigned step)
{
    __shared__ line_sums both[2];
    line_sums &sums = both[step % 2];
    const unsigned lane = threadIdx.x % 32;
    unsigned sum = ge_warp_sum_through(value, min(lane, groups));
    if (lane == 31)
        sums.warps[threadIdx.x / 32] = sum;
    __syncthreads();
#pragma unroll 1
    for (unsigned back = lane; back < min(groups, threadIdx.x); back += 32)
        sum += sums.warps[(threadIdx.x - back - 1) / 32];
    if (groups > threadIdx.x)
        sum += sums.earlier;
    if (threadIdx.x == DECODE_THREADS - 1)
        both[~step % 2].earlier = sum;
    return sum - value;
}

/* Samples of the ring that lie `stride` bytes apart. Those past `count` are anything. */
template <typename T>
static __device__ sample_group<T> load_group(const decode_task &task, unsigned position,
                                             unsigned stride, unsigned count)
{
    if (stride == sizeof(T) && position % 16 == 0)
        return *reinterpret_cast<const sample_group<T> *>(task.ring_at(position));
    sample_group<T> group;
#pragma unroll
    for (unsigned i = 0; i < group.SIZE; i++)
        group.at[i] = i < count ? *reinterpret_cast<T *>(task.ring_at(position + i * stride)) : 0;
    return group;
}

template <typename T>
static __device__ void store_group(T *to, const sample_group<T> &group, unsigned count)
{
    if (count >= group.SIZE && reinterpret_cast<uintptr_t>(to) % 16 == 0) {
        *reinterpret_cast<sample_group<T> *>(to) = group;
        return;
    }
#pragma unroll
    for (unsigned i = 0; i < group.SIZE; i++)
        if (i < count)
            to[i] = group.at[i];
}

template <typename T>
static __device__ T *plane_row(const decode_task &task, unsigned plane, unsigned row)
{
    return static_cast<T *>(task.chunk.to) + plane * task.call.plane_stride + row * task.call.pitch;
}

static __device__ unsigned sample_of(const decode_task &task, unsigned plane)
{
    return task.call.plane_samples ? task.call.plane_samples[plane] : plane;
}

/* Moves lines from the ring to their planes. The floating-point predictor takes differences of
 * bytes, and for it this only sums those where they lie. */
template <typename T>
static __device__ void restore_lines(const decode_task &task, unsigned first_row, unsigned rows)
{
    const ge_chunk_coding &coding = task.call.coding;
    const bool in_place = sizeof(T) == 1 && coding.predictor == GE_PREDICT_FLOATS;
    const unsigned planes = in_place ? coding.samples : task.call.planes;
    const unsigned length = in_place ? 4 * coding.width : task.chunk.columns;
    const unsigned stride = coding.samples * sizeof(T), size = sample_group<T>::SIZE;
    const unsigned groups = GE_DIV_UP(length, size), all = rows * planes * groups;

    for (unsigned step = 0; step * DECODE_THREADS < all; step++) {
        const unsigned index = step * DECODE_THREADS + threadIdx.x;
        const unsigned line = index / groups, x = index % groups * size;
        const unsigned row = first_row + line / planes, plane = line % planes;
        const unsigned count = index < all ? length - x : 0;
        const unsigned position = row * task.row_bytes + x * stride +
                                  (in_place ? plane : sample_of(task, plane)) * sizeof(T);
        sample_group<T> group =
            count ? load_group<T>(task, position, stride, count) : sample_group<T>{};
        if (sizeof(T) > 1 && coding.big_endian)
            for (T &sample : group.at)
                sample = __byte_perm(sample, 0, sizeof(T) == 2 ? 0x4401 : 0x0123);
        if (coding.predictor != GE_PREDICT_NONE) {
            for (unsigned i = 1; i < size; i++)
                group.at[i] += group.at[i - 1];
            const unsigned before = sum_in_line(group.at[size - 1], x / size, step);
            for (T &sample : group.at)
                sample += before;
        }
        if (in_place) {
#pragma unroll
            for (unsigned i = 0; i < size; i++)
                if (i < count)
                    *task.ring_at(position + i * stride) = group.at[i];
        } else if (count) {
            store_group(plane_row<T>(task, plane, row) + x, group, count);
        }
    }
}

/* Under the floating-point predictor a row holds the highest bytes of all its samples, then the
 * next ones, and so on, whatever the file's byte order. */
static __device__ void gather_floats(const decode_task &task, unsigned first_row, unsigned rows)
{
    const unsigned columns = task.chunk.columns, planes = task.call.planes;
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < rows * planes * columns; i += DECODE_THREADS) {
        const unsigned line = i / columns, x = i % columns;
        const unsigned row = first_row + line / planes, plane = line % planes;
        const unsigned position =
            row * task.row_bytes + x * task.call.coding.samples + sample_of(task, plane);
        unsigned bits = 0;
        for (unsigned byte = 0; byte < 4; byte++)
            bits = bits << 8 | *task.ring_at(position + byte * (task.row_bytes / 4));
        plane_row<unsigned>(task, plane, row)[x] = bits;
    }
}

/* Delivers the rows that were completed by the bytes just added to the ring. It starts and ends
 * with a barrier. One copy of it serves all codecs. */
static __device__ __attribute__((noinline)) void restore_rows(const decode_task &task,
                                                              unsigned begin, unsigned end)
{
    const ge_chunk_coding &coding = task.call.coding;
    const unsigned first = min(begin, task.scene_bytes()) / task.row_bytes;
    const unsigned rows = min(end, task.scene_bytes()) / task.row_bytes - first;
    const bool floats = coding.predictor == GE_PREDICT_FLOATS;
    __syncthreads();
    if (coding.sample_bytes == 1 || floats)
        restore_lines<uint8_t>(task, first, rows);
    else if (coding.sample_bytes == 2)
        restore_lines<uint16_t>(task, first, rows);
    else
        restore_lines<uint32_t>(task, first, rows);
    if (floats) {
        __syncthreads();
        gather_floats(task, first, rows);
    }
    __syncthreads();
}

#endif
