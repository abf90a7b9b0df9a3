/* For code that is written once and run by a workgroup: a block of a GPU's threads, which are warps
 * of lanes, or one thread of a CPU. Every member makes every call. Sums have a fixed order.
 * GE_EACH_POINT shares out points 0..count-1 of each of `lines` lines.
 *
 * OpenCL's groups have one axis, and their lanes are not in step: each takes a dot product alone.
 * Only a kernel can declare local memory there, so it starts with GE_SUMS_MEMORY, and functions on
 * the way to ge_workgroup_sum() end their parameters with GE_SUMS_PARAM and calls with GE_SUMS_ARG.
 */
#ifndef GE_KERNELS_WORKGROUP_H
#define GE_KERNELS_WORKGROUP_H

#include "base/common.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their counters
#if defined(GE_ROLLED) /* for tests: PoCL then builds in a third of the time */
#define GE_UNROLLED(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)
#elif defined(__CUDACC__) || defined(__OPENCL_VERSION__)
#define GE_UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#else
#define GE_UNROLLED(i, count)                                                                      \
    _Pragma("GCC unroll 24") for (int i = 0, i##_end = (count); i < i##_end; i++)
#endif

/* For a count that is constant only once its function is inlined. An OpenCL compiler may by then
 * have unrolled the loop in part, which leaves its arrays in memory. */
#ifdef __OPENCL_VERSION__
#define GE_UNROLLED_UP_TO(i, count, most)                                                          \
    GE_UNROLLED(i, most)                                                                           \
        if (i < (count))
#else
#define GE_UNROLLED_UP_TO(i, count, most) GE_UNROLLED(i, count)
#endif

#ifdef __OPENCL_VERSION__
#define GE_SUMS_MEMORY local double ge_sums[256 + 16]
#define GE_SUMS_PARAM , local double *ge_sums
#define GE_SUMS_ARG , ge_sums
#else
#define GE_SUMS_PARAM
#define GE_SUMS_ARG
#endif

#if defined(__OPENCL_VERSION__)

/* Code that changes what it has just taken a dot product of sets this to 1. */
#ifndef GE_WARP_LANES
#define GE_WARP_LANES 32
#endif

#define GE_MEMBER ((int)get_local_id(0))
#define GE_MEMBERS ((int)get_local_size(0))

#define GE_DEVICE_INLINE static inline __attribute__((always_inline))
#define GE_DEVICE_NOINLINE static __attribute__((noinline))
#define GE_WORKGROUP_SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define GE_WORKGROUP_LEADS() (GE_MEMBER == 0)
#define GE_WARP_LEADS() (GE_MEMBER % GE_WARP_LANES == 0)
#define GE_EACH_WARP(i, count)                                                                     \
    for (int i = GE_MEMBER / GE_WARP_LANES; i < (count); i += GE_MEMBERS / GE_WARP_LANES)
#define GE_EACH_LANE(i, count)                                                                     \
    for (int i = GE_MEMBER % GE_WARP_LANES; i < (count); i += GE_WARP_LANES)
#define GE_EACH_POINT(point, count, line, lines)                                                   \
    for (int line = GE_MEMBER % (lines), point = GE_MEMBER / (lines); point < (count);             \
         point += GE_MEMBERS / (lines))

/* The two steps have their own memory, so the next sum need not wait for this one to be read. */
GE_DEVICE_INLINE double ge_workgroup_sum_in(double mine, local double *of_member)
{
    local double *of_part = of_member + 256;
    of_member[GE_MEMBER] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (GE_MEMBER < 16) {
        double part = 0;
        for (int i = GE_MEMBER; i < GE_MEMBERS; i += 16)
            part += of_member[i];
        of_part[GE_MEMBER] = part;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    double sum = 0;
    GE_UNROLLED(i, 16)
        sum += of_part[i];
    return sum;
}

#define ge_workgroup_sum(mine) ge_workgroup_sum_in(mine, ge_sums)

#define GE_WARP_DOT(name, type)                                                                    \
    GE_DEVICE_INLINE double name(const type *a, const type *b, int count)                          \
    {                                                                                              \
        double sum = 0;                                                                            \
        for (int i = 0; i < count; i++)                                                            \
            sum += (double)a[i] * b[i];                                                            \
        return sum;                                                                                \
    }

#elif defined(__cplusplus)

#define GE_DEVICE_INLINE static __device__ inline __attribute__((always_inline))
#define GE_DEVICE_NOINLINE static __device__ __attribute__((noinline))
#define GE_WORKGROUP_SYNC() __syncthreads()
#define GE_WORKGROUP_LEADS() (threadIdx.x == 0)
#define GE_WARP_LEADS() (threadIdx.x % 32 == 0)
#define GE_EACH_WARP(i, count)                                                                     \
    for (int i = int(threadIdx.x) / 32; i < (count); i += int(blockDim.x) / 32)
#define GE_EACH_LANE(i, count) for (int i = int(threadIdx.x) % 32; i < (count); i += 32)
#define GE_EACH_POINT(point, count, line, lines)                                                   \
    for (int line = int(threadIdx.x) % (lines), point = int(threadIdx.x) / (lines);                \
         point < (count); point += int(blockDim.x) / (lines))

GE_DEVICE_INLINE double ge_warp_sum(double mine)
{
    for (int apart = 16; apart; apart /= 2)
        mine += __shfl_xor_sync(GE_WARP_ALL, mine, apart);
    return mine;
}

GE_DEVICE_INLINE double ge_workgroup_sum(double mine)
{
    __shared__ double of_warp[32];
    mine = ge_warp_sum(mine);
    if (GE_WARP_LEADS())
        of_warp[threadIdx.x / 32] = mine;
    __syncthreads();
    double sum = 0;
    for (unsigned warp = 0; warp < blockDim.x / 32; warp++)
        sum += of_warp[warp];
    __syncthreads();
    return sum;
}

/* Defines a dot product, which one warp takes. */
#define GE_WARP_DOT(name, type)                                                                    \
    GE_DEVICE_INLINE double name(const type *a, const type *b, int count)                          \
    {                                                                                              \
        double sum = 0;                                                                            \
        GE_EACH_LANE(i, count)                                                                     \
            sum += double(a[i]) * b[i];                                                            \
        return ge_warp_sum(sum);                                                                   \
    }

#else

#define GE_DEVICE_INLINE static inline __attribute__((always_inline))
#define GE_DEVICE_NOINLINE static __attribute__((noinline))
#define GE_WORKGROUP_SYNC() (void)0
#define GE_WORKGROUP_LEADS() true
#define GE_WARP_LEADS() true
#define GE_EACH_WARP(i, count) for (int i = 0; i < (count); i++)
#define GE_EACH_LANE(i, count) for (int i = 0; i < (count); i++)
#ifdef __clang__
#define GE_VECTORISED
#else
#define GE_VECTORISED _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
#define GE_EACH_POINT(point, count, line, lines)                                                   \
    for (int point = 0; point < (count); point++)                                                  \
    GE_VECTORISED for (int line = 0; line < (lines); line++)

GE_DEVICE_INLINE double ge_workgroup_sum(double mine)
{
    return mine;
}

/* Separate sums let the compiler use vectors. */
#define GE_WARP_DOT(name, type)                                                                    \
    static inline double name(const type *a, const type *b, int count)                             \
    {                                                                                              \
        double sums[32] = {0}, sum = 0;                                                            \
        for (; count >= 32; count -= 32, a += 32, b += 32)                                         \
            for (int i = 0; i < 32; i++)                                                           \
                sums[i] += (double)a[i] * b[i];                                                    \
        for (int i = 0; i < count; i++)                                                            \
            sums[i] += (double)a[i] * b[i];                                                        \
        for (int i = 0; i < 32; i++)                                                               \
            sum += sums[i];                                                                        \
        return sum;                                                                                \
    }

#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
