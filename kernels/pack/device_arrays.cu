/* Gathers from and scatters to a caller's arrays, and meets the caller's streams. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/pack/device_arrays.h"
#include "kernels/pack/quantise.h"
}

namespace
{

constexpr int ROWS = 4;   /* a thread's at a time, so that several loads are in flight */
constexpr int ROUNDS = 4; /* of those in scattering, so that fewer warps add up their counts */

struct half_bits {
    uint16_t bits;
};

struct bool_byte {
    uint8_t byte;
};

/* The bytes are volatile, since nvcc merges a plain copy with the aligned access beside it. */
template <typename T> __device__ T load(const char *from, bool aligned)
{
    if (aligned)
        return *reinterpret_cast<const T *>(from);
    T value;
    for (size_t i = 0; i < sizeof value; i++)
        reinterpret_cast<char *>(&value)[i] = static_cast<const volatile char *>(from)[i];
    return value;
}

template <typename T> __device__ void store(char *to, T value, bool aligned)
{
    if (aligned)
        *reinterpret_cast<T *>(to) = value;
    else
        for (size_t i = 0; i < sizeof value; i++)
            static_cast<volatile char *>(to)[i] = reinterpret_cast<const char *>(&value)[i];
}

/* A sample as a float if that holds all of its type, and else as a double. */
template <typename T> __device__ auto widened(T value)
{
    if constexpr (sizeof(T) <= 2)
        return float(value);
    else
        return double(value);
}

__device__ float widened(float value)
{
    return value;
}

__device__ float widened(bool_byte value)
{
    return value.byte != 0;
}

__device__ float widened(half_bits value)
{
    const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
    const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                      : ldexpf(fraction, -24);
    return value.bits >> 15 ? -size : size;
}

__device__ bool is_extreme(const ge_array_gather &call, double value)
{
    return call.extreme && (call.marker < 0 ? -value : value) > GE_NEAR_FLT_MAX;
}

__device__ float converted(const ge_array_gather &call, float value, bool &)
{
    return is_extreme(call, value) ? call.marker : value;
}

/* Nodata is told before rounding, and a valid sample that rounds to it steps aside. */
__device__ float converted(const ge_array_gather &call, double value, bool &inexact)
{
    if (value == call.nodata || is_extreme(call, value))
        return call.marker;
    float nearest = isfinite(value) ? ge_finite(value) : float(value);
    if (nearest == call.marker)
        nearest = nextafterf(nearest, value > call.nodata ? FLT_MAX : -FLT_MAX);
    const bool doubtful = call.coding.number != GE_REAL && fabs(value) >= 0x1p53;
    inexact |= isfinite(value) && (nearest != value || doubtful);
    return nearest;
}

__device__ void put(const ge_array_gather &call, size_t at, float value)
{
    if (call.type == GE_FLOAT32)
        static_cast<float *>(call.to)[at] = value;
    else if (call.type == GE_UINT8)
        static_cast<uint8_t *>(call.to)[at] = uint8_t(int(value));
    else
        static_cast<uint16_t *>(call.to)[at] = uint16_t(int(value));
}

