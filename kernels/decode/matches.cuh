/* From Deflate's literals and matches to bytes.
 *
 * Each token is marked at its first byte, in a window with 16 bits for each byte of output: a
 * literal as 256 plus its byte, and a match as minus its distance. Other marks are 0. The window
 * is then resolved a step at a time. Bytes that come from before the step are in the history. The
 * others are links within the step, which pointer jumping shortens until all are bytes. */
#ifndef GE_KERNELS_DECODE_MATCHES_CUH
#define GE_KERNELS_DECODE_MATCHES_CUH

#include "kernels/decode/task.cuh"

constexpr unsigned THREAD_MARKS = 8;
constexpr unsigned RESOLVE_STEP = DECODE_THREADS * THREAD_MARKS;
constexpr unsigned HISTORY_BYTES = 32 * GE_KIB;
constexpr int LITERAL_MARK = 256;

struct match_memory {
    alignas(16) uint8_t history[HISTORY_BYTES];
    int last_marks[DECODE_WARPS]; /* in each warp's part of the step */
};

static __device__ __forceinline__ void store_marks(int16_t *to, const int (&marks)[THREAD_MARKS])
{
    auto pair = [&](int i) { return __byte_perm(marks[i], marks[i + 1], 0x5410); };
    *reinterpret_cast<uint4 *>(to) = make_uint4(pair(0), pair(2), pair(4), pair(6));
}

/* The last `mark` that is not 0 among the lanes before this one, if there is any. */
static __device__ __forceinline__ int last_in_warp(int mark)
{
    const unsigned lanes = __ballot_sync(GE_WARP_ALL, mark) & ((1U << threadIdx.x % 32) - 1);
    const int last = __shfl_sync(GE_WARP_ALL, mark, 31 - __clz(lanes));
    return lanes ? last : 0;
}

/* Gives each of a thread's bytes the mark of its token. `carried` is the last of the step before,
 * and becomes the last of this one. */
static __device__ __forceinline__ void load_marks(int (&marks)[THREAD_MARKS], const int16_t *from,
                                                  match_memory &memory, int &carried)
{
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const uint4 four = *reinterpret_cast<const uint4 *>(from);
    const unsigned pairs[] = {four.x, four.y, four.z, four.w};
    int last = 0;
#pragma unroll
    for (unsigned i = 0; i < THREAD_MARKS; i++) {
        const int mark = int16_t(pairs[i / 2] >> i % 2 * 16);
        marks[i] = last = mark ? mark : last;
    }
    int before = last_in_warp(last);
    if (lane == 31)
        memory.last_marks[warp] = last ? last : before;
    __syncthreads();
    /* No match is long enough to cover two warps' parts. */
    auto last_before = [&](unsigned end) {
        const int near = end > 0 ? memory.last_marks[end - 1] : carried;
        return near ? near : end > 1 ? memory.last_marks[end - 2] : carried;
    };
    before = before ? before : last_before(warp);
    carried = last_before(DECODE_WARPS);
#pragma unroll
    for (int &mark : marks)
        mark = mark ? mark : before;
}

/* Returns this thread's bytes of the step that starts at `position`, and clears its marks. Those
 * must have been written before the last barrier. */
static __device__ uint2 resolve_step(int16_t *step, match_memory &memory, unsigned position,
                                     int &carried)
{
    const int first = threadIdx.x * THREAD_MARKS;
    /* A link is an offset in bytes from here, so it is negative, as no byte or literal is. */
    const char *const end = reinterpret_cast<char *>(step + RESOLVE_STEP);
    int marks[THREAD_MARKS], any = 0;
    load_marks(marks, step + first, memory, carried);
#pragma unroll
    for (int i = 0; i < int(THREAD_MARKS); i++) {
        const int source = first + i + marks[i];
        marks[i] = marks[i] < 0 ? 2 * (source - int(RESOLVE_STEP)) : marks[i];
        if (source < 0)
            marks[i] = memory.history[(position + source) % HISTORY_BYTES];
        any |= marks[i];
    }
    store_marks(step + first, marks);
    while (__syncthreads_or(any < 0)) {
        const bool linked = any < 0;
        if (linked) {
            any = 0;
#pragma unroll
            for (int &mark : marks) {

                if (mark < 0)
                    mark = *reinterpret_cast<const int16_t *>(end + mark);
                any |= mark;
            }
        }
        if (!__syncthreads_or(any < 0))
            break;
        if (linked)
            store_marks(step + first, marks);
    }
    auto four = [&](int i) {
        return __byte_perm(__byte_perm(marks[i], marks[i + 1], 0x40),
                           __byte_perm(marks[i + 2], marks[i + 3], 0x40), 0x5410);
    };
    const uint2 bytes = make_uint2(four(0), four(4));
    *reinterpret_cast<uint2 *>(memory.history + (position + first) % HISTORY_BYTES) = bytes;
    *reinterpret_cast<uint4 *>(step + first) = uint4{};
    return bytes;
}

#endif
