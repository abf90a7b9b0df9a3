/* TIFF's LZW, with a block of threads on each stream.
 *
 * A code's width follows from how many came since the last Clear, so all the codes up to the next
 * are read at once. Code 258 + n stands for the string of the nth of them, and then the first byte
 * of the one after. That makes a forest, in which pointer jumping finds each string's length and
 * first byte. A thread then writes a string backwards, on its way to the root. */
#ifndef GE_KERNELS_DECODE_LZW_CUH
#define GE_KERNELS_DECODE_LZW_CUH

#include "kernels/decode/input.cuh"
#include "kernels/decode/rows.cuh"

constexpr unsigned LZW_CLEAR = 256, LZW_END = 257, LZW_FIRST_STRING = 258;

/* A segment is the codes between two Clears. Encoders fill their table after 3,838. */
constexpr unsigned THREAD_CODES = 8, SEGMENT_CODES = DECODE_THREADS * THREAD_CODES;

struct alignas(16) lzw_memory {
    uint8_t input[16 * GE_KIB];
    /* A code in the low half. In the high half, first the bytes that follow that code's string in
     * this one, and in the end this string's last byte. */
    unsigned nodes[SEGMENT_CODES];
    unsigned starts[SEGMENT_CODES + 4]; /* of each string, in the output */
    unsigned sums[DECODE_WARPS];
    unsigned count; /* of codes in the segment */
};

/* The bits of a segment before its nth code. */
static __device__ unsigned lzw_offset(unsigned n)
{
    return 9 * n + max(n, 254U) + max(n, 766U) + max(n, 1790U) - (254 + 766 + 1790);
}

/* For any one thread: the nth code of the segment at `position`. The input's end is an End. */
static __device__ unsigned lzw_code(const staged_input &input, unsigned position, unsigned n)
{
    const unsigned from = position + lzw_offset(n), to = position + lzw_offset(n + 1);
    const unsigned *word = input.word_at(from);
    const unsigned bits = __byte_perm(word[0], word[1], 0x0123 + from / 8 % 4 * 0x1111) << from % 8;
    return to <= input.end ? bits >> (32 - (to - from)) : LZW_END;
}

/* Reads this thread's codes, which are DECODE_THREADS apart. Returns how many codes the segment
 * has before one that is no string, and makes literals of the rest. */
static __device__ unsigned read_segment(lzw_memory &memory, const staged_input &input,
                                        unsigned position, unsigned (&codes)[THREAD_CODES])
{
    if (threadIdx.x == 0)
        memory.count = SEGMENT_CODES - 1;
    __syncthreads();
    unsigned stop = SEGMENT_CODES;
#pragma unroll
    for (unsigned i = 0; i < THREAD_CODES; i++) {
        const unsigned n = i * DECODE_THREADS + threadIdx.x;
        codes[i] = lzw_code(input, position, n);
        if (codes[i] == LZW_CLEAR || codes[i] == LZW_END || codes[i] >= LZW_FIRST_STRING + n)
            stop = min(stop, n);
    }
    if (stop < SEGMENT_CODES)
        atomicMin(&memory.count, stop);
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < THREAD_CODES; i++)
        codes[i] = i * DECODE_THREADS + threadIdx.x < memory.count ? codes[i] : 0;
    return memory.count;
}

