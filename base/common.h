/* The product's version and limits, and arithmetic that every layer uses. */
#ifndef GE_BASE_COMMON_H
#define GE_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GE_VERSION "1.0.0"

#define GE_MAX_SIDE (1 << 20)
#define GE_MAX_BANDS 4096
#define GE_MAX_SAMPLES ((int64_t)1 << 40)
#define GE_MAX_STEPS 32

#define GE_KIB ((size_t)1 << 10)
#define GE_MIB ((size_t)1 << 20)
#define GE_GIB ((size_t)1 << 30)
#define GE_HUGE_PAGE (2 * GE_MIB)

/* These evaluate their arguments more than once. */
#define GE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GE_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GE_CLAMP(x, lo, hi) GE_MIN(GE_MAX(x, lo), hi)
#define GE_DIV_UP(a, b) (((a) + (b)-1) / (b))
#define GE_ROUND_UP(a, b) (GE_DIV_UP(a, b) * (b))

#define GE_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define GE_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define GE_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* For small functions in headers that kernels call too. */
#if defined(__CUDACC__)
#define GE_INLINE static inline __host__ __device__
#elif defined(__OPENCL_VERSION__)
#define GE_INLINE static inline __attribute__((always_inline))
#else
#define GE_INLINE static inline
#endif

/* For their pointers to a device's memory, which OpenCL C tells from all others. */
#ifdef __OPENCL_VERSION__
#define GE_GLOBAL global
#else
#define GE_GLOBAL
#endif

#endif
