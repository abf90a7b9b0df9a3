/* Optimal Huffman codes of limited length, built by a whole block with a thread for each symbol. */
#ifndef GE_KERNELS_HUFFMAN_CUH
#define GE_KERNELS_HUFFMAN_CUH

#include "kernels/backend/cuda.cuh"

constexpr int HUFFMAN_SYMBOLS = 288;
constexpr int HUFFMAN_SYMBOL_BITS = 9;

/* Up to 32 bits, the first in the lowest place. */
struct bit_string {
    unsigned bits;
    int length;
};

/* In shared memory. */
struct __align__(16) huffman_work
{
    unsigned keys[HUFFMAN_SYMBOLS];
    unsigned leaves[HUFFMAN_SYMBOLS]; /* counts, in rising order */
    unsigned lists[2][2 * HUFFMAN_SYMBOLS];
    uint8_t lengths[HUFFMAN_SYMBOLS]; /* of the leaves */
};

/* Adds up `weight` over the symbols whose value, and then number, is lower than this thread's.
 * Symbols of value 0 take no part. */
template <int SYMBOLS, typename Weight>
static __device__ unsigned sum_below(huffman_work &work, unsigned value, Weight weight)
{
    static_assert(SYMBOLS % 4 == 0 && SYMBOLS <= HUFFMAN_SYMBOLS, "keys are read four at a time");
    unsigned key = value ? value << HUFFMAN_SYMBOL_BITS | threadIdx.x : ~0U, sum = 0;
    if (threadIdx.x < SYMBOLS)
        work.keys[threadIdx.x] = key;
    __syncthreads();
    for (int i = 0; value && i < SYMBOLS / 4; i++) {
        uint4 four = reinterpret_cast<const uint4 *>(work.keys)[i];
        const unsigned others[] = {four.x, four.y, four.z, four.w};
        for (unsigned other : others)
            sum += other < key ? weight(other >> HUFFMAN_SYMBOL_BITS) : 0;
    }
    return sum;
}

/* How many of `count` items `holds` for, given that those come first. */
template <int SYMBOLS, typename Holds> static __device__ int leading(int count, Holds holds)
{
    int found = 0;
#pragma unroll
    for (int step = SYMBOLS > 32 ? 256 : 16; step; step /= 2)
        if (found + step <= count && holds(found + step - 1))
            found += step;
    return found;
}

/* Larmore and Hirschberg's package-merge. Each round pairs up the last list and merges the pairs
 * with the leaves, every item finding its own place by bisection. A leaf's length is the number of
 * lists in which it belongs to the cheapest 2n - 2 items of the last one, or to their parts. */
template <int SYMBOLS, int LIMIT> static __device__ int leaf_length(huffman_work &work, int leaves)
{
    int me = threadIdx.x, place[LIMIT], pairs = 0;
    unsigned leaf = me < leaves ? work.leaves[me] : 0;
#pragma unroll
    for (int round = 0; round < LIMIT; round++) {
        const uint2 *last = reinterpret_cast<const uint2 *>(work.lists[round % 2]);
        unsigned *next = work.lists[1 - round % 2];
        place[round] = 2 * HUFFMAN_SYMBOLS;
        if (me < leaves) {
            auto lighter = [&](int i) { return last[i].x + last[i].y < leaf; };
            place[round] = me + leading<SYMBOLS>(pairs, lighter);
            next[place[round]] = leaf;
        }
        /* From the other end of the block, so that other warps do this half of the work. */
        int mine = blockDim.x - 1 - me;
        if (mine < pairs) {
            unsigned pair = last[mine].x + last[mine].y;
            auto no_heavier = [&](int i) { return work.leaves[i] <= pair; };
            next[mine + leading<SYMBOLS>(leaves, no_heavier)] = pair;
        }
        pairs = (leaves + pairs) / 2;
        __syncthreads();
    }

    int length = 0, taken = 2 * leaves - 2;
#pragma unroll
    for (int round = LIMIT - 1; round >= 0; round--) {
        bool chosen = place[round] < taken;
        length += chosen;
        taken = 2 * (taken - __syncthreads_count(chosen));
    }
    return length;
}

/* Deflate's canonical code for the symbol of this thread's number, which occurs `count` times.
 * Every thread of the block calls it, and at least two have a count. */
template <int SYMBOLS, int LIMIT>
static __device__ bit_string huffman_code(huffman_work &work, unsigned count)
{
    unsigned rank = sum_below<SYMBOLS>(work, count, [](unsigned) { return 1U; });
    if (count)
        work.leaves[rank] = count;
    int length = leaf_length<SYMBOLS, LIMIT>(work, __syncthreads_count(count != 0));
    if (length)
        work.lengths[threadIdx.x] = length;
    __syncthreads();
    length = count ? work.lengths[rank] : 0;

    /* As a binary fraction, a code is the share of all codes that those before it take up. */
    unsigned fraction =
        sum_below<SYMBOLS>(work, length, [](unsigned other) { return 1U << (-other & 31); });
    __syncthreads();
    return {__brev(fraction), length};
}

#endif
