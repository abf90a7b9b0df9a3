/* The Huffman codes of a Deflate block (RFC 1951): from its header to tables for decoding. */
#ifndef GE_KERNELS_DECODE_CODES_CUH
#define GE_KERNELS_DECODE_CODES_CUH

#include "kernels/backend/scan.cuh"
#include "kernels/decode/input.cuh"
#include "kernels/decode/matches.cuh"

/* What a code stands for, in one word:
 *
 *     bits 0-7    the code's length plus its extra bits
 *     bits 8-12   the code's length
 *     bits 13-15  the flags below
 *     bits 16-31  the value, to which the extra bits are added */
constexpr unsigned CODE_MATCH = 1 << 13;
constexpr unsigned CODE_STOP = 1 << 14; /* the end of the block, unless CODE_MATCH is set too */
constexpr unsigned CODE_RARE = 1 << 15; /* in a table: extra bits lie beyond the quick look-up */
constexpr unsigned CODE_INVALID = CODE_MATCH | CODE_STOP | 1;
constexpr unsigned CODE_LONG = CODE_RARE; /* alone: the code has more bits than the table's index */

constexpr int MAX_CODE_BITS = 15;
constexpr int LITERAL_INDEX_BITS = 11, DISTANCE_INDEX_BITS = 9;

/* Each symbol has a thread: literals and lengths first, and then a warp of distances. */
constexpr unsigned LITERAL_SYMBOLS = 288, BLOCK_SYMBOLS = LITERAL_SYMBOLS + 32;

/* Canonical codes, padded to 15 bits and read as numbers, rise with their length. */
struct alignas(16) code_ranges {
    unsigned end[MAX_CODE_BITS + 1]; /* of those with each length */
    int offset[MAX_CODE_BITS + 1];   /* from a code, not padded, to its place in `sorted` */
};

struct block_codes {
    unsigned literal_table[1 << LITERAL_INDEX_BITS], distance_table[1 << DISTANCE_INDEX_BITS];
    code_ranges literals, distances;
    unsigned sorted[BLOCK_SYMBOLS];

    /* While the header is read. */
    uint16_t places[BLOCK_SYMBOLS / 32][MAX_CODE_BITS + 1]; /* by warp and length */
    uint8_t lengths[BLOCK_SYMBOLS];
    uint16_t next[DECODE_THREADS];
    bool reached[DECODE_THREADS];
    unsigned sums[DECODE_WARPS], lengths_end;
};

static __device__ unsigned code_entry(unsigned value, unsigned length, unsigned extra,
                                      unsigned flags)
{
    return value << 16 | length << 8 | flags | (length + extra);
}

/* `bits` start with the entry's code. */
static __device__ __forceinline__ unsigned code_value(unsigned entry, unsigned bits)
{
    const unsigned above = __funnelshift_l(0, ~0U, entry);
    return (entry >> 16) + __funnelshift_r(bits & ~above, 0, entry >> 8);
}

static __device__ unsigned symbol_entry(unsigned symbol, unsigned length)
{
    if (symbol <= 256)
        return code_entry(LITERAL_MARK + symbol, length, 0, symbol == 256 ? CODE_STOP : 0);
    if (symbol < 285) {
        const unsigned rank = symbol - 257, extra = max(rank / 4, 1U) - 1;
        return code_entry(3 + ((rank - 4 * extra) << extra), length, extra, CODE_MATCH);
    }
    if (symbol == 285)
        return code_entry(258, length, 0, CODE_MATCH);
    const unsigned rank = symbol - LITERAL_SYMBOLS, extra = max(rank / 2, 1U) - 1;
    return rank < 30 ? code_entry(1 + ((rank - 2 * extra) << extra), length, extra, 0)
                     : CODE_INVALID;
}

/* For any one thread: the entry of the code that `bits` start with, which has at least `least`
 * bits. Gives `otherwise` unless there is one of at most `most`. */
static __device__ __forceinline__ unsigned find_code(const block_codes &codes,
                                                     const code_ranges &ranges, unsigned bits,
                                                     int least, int most, unsigned otherwise)
{
    const unsigned code = __brev(bits) >> (32 - MAX_CODE_BITS);
    if (code >= ranges.end[most])
        return otherwise;
    int length = least;
#pragma unroll
    for (int shorter = least; shorter < most; shorter++)
        length += code >= ranges.end[shorter];
    return codes.sorted[ranges.offset[length] + int(code >> (MAX_CODE_BITS - length))];
}

