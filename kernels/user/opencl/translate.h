/* A kernel's C as OpenCL C, line for line. */
#ifndef GE_KERNELS_USER_TRANSLATE_H
#define GE_KERNELS_USER_TRANSLATE_H

#include "base/text.h"

/* What each of the user's names starts with then, so that none is one of OpenCL's. */
#define GE_USERS_PREFIX "ge_u_"

/* Appends the translation, in which the macros of `ours` are expanded too. For code that cannot be
 * translated it appends an #error, on the line at fault. */
void ge_translate_to_opencl(const char *ours, const char *source, struct ge_text *out);

#endif