template <typename T> __global__ void gather_samples(ge_array_gather call)
{
    const int x = ge_column(), plane = blockIdx.z;
    const bool aligned = ge_strided_is_aligned(&call.samples, sizeof(T));
    bool inexact = false;
    for (int top = ROWS * ge_first_row(); x < call.width && top < call.height;
         top += ROWS * ge_row_step()) {
        T samples[ROWS];
        bool masked[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const int y = min(top + row, call.height - 1);
            samples[row] = load<T>(ge_strided_at(&call.samples, plane, x, y), aligned);
            masked[row] = call.mask.data && *ge_strided_at(&call.mask, plane, x, y);
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (top + row < call.height)
                put(call, plane * call.stride + (top + row) * call.pitch + x,
                    masked[row] ? call.hidden : converted(call, widened(samples[row]), inexact));
    }
    /* Each write crosses the bus, and nearly every sample may be rounded. */
    if (__syncthreads_or(inexact) && call.rounded && threadIdx.x + threadIdx.y == 0)
        *call.rounded = 1;
}

int gather(ge_lane *lane, const ge_array_gather *call, ge_error *err)
{
    static void (*const by_kind[][4])(ge_array_gather) = {
        {gather_samples<uint8_t>, gather_samples<uint16_t>, gather_samples<uint32_t>,
         gather_samples<uint64_t>},
        {gather_samples<int8_t>, gather_samples<int16_t>, gather_samples<int32_t>,
         gather_samples<int64_t>},
        {nullptr, gather_samples<half_bits>, gather_samples<float>, gather_samples<double>},
    };
    const ge_coding coding = call->coding;
    const dim3 block(64, 4);
    return ge_launch(lane, err,
                     coding.bits == 1 ? gather_samples<bool_byte>
                                      : by_kind[coding.number][__builtin_ctz(coding.bits / 8)],
                     ge_grid(block, call->width, GE_DIV_UP(call->height, ROWS), call->planes),
                     block, 0, *call);
}

struct scatter_args {
    ge_image from;
    const float *scaling, *ends;
    ge_quantiser quantiser;
    ge_strided to, mask; /* from the tile's first band, and the scene's corner */
    unsigned long long *counts;
};

template <typename T>
__device__ void store_quad(const ge_strided &to, int band, int x, int y, int count,
                           ge_quad<T> values)
{
    char *first = ge_strided_at(&to, band, x, y);
    if (count == 4 && to.column == sizeof(T) && uintptr_t(first) % sizeof values == 0) {
        *reinterpret_cast<ge_quad<T> *>(first) = values;
        return;
    }
    const bool aligned = ge_strided_is_aligned(&to, sizeof(T));
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (i < count)
            store(first + i * to.column, values.at[i], aligned);
}

template <typename T> __global__ void scatter_samples(scatter_args args)
{
    const ge_rect rect = args.from.rect;
    const ge_quantiser q = args.quantiser;
    const int x = rect.x + 4 * ge_column(), band = blockIdx.z, bottom = rect.y + rect.h;
    const int count = min(4, rect.x + rect.w - x);
    const float gain = args.scaling ? args.scaling[2 * band] : 1;
    const float offset = args.scaling ? args.scaling[2 * band + 1] : -0.0F;
    const float black = args.ends[2 * band], white = args.ends[2 * band + 1];
    unsigned counts[4] = {}; /* in the order of ge_counts */
    for (int top = rect.y + ROWS * ge_first_row(); count > 0 && top < bottom;
         top += ROWS * ge_row_step()) {
        ge_quad<float> samples[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            samples[row] = *ge_quad_at(args.from, band, x, min(top + row, bottom - 1));
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            if (top + row >= bottom)
                continue;
            ge_quad<T> stored;
            ge_quad<uint8_t> invalid;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float value = i < count ? ge_product(samples[row].at[i], gain) + offset : NAN;
                const float quantised = ge_quantise(&q, value);
                invalid.at[i] = isnan(value);
                stored.at[i] = T(isnan(value) ? q.fill : quantised);
                counts[0] += !isnan(value);
                counts[1] += ge_clips(&q, value);
                counts[2] += quantised <= black;
                counts[3] += quantised >= white;
            }
            store_quad(args.to, band, x, top + row, count, stored);
            if (args.mask.data)
                store_quad(args.mask, band, x, top + row, count, invalid);
        }
    }
#pragma unroll
    for (int field = 0; field < 4; field++) {
        unsigned sum = counts[field];
        for (int by = 16; by; by /= 2)
            sum += __shfl_xor_sync(GE_WARP_ALL, sum, by);
        if (threadIdx.x % 32 == 0 && sum)
            atomicAdd(args.counts + field, (unsigned long long)sum);
    }
}

int scatter(ge_lane *lane, const ge_pack *pack, const ge_array *array, ge_error *err)
{
    static void (*const by_type[])(scatter_args) = {
        scatter_samples<uint8_t>, scatter_samples<uint16_t>, scatter_samples<int16_t>,
        scatter_samples<float>};
    const scatter_args args = {pack->samples,
                               pack->scaling,
                               pack->ends,
                               ge_quantiser_for(&pack->format, GE_PLANE_BAND),
                               ge_strided_from(array->samples, pack->band, 0, 0),
                               ge_strided_from(array->mask, pack->band, 0, 0),
                               static_cast<unsigned long long *>(pack->scratch)};
    const ge_rect rect = args.from.rect;
    const dim3 block(64, 4);
    const dim3 grid =
        ge_grid(block, GE_DIV_UP(rect.w, 4), GE_DIV_UP(rect.h, ROWS * ROUNDS), args.from.bands);
    int status = ge_cuda_check(cudaMemsetAsync(args.counts, 0, sizeof(ge_counts), ge_stream(lane)),
                               "clearing a counter", err);
    if (!status)
        status = ge_launch(lane, err, by_type[pack->format.type], grid, block, 0, args);
    if (status)
        return status;
    return lane->device->backend->copy(lane, pack->out, args.counts, sizeof(ge_counts), err);
}

int locate(const void *address, int *device, ge_error *err)
{
    cudaPointerAttributes found = {};
    int status = ge_cuda_check(cudaPointerGetAttributes(&found, address), "finding an array", err);
    *device = found.type == cudaMemoryTypeDevice    ? found.device
              : found.type == cudaMemoryTypeManaged ? GE_MANAGED
                                                    : GE_ON_HOST;
    return status;
}

void free_fence(void *fence)
{
    cudaEventDestroy(static_cast<cudaEvent_t>(fence));
}

int set_fence(void **fence, void *stream, ge_error *err)
{
    cudaEvent_t event;
    cudaError_t code = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (code == cudaSuccess && (code = cudaEventRecord(event, static_cast<cudaStream_t>(stream))))
        free_fence(event);
    *fence = code == cudaSuccess ? event : nullptr;
    if (code != cudaErrorInvalidResourceHandle)
        return ge_cuda_check(code, "following the caller's stream", err);
    cudaGetLastError();
    return ge_fail(err, GE_ERR_USAGE, "the stream is not one of the arrays' GPU; give theirs");
}

int poll_fence(void *fence, bool *reached, ge_error *err)
{
    cudaError_t code = cudaEventQuery(static_cast<cudaEvent_t>(fence));
    *reached = code == cudaSuccess;
    return code == cudaErrorNotReady ? 0 : ge_cuda_check(code, "running the caller's stream", err);
}

} // namespace

const struct ge_array_ops ge_array_ops_cuda = {gather,    scatter,    locate,
                                               set_fence, poll_fence, free_fence};
