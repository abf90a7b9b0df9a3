/* A chunk's stored bytes, brought into shared memory a stretch at a time. */
#ifndef GE_KERNELS_DECODE_INPUT_CUH
#define GE_KERNELS_DECODE_INPUT_CUH

#include "kernels/decode/task.cuh"

/* Keeps positions, which count bits, well within 32 bits. */
constexpr size_t MAX_STORED_BYTES = 4 * GE_DECODE_MAX_BYTES;

/* A stretch starts on a 16-byte boundary, and its readers look up to three words ahead. */
constexpr unsigned STAGING_SLACK = 128 + 96;

/* Positions count from the 16-byte boundary before the chunk. Bytes outside it read as zeros. */
struct staged_input {
    const ge_coded_chunk &chunk;
    unsigned *words, capacity; /* in bits, a multiple of 128 */
    unsigned begin, end;       /* of the chunk */
    unsigned first_word = 0, staged_end = 0;

    __device__ staged_input(const ge_coded_chunk &of, void *shared, unsigned bytes)
        : chunk(of), words(static_cast<unsigned *>(shared)), capacity(8 * bytes),
          begin(8 * (reinterpret_cast<uintptr_t>(of.data) % 16)), end(begin + 8 * of.size)
    {
    }

    /* For any one thread. The position need not be staged, but must be in the chunk. */
    __device__ const uint8_t *address(unsigned position) const
    {
        return static_cast<const uint8_t *>(chunk.data) + (position - begin) / 8;
    }

    /* Makes up to capacity - STAGING_SLACK bits readable. Positions never go back. */
    __device__ void stage(unsigned position, unsigned bits)
    {
        if (position + bits + 96 <= staged_end)
            return;
        position &= ~127U;
        first_word = position / 32;
        staged_end = position + capacity;
        __syncthreads();
#pragma unroll 4
        for (unsigned at = 128 * threadIdx.x; at < capacity; at += 128 * DECODE_THREADS) {
            const unsigned from = position + at;
            const bool inside = from >= begin && from + 128 <= end;
            *reinterpret_cast<uint4 *>(words + at / 32) =
                inside ? __ldg(reinterpret_cast<const uint4 *>(address(from))) : uint4{};
        }
        if (position < begin || end < staged_end) {
            __syncthreads();
            const unsigned edge = threadIdx.x < 16 ? 0 : end & ~127U;
            const unsigned from = edge + 8 * (threadIdx.x % 16);
            const bool wanted = threadIdx.x < 16 || (threadIdx.x < 32 && edge);
            if (wanted && from >= max(begin, position) && from < min(end, staged_end))
                reinterpret_cast<uint8_t *>(words)[(from - position) / 8] = *address(from);
        }
        __syncthreads();
    }

    /* For any one thread: the word that holds a staged bit. */
    __device__ const unsigned *word_at(unsigned position) const
    {
        return words + (position / 32 - first_word);
    }

    /* For any one thread: 32 bits, the first of them lowest. */
    __device__ unsigned peek(unsigned position) const
    {
        const unsigned *word = word_at(position);
        return __funnelshift_r(word[0], word[1], position);
    }
};

#endif
