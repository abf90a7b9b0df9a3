/* The launchers of denoise's kernels. */
#ifndef GE_KERNELS_DENOISE_CUDA_CUH
#define GE_KERNELS_DENOISE_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/denoise/denoise.h"
}

int ge_denoise_scale_cuda(const ge_call *call, const ge_denoise_mix *mix);
int ge_denoise_project_cuda(const ge_call *call, const ge_denoise_mix *mix,
                            const ge_image *components);
int ge_denoise_shrink_cuda(const ge_call *call, const ge_denoise_shrink *args);
int ge_denoise_restore_cuda(const ge_call *call, const ge_denoise_mix *mix,
                            const ge_image *components, const ge_image *noise, const ge_image *out);

#endif
