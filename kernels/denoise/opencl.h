/* Denoise on OpenCL: the shapes of its groups, for the host and the kernels. */
#ifndef GE_KERNELS_DENOISE_OPENCL_H
#define GE_KERNELS_DENOISE_OPENCL_H

#include "kernels/denoise/denoise.h"
#include "kernels/opencl/pieces.h"

#define GE_DENOISE_MIX_W 64
#define GE_DENOISE_MIX_H 4
#define GE_DENOISE_FEW 4 /* components, for which lighter kernels are made */

/* Items at both sides of a strip only serve the others, so the coarse pass has wider strips. */
#define GE_DENOISE_STRIP(pass) ((pass) == GE_DENOISE_COARSE ? 256 : 128)

#define GE_DENOISE_SQUARE 4 /* bands a side, whose products a group sums */

#endif
