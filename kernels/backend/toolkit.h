/* Finding the CUDA Toolkit's libraries, which its installers do not always tell the linker of. */
#ifndef GE_KERNELS_TOOLKIT_H
#define GE_KERNELS_TOOLKIT_H

#include "base/common.h"

/* Offers `try_file` each of the NULL-terminated `names` until it returns true: first as they are,
 * for the linker to find, and then in each toolkit that has them. Returns whether one was taken. */
bool ge_toolkit_find(const char *const *names, bool (*try_file)(const char *file, void *context),
                     void *context);

#endif
