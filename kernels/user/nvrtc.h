/* A user's kernel as GPU code, by way of NVRTC, which is loaded on first use. */
#ifndef GE_KERNELS_USER_NVRTC_H
#define GE_KERNELS_USER_NVRTC_H

#include "kernels/user/cache.h"

/* The shared memory that a block needs for its tile, or 0 if the kernel reads without one. */
size_t ge_user_tile_bytes(const struct ge_step *step, const struct ge_device *device);

/* Needs no GPU: of the device, only its compute capability, driver and shared memory count. */
int ge_user_cuda_code(const struct ge_step *step, const struct ge_device *device,
                      struct ge_text *code, struct ge_error *err);

#endif
