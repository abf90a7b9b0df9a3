#include "kernels/user/statistics/statistics.h"

#include "kernels/opencl/opencl.h"
#include "kernels/user/statistics/moments.h"
#include "kernels/user/statistics/totals.h"

_Static_assert(GE_MAX_CELL % GE_TALLY_CELL == 0, "each cell lies in one tile");

extern const char ge_user_statistics_statistics_cl[];
static const struct ge_cl_program program = {.source = ge_user_statistics_statistics_cl};

void ge_user_plan_statistics(struct ge_step *step)
{
    const struct ge_kernel_traits *traits = &ge_user_kernel_of(step)->traits;
    int planes = ge_user_plan_of(step)->planes;
    if (traits->surveys)
        step->reduction[step->reductions++] = (struct ge_reduction){
            .cell = ge_survey_step(step->width, step->height),
            .channels = planes,
            .table = GE_SURVEY_FLOATS * (size_t)planes,
            .survey = true,
            .ignores_params = true,
            .percents = {1, {50, 50}},
        };
    if (traits->totals)
        step->reduction[step->reductions++] = (struct ge_reduction){
            .cell = GE_TALLY_CELL,
            .channels = GE_TALLY_CHANNELS * planes,
            .table = GE_TOTAL_FLOATS * (size_t)planes,
            .ignores_params = true,
        };
}

int ge_user_prepare_statistics(const struct ge_step *step, const struct ge_device *device,
                               struct ge_error *err)
{
    return step->reductions && device->backend->kind == GE_OPENCL
               ? ge_cl_build(device, &program, err)
               : 0;
}

static int tally_cpu(const struct ge_call *call, const struct ge_image *in,
                     const struct ge_image *part)
{
    int status = 0;
    for (int band = 0; band < in->bands && !status; band++) {
        for (int i = 0; i < ge_rect_area(part->rect); i++) {
            struct ge_tally tally;
            int x = part->rect.x + i % part->rect.w, y = part->rect.y + i / part->rect.w;
            ge_tally_samples(&tally, in, band, x, y, 0, 1);
            ge_tally_store_cell(&tally, part, band, x, y);
        }
        status = ge_lane_beat(call->lane, call->err);
    }
    return status;
}

int ge_user_gather(const struct ge_call *call, int which, const struct ge_image *in,
                   struct ge_rect tile, const struct ge_image *part)
{
    enum ge_kind kind = call->lane->device->backend->kind;
    if (call->step->reduction[which].survey)
        return ge_survey_gather(call, which, in, tile, part);
    const struct ge_image own = ge_image_view(in, tile, 0, in->bands);
#ifdef GE_HAVE_CUDA
    if (kind == GE_CUDA)
        return ge_user_tally_cuda(call->lane, &own, part, call->err);
#endif
    if (kind == GE_CPU)
        return tally_cpu(call, &own, part);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "tally_cells",
                        ge_cl_groups(part->rect.w, part->rect.h, own.bands), GE_CL_IMAGE(&own),
                        GE_CL_IMAGE(part));
}

static int finish_totals(const struct ge_call *call, const struct ge_image *summary, float *table)
{
    enum ge_kind kind = call->lane->device->backend->kind;
    int bands = summary->bands / GE_TALLY_CHANNELS;
#ifdef GE_HAVE_CUDA
    if (kind == GE_CUDA)
        return ge_user_totals_cuda(call->lane, summary, table, call->err);
#endif
    if (kind == GE_OPENCL)
        return GE_CL_LAUNCH(call->lane, call->err, &program, "total_cells",
                            ge_cl_groups(bands, 1, 1), GE_CL_IMAGE(summary), GE_CL_POINTER(table));
    for (int band = 0; band < bands; band++) {
        struct ge_tally tally;
        ge_tally_cells(&tally, summary, band, 0, 1);
        ge_tally_store_table(&tally, table + (ptrdiff_t)band * GE_TOTAL_FLOATS);
    }
    return 0;
}

static int find_moments(const struct ge_call *call, const struct ge_image *summary, float *table)
{
    enum ge_kind kind = call->lane->device->backend->kind;
#ifdef GE_HAVE_CUDA
    if (kind == GE_CUDA)
        return ge_user_moments_cuda(call->lane, summary, table, call->err);
#endif
    if (kind == GE_OPENCL)
        return GE_CL_LAUNCH(call->lane, call->err, &program, "survey_moments",
                            ge_cl_groups(summary->bands, 1, 1), GE_CL_IMAGE(summary),
                            GE_CL_POINTER(table));
    struct ge_rect rect = summary->rect;
    for (int plane = 0; plane < summary->bands; plane++) {
        struct ge_moments moments = ge_no_moments();
        for (int y = rect.y; y < rect.y + rect.h; y++)
            for (int x = rect.x; x < rect.x + rect.w; x++)
                moments = ge_moments_with(moments, *ge_image_at(summary, plane, x, y));
        ge_moments_store(moments, table + (ptrdiff_t)plane * GE_SURVEY_FLOATS);
    }
    return 0;
}

int ge_user_finish(const struct ge_call *call, int which, const struct ge_image *summary,
                   float *table)
{
    if (!call->step->reduction[which].survey)
        return finish_totals(call, summary, table);
    /* The median goes last, as it may overwrite the summary. It also sets the float after it. */
    int status = find_moments(call, summary, table);
    return status ? status : ge_survey_finish(call, which, summary, table + GE_SURVEY_MEDIAN);
}
