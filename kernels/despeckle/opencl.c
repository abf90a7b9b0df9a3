/* Despeckle on OpenCL. */
#include "kernels/despeckle/opencl.h"

extern const char ge_despeckle_means_cl[], ge_despeckle_speckle_cl[];

static const struct ge_cl_program means_program = {.source = ge_despeckle_means_cl};
static const struct ge_cl_program speckle_program = {.source = ge_despeckle_speckle_cl};

/* For SOURCE_PARAMS in speckle.cl. */
#define SOURCE_ARGS(source)                                                                        \
    GE_CL_VALUE(source), GE_CL_POINTER((source).inputs.given),                                     \
        GE_CL_POINTER((source).inputs.table[GE_SURVEY_UNITS]),                                     \
        GE_CL_POINTER((source).inputs.table[GE_SURVEY_LOOKS]), GE_CL_POINTER((source).whites)

static size_t filters_bytes(int bands)
{
    return ge_scratch_size(sizeof(struct ge_despeckle_filter) * (size_t)bands);
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)which;
    return phase == GE_RUN
               ? filters_bytes(bands) + ge_despeckle_scratch(step, kind, width, height, bands)
               : 0;
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    (void)tile;
    if (ge_rect_empty(part->rect))
        return 0;
    const struct ge_despeckle_source source = ge_despeckle_source_of(call);
    return GE_CL_LAUNCH(call->lane, call->err, &speckle_program, "survey_blocks",
                        ge_cl_items(part->rect.w, part->rect.h, in->bands), SOURCE_ARGS(source),
                        GE_CL_INT((int)ge_despeckle_survey_of(call->step, which)),
                        GE_CL_INT(call->step->reduction[which].cell), GE_CL_IMAGE(in),
                        GE_CL_IMAGE(part));
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    const int bands = out->bands;
    const struct ge_despeckle_source source = ge_despeckle_source_of(call);
    char *filters = call->scratch, *next = filters + filters_bytes(bands);
    const struct ge_despeckle_planes planes =
        ge_despeckle_carve(call->step, &next, out->rect, bands);
    const struct ge_cl_work rough = {&means_program, "rough_means",        planes.rough.rect,
                                     bands,          GE_DESPECKLE_ROUGH_W, GE_DESPECKLE_ROUGH_H,
                                     .cost = 200};
    const struct ge_cl_work last = {&means_program,      "average",           out->rect,   bands,
                                    GE_DESPECKLE_TILE_W, GE_DESPECKLE_TILE_H, .cost = 1600};
    struct ge_cl_pacer pacer = {.call = call};
    const bool failed = GE_CL_LAUNCH(call->lane, call->err, &speckle_program, "make_filters",
                                     ge_cl_items(bands, 1, 1), SOURCE_ARGS(source),
                                     GE_CL_INT(bands), GE_CL_POINTER(filters)) ||
                        GE_CL_LAUNCH_PIECES(&pacer, &rough, GE_CL_POINTER(filters), GE_CL_IMAGE(in),
                                            GE_CL_IMAGE(&planes.rough)) ||
                        ge_despeckle_pilot(call, &planes, next) ||
                        GE_CL_LAUNCH_PIECES(&pacer, &last, GE_CL_POINTER(filters), GE_CL_IMAGE(in),
                                            GE_CL_IMAGE(&planes.pilot), GE_CL_IMAGE(out));
    return failed ? (int)call->err->status : 0;
}

const struct ge_stage_ops ge_despeckle_opencl = {scratch, gather, ge_survey_finish, run};
