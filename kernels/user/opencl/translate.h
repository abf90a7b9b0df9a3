/* A kernel's C as OpenCL C, line for line. */
#ifndef GE_KERNELS_USER_TRANSLATE_H
#define GE_KERNELS_USER_TRANSLATE_H

#include "base/text.h"

/* A macro of ours writes this before a name of OpenCL's, which no macro of the user's can then
 * take. The translation drops it. */
#define GE_OPENCL_PREFIX "ge_cl_"

/* Appends the translation, in which the macros of `ours` are expanded too. For code that cannot be
 * translated it appends an #error, on the line at fault. */
void ge_translate_to_opencl(const char *ours, const char *source, struct ge_text *out);

#endif
