/* Checks divisions in C, which lets no operator be replaced. See language.inc for what is put in.
 */
#ifndef GE_KERNELS_USER_DIVISIONS_H
#define GE_KERNELS_USER_DIVISIONS_H

#include "kernels/user/opencl/code.h"

/* Of the function whose body starts at the token `open`. */
void ge_check_divisions(struct ge_code *code, int open);

#endif