/* For the first warp, half of it for each code: turns the counts in `places` into places. As in
 * zlib, a code must be complete, or empty, or a single one of one bit. */
static __device__ bool place_lengths(block_codes &codes)
{
    const unsigned length = threadIdx.x % 16, last_warp = LITERAL_SYMBOLS / 32;
    const bool distances = threadIdx.x >= 16;
    const unsigned first = distances ? last_warp : 0, end = last_warp + distances;
    unsigned count = 0;
    for (unsigned warp = first; length && warp < end; warp++)
        count += codes.places[warp][length];
    const unsigned shift = MAX_CODE_BITS - length;
    const unsigned symbols = ge_warp_sum_through(count, length);
    const unsigned space = ge_warp_sum_through(count << shift, length);

    code_ranges &ranges = distances ? codes.distances : codes.literals;
    ranges.end[length] = space;
    ranges.offset[length] = int(32 * first + symbols) - int(space >> shift);
    for (unsigned warp = first, place = 32 * first + symbols - count; warp < end; warp++) {
        const unsigned in_warp = codes.places[warp][length];
        codes.places[warp][length] = place;
        place += in_warp;
    }
    const unsigned whole = 1 << MAX_CODE_BITS;
    return length < MAX_CODE_BITS || space == whole || symbols == 0 ||
           (symbols == 1 && space == whole / 2);
}

/* Each thread brings its symbol's length and entry. */
static __device__ bool sort_symbols(block_codes &codes, unsigned length, unsigned entry)
{
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    unsigned rank = 0;
    if (threadIdx.x < BLOCK_SYMBOLS) {
        const unsigned alike = __match_any_sync(GE_WARP_ALL, length);
        rank = __popc(alike & ((1U << lane) - 1));
        if (lane <= MAX_CODE_BITS)
            codes.places[warp][lane] = 0;
        __syncwarp();
        if (!rank)
            codes.places[warp][length] = __popc(alike);
    }
    __syncthreads();
    if (__syncthreads_or(warp == 0 && !place_lengths(codes)))
        return false;
    if (length)
        codes.sorted[codes.places[warp][length] + rank] = entry;
    __syncthreads();
    return true;
}

/* Thread 0 is at a code, and each thread knows where one that began at its bit would end. Finds
 * the threads that really are at codes, by following those links in strides that double. */
static __device__ bool is_reached(block_codes &codes, unsigned next)
{
    codes.next[threadIdx.x] = next;
    codes.reached[threadIdx.x] = threadIdx.x == 0;
    while (__syncthreads_or(threadIdx.x == 0 && next < DECODE_THREADS)) {
        const bool inside = next < DECODE_THREADS, reached = codes.reached[threadIdx.x];
        const unsigned further = inside ? codes.next[next] : next;
        __syncthreads();
        if (inside && reached)
            codes.reached[next] = true;
        codes.next[threadIdx.x] = next = further;
    }
    return codes.reached[threadIdx.x];
}

/* Decodes `count` lengths, a thread for each bit, with the code that is in the distances' place.
 * A repeat is left as 15 plus how far back its length is. */
static __device__ bool read_lengths(block_codes &codes, staged_input &input, unsigned &position,
                                    unsigned count)
{
    if (threadIdx.x < BLOCK_SYMBOLS)
        codes.lengths[threadIdx.x] = 0;
    for (unsigned done = 0, more; done < count; done += more) {
        input.stage(position, DECODE_THREADS);
        const unsigned bits = input.peek(position + threadIdx.x);
        const unsigned entry = find_code(codes, codes.distances, bits, 1, 7, CODE_INVALID);
        const unsigned symbol = entry >> 16, next = threadIdx.x + entry % 256;
        const unsigned least = symbol < 16 ? 1 : symbol < 18 ? 3 : 11;
        const unsigned times =
            is_reached(codes, next) ? least + code_value(entry, bits) - symbol : 0;
        const unsigned first = done + ge_sum_before(times, codes.sums, more);
        bool invalid = false;
        if (times && first < count) {
            invalid = first + times > count || (symbol == 16 && first == 0);
            for (unsigned i = 0; i < times && symbol <= 16 && !invalid; i++)
                codes.lengths[first + i] = symbol + i;
            if (first + times >= count || next >= DECODE_THREADS)
                codes.lengths_end = position + next;
        }
        if (__syncthreads_or(invalid))
            return false;
        position = codes.lengths_end;
    }
    return true;
}

