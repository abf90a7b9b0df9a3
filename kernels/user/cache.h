/* Compiled code, kept in memory and in the user's cache folder by all that it was made from. */
#ifndef GE_KERNELS_USER_CACHE_H
#define GE_KERNELS_USER_CACHE_H

#include "kernels/user/user.h"

struct ge_compiler {
    const char *identity; /* the compiler, its version, its options and the target */
    enum ge_user_target target;
    int (*compile)(const struct ge_compiler *compiler, const struct ge_user_kernel *kernel,
                   const char *source, struct ge_text *code, struct ge_error *err);
    const void *context;
};

/* Appends a step's code, compiling it only if no cache has it. Thread-safe. */
int ge_user_code(const struct ge_step *step, const struct ge_compiler *compiler,
                 struct ge_text *code, struct ge_error *err);

#endif
