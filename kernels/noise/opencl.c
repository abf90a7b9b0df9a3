/* The noise survey on OpenCL. */
#include "kernels/opencl/opencl.h"

#include "kernels/noise/args.h"

extern const char ge_noise_noise_cl[];

static const struct ge_cl_program program = {.source = ge_noise_noise_cl};

int ge_noise_gather_opencl(const struct ge_call *call, int which, const struct ge_image *in,
                           struct ge_rect tile, const struct ge_image *part)
{
    (void)tile;
    if (ge_rect_empty(part->rect))
        return 0;
    const struct ge_noise_args args = ge_noise_args_of(call, which, part);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "gather_blocks",
                        ge_cl_items(part->rect.w * part->rect.h, 1, in->bands), GE_CL_VALUE(args),
                        GE_CL_POINTER(args.range), GE_CL_IMAGE(part), GE_CL_IMAGE(in));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the device writes it
int ge_noise_finish_opencl(const struct ge_call *call, int which, const struct ge_image *summary,
                           float *table)
{
    const struct ge_noise_args args = ge_noise_args_of(call, which, summary);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "fit_noise",
                        ge_cl_groups(1, 1, summary->bands / GE_NOISE_CHANNELS), GE_CL_VALUE(args),
                        GE_CL_POINTER(args.range), GE_CL_IMAGE(summary), GE_CL_POINTER(table));
}
