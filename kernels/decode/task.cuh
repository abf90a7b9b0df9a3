/* The chunk that a block of threads is decoding. Every function in this folder that takes part in
 * it is called by all of the block's threads together, unless it says otherwise. */
#ifndef GE_KERNELS_DECODE_TASK_CUH
#define GE_KERNELS_DECODE_TASK_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/decode/decode.h"
}

constexpr unsigned DECODE_THREADS = 512, DECODE_WARPS = DECODE_THREADS / 32;

/* The most that a codec may add to the ring between two calls of restore_rows(). */
constexpr unsigned MAX_APPEND = 36 * GE_KIB;

/* In shared memory. Decompressed bytes wait in a ring of scratch memory until their row is whole.
 */
struct decode_task {
    ge_decode call;
    ge_coded_chunk chunk;
    uint8_t *ring;
    unsigned ring_mask, row_bytes;

    __device__ uint8_t *ring_at(unsigned position) const
    {
        return ring + (position & ring_mask);
    }
    __device__ unsigned scene_bytes() const
    {
        return chunk.rows * row_bytes;
    }
    __device__ unsigned padded_bytes() const
    {
        return call.coding.height * row_bytes;
    }
};

/* Counts headers and rounds of decoding, which take a few microseconds each and may give nothing.
 * So no chunk takes more than a few seconds, and ordinary ones stay far within the limit. */
struct step_budget {
    int left;

    __device__ explicit step_budget(const decode_task &task)
        : left(1024 + min(task.padded_bytes() / 8, 1U << 18))
    {
    }
    __device__ bool take()
    {
        return --left >= 0;
    }
};

#endif
