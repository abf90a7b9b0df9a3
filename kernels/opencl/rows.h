/* Copies of rectangles, as those of ge_backend. */
#ifndef GE_KERNELS_OPENCL_ROWS_H
#define GE_KERNELS_OPENCL_ROWS_H

#include "kernels/backend/backend.h"

int ge_cl_copy_image(struct ge_lane *lane, const struct ge_image *to, const struct ge_image *from,
                     struct ge_error *err);
int ge_cl_copy_rows(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                    size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err);

/* Builds the kernel for those within a device. */
int ge_cl_build_rows(const struct ge_device *device, struct ge_error *err);

#endif
