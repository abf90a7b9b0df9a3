/* What a user's kernel may know of its whole input: a survey, and totals. Each is a reduction, in
 * that order, and only where the kernel uses it. */
#ifndef GE_KERNELS_USER_STATISTICS_H
#define GE_KERNELS_USER_STATISTICS_H

#include "kernels/user/user.h"

void ge_user_plan_statistics(struct ge_step *step);

/* As a stage's ops, on any back end. */
int ge_user_gather(const struct ge_call *call, int which, const struct ge_image *in,
                   struct ge_rect tile, const struct ge_image *part);
int ge_user_finish(const struct ge_call *call, int which, const struct ge_image *summary,
                   float *table);

/* Builds what those will launch on an OpenCL device. */
int ge_user_prepare_statistics(const struct ge_step *step, const struct ge_device *device,
                               struct ge_error *err);

/* Each plane's minimum, maximum, mean and standard deviation. */
int ge_user_moments_cuda(struct ge_lane *lane, const struct ge_image *summary, float *table,
                         struct ge_error *err);

/* `in` is just the tile. */
int ge_user_tally_cuda(struct ge_lane *lane, const struct ge_image *in, const struct ge_image *part,
                       struct ge_error *err);
int ge_user_totals_cuda(struct ge_lane *lane, const struct ge_image *summary, float *table,
                        struct ge_error *err);

#endif
