/* The arithmetic of an #if. */
#ifndef GE_KERNELS_USER_CONDITION_H
#define GE_KERNELS_USER_CONDITION_H

#include "kernels/user/opencl/code.h"

/* `tokens` is an array of struct ge_code_token, with its macros expanded. Returns whether it is an
 * expression. */
bool ge_condition_read(const struct ge_text *tokens, bool *holds);

#endif
