/* A user's kernel as a shared object, by way of the system's C compiler. */
#ifndef GE_KERNELS_USER_CC_H
#define GE_KERNELS_USER_CC_H

#include "kernels/user/cache.h"

int ge_user_cpu_code(const struct ge_step *step, struct ge_text *code, struct ge_error *err);

#endif
