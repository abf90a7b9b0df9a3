/* What device code sees: qualifiers, vector types, barriers, warp functions and intrinsics. */
#ifndef GE_EMULATOR_DEVICE_H
#define GE_EMULATOR_DEVICE_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <algorithm>
#include <functional>
#include <type_traits>

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local /* a host thread runs one block at a time */

#define EMULATED_VECTORS(name, T)                                                                  \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                 \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                                       \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

EMULATED_VECTORS(uchar, unsigned char)
EMULATED_VECTORS(short, short)
EMULATED_VECTORS(ushort, unsigned short)
EMULATED_VECTORS(int, int)
EMULATED_VECTORS(uint, unsigned)
EMULATED_VECTORS(float, float)
EMULATED_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x_ = 1, unsigned y_ = 1, unsigned z_ = 1) : x(x_), y(y_), z(z_) {}
};

extern __thread uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

/* Runs every block, on the calling thread. */
void emulated_run_grid(dim3 grid, dim3 block, size_t shared, const std::function<void()> &thread);
void *emulated_shared_memory();

constexpr int EMULATED_POISON = 0x7f; /* not NaN, which kernels would skip as an invalid sample */

template <typename To, typename From> To emulated_bits(From from)
{
    To to{};
    memcpy(&to, &from, std::min(sizeof to, sizeof from));
    return to;
}

/* Barriers. */
int __syncthreads_count(int predicate);
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

/* Warp functions. Each waits for the lanes in `mask`, and then combines what they brought. */
using emulated_combine = uint64_t (*)(const uint64_t *values, unsigned lanes, int argument);
uint64_t emulated_meet(unsigned mask, uint64_t value, emulated_combine combine, int argument);
int emulated_lane();

template <typename T> T emulated_shuffle(unsigned mask, T value, int from, int width)
{
    int lane = emulated_lane(), first = lane & -width;
    auto read = [](const uint64_t *values, unsigned lanes, int source) -> uint64_t {
        return lanes >> source & 1 ? values[source] : 0x0101010101010101 * EMULATED_POISON;
    };
    from = from >= first && from < first + width ? from : lane;
    return emulated_bits<T>(emulated_meet(mask, emulated_bits<uint64_t>(value), read, from));
}

template <typename T> T __shfl_sync(unsigned mask, T value, int from, int width = 32)
{
    return emulated_shuffle(mask, value, (emulated_lane() & -width) + (from & (width - 1)), width);
}

template <typename T> T __shfl_up_sync(unsigned mask, T value, int by, int width = 32)
{
    return emulated_shuffle(mask, value, emulated_lane() - by, width);
}

template <typename T> T __shfl_down_sync(unsigned mask, T value, int by, int width = 32)
{
    return emulated_shuffle(mask, value, emulated_lane() + by, width);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32)
{
    return emulated_shuffle(mask, value, emulated_lane() ^ bits, width);
}

inline uint64_t emulated_lanes_equal(const uint64_t *values, unsigned lanes, uint64_t wanted)
{
    unsigned equal = 0;
    for (int lane = 0; lane < 32; lane++)
        equal |= unsigned(values[lane] == wanted) << lane;
    return equal & lanes;
}

inline unsigned __ballot_sync(unsigned mask, int predicate)
{
    auto vote = [](const uint64_t *values, unsigned lanes, int) {
        return emulated_lanes_equal(values, lanes, 1);
    };
    return emulated_meet(mask, predicate != 0, vote, 0);
}

template <typename T> unsigned __match_any_sync(unsigned mask, T value)
{
    auto match = [](const uint64_t *values, unsigned lanes, int lane) {
        return emulated_lanes_equal(values, lanes, values[lane]);
    };
    return emulated_meet(mask, emulated_bits<uint64_t>(value), match, emulated_lane());
}

inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { __shfl_sync(mask, 0, 0); }

/* Atomics. Streams on different host threads may share a counter, so these are real. */
template <typename T, typename Change> T emulated_atomic(T *at, Change change)
{
    T old, changed;
    __atomic_load(at, &old, __ATOMIC_RELAXED);
    do
        changed = change(old);
    while (
        !__atomic_compare_exchange(at, &old, &changed, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

#define EMULATED_ATOMIC(name, result)                                                              \
    template <typename T> T name(T *at, std::common_type_t<T> value)                               \
    {                                                                                              \
        return emulated_atomic(at, [value](T old) -> T { return result; });                        \
    }

EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicSub, old - value)
EMULATED_ATOMIC(atomicMin, std::min(old, value))
EMULATED_ATOMIC(atomicMax, std::max(old, value))
EMULATED_ATOMIC(atomicAnd, (old & value))
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicXor, old ^ value)
EMULATED_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
EMULATED_ATOMIC(atomicExch, ((void)old, value))

template <typename T>
T atomicCAS(T *at, std::common_type_t<T> expected, std::common_type_t<T> value)
{
    return emulated_atomic(at, [=](T old) { return old == expected ? value : old; });
}

/* Loads and stores with cache hints. */
template <typename T> T __ldg(const T *at) { return *at; }
template <typename T> T __ldcg(const T *at) { return *at; }
template <typename T> T __ldcs(const T *at) { return *at; }

/* Arithmetic. */
template <typename A, typename B> std::common_type_t<A, B> min(A a, B b)
{
    using T = std::common_type_t<A, B>;
    return T(b) < T(a) || a != a ? T(b) : T(a);
}

template <typename A, typename B> std::common_type_t<A, B> max(A a, B b)
{
    using T = std::common_type_t<A, B>;
    return T(b) > T(a) || a != a ? T(b) : T(a);
}

/* glibc declares this name, and keeps the function to itself. */
#define __log2f log2f

inline float __fdividef(float a, float b) { return a / b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline void sincospif(float x, float *s, float *c) { *s = sin(M_PI * x), *c = cos(M_PI * x); }
inline float __saturatef(float x) { return x > 0 ? std::min(x, 1.0F) : 0; }

inline unsigned __float_as_uint(float x) { return emulated_bits<unsigned>(x); }
inline float __int_as_float(int x) { return emulated_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return emulated_bits<float>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(uint64_t x) { return __builtin_popcountll(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(uint64_t x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __ffsll(uint64_t x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += (a >> shift & 0xff) * (b >> shift & 0xff);
    return sum;
}

inline unsigned __brev(unsigned x)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by)
{
    return (uint64_t(high) << 32 | low) << (by & 31) >> 32;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by)
{
    return (uint64_t(high) << 32 | low) >> (by & 31);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    uint64_t bytes = uint64_t(high) << 32 | low;
    unsigned picked = 0;
    for (int i = 0; i < 4; i++)
        picked |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return picked;
}
// NOLINTEND(bugprone-reserved-identifier)

#endif
