/* Work that is known to be good, to tell a faulty device from a job that makes any device fail. */
#ifndef GE_KERNELS_SELFTEST_H
#define GE_KERNELS_SELFTEST_H

#include "kernels/backend/backend.h"

/* Runs the built-in stages, with their defaults, on a made-up scene for a fraction of a second. */
int ge_self_test(const struct ge_device *device, struct ge_error *err);

#endif
