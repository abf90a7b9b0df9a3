/* The calls that give a job its arrays. */
#include <math.h>

#include "io/read/raster.h"
#include "io/remote/transfer.h"
#include "library/job.h"
#include "library/layout.h"

static int set_device(struct ge_array *array, int device, struct ge_error *err)
{
    array->device = device;
    if (device < GPUENH_HOST)
        return ge_fail(err, GE_ERR_USAGE,
                       "an array's device cannot be %d; allowed: GPUENH_HOST, or a GPU's number",
                       device);
    if (device != GPUENH_HOST && array->coding.bits > 64)
        return ge_fail(err, GE_ERR_USAGE, "a GPU has no float128; convert the array to float32");
    return 0;
}

/* Sets an array's samples, or its mask. Changes nothing if it fails. */
static int place(const struct gpuenh_job *job, struct ge_array *array, struct ge_strided *part,
                 const void *data, const int64_t strides[3], const char *name, struct ge_error *err)
{
    GE_GUEST_SCOPE;
    size_t size = part == &array->mask ? 1 : ge_array_item_size(array->coding);
    struct ge_strided given;
    if (ge_lay_out_array(&given, array, data, strides, size, name, err) ||
        ge_check_array_device(job->engine->engine, array, &given, size, name, err))
        return (int)err->status;
    *part = given;
    return 0;
}

static int set_shape(struct ge_array *array, const int64_t shape[3], struct ge_error *err)
{
    if (shape[0] < 1 || shape[1] < 1 || shape[2] < 1)
        return ge_fail(err, GE_ERR_SCENE,
                       GE_ARRAY_NAME
                       ": has no pixels, with %lld bands of %lld rows and %lld columns",
                       (long long)shape[0], (long long)shape[1], (long long)shape[2]);
    if (ge_check_size(GE_ARRAY_NAME, shape[2], shape[1], shape[0], err))
        return (int)err->status;
    array->bands = (int)shape[0];
    array->height = (int)shape[1];
    array->width = (int)shape[2];
    return 0;
}

int gpuenh_job_input_array(gpuenh_job *job, const void *data, const char *type,
                           const int64_t shape[3], const int64_t strides[3], int device)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (job->job.scene)
        return ge_misuse("%s: the job has an input already", __func__);
    if (!type || !shape)
        return ge_misuse("%s: the %s is NULL", __func__, type ? "shape" : "type");
    struct ge_error err;
    struct ge_array *array = &job->input;
    if (ge_parse_array_type(type, &array->coding, &err) || set_shape(array, shape, &err) ||
        set_device(array, device, &err) ||
        place(job, array, &array->samples, data, strides, "the input array", &err))
        return ge_call_result((int)err.status, &err);
    job->job.scene = GE_ARRAY_NAME;
    job->job.input = array;
    return 0;
}

static int check_has_array(const struct gpuenh_job *job, const char *call)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, call);
    return code || job->job.input ? code : ge_misuse("%s: give the input array first", call);
}

int gpuenh_job_input_mask(gpuenh_job *job, const uint8_t *mask, const int64_t strides[3])
{
    int code = check_has_array(job, __func__);
    if (code)
        return code;
    struct ge_error err;
    return ge_call_result(
        place(job, &job->input, &job->input.mask, mask, strides, "the input mask", &err), &err);
}

int gpuenh_job_input_band(gpuenh_job *job, int band, const char *name, const double *nodata,
                          double scale, double offset)
{
    int code = check_has_array(job, __func__);
    if (code)
        return code;
    if (band < 0 || band >= job->input.bands)
        return ge_misuse("%s: there is no band %d, only %d numbered from 0", __func__, band,
                         job->input.bands);
    if (!isfinite(scale) || !isfinite(offset))
        return ge_misuse("%s: scale and offset must be finite; give 1 and 0 for none", __func__);
    if (!job->bands)
        job->bands = ge_arena_alloc(&job->arena, sizeof *job->bands * (size_t)job->input.bands);
    const char *kept = name ? ge_arena_text(&job->arena, name) : NULL;
    if (!job->bands || (name && !kept))
        return ge_exit_code(ge_fail_memory(ge_last_error()));
    job->bands[band] =
        (struct ge_array_band){kept, nodata != NULL, true, nodata ? *nodata : 0, scale, offset};
    job->job.input_bands = job->bands;
    return 0;
}

