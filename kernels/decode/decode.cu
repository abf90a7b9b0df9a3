/* Decoding on CUDA: one kernel, whose blocks each take chunks until none is left. */
#include "kernels/decode/inflate.cuh"
#include "kernels/decode/lzw.cuh"

namespace
{

/* Scratch memory is a counter of the chunks taken, and then a ring for each block. */
constexpr size_t COUNTER_BYTES = 256;
constexpr int BLOCKS_EACH = 2; /* on a multiprocessor */

__device__ bool copy_uncompressed(const decode_task &task)
{
    const unsigned size = task.scene_bytes(), mask = task.ring_mask;
    const uint8_t *const from = static_cast<const uint8_t *>(task.chunk.data);
    uint8_t *const ring = task.ring;
    if (task.chunk.size < size)
        return false;
    for (unsigned made = 0, limit; made < size; made = limit) {
        limit = min(made + MAX_APPEND, size);
#pragma unroll 8
        for (unsigned at = made + threadIdx.x; at < limit; at += DECODE_THREADS)
            ring[at & mask] = __ldg(from + at);
        restore_rows(task, made, limit);
    }
    return true;
}

__device__ bool decode_chunk(const decode_task &task, inflate_sizes sizes)
{
    if (task.chunk.size > MAX_STORED_BYTES)
        return false;
    switch (task.call.coding.compress) {
    case GE_DEFLATE:
        return inflater(task, sizes).run();
    case GE_LZW:
        return decode_lzw(task);
    default:
        return copy_uncompressed(task);
    }
}

__global__ void __launch_bounds__(DECODE_THREADS, BLOCKS_EACH)
    decode_chunks(ge_decode call, unsigned row_bytes, unsigned ring_bytes, inflate_sizes sizes)
{
    __shared__ decode_task task;
    __shared__ int index;
    uint8_t *const rings = static_cast<uint8_t *>(call.scratch) + COUNTER_BYTES;
    for (;;) {
        if (threadIdx.x == 0 &&
            (index = atomicAdd(static_cast<int *>(call.scratch), 1)) < call.count)
            task = {call, call.chunks[index], rings + size_t(blockIdx.x) * ring_bytes,
                    ring_bytes - 1, row_bytes};
        __syncthreads();
        if (index >= call.count)
            return;
        const bool decoded = decode_chunk(task, sizes);
        __syncthreads();
        if (threadIdx.x == 0)
            call.failed[index] = !decoded;
    }
}

/* A power of two, with room for a row that is not yet whole and what a codec adds to it. Past a
 * chunk's end, inflate writes the rest of a step, and LZW the rest of a string. */
size_t ring_bytes(const ge_chunk_coding &coding)
{
    const size_t row = ge_coded_row_bytes(&coding);
    static_assert(SEGMENT_CODES <= RESOLVE_STEP);
    size_t bytes = RESOLVE_STEP;
    while (bytes < GE_MIN(row + MAX_APPEND, row * coding.height + RESOLVE_STEP))
        bytes *= 2;
    return bytes;
}

int grid_size(const ge_device &device, int count)
{
    return GE_MIN(count, BLOCKS_EACH * device.multiprocessors);
}

/* Two blocks fit on a multiprocessor of an H100, and one on the smallest, which have 64 KiB. What
 * is spare goes in halves to the window and the input. The kernel's own variables take under 1 KiB.
 */
inflate_sizes divide_shared_memory(const ge_device &device)
{
    const size_t spare =
        GE_MIN(device.shared_memory, 113 * GE_KIB) - GE_KIB - sizeof(inflate_memory);
    const size_t step = RESOLVE_STEP * sizeof(int16_t), steps = (spare + step) / (2 * step);
    return {unsigned(steps * RESOLVE_STEP), unsigned((spare - steps * step) / 16 * 16)};
}

size_t shared_bytes(ge_compress compress, inflate_sizes sizes)
{
    if (compress == GE_DEFLATE)
        return sizeof(inflate_memory) + sizes.window * sizeof(int16_t) + sizes.input_bytes;
    return compress == GE_LZW ? sizeof(lzw_memory) : 0;
}

} // namespace

size_t ge_decode_scratch_cuda(const ge_device *device, const ge_chunk_coding *coding, int count)
{
    return COUNTER_BYTES + grid_size(*device, count) * ring_bytes(*coding);
}

int ge_decode_cuda(ge_lane *lane, const ge_decode *decode, ge_error *err)
{
    const ge_chunk_coding &coding = decode->coding;
    if (decode->count == 0)
        return 0;
    const inflate_sizes sizes = divide_shared_memory(*lane->device);
    const cudaError_t code = cudaMemsetAsync(decode->scratch, 0, sizeof(int), ge_stream(lane));
    if (code != cudaSuccess)
        return ge_cuda_check(code, "decoding", err);
    return ge_launch(lane, err, decode_chunks, grid_size(*lane->device, decode->count),
                     DECODE_THREADS, shared_bytes(coding.compress, sizes), *decode,
                     unsigned(ge_coded_row_bytes(&coding)), unsigned(ring_bytes(coding)), sizes);
}
