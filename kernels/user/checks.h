/* Puts checks into a user's code, where a mistake would otherwise hang a device or pass unseen. */
#ifndef GE_KERNELS_USER_CHECKS_H
#define GE_KERNELS_USER_CHECKS_H

#include "base/text.h"

/* Appends `source` with a counter in each loop, and if `divisions` is set, with a check on each
 * division, which only C++ can compile. Lines keep their numbers. dialect.inc and cuda.inc define
 * what is put in. */
void ge_user_add_checks(const char *source, bool divisions, struct ge_text *out);

#endif
