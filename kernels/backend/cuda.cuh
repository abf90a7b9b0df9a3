/* What every .cu file starts with. Include other project headers inside extern "C". */
#ifndef GE_KERNELS_CUDA_CUH
#define GE_KERNELS_CUDA_CUH

#include <cuda_runtime.h>
#include <math.h>

extern "C" {
#include "base/system.h"
#include "kernels/stage.h"
}

#include "kernels/backend/heartbeat.cuh"

constexpr unsigned GE_WARP_ALL = 0xffffffffU;

/* Returns 0, or the ge_status that fits a CUDA error. */
int ge_cuda_check(cudaError_t code, const char *what, struct ge_error *err);
int ge_cuda_check_opening(cudaError_t code, const char *what, struct ge_error *err);

static inline cudaStream_t ge_stream(const struct ge_lane *lane)
{
    return static_cast<cudaStream_t>(lane->stream);
}

/* Queues a kernel on the lane. Every launch goes through here, so that each is checked. */
template <typename... Params, typename... Args>
static int ge_launch(struct ge_lane *lane, struct ge_error *err, void (*kernel)(Params...),
                     dim3 grid, dim3 block, size_t shared, Args... args)
{
    if (shared > 48 * GE_KIB) {
        /* Always the device's most: threads that share a kernel then agree on the limit. */
        cudaFuncAttributes fixed;
        cudaError_t code = cudaFuncGetAttributes(&fixed, kernel);
        if (code == cudaSuccess)
            code = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        (int)(lane->device->shared_memory - fixed.sharedSizeBytes));
        if (code != cudaSuccess)
            return ge_cuda_check(code, "reserving shared memory", err);
    }
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = block;
    config.dynamicSmemBytes = shared;
    config.stream = ge_stream(lane);
    return ge_cuda_check(cudaLaunchKernelEx(&config, kernel, args...), "launching a kernel", err);
}

/* A grid with a thread for each of width x height x depth items. A grid has at most 65535 rows of
 * blocks, so its kernel must step through the rows: see ge_first_row() and ge_row_step(). */
static inline dim3 ge_grid(dim3 block, int width, int height, int depth)
{
    return dim3(GE_DIV_UP(width, block.x), GE_MIN(GE_DIV_UP(height, block.y), 65535), depth);
}

static __device__ __forceinline__ int ge_column()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ __forceinline__ int ge_first_row()
{
    return blockIdx.y * blockDim.y + threadIdx.y;
}

static __device__ __forceinline__ int ge_row_step()
{
    return gridDim.y * blockDim.y;
}

/* Neighbouring samples, moved by one instruction. */
template <typename T, int COUNT> struct alignas(COUNT * sizeof(T)) ge_vector {
    T at[COUNT];
};

template <typename T> using ge_quad = ge_vector<T, 4>;

/* `x` is a multiple of four. */
static __device__ __forceinline__ ge_quad<float> *ge_quad_at(const ge_image &image, int band, int x,
                                                             int y)
{
    return reinterpret_cast<ge_quad<float> *>(ge_image_at(&image, band, x, y));
}

/* The launch's dynamic shared memory, aligned to 16 bytes. */
template <typename T> static __device__ __forceinline__ T *ge_shared()
{
#ifdef __CUDACC__
    extern __shared__ __align__(16) unsigned char ge_shared_bytes[];
    return reinterpret_cast<T *>(ge_shared_bytes);
#else
    return static_cast<T *>(emulated_shared_memory());
#endif
}

static __device__ __forceinline__ void ge_prefetch([[maybe_unused]] const void *global)
{
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(global));
#endif
}

/* One special-function instruction each, good to about 2^-22. Denormals count as zero. */
static __device__ __forceinline__ float ge_exp2(float x)
{
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2f(x);
#endif
}

static __device__ __forceinline__ float ge_reciprocal(float x)
{
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}

static __device__ __forceinline__ float ge_log2(float x)
{
#ifdef __CUDA_ARCH__
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return log2f(x);
#endif
}

#endif
