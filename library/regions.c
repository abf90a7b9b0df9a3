/* The calls for an array that no process holds whole. */
#include "base/array.h"
#include "io/read/raster.h"
#include "library/job.h"

static bool are_sides(const int64_t *numbers, int count)
{
    for (int i = 0; i < count; i++)
        if (numbers[i] < 0 || numbers[i] > GE_MAX_SIDE)
            return false;
    return true;
}

int gpuenh_job_region(gpuenh_job *job, const int64_t whole[2], const int64_t origin[2],
                      const int64_t region[4])
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (!whole || !origin || !region)
        return ge_misuse("%s: the whole's size, the origin or the region is NULL", __func__);
    struct ge_error err;
    if (ge_check_size(GE_ARRAY_NAME, whole[1], whole[0], 1, &err))
        return ge_call_result((int)err.status, &err);
    if (!are_sides(origin, 2) || !are_sides(region, 4))
        return ge_misuse("%s: the origin and the region must lie in the whole", __func__);
    struct ge_job_region *own = &job->region;
    own->input.height = (int)whole[0], own->input.width = (int)whole[1];
    own->y = (int)origin[0], own->x = (int)origin[1];
    own->spec.region =
        (struct ge_rect){(int)region[1], (int)region[0], (int)region[3], (int)region[2]};
    job->job.region = &own->spec;
    return 0;
}

int gpuenh_job_add_statistics(gpuenh_job *job, const void *data, int64_t bytes)
{
    int code = ge_job_check_call(job, GE_JOB_BOUND, __func__);
    if (code)
        return code;
    if (!job->job.region)
        return ge_misuse("%s: call gpuenh_job_region() first", __func__);
    if (!data || bytes < 0)
        return ge_misuse("%s: needs the statistics and their length in bytes", __func__);
    struct ge_job_region *own = &job->region;
    struct ge_bytes *grown = ge_grow(own->statistics, own->spec.count, sizeof *grown);
    if (!grown)
        return ge_exit_code(ge_fail_memory(ge_last_error()));
    grown[own->spec.count++] = (struct ge_bytes){data, (size_t)bytes};
    own->spec.statistics = own->statistics = grown;
    return 0;
}

int gpuenh_job_statistics(gpuenh_job *job, const void **data, int64_t *bytes)
{
    int code = ge_job_check_call(job, GE_JOB_ENDED, __func__);
    if (code)
        return code;
    if (!data || !bytes)
        return ge_misuse("%s: needs the addresses of a pointer and a length", __func__);
    const struct ge_text *made = &job->job.region_result.statistics;
    if (job->phase != GE_JOB_ENDED || job->error.status || !made->data)
        return ge_misuse(
            "%s: there are none until a job that plans, sweeps or merges has ended well", __func__);
    *data = made->data;
    *bytes = (int64_t)made->length;
    return 0;
}

/* `whole` has its size already, and `part` lies at (x, y) in it. */
static int widen(struct ge_array *whole, struct ge_array part, int x, int y, struct ge_error *err)
{
    if (part.device != GE_ON_HOST || !part.samples.data)
        return ge_fail(err, GE_ERR_USAGE, "a region's input and output must be arrays on the host");
    if (part.width > whole->width - x || part.height > whole->height - y)
        return ge_fail(err, GE_ERR_USAGE,
                       "%d rows and %d columns from row %d, column %d do not lie in the whole",
                       part.height, part.width, y, x);
    part.samples = ge_strided_from(part.samples, 0, -x, -y);
    part.mask = ge_strided_from(part.mask, 0, -x, -y);
    part.width = whole->width, part.height = whole->height;
    *whole = part;
    return 0;
}

int ge_region_widen_input(struct gpuenh_job *job, struct ge_error *err)
{
    struct ge_job_region *own = &job->region;
    job->job.input = &own->input;
    return widen(&own->input, job->input, own->x, own->y, err);
}

int ge_region_narrow_output(struct gpuenh_job *job, struct ge_error *err)
{
    struct ge_job_region *own = &job->region;
    struct ge_rect window = ge_array_window(job->job.source), *region = &own->spec.region;
    if (region->x + region->w > window.w || region->y + region->h > window.h)
        return ge_fail(err, GE_ERR_USAGE, "the region does not lie in the whole");
    if (ge_rect_empty(*region))
        *region = (struct ge_rect){0};
    own->spec.held =
        (struct ge_rect){own->x - window.x, own->y - window.y, job->input.width, job->input.height};
    own->output = job->output;
    job->output.width = GE_MAX(region->w, 1);
    job->output.height = GE_MAX(region->h, 1);
    return 0;
}

int ge_region_widen_output(struct gpuenh_job *job, struct ge_error *err)
{
    struct ge_job_region *own = &job->region;
    job->job.output = &own->output;
    return widen(&own->output, job->output, own->spec.region.x, own->spec.region.y, err);
}
