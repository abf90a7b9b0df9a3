/* Sampling a lattice and selecting percentiles on OpenCL. */
#include "kernels/opencl/opencl.h"
#include "kernels/survey/select.h"

extern const char ge_survey_survey_cl[];
static const struct ge_cl_program program = {.source = ge_survey_survey_cl};

enum { GROUP_QUADS = 1024 }; /* fewer would not pay for a group's histogram */

int ge_survey_build_opencl(const struct ge_device *device, struct ge_error *err)
{
    return ge_cl_build(device, &program, err);
}

int ge_sample_opencl(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                     const struct ge_image *part, struct ge_error *err)
{
    return GE_CL_LAUNCH(lane, err, &program, "sample_cells",
                        ge_cl_items(part->rect.w, part->rect.h, part->bands), GE_CL_IMAGE(in),
                        GE_CL_INT(cell), GE_CL_INT(box), GE_CL_IMAGE(part));
}

int ge_percentiles_opencl(struct ge_lane *lane, const struct ge_percentiles *args,
                          const struct ge_percents *percents, struct ge_error *err)
{
    const int quads = GE_DIV_UP(args->summary.rect.w, 4) * args->summary.rect.h;
    const int selections = args->summary.bands * percents->pairs;
    int status = 0;
    for (int first = 0; first < selections && !status; first += GE_SELECTIONS) {
        const int planes = GE_MIN(selections - first, GE_SELECTIONS);
        const int to_fill = GE_DIV_UP(8 * lane->device->multiprocessors, planes);
        const int groups = GE_MAX(GE_MIN(GE_DIV_UP(quads, GROUP_QUADS), to_fill), 1);
        status = ge_cl_clear(lane, args->scratch,
                             (size_t)planes * sizeof(struct ge_staged_selection), err);
        for (int place = 0; place <= GE_KEY_DIGITS && !status; place++)
            status = GE_CL_LAUNCH(lane, err, &program, "select_digit",
                                  ge_cl_groups(place < GE_KEY_DIGITS ? groups : 1, planes, 1),
                                  GE_CL_IMAGE(&args->summary), GE_CL_VALUE(*percents),
                                  GE_CL_POINTER(args->scratch), GE_CL_INT(first), GE_CL_INT(place),
                                  GE_CL_POINTER(args->out), GE_CL_INT(args->stride));
    }
    return status;
}
