/* The noise survey on OpenCL. */
#include "kernels/opencl/prelude.clh"

#include "kernels/noise/block.h"
#include "kernels/noise/fit.h"

GE_DECLARE_STRUCT_PARAM(ge_noise_args)

kernel GE_GROUP(64, 1) void gather_blocks(GE_STRUCT_PARAM(ge_noise_args, args),
                                          GE_POINTER_PARAM(range), GE_IMAGE_PARAM(cells),
                                          GE_IMAGE_PARAM(in))
{
    struct ge_noise_args args = GE_STRUCT(ge_noise_args, args);
    args.range = GE_POINTER(range);
    args.cells = GE_IMAGE(cells);
    const struct ge_image in = GE_IMAGE(in);
    const struct ge_rect rect = args.cells.rect;
    const int i = rect.x + ge_column() % rect.w, j = rect.y + ge_column() / rect.w;
    if (ge_rect_has(rect, i, j))
        ge_noise_gather_cell(&args, &in, ge_layer(), i, j);
}

kernel GE_GROUP(256, 1) void fit_noise(GE_STRUCT_PARAM(ge_noise_args, args),
                                       GE_POINTER_PARAM(range), GE_IMAGE_PARAM(cells),
                                       GE_POINTER_PARAM(table))
{
    GE_SUMS_MEMORY;
    struct ge_noise_args args = GE_STRUCT(ge_noise_args, args);
    args.range = GE_POINTER(range);
    args.cells = GE_IMAGE(cells);
    ge_noise_fit(&args, ge_layer(), GE_POINTER(table) GE_SUMS_ARG);
}
