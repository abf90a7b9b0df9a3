/* Vector code for the CPU. A file named *simd.c is compiled once for each instruction set, and
 * wraps the names it exports in GE_ISA(). Its callers choose a copy with GE_ISA_PICK(). */
#ifndef GE_KERNELS_SIMD_H
#define GE_KERNELS_SIMD_H

#include <string.h>

#include "base/common.h"

enum ge_isa { GE_ISA_PORTABLE, GE_ISA_AVX2, GE_ISA_AVX512 };

/* The best that the processor has, capped by GPUENH_ISA=portable|avx2 or by ge_isa_limit(). */
enum ge_isa ge_isa(void);
const char *ge_isa_name(enum ge_isa isa);

/* For tests and benchmarks, while no kernel runs. */
void ge_isa_limit(enum ge_isa most);

#ifdef __x86_64__
#define GE_ISA_DECLARE(result, name, args)                                                         \
    result name##_portable args;                                                                   \
    result name##_avx2 args;                                                                       \
    result name##_avx512 args
#define GE_ISA_PICK(name)                                                                          \
    (ge_isa() == GE_ISA_AVX512 ? name##_avx512                                                     \
     : ge_isa() == GE_ISA_AVX2 ? name##_avx2                                                       \
                               : name##_portable)
#else
#define GE_ISA_DECLARE(result, name, args) result name##_portable args
#define GE_ISA_PICK(name) name##_portable
#endif

/* For functions that are called with constants, to get a copy for each. */
#define GE_SPECIALISED static inline __attribute__((always_inline))

#define GE_MAX_LANES 16

#if defined(GE_BUILD_AVX512)
#define GE_ISA(name) name##_avx512
#define GE_LANES 16
#elif defined(GE_BUILD_AVX2)
#define GE_ISA(name) name##_avx2
#define GE_LANES 8
#else
#define GE_ISA(name) name##_portable
#define GE_LANES 4
#endif

#if GE_LANES > 4
#include <immintrin.h>
#endif

typedef float vfloat __attribute__((vector_size(4 * GE_LANES)));
typedef int32_t vint __attribute__((vector_size(4 * GE_LANES))); /* comparisons give -1 or 0 */

static inline vfloat v_all(float x)
{
    return x - (vfloat){0};
}

static inline vfloat v_load(const float *from)
{
    vfloat v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void v_store(float *to, vfloat v)
{
    memcpy(to, &v, sizeof v);
}

/* For the ends of rows: at most `count` lanes, the others being `fill`. */
static inline vfloat v_load_some(const float *from, int count, float fill)
{
    if (count >= GE_LANES)
        return v_load(from);
    vfloat v = v_all(fill);
    memcpy(&v, from, sizeof(float) * (size_t)count);
    return v;
}

static inline void v_store_some(float *to, vfloat v, int count)
{
    if (count >= GE_LANES)
        v_store(to, v);
    else
        memcpy(to, &v, sizeof(float) * (size_t)count);
}

static inline vint v_valid(vfloat v)
{
    return v == v; // NOLINT(misc-redundant-expression): false for NaN
}

/* `v` where it is valid, and 0 elsewhere. */
static inline vfloat v_or_zero(vfloat v)
{
    return (vfloat)((vint)v & v_valid(v));
}

static inline vfloat v_count_valid(vfloat v)
{
    return (vfloat)((vint)v_all(1) & v_valid(v));
}

static inline vfloat v_abs(vfloat v)
{
    return (vfloat)((vint)v & INT32_MAX);
}

static inline vfloat v_select(vint when, vfloat a, vfloat b)
{
    return (vfloat)((when & (vint)a) | (~when & (vint)b));
}

/* As x86 has them: `b` if either is NaN. */
static inline vfloat v_min(vfloat a, vfloat b)
{
#if GE_LANES == 16
    return _mm512_min_ps(a, b);
#elif GE_LANES == 8
    return _mm256_min_ps(a, b);
#else
    return v_select(a < b, a, b);
#endif
}

static inline vfloat v_max(vfloat a, vfloat b)
{
#if GE_LANES == 16
    return _mm512_max_ps(a, b);
#elif GE_LANES == 8
    return _mm256_max_ps(a, b);
#else
    return v_select(a > b, a, b);
#endif
}

/* In this order, NaN stays NaN. */
static inline vfloat v_clamp(vfloat v, float least, float most)
{
    return v_min(v_all(most), v_max(v_all(least), v));
}

/* 2^x to 3e-7, for x up to 127. Below -126, and for NaN, it gives 2^-126. */
static inline vfloat v_exp2(vfloat x)
{
    const float round = 12582912.0F; /* adding 1.5 * 2^23 leaves the integer in the low bits */
    x = v_max(x, v_all(-126));
    vfloat shifted = x + round, f = x - (shifted - round);
    vfloat p = f * 1.3276472e-3F + 9.6755410e-3F;
    p = ((p * f + 5.5507133e-2F) * f + 0.24022120F) * f + 0.69314697F;
    return (p * f + 1.0F) * (vfloat)(((vint)shifted - 0x4b400000 + 127) << 23);
}

/* log2(x) to 2e-7 plus rounding, for normal x > 0. NaN stays NaN. */
static inline vfloat v_log2(vfloat x)
{
    vint bits = (vint)x & 0x7fffffff;
    vint exponent = (bits - 0x3f3504f3) >> 23; /* leaves a mantissa in [sqrt(1/2), sqrt(2)) */
    vfloat m = (vfloat)(bits - exponent * (1 << 23));
    vfloat t = (m - 1.0F) / (m + 1.0F), s = t * t;
    vfloat p = ((s * 0.43425594F + 0.57658454F) * s + 0.96180076F) * s + 2.88539008F;
    return p * t + __builtin_convertvector(exponent, vfloat) + x * 0.0F;
}

#endif
