/* NVIDIA's compiler heeds no #line in its log, where every place is "<kernel>:LINE". */
#ifndef GE_KERNELS_OPENCL_BUILD_LOG_H
#define GE_KERNELS_OPENCL_BUILD_LOG_H

#include "base/text.h"

/* Appends `log`, with such places changed to the file and line that `source` gives them. */
void ge_cl_add_log(const char *log, const char *source, struct ge_text *out);

#endif