/* Reads a dynamic block's header, and gives each thread its symbol's length. */
static __device__ bool read_dynamic_header(block_codes &codes, staged_input &input,
                                           unsigned &position, unsigned &length)
{
    const unsigned head = input.peek(position), symbol = threadIdx.x - LITERAL_SYMBOLS;
    const unsigned literals = 257 + head % 32, distances = 1 + head / 32 % 32;
    const unsigned stored = 4 + head / 1024 % 16;
    /* The header's order, 16 17 18 0 8 7 9 6 10 5 11 4 12 3 13 2 14 1 15, turned inside out. */
    const unsigned place = symbol == 0   ? 3
                           : symbol < 8  ? 19 - 2 * symbol
                           : symbol < 16 ? 2 * symbol - 12
                                         : symbol - 16;
    const unsigned bits =
        symbol < 19 && place < stored ? input.peek(position + 14 + 3 * place) % 8 : 0;
    const unsigned extra = symbol < 16 ? 0 : symbol < 18 ? symbol - 14 : 7;
    position += 14 + 3 * stored;
    if (literals > 286 || distances > 30 ||
        !sort_symbols(codes, bits, code_entry(symbol, bits, extra, 0)) ||
        codes.distances.end[MAX_CODE_BITS] != 1 << MAX_CODE_BITS ||
        !read_lengths(codes, input, position, literals + distances))
        return false;

    length = 0;
    if (threadIdx.x < literals || symbol < distances) {
        unsigned index = threadIdx.x < literals ? threadIdx.x : literals + symbol;
        while ((length = codes.lengths[index]) > MAX_CODE_BITS)
            index -= length - MAX_CODE_BITS;
    }
    return true;
}

/* The table's entry for `bits`, with the extra bits added in if they are among those. */
static __device__ unsigned literal_table_entry(const block_codes &codes, unsigned bits)
{
    const unsigned entry = find_code(codes, codes.literals, bits, 1, LITERAL_INDEX_BITS, CODE_LONG);
    if (entry & CODE_RARE || entry % 256 > LITERAL_INDEX_BITS)
        return entry | CODE_RARE;
    return code_entry(code_value(entry, bits), entry % 256, 0, entry & (CODE_MATCH | CODE_STOP));
}

static __device__ unsigned distance_table_entry(const block_codes &codes, unsigned bits)
{
    const unsigned entry =
        find_code(codes, codes.distances, bits, 1, DISTANCE_INDEX_BITS, CODE_LONG);
    return entry % 256 > 32 - LITERAL_INDEX_BITS ? entry | CODE_RARE : entry;
}

static __device__ unsigned fixed_length(unsigned symbol)
{
    return symbol < 144               ? 8
           : symbol < 256             ? 9
           : symbol < 280             ? 7
           : symbol < LITERAL_SYMBOLS ? 8
           : symbol < BLOCK_SYMBOLS   ? 5
                                      : 0;
}

/* `position` is after the block's type, with 96 bits staged. It moves on to the first symbol. */
static __device__ bool read_codes(block_codes &codes, staged_input &input, unsigned &position,
                                  bool dynamic)
{
    unsigned length = fixed_length(threadIdx.x);
    if ((dynamic && !read_dynamic_header(codes, input, position, length)) ||
        !sort_symbols(codes, length, symbol_entry(threadIdx.x, length)))
        return false;
    for (unsigned i = threadIdx.x; i < 1 << LITERAL_INDEX_BITS; i += DECODE_THREADS)
        codes.literal_table[i] = literal_table_entry(codes, i);
    for (unsigned i = threadIdx.x; i < 1 << DISTANCE_INDEX_BITS; i += DECODE_THREADS)
        codes.distance_table[i] = distance_table_entry(codes, i);
    __syncthreads();
    return true;
}

#endif
