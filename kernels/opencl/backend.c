/* GPUs of any make, and whatever else has an OpenCL driver. */
#include "kernels/opencl/memory.h"
#include "kernels/opencl/queue.h"
#include "kernels/opencl/rehearse.h"
#include "kernels/opencl/rows.h"
#include "kernels/pack/opencl.h"
#include "kernels/survey/select.h"

static int describe(struct ge_device *device, int ordinal, struct ge_error *err)
{
    int status = ge_cl_describe(device, ordinal, err);
    device->backend = &ge_backend_opencl;
    return status;
}

static int open_device(struct ge_device *device, int ordinal, struct ge_error *err)
{
    int status = describe(device, ordinal, err);
    return status ? status : ge_cl_open(device, err);
}

/* OpenCL has no current device. */
static int use(const struct ge_device *device, struct ge_error *err)
{
    (void)device, (void)err;
    return 0;
}

static int prepare(const struct ge_device *device, const struct ge_step *step, struct ge_error *err)
{
    if (step)
        return ge_cl_rehearse(device, step, err);
    bool failed = ge_pack_build_opencl(device, err) || ge_survey_build_opencl(device, err) ||
                  ge_cl_build_rows(device, err);
    return failed ? (int)err->status : 0;
}

const struct ge_backend ge_backend_opencl = {
    .name = "opencl",
    .kind = GE_OPENCL,
    .count = ge_cl_count,
    .describe = describe,
    .open = open_device,
    .use = use,
    .alloc = ge_cl_alloc,
    .free = ge_cl_free,
    .alloc_pinned = ge_cl_alloc_pinned,
    .free_pinned = ge_cl_free_pinned,
    .lane_open = ge_cl_lane_open,
    .lane_close = ge_cl_lane_close,
    .copy = ge_cl_copy,
    .copy_image = ge_cl_copy_image,
    .copy_rows = ge_cl_copy_rows,
    .mark = ge_cl_mark,
    .elapsed = ge_cl_elapsed,
    .poll = ge_cl_poll,
    .wait = ge_cl_wait,
    .prepare = prepare,
    .unpack = ge_unpack_opencl,
    .resample = ge_resample_opencl,
    .sample = ge_sample_opencl,
    .percentiles = ge_percentiles_opencl,
    .pack_scratch = ge_pack_scratch_opencl,
    .pack = ge_pack_opencl,
};
