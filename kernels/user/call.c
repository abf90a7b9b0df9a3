/* What passes between the host and a user's compiled kernel, on any back end. */
#include "kernels/user/user.h"

double ge_user_param(const struct ge_step *step, int index)
{
    union ge_user_value value = ((const union ge_user_value *)step->params)[index];
    enum ge_param_type type = ge_user_kernel_of(step)->param[index].type;
    return type == GE_PARAM_INT ? value.whole : type == GE_PARAM_BOOL ? value.flag : value.real;
}

int ge_user_explain_fault(const void *step, int fault, struct ge_error *err)
{
    static const char *const causes[GE_FAULTS] = {
        [GE_FAULT_ZERO] = "divides a whole number by zero; test the divisor first",
        [GE_FAULT_OVERFLOW] = "divides the lowest whole number by -1, which overflows",
        [GE_FAULT_INDEX] = "uses an index outside its array",
        [GE_FAULT_NO_VALUE] = "reaches the end of a function without returning a value",
        [GE_FAULT_ENDLESS] = "is stuck in a loop on one pixel",
        [GE_FAULT_CUT_SHORT] = "is stuck in a loop, or needs over the 65535 turns of llvmpipe",
    };
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    return ge_fail(err, GE_ERR_SETTING, "%s:%d: %s %s", kernel->path, fault / GE_FAULTS,
                   kernel->stage.name, causes[fault % GE_FAULTS]);
}

struct ge_user_planes ge_user_planes_of(const struct ge_image *image)
{
    struct ge_rect r = image->rect;
    return (struct ge_user_planes){image->data, image->plane, image->pitch, r.x, r.y, r.w, r.h};
}

struct ge_user_args ge_user_args_of(const struct ge_call *call, const struct ge_image *in,
                                    const struct ge_image *out)
{
    const struct ge_step *step = call->step;
    const struct ge_kernel_traits *traits = &ge_user_kernel_of(step)->traits;
    return (struct ge_user_args){
        .in = ge_user_planes_of(in),
        .out = ge_user_planes_of(out),
        .constants = call->constants,
        .survey =
            traits->surveys ? call->table[0] - (ptrdiff_t)call->band * GE_SURVEY_FLOATS : NULL,
        .totals = traits->totals
                      ? call->table[traits->surveys] - (ptrdiff_t)call->band * GE_TOTAL_FLOATS
                      : NULL,
        .width = step->width,
        .height = step->height,
        .band = call->band,
        .bands = step->bands,
    };
}