static int bind_for_array(struct gpuenh_job *job, struct ge_error *err)
{
    struct ge_block_format format;
    job->job.output = &job->output;
    job->job.id = GE_ARRAY_NAME;
    if ((job->job.region && ge_region_widen_input(job, err)) || ge_job_apply_keys(job, err) ||
        ge_job_bind(&job->job, NULL, err) ||
        ge_job_open(&job->job, (struct ge_scene_path){.path = job->job.scene}, 0, err) ||
        ge_engine_output_format(job->engine->engine, &job->job.recipe, job->job.source, &format,
                                err))
        return (int)err->status;
    const struct ge_scene *scene = ge_source_scene(job->job.source);
    job->output.width = scene->width;
    job->output.height = scene->height;
    job->output.bands = format.bands;
    if (job->job.region && ge_region_narrow_output(job, err))
        return (int)err->status;
    return ge_parse_array_type(ge_type_name(format.type), &job->output.coding, err);
}

/* Settings cannot be taken back, so a failure ends the job. */
static int settle_shape(struct gpuenh_job *job, const char *call)
{
    int code = ge_job_check_call(job, GE_JOB_BOUND, call);
    if (code || job->phase == GE_JOB_BOUND)
        return code;
    if (job->destination.path)
        return ge_misuse("%s: the job's output is a file", call);
    if (!job->job.scene)
        return ge_misuse("%s: give the input first", call);
    GE_GUEST_SCOPE;
    struct ge_error err;
    ge_transfers_watch(&job->progress.cancel);
    int status = bind_for_array(job, &err);
    ge_transfers_watch(NULL);
    if (status)
        job->error = err;
    job->phase = status ? GE_JOB_ENDED : GE_JOB_BOUND;
    return ge_call_result(status, &err);
}

int gpuenh_job_output_shape(gpuenh_job *job, const char **type, int64_t shape[3])
{
    if (!type || !shape)
        return ge_misuse("%s: the %s is NULL", __func__, type ? "shape" : "type");
    int code = settle_shape(job, __func__);
    if (code)
        return code;
    *type = ge_type_name(ge_coding_type(job->output.coding));
    shape[0] = job->output.bands;
    shape[1] = job->output.height;
    shape[2] = job->output.width;
    return 0;
}

/* Changes nothing if it fails. */
static int set_output(struct gpuenh_job *job, const struct ge_array *array, struct ge_error *err)
{
    int device = ge_arrays_device(job->job.input, array);
    if (ge_array_on_device(array) && array->device != device)
        return ge_fail(err, GE_ERR_USAGE,
                       "the input array is on GPU %d and the output on GPU %d; keep them on one",
                       device, array->device);
    int status = ge_check_arrays_apart(&job->input, array, err);
    if (!status)
        job->output = *array;
    return status;
}

int gpuenh_job_output_array(gpuenh_job *job, void *data, const int64_t strides[3], int device)
{
    if (!data)
        return ge_misuse("%s: the output array is NULL", __func__);
    int code = settle_shape(job, __func__);
    if (code)
        return code;
    if (job->output.samples.data)
        return ge_misuse("%s: the job has an output already", __func__);
    struct ge_error err;
    struct ge_array array = job->output;
    bool failed = set_device(&array, device, &err) ||
                  place(job, &array, &array.samples, data, strides, "the output array", &err) ||
                  set_output(job, &array, &err);
    return failed ? ge_call_result((int)err.status, &err) : 0;
}

int gpuenh_job_output_mask(gpuenh_job *job, uint8_t *mask, const int64_t strides[3])
{
    int code = ge_job_check_call(job, GE_JOB_BOUND, __func__);
    if (code)
        return code;
    if (!job->output.samples.data)
        return ge_misuse("%s: give the output array first", __func__);
    struct ge_error err;
    struct ge_array array = job->output;
    bool failed = place(job, &array, &array.mask, mask, strides, "the output mask", &err) ||
                  set_output(job, &array, &err);
    return failed ? ge_call_result((int)err.status, &err) : 0;
}
