/* Launches the kernels for uncounted pixels on OpenCL. */
#include "kernels/opencl/opencl.h"
#include "kernels/uncounted/kernels.h"

extern const char ge_uncounted_uncounted_cl[];

int ge_uncounted_opencl(const struct ge_call *call, const struct ge_uncounted *args,
                        enum ge_uncounted_kernel which, struct ge_rect items, int bands)
{
    static const struct ge_cl_program program = {.source = ge_uncounted_uncounted_cl};
    static const char *const names[] = {
        [GE_UNCOUNTED_HIDE] = "hide_uncounted", [GE_UNCOUNTED_SUM] = "sum_moments",
        [GE_UNCOUNTED_BLUR] = "blur_moments",   [GE_UNCOUNTED_FIT] = "fit_lines",
        [GE_UNCOUNTED_FILL] = "fill_holes",     [GE_UNCOUNTED_POOL] = "pool_moments",
        [GE_UNCOUNTED_FINISH] = "fit_scene",
    };
    return GE_CL_LAUNCH(
        call->lane, call->err, &program, names[which], ge_cl_items(items.w, items.h, bands),
        GE_CL_VALUE(items), GE_CL_IMAGE(&args->mask), GE_CL_IMAGE(&args->in),
        GE_CL_IMAGE(&args->holed), GE_CL_IMAGE(&args->out), GE_CL_POINTER(args->range),
        GE_CL_IMAGE(&args->summary), GE_CL_POINTER(args->table), GE_CL_VALUE(args->cells),
        GE_CL_VALUE(args->nodes), GE_CL_POINTER(args->sums), GE_CL_POINTER(args->rows),
        GE_CL_POINTER(args->lines));
}
