/* Adler-32 (RFC 1950) of bytes that a block's threads see in any order. */
#ifndef GE_KERNELS_DECODE_ADLER_CUH
#define GE_KERNELS_DECODE_ADLER_CUH

#include "kernels/backend/scan.cuh"

/* One thread's share of the sums of the bytes, and of each byte times its position. */
struct adler_terms {
    unsigned bytes = 0;
    uint64_t moments = 0;

    __device__ void add(uint2 eight, unsigned position)
    {
        const unsigned sum = __dp4a(eight.x, 0x01010101U, __dp4a(eight.y, 0x01010101U, 0U));
        bytes += sum;
        moments += uint64_t(position) * sum +
                   __dp4a(eight.x, 0x03020100U, __dp4a(eight.y, 0x07060504U, 0U));
    }

    /* Of all threads' bytes. `sums` is as for ge_sum_before(). */
    __device__ unsigned checksum(unsigned size, unsigned *sums) const
    {
        const unsigned modulus = 65521;
        unsigned all_bytes, all_moments;
        ge_sum_before(bytes % modulus, sums, all_bytes);
        ge_sum_before(moments % modulus, sums, all_moments);
        const unsigned low = (1 + all_bytes) % modulus;
        return (size % modulus * low + modulus - all_moments % modulus) % modulus << 16 | low;
    }
};

#endif
