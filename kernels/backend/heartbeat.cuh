/* A kernel's side of heartbeat.h, which must come first. Like it, this includes nothing. */
#ifndef GE_KERNELS_HEARTBEAT_CUH
#define GE_KERNELS_HEARTBEAT_CUH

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

/* Beats, and returns whether the kernel should end at once. The heartbeat is across the bus, so
 * only one thread that `leads` goes there every 16 ms, until it finds a stop. They take turns
 * through `last_poll`, a word of device memory that may start as anything. */
static __device__ __forceinline__ bool ge_heartbeat_stops(volatile ge_heartbeat *heartbeat,
                                                          unsigned *last_poll, bool leads = true)
{
    const unsigned stopping = ~0U, now = ge_milliseconds() / 16 + 1;
    const unsigned last = *static_cast<volatile unsigned *>(last_poll);
    if (last != stopping && (last == now || !leads || atomicExch(last_poll, now) == now))
        return false;
    const bool stop = heartbeat->stop;
    if (!stop)
        heartbeat->beat = now;
    *static_cast<volatile unsigned *>(last_poll) = stop ? stopping : now;
    return stop;
}

#endif
