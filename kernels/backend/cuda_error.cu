/* Turns CUDA's errors into ours. */
#include "kernels/backend/cuda.cuh"

/* By number, as older toolkits lack their names and newer drivers return them all the same. */
enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 };

/* After these, every later call in the process fails too. */
static bool is_sticky(cudaError_t code)
{
    switch (int(code)) {
    case CONTAINED:
    case TENSOR_MEMORY_LEAK:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorContextIsDestroyed:
        return true;
    default:
        return false;
    }
}

int ge_cuda_check(cudaError_t code, const char *what, struct ge_error *err)
{
    if (code == cudaSuccess)
        return 0;
    cudaGetLastError(); /* or a library that looks at it would report this error again */
    if (code == cudaErrorMemoryAllocation)
        return ge_fail(err, GE_ERR_DEVICE_MEMORY,
                       "%s: out of GPU memory; lower engine.device_memory or engine.tile", what);
    if (code == cudaErrorSystemNotReady || code == cudaErrorMpsServerNotReady)
        return ge_fail(err, GE_ERR_RESTART, "%s: %s; try again once %s has started", what,
                       cudaGetErrorString(code),
                       code == cudaErrorSystemNotReady ? "nvidia-fabricmanager" : "the MPS server");
    if (is_sticky(code))
        return ge_fail(err, GE_ERR_RESTART, "%s: the GPU failed: %s; restart the program", what,
                       cudaGetErrorString(code));
    return ge_fail(err, GE_ERR_DEVICE, "%s: %s (%s); check the GPU with nvidia-smi", what,
                   cudaGetErrorString(code), cudaGetErrorName(code));
}

/* A card that is broken from the start is only skipped, so GE_ERR_RESTART means "not ready yet". */
int ge_cuda_check_opening(cudaError_t code, const char *what, struct ge_error *err)
{
    if (!is_sticky(code))
        return ge_cuda_check(code, what, err);
    cudaGetLastError();
    return ge_fail(err, GE_ERR_DEVICE, "%s: %s; check the GPU with nvidia-smi", what,
                   cudaGetErrorString(code));
}
