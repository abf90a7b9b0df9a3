/* Which OpenCL devices suit a user who has named none. */
#ifndef GE_KERNELS_OPENCL_CHOICE_H
#define GE_KERNELS_OPENCL_CHOICE_H

#include "base/common.h"

/* Whether `auto` has reason to start OpenCL. Loads nothing, since that starts every driver, and
 * those for CPUs bring a whole compiler. */
bool ge_cl_may_have_gpu(void);

/* The rest take ordinals below the back end's count. */
bool ge_cl_is_gpu(int ordinal);
bool ge_cl_is_cpu(int ordinal);

/* Whether it may be a card that CUDA was told to keep off, by CUDA_VISIBLE_DEVICES or as faulty. */
bool ge_cl_is_barred(int ordinal, bool some_are_faulty);

/* Whether two go together: they share a driver, so their pixels agree, and neither is a weak
 * integrated GPU beside a card. */
bool ge_cl_are_alike(int a, int b);

#endif
