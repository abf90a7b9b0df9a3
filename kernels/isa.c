/* Chooses the instruction set for vector code. */
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "kernels/simd.h"

static enum ge_isa best, limit = GE_ISA_AVX512;

static void detect(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        best = GE_ISA_AVX2;
    if (best == GE_ISA_AVX2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        best = GE_ISA_AVX512;
#endif
    const char *cap = getenv("GPUENH_ISA");
    if (cap && strcasecmp(cap, "portable") == 0)
        best = GE_ISA_PORTABLE;
    else if (cap && strcasecmp(cap, "avx2") == 0)
        best = GE_MIN(best, GE_ISA_AVX2);
}

enum ge_isa ge_isa(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return GE_MIN(best, limit);
}

const char *ge_isa_name(enum ge_isa isa)
{
    static const char *const names[] = {"portable", "AVX2", "AVX-512"};
    return names[isa];
}

void ge_isa_limit(enum ge_isa most)
{
    limit = most;
}
