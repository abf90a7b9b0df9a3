/* C's macros: their definitions, and their expansion. */
#ifndef GE_KERNELS_USER_MACROS_H
#define GE_KERNELS_USER_MACROS_H

#include "kernels/user/opencl/code.h"

/* Zero it but for `code`, which gives memory and takes errors. */
struct ge_macros {
    struct ge_code *code;
    struct c_macro *newest;
    int depth;
    long work;
};

/* `name` is the token after #define. */
void ge_macro_define(struct ge_macros *macros, struct ge_token name, bool ours);
void ge_macro_undefine(struct ge_macros *macros, struct ge_token name);
bool ge_macro_is_defined(const struct ge_macros *macros, struct ge_token name);

/* Both texts are arrays of struct ge_code_token. What a macro gives has the line of its use. */
void ge_macros_expand(struct ge_macros *macros, const struct ge_text *in, struct ge_text *out);

#endif
