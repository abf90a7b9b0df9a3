/* C's preprocessor, less #include. OpenCL lends out none, and a host need have no other compiler.
 */
#ifndef GE_KERNELS_USER_PREPROCESS_H
#define GE_KERNELS_USER_PREPROCESS_H

#include "kernels/user/opencl/code.h"

/* Fills `code` with the tokens of `source`. Of `ours`, which comes first, only the macros count.
 * Both texts must outlive the code. */
void ge_preprocess(struct ge_code *code, const char *ours, const char *source);

#endif
