/* How a user's kernel plans itself as a stage, and which code then runs it. */
#include "kernels/user/user.h"

#include <stdlib.h>

#include "kernels/user/cc.h"
#include "kernels/user/glsl/glsl.h"
#include "kernels/user/nvrtc.h"
#include "kernels/user/statistics/statistics.h"

_Static_assert(GE_USER_VALUES == GE_USER_MAX_PARAMS, "each parameter has a constant");
_Static_assert(sizeof(long) == 8, "kernels and the host agree on a 64-bit long");

static int reach_of(const struct ge_step *step, struct ge_reach reach)
{
    double pixels =
        reach.constant + (reach.param < 0 ? 0 : reach.factor * ge_user_param(step, reach.param));
    /* 10 * 0.3 is 3, whatever binary fractions make of it. */
    return (int)fmax(ceil(pixels - 1e-9), 0);
}

static int count_bands(struct ge_step *step, struct ge_error *err)
{
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    struct ge_band_count in = kernel->bands_in, out = kernel->bands_out;
    if (in.times_n ? step->bands % in.count != 0 : step->bands != in.count)
        return ge_fail(
            err, GE_ERR_SETTING,
            "%s takes %s%d bands but gets %d; choose them with input.bands or input.files",
            step->name, in.times_n ? "a multiple of " : "", in.count, step->bands);
    step->joint = true;
    step->out_bands = out.times_n ? step->bands / in.count * out.count : out.count;
    if (step->out_bands > GE_MAX_BANDS)
        return ge_fail(err, GE_ERR_SETTING, "%s would make %d bands, and the limit is %d",
                       step->name, step->out_bands, GE_MAX_BANDS);
    if (kernel->traits.vector > 1 && step->out_bands != kernel->traits.vector)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:%d: pixel() returns a vec%d, but %s would make %d bands; choose its "
                       "input with input.bands",
                       kernel->path, kernel->traits.pixel_line, kernel->traits.vector, step->name,
                       step->out_bands);
    return 0;
}

static int hash_code(const struct ge_step *step, uint64_t *code_hash, struct ge_error *err)
{
    struct ge_text text = {0};
    ge_text_add(&text, &step->stage->revision, sizeof step->stage->revision);
    ge_user_define_sizes(step, &text);
    ge_user_define_params(step, &text);
    *code_hash = text.failed ? 0 : ge_hash(text.data, text.length);
    free(text.data);
    return text.failed ? ge_fail_memory(err) : 0;
}

static int user_plan(struct ge_step *step, struct ge_error *err)
{
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    struct ge_user_plan *plan = step->state;
    if (kernel->clash)
        return ge_fail(err, GE_ERR_SETTING, "%s", kernel->clash);
    if (kernel->maps_bands && count_bands(step, err))
        return (int)err->status;
    plan->reach_x = reach_of(step, kernel->reach[0]);
    plan->reach_y = reach_of(step, kernel->reach[1]);
    plan->planes = step->joint ? step->bands : 1;
    step->halo = GE_MAX(plan->reach_x, plan->reach_y);
    double taps = ge_user_window(plan) / plan->planes;
    step->work = 0.3 + (taps > GE_USER_WIDE ? 1 : 0.1) * taps; /* wide ones are not vectorised */
    step->constants = GE_USER_VALUES + 2 * (size_t)step->bands;
    step->change = (struct ge_change){
        .units = kernel->has_range,
        .invalidates = kernel->maps_bands || kernel->has_range,
        .has_type = kernel->has_type,
        .type = kernel->type,
        .band_names = kernel->names,
    };
    ge_user_plan_statistics(step);
    return hash_code(step, &plan->code_hash, err);
}

static int user_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    for (int i = 0; i < GE_USER_VALUES; i++)
        *constants++ = i < kernel->param_count ? (float)ge_user_param(step, i) : 0;
    for (int band = 0; band < step->bands; band++) {
        *constants++ = (float)step->range[band].lo;
        *constants++ = (float)step->range[band].hi;
    }
    for (int band = 0; kernel->has_range && band < step->out_bands; band++)
        step->out_range[band] = kernel->range;
    return 0;
}

static int user_prepare(const struct ge_step *step, const struct ge_device *device,
                        struct ge_error *err)
{
    if (ge_user_prepare_statistics(step, device, err))
        return (int)err->status;
    if (ge_user_kernel_of(step)->glsl)
        return ge_glsl_prepare(step, device, err);
    if (device->backend->kind == GE_OPENCL)
        return ge_user_opencl_prepare(step, device, err);
    struct ge_text code = {0};
    int status = device->backend->kind == GE_CPU ? ge_user_cpu_code(step, &code, err)
                                                 : ge_user_cuda_code(step, device, &code, err);
    free(code.data);
    return status;
}

static size_t user_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                           int which, int width, int height, int bands)
{
    (void)which, (void)bands;
    if (phase != GE_RUN || kind == GE_CUDA || ge_user_kernel_of(step)->glsl)
        return 0;
    return kind == GE_CPU ? ge_user_cpu_scratch(step, width, height) : ge_user_opencl_scratch();
}

static int user_run(const struct ge_call *call, const struct ge_image *in,
                    const struct ge_image *out)
{
    enum ge_kind kind = call->lane->device->backend->kind;
    if (ge_user_kernel_of(call->step)->glsl)
        return ge_glsl_run(call, in, out);
#ifdef GE_HAVE_CUDA
    if (kind == GE_CUDA)
        return ge_user_cuda_run(call, in, out);
#endif
    return kind == GE_CPU ? ge_user_cpu_run(call, in, out) : ge_user_opencl_run(call, in, out);
}

static const struct ge_stage_ops ops = {user_scratch, ge_user_gather, ge_user_finish, user_run};

const struct ge_stage ge_user_stage = {
    .summary = "a kernel with no help line",
    .keeps_units = true,
    .params_size = GE_USER_MAX_PARAMS * sizeof(union ge_user_value),
    .state_size = sizeof(struct ge_user_plan),
    .plan = user_plan,
    .load = user_load,
    .prepare = user_prepare,
    .ops = {[GE_CPU] = &ops, [GE_CUDA] = GE_IF_CUDA(&ops), [GE_OPENCL] = &ops},
};
