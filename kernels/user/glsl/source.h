/* The text that a GLSL compiler gets. */
#ifndef GE_KERNELS_USER_GLSL_SOURCE_H
#define GE_KERNELS_USER_GLSL_SOURCE_H

#include "kernels/user/user.h"

/* Our lines are numbered from here, past any of a user's. Drivers lose the numbers of files. */
#define GE_GLSL_OWN_LINES 1000000

/* Appends all of it, for threads that each make `rows` pixels. */
void ge_glsl_source(const struct ge_step *step, int rows, size_t shared_memory,
                    struct ge_text *out);

#endif
