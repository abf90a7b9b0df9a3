/* A stand-in for the part of cuFFT that the product calls: square complex transforms. */
#ifndef GE_EMULATOR_CUFFT_H
#define GE_EMULATOR_CUFFT_H

#include "tests/emulator/cuda_runtime.h"

#define CUFFT_VER_MAJOR 12

enum cufftResult { CUFFT_SUCCESS, CUFFT_INVALID_PLAN, CUFFT_ALLOC_FAILED, CUFFT_EXEC_FAILED };
enum cufftType { CUFFT_C2C };
constexpr int CUFFT_FORWARD = -1, CUFFT_INVERSE = 1;

using cufftHandle = struct emulated_plan *;

/* False with GPUENH_EMULATE_CUFFT=missing. */
bool emulated_cufft_is_installed();

cufftResult cufftCreate(cufftHandle *plan);
cufftResult cufftSetAutoAllocation(cufftHandle plan, int automatic);
cufftResult cufftMakePlan2d(cufftHandle plan, int rows, int columns, cufftType type, size_t *work);
cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream);
cufftResult cufftSetWorkArea(cufftHandle plan, void *work);
cufftResult cufftExecC2C(cufftHandle plan, float2 *in, float2 *out, int direction);
cufftResult cufftDestroy(cufftHandle plan);

#endif
