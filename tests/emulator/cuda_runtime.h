/* A stand-in for the CUDA runtime, so that g++ can compile the kernels and any machine run them:
 *
 *     make CUDA=emulate BUILD=build/emu [SANITIZE=address,undefined]
 *
 * It checks logic, not speed, and is unkind wherever CUDA may be. Fresh memory holds 3.4e38. Work
 * on a stream is put off until something waits for it. Each warp runs alone as far as it can, in
 * an order that changes from block to block, so a missing barrier usually shows.
 *
 * These variables are read whenever the devices are counted:
 *
 *     GPUENH_EMULATE_DEVICES  how many there are (1)
 *     GPUENH_EMULATE_MEMORY   MiB on each (1024), or on each in turn, with commas
 *     GPUENH_EMULATE_SHARED   KiB of shared memory that a block may have (227)
 *     GPUENH_EMULATE_START    the number of an error that CUDA gives at once
 *     GPUENH_EMULATE_FAULT    DEVICE:N:KIND, or several with commas. N counts that device's
 *                             launches from 1. KIND is `once` (that launch fails), `fail` (so do
 *                             all later ones), `poison` (it breaks the context when it runs), the
 *                             number of an error to break it with, or `lost` (every call on the
 *                             device fails from then on; with an N of 0, from the start)
 *     GPUENH_EMULATE_TRAP     an upload that starts with this uint16 breaks any device's context,
 *                             as a scene would that a kernel cannot cope with */
#ifndef GE_EMULATOR_CUDA_RUNTIME_H
#define GE_EMULATOR_CUDA_RUNTIME_H

#include <functional>
#include <tuple>

#include "tests/emulator/device.h"

#define CUDART_VERSION 13000

enum cudaError_t : int {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInitializationError,
    cudaErrorInvalidConfiguration,
    cudaErrorStubLibrary,
    cudaErrorInsufficientDriver,
    cudaErrorInvalidDeviceFunction,
    cudaErrorNoDevice,
    cudaErrorInvalidDevice,
    cudaErrorNoKernelImageForDevice,
    cudaErrorECCUncorrectable,
    cudaErrorNvlinkUncorrectable,
    cudaErrorUnsupportedPtxVersion,
    cudaErrorInvalidResourceHandle,
    cudaErrorNotReady,
    cudaErrorIllegalAddress,
    cudaErrorLaunchOutOfResources,
    cudaErrorLaunchTimeout,
    cudaErrorContextIsDestroyed,
    cudaErrorAssert,
    cudaErrorHardwareStackError,
    cudaErrorIllegalInstruction,
    cudaErrorMisalignedAddress,
    cudaErrorInvalidAddressSpace,
    cudaErrorInvalidPc,
    cudaErrorLaunchFailure,
    cudaErrorSystemNotReady = 802,
    cudaErrorMpsServerNotReady = 807,
    cudaErrorMpsClientTerminated = 810,
    cudaErrorExternalDevice = 911,
    cudaErrorUnknown = 999,
};

enum cudaMemcpyKind {
    cudaMemcpyHostToDevice,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault
};
enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize,
    cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaDeviceAttr { cudaDevAttrCanUseHostPointerForRegisteredMem };
enum { cudaStreamNonBlocking = 1 };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };
enum { cudaHostAllocPortable = 1, cudaHostAllocMapped };
enum { cudaHostRegisterPortable = 1, cudaHostRegisterMapped };

using cudaStream_t = struct emulated_stream *;
using cudaEvent_t = struct emulated_event *;

struct cudaUUID_t {
    char bytes[16];
};

struct cudaDeviceProp {
    char name[256];
    cudaUUID_t uuid;
    int major, minor, multiProcessorCount;
    size_t sharedMemPerBlockOptin;
};

struct cudaFuncAttributes {
    size_t sharedSizeBytes;
};

enum cudaMemoryType {
    cudaMemoryTypeUnregistered,
    cudaMemoryTypeHost,
    cudaMemoryTypeDevice,
    cudaMemoryTypeManaged
};

struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

struct cudaPitchedPtr {
    void *ptr;
    size_t pitch, xsize, ysize;
};

struct cudaExtent {
    size_t width, height, depth;
};

struct cudaMemcpy3DParms {
    cudaPitchedPtr srcPtr, dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
};

inline cudaPitchedPtr make_cudaPitchedPtr(void *data, size_t pitch, size_t width, size_t height)
{
    return {data, pitch, width, height};
}

inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth)
{
    return {width, height, depth};
}

const char *cudaGetErrorName(cudaError_t code);
const char *cudaGetErrorString(cudaError_t code);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int *version);

cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int ordinal);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int ordinal);
cudaError_t cudaSetDevice(int ordinal);

enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed = 2 };
inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *)
{
    return cudaSuccess;
}

/* The driver's calls. A context is its device's ordinal. */
extern "C" int cuCtxGetCurrent(void **context);
extern "C" int cuCtxSetCurrent(void *context);

cudaError_t cudaMemGetInfo(size_t *available, size_t *total);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaFree(void *memory);
cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaHostRegister(void *memory, size_t size, unsigned flags);
cudaError_t cudaHostUnregister(void *memory);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t from, cudaEvent_t to);

/* Queues host code in a stream's order, for stand-ins of CUDA's libraries. */
cudaError_t emulated_enqueue(cudaStream_t stream, std::function<void()> work);

cudaError_t emulated_launch(const cudaLaunchConfig_t &config, const void *kernel,
                            std::function<void()> thread);
cudaError_t emulated_allow_shared(const void *kernel, int bytes);

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel *)
{
    *attributes = {};
    return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel *kernel, cudaFuncAttribute attribute, int value)
{
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return cudaSuccess;
    return emulated_allow_shared(reinterpret_cast<const void *>(kernel), value);
}

template <typename... Params, typename... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Params...),
                               Args &&...args)
{
    static_assert((sizeof(Params) + ... + 0) <= 4096, "a kernel's parameters are too large");
    std::tuple<std::decay_t<Params>...> copies(args...);
    return emulated_launch(*config, reinterpret_cast<const void *>(kernel),
                           [kernel, copies] { std::apply(kernel, copies); });
}

#endif
