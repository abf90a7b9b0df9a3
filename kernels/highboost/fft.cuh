/* Fourier transforms of 512 or 1024 points by a subgroup of 16 or 32 threads with 32 points each:
 * two stages in registers, and one exchange through shared memory between them. */
#ifndef GE_KERNELS_HIGHBOOST_FFT_CUH
#define GE_KERNELS_HIGHBOOST_FFT_CUH

#include "kernels/backend/cuda.cuh"

namespace fft
{

constexpr int POINTS = 32;

static __device__ __forceinline__ float2 times(float2 a, float2 b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* cos(2 pi step / 32) for steps from -8 to 16. */
static __device__ __forceinline__ float cosine(int step)
{
    constexpr float QUARTER[] = {1,           0.98078528F, 0.92387953F,
                                 0.83146961F, 0.70710678F, 0.55557023F,
                                 0.38268343F, 0.19509032F, 0};
    return step > 8 ? -QUARTER[16 - step] : QUARTER[step < 0 ? -step : step];
}

/* The transform of in[0], in[STEP]... into out[0], out[1]... All indices are constants. */
template <int SIZE, int STEP>
__device__ __forceinline__ void in_registers(const float2 *in, float2 *out)
{
    if constexpr (SIZE == 1) {
        out[0] = in[0];
    } else {
        in_registers<SIZE / 2, 2 * STEP>(in, out);
        in_registers<SIZE / 2, 2 * STEP>(in + STEP, out + SIZE / 2);
#pragma unroll
        for (int k = 0; k < SIZE / 2; k++) {
            const int step = k * POINTS / SIZE;
            const float2 a = out[k], b = out[k + SIZE / 2];
            if (step % 8 == 0) {
                const float2 turned = step ? float2{b.y, -b.x} : b;
                out[k] = {a.x + turned.x, a.y + turned.y};
                out[k + SIZE / 2] = {a.x - turned.x, a.y - turned.y};
            } else {
                const float c = cosine(step), s = cosine(step - 8);
                out[k] = {fmaf(c, b.x, fmaf(s, b.y, a.x)), fmaf(c, b.y, fmaf(-s, b.x, a.y))};
                out[k + SIZE / 2] = {fmaf(2, a.x, -out[k].x), fmaf(2, a.y, -out[k].y)};
            }
        }
    }
}

template <int SIZE> __device__ __forceinline__ float2 root(int power)
{
    float2 w;
    sincospif(float(power) * (-2.0F / SIZE), &w.y, &w.x);
    return w;
}

/* Shared points that a subgroup needs. */
template <int SIZE> constexpr int ROOM = POINTS *(SIZE / POINTS + 1);

/* Thread t of a subgroup holds points t, t + SUBGROUP, t + 2 * SUBGROUP... before and after. The
 * subgroup's room has a point every SPREAD places; it must be free on entry, and is read until
 * `sync` is next called. Unscaled. */
template <int SIZE, int SPREAD, typename Sync>
__device__ __forceinline__ void forward(float2 *points, float2 *room, int t, Sync sync)
{
    constexpr int SUBGROUP = SIZE / POINTS, SHARE = POINTS / SUBGROUP;
    float2 first[POINTS], fine[4], coarse[POINTS / 4];
    in_registers<POINTS, 1>(points, first);

    /* No twiddle is more than four products from an exact one. */
    fine[1] = root<SIZE>(t);
    coarse[1] = root<SIZE>(4 * t);
    coarse[4] = root<SIZE>(16 * t);
    fine[2] = times(fine[1], fine[1]);
    fine[3] = times(fine[2], fine[1]);
    coarse[2] = times(coarse[1], coarse[1]);
    coarse[3] = times(coarse[2], coarse[1]);
#pragma unroll
    for (int i = 5; i < POINTS / 4; i++)
        coarse[i] = times(coarse[4], coarse[i - 4]);
#pragma unroll
    for (int k = 0; k < POINTS; k++) {
        const float2 turned = k % 4 ? times(first[k], fine[k % 4]) : first[k];
        room[(k * (SUBGROUP + 1) + t) * SPREAD] = k / 4 ? times(turned, coarse[k / 4]) : turned;
    }
    sync();
#pragma unroll
    for (int part = 0; part < SHARE; part++) {
        float2 line[SUBGROUP], second[SUBGROUP];
#pragma unroll
        for (int i = 0; i < SUBGROUP; i++)
            line[i] = room[((t + part * SUBGROUP) * (SUBGROUP + 1) + i) * SPREAD];
        in_registers<SUBGROUP, 1>(line, second);
#pragma unroll
        for (int i = 0; i < SUBGROUP; i++)
            points[part + SHARE * i] = second[i];
    }
}

/* Swapping the parts before and after makes forward() the inverse. */
static __device__ __forceinline__ float2 swapped(float2 point)
{
    return {point.y, point.x};
}

} // namespace fft

#endif
