/* Reads Deflate's literals and matches, one thread at a time. */
#ifndef GE_KERNELS_DECODE_TOKENS_CUH
#define GE_KERNELS_DECODE_TOKENS_CUH

#include "kernels/decode/codes.cuh"

/* Added to the size of a token that ends a block, which takes a position past any limit. */
constexpr unsigned TOKEN_STOPS = 1U << 31, TOKEN_INVALID = 1U << 30;

struct inflate_token {
    unsigned bits, bytes; /* its size in the input and in the output */
    int mark;             /* see matches.cuh */
};

static __device__ __forceinline__ inflate_token read_rare_token(const block_codes &codes,
                                                                const staged_input &input,
                                                                unsigned position, unsigned bits,
                                                                unsigned first)
{
    if (first == CODE_LONG)
        first = find_code(codes, codes.literals, bits, LITERAL_INDEX_BITS + 1, MAX_CODE_BITS,
                          CODE_INVALID);
    if (first & CODE_STOP)
        return {first % 256 | TOKEN_STOPS | (first & CODE_MATCH ? TOKEN_INVALID : 0), 0, 0};
    if (!(first & CODE_MATCH))
        return {first % 256, 1, int(first >> 16)};
    const unsigned rest = input.peek(position + first % 256);
    unsigned second = codes.distance_table[rest % (1 << DISTANCE_INDEX_BITS)];
    if (second == CODE_LONG)
        second = find_code(codes, codes.distances, rest, DISTANCE_INDEX_BITS + 1, MAX_CODE_BITS,
                           CODE_INVALID);
    if (second & CODE_STOP)
        return {TOKEN_STOPS | TOKEN_INVALID, 0, 0};
    return {(first + second) % 256, code_value(first, bits), -int(code_value(second, rest))};
}

/* All but rare tokens have at most 32 bits, and take two look-ups and no branch
 * that would part a warp. */
static __device__ __forceinline__ inflate_token read_token(const block_codes &codes,
                                                           const staged_input &input,
                                                           unsigned position)
{
    const unsigned bits = input.peek(position);
    const unsigned first = codes.literal_table[bits % (1 << LITERAL_INDEX_BITS)];
    const unsigned rest = __funnelshift_r(bits, 0, first);
    const bool match = first & CODE_MATCH;
    const unsigned second = match ? codes.distance_table[rest % (1 << DISTANCE_INDEX_BITS)] : 0;
    inflate_token token = {(first + second) % 256, match ? first >> 16 : 1,
                           match ? -int(code_value(second, rest)) : int(first >> 16)};
    if (__builtin_expect((first | second) & (CODE_RARE | CODE_STOP), 0))
        token = read_rare_token(codes, input, position, bits, first);
    return token;
}

#endif
