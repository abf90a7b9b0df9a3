/* Launches a user's kernel on OpenCL. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/user/opencl/source.h"
#include "kernels/user/pace.h"

/* Where a kernel reports: in scratch memory if it is paced, and else within the heartbeat. */
struct opencl_fault {
    struct ge_slice_fault first;
    const void *step;
};

_Static_assert(offsetof(struct ge_heartbeat, faulty_step) - offsetof(struct ge_heartbeat, fault) ==
                   offsetof(struct opencl_fault, step),
               "a fault fits a heartbeat");

struct opencl_call {
    const struct ge_call *call;
    const struct ge_image *in, *out;
    struct ge_cl_program program;
};

static int launch(const struct opencl_call *c, int first, int count, int turns, const void *fault)
{
    const struct ge_call *call = c->call;
    const struct ge_user_args args = ge_user_args_of(call, c->in, c->out);
    const uint64_t step = (uintptr_t)call->step;
    return GE_CL_LAUNCH(call->lane, call->err, &c->program, "ge_user_entry",
                        ge_cl_groups(count, 1, 1), GE_CL_IMAGE(c->in), GE_CL_IMAGE(c->out),
                        GE_CL_POINTER(args.constants), GE_CL_POINTER(args.survey),
                        GE_CL_POINTER(args.totals), GE_CL_POINTER(fault), GE_CL_VALUE(step),
                        GE_CL_INT(args.width), GE_CL_INT(args.height), GE_CL_INT(args.band),
                        GE_CL_INT(args.bands), GE_CL_INT(first), GE_CL_INT(turns));
}

static int run_slice(void *context, int first, int count, int turns, struct ge_slice_fault *fault)
{
    const struct opencl_call *c = context;
    const struct ge_call *call = c->call;
    const struct ge_backend *backend = call->lane->device->backend;
    /* The first wait sleeps, where the driver would spin for the copy. */
    bool failed = ge_cl_clear(call->lane, call->scratch, sizeof(struct opencl_fault), call->err) ||
                  launch(c, first, count, turns, call->scratch) ||
                  backend->wait(call->lane, call->err) ||
                  backend->copy(call->lane, fault, call->scratch, sizeof *fault, call->err) ||
                  backend->wait(call->lane, call->err) || ge_lane_status(call->lane, call->err);
    return failed ? (int)call->err->status : 0;
}

static int run_paced(struct opencl_call *c, int groups)
{
    char key[32];
    snprintf(key, sizeof key, "pace %016" PRIx64, c->program.hash);
    struct ge_pace *pace = ge_lane_cache_get(c->call->lane, key);
    if (!pace) {
        if (!(pace = calloc(1, sizeof *pace)))
            return ge_fail_memory(c->call->err);
        ge_lane_cache_put(c->call->lane, key, pace, free);
    }
    return ge_pace_run(pace, c->call,
                       &(struct ge_paced_kernel){groups, INT_MAX, INT_MAX, run_slice, c});
}

size_t ge_user_opencl_scratch(void)
{
    return sizeof(struct opencl_fault);
}

int ge_user_opencl_run(const struct ge_call *call, const struct ge_image *in,
                       const struct ge_image *out)
{
    const struct ge_user_cl_variant variant = ge_user_cl_variant(call->step, call->lane->device);
    struct opencl_call c = {call, in, out, ge_user_cl_program(&variant)};
    int groups = GE_DIV_UP(out->rect.w, GE_USER_COLUMNS) *
                 GE_DIV_UP(out->rect.h, GE_USER_THREAD_ROWS * variant.rows) *
                 ge_step_signals(call->step, in->bands);
    if (variant.paced)
        return run_paced(&c, groups);
    void *heartbeat;
    call->lane->explain_fault = ge_user_explain_fault;
    int status = ge_cl_heartbeat(call->lane, &heartbeat, call->err);
    return status ? status
                  : launch(&c, 0, groups, INT_MAX,
                           (char *)heartbeat + offsetof(struct ge_heartbeat, fault));
}

int ge_user_opencl_prepare(const struct ge_step *step, const struct ge_device *device,
                           struct ge_error *err)
{
    const struct ge_user_cl_variant variant = ge_user_cl_variant(step, device);
    const struct ge_cl_program program = ge_user_cl_program(&variant);
    return ge_cl_build(device, &program, err);
}
