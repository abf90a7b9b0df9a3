/* A user's GLSL kernel as a compute shader. */
#ifndef GE_KERNELS_USER_PROGRAM_H
#define GE_KERNELS_USER_PROGRAM_H

#include "kernels/user/glsl/context.h"
#include "kernels/user/user.h"

/* Compiles a step's program, unless the context has it. It lasts until the next call. */
int ge_glsl_program(struct ge_gl_context *context, const struct ge_step *step,
                    struct ge_gl_program **program, struct ge_error *err);

/* Turns a driver's log into one line that starts with the user's file and line. */
int ge_glsl_compile_error(const struct ge_user_kernel *kernel, const char *log,
                          struct ge_error *err);

#endif