/* Leaves each string's length in `starts`, and its code and last byte in `nodes`. */
static __device__ void measure_strings(lzw_memory &memory, const unsigned (&codes)[THREAD_CODES])
{
    unsigned nodes[THREAD_CODES], *mine = memory.nodes + threadIdx.x;
    auto publish = [&] {
        bool linked = false;
#pragma unroll
        for (unsigned i = 0; i < THREAD_CODES; i++) {
            mine[i * DECODE_THREADS] = nodes[i];
            linked |= nodes[i] & 0xff00;
        }
        return __syncthreads_or(linked);
    };
#pragma unroll
    for (unsigned i = 0; i < THREAD_CODES; i++)
        nodes[i] = codes[i] | (codes[i] >= LZW_FIRST_STRING) << 16;
    while (publish()) {
#pragma unroll
        for (unsigned &node : nodes)
            if (node & 0xff00)
                node = (node & ~0xffffU) + memory.nodes[(node & 0xffff) - LZW_FIRST_STRING];
        __syncthreads();
    }
#pragma unroll
    for (unsigned i = 0; i < THREAD_CODES; i++) {
        const unsigned code = codes[i];
        memory.starts[i * DECODE_THREADS + threadIdx.x] = 1 + (nodes[i] >> 16);
        nodes[i] =
            code | (code < LZW_FIRST_STRING ? code : memory.nodes[code - LZW_FIRST_STRING + 1])
                       << 16;
    }
    __syncthreads();
    publish();
}

/* Turns the lengths in `starts` into positions. */
static __device__ void place_strings(lzw_memory &memory, unsigned made)
{
    ge_quad<unsigned> *mine =
        reinterpret_cast<ge_quad<unsigned> *>(memory.starts) + 2 * threadIdx.x;
    ge_quad<unsigned> quads[] = {mine[0], mine[1]};
    unsigned sum = 0, total;
    for (const auto &quad : quads)
        for (unsigned length : quad.at)
            sum += length;
    made += ge_sum_before(sum, memory.sums, total);
    for (auto &quad : quads)
        for (unsigned &start : quad.at) {
            made += start;
            start = made - start;
        }
    mine[0] = quads[0];
    mine[1] = quads[1];
    __syncthreads();
}

/* Writes the strings from the nth up to the first that starts at `limit` or later. */
static __device__ void write_strings(const decode_task &task, const lzw_memory &memory, unsigned &n,
                                     unsigned limit)
{
    uint8_t *const ring = task.ring;
    const unsigned mask = task.ring_mask;
    for (; n < SEGMENT_CODES && memory.starts[n] < limit; n += DECODE_THREADS) {
        unsigned node = LZW_FIRST_STRING + n;
        auto last_byte = [&] {
            node = memory.nodes[(node & 0xffff) - LZW_FIRST_STRING];
            return node >> 16;
        };
        const unsigned start = memory.starts[n];
        unsigned at = memory.starts[n + 1];
        /* Lanes with long strings write far apart, where each store costs a transaction. */
        if (at - start >= 16) {
            while (at % 8)
                ring[--at & mask] = last_byte();
            for (uint64_t eight = 0; at - start >= 8; at -= 8) {
                for (int i = 0; i < 8; i++)
                    eight = eight << 8 | last_byte();
                *reinterpret_cast<uint64_t *>(ring + ((at - 8) & mask)) = eight;
            }
        }
#pragma unroll 1
        while (at > start)
            ring[--at & mask] = last_byte();
    }
}

/* Like libtiff, this reads a tile to its last row, and stops once it has what it needs. */
static __device__ bool decode_lzw(const decode_task &task)
{
    lzw_memory &memory = *ge_shared<lzw_memory>();
    staged_input input(task.chunk, memory.input, sizeof memory.input);
    step_budget budget(task);
    const unsigned wanted = task.call.coding.tiled ? task.padded_bytes() : task.scene_bytes();
    input.stage(input.begin, 9);
    for (unsigned position = input.begin, count = 0, made = 0; made < wanted;) {
        if (lzw_code(input, position, count) != LZW_CLEAR || !budget.take())
            return false;
        position += lzw_offset(count + 1);
        input.stage(position, lzw_offset(SEGMENT_CODES));
        unsigned codes[THREAD_CODES];
        count = read_segment(memory, input, position, codes);
        measure_strings(memory, codes);
        place_strings(memory, made);
        const unsigned end = min(memory.starts[count], wanted);
        for (unsigned n = threadIdx.x; made < end;) {
            const unsigned limit = min(made + MAX_APPEND - SEGMENT_CODES, end);
            write_strings(task, memory, n, limit);
            restore_rows(task, made, limit);
            made = limit;
        }
    }
    return true;
}

#endif
