/* A kernel's side of the pulse. Like pulse.h, which must come first, this includes nothing. */
#ifndef GE_KERNELS_PULSE_CUH
#define GE_KERNELS_PULSE_CUH

static __device__ __forceinline__ unsigned ge_milliseconds()
{
#ifdef __CUDACC__
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return unsigned(nanoseconds / 1000000);
#else
    return unsigned(uint64_t(1000 * ge_now()));
#endif
}

/* Beats, and returns whether the kernel should end at once. The pulse is across the bus, so few
 * threads go there: `looked`, a word of device memory that may start as anything, says when one
 * last did and found all well. */
static __device__ __forceinline__ bool ge_pulse_stops(volatile ge_pulse *pulse,
                                                      volatile unsigned *looked)
{
    const unsigned now = ge_milliseconds() / 16;
    if (*looked == now)
        return false;
    if (pulse->stop)
        return true;
    *looked = now;
    pulse->beat = now;
    return false;
}

#endif
