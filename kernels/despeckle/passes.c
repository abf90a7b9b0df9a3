/* What the passes of despeckle are given, and the memory between them, for either back end. */
#include "kernels/despeckle/despeckle.h"
#include "kernels/step.h"

struct ge_speckle_inputs ge_despeckle_inputs_of(const struct ge_step *step,
                                                const float *const *tables, int band)
{
    const struct ge_despeckle_params *p = step->params;
    const struct ge_despeckle_state *state = step->state;
    const struct ge_provenance *known = &step->provenance;
    struct ge_speckle_inputs inputs = {
        .bands = step->bands,
        .units = p->units != GE_UNITS_AUTO               ? p->units
                 : known->transform == GE_TRANSFORM_DB   ? GE_UNITS_DB
                 : known->transform == GE_TRANSFORM_SQRT ? GE_UNITS_AMPLITUDE
                                                         : GE_UNITS_AUTO,
        .integers = known->integers && !known->scaled,
        .scale = known->scaled ? ge_finite(known->scale) : 1,
        .offset = known->scaled ? ge_finite(known->offset) : 0,
    };
    for (int survey = 0; survey < GE_SPECKLE_SURVEYS; survey++) {
        int which = state->reduction[survey];
        if (which >= 0 && tables[which])
            inputs.table[survey] =
                (const struct ge_block_percentiles *)(tables[which] -
                                                      (size_t)band * step->reduction[which].table);
    }
    return inputs;
}

struct ge_despeckle_source ge_despeckle_source_of(const struct ge_call *call)
{
    const struct ge_despeckle_params *p = call->step->params;
    const struct ge_despeckle_state *state = call->step->state;
    struct ge_despeckle_source source = {
        ge_despeckle_inputs_of(call->step, call->table, call->band), call->band, (float)p->strength,
        (float)p->grain, NULL};
    source.inputs.given = (const struct ge_speckle *)call->constants;
    if (p->result == GE_RESULT_VIEW)
        source.whites = call->constants + state->whites_at;
    return source;
}

enum ge_speckle_survey ge_despeckle_survey_of(const struct ge_step *step, int which)
{
    const struct ge_despeckle_state *state = step->state;
    return which == state->reduction[GE_SURVEY_UNITS] ? GE_SURVEY_UNITS : GE_SURVEY_LOOKS;
}

size_t ge_despeckle_scratch(const struct ge_step *step, enum ge_kind kind, int width, int height,
                            int bands)
{
    const struct ge_step *pilot = &((const struct ge_despeckle_state *)step->state)->pilot.step;
    width = GE_MIN(width + 2 * GE_DESPECKLE_HALO, step->width);
    height = GE_MIN(height + 2 * GE_DESPECKLE_HALO, step->height);
    return 2 * ge_scratch_size(ge_image_bytes(width, height, bands)) +
           ge_step_scratch(pilot, kind, GE_RUN, 0, width, height, bands);
}

static struct ge_image carve_plane(const struct ge_step *step, char **scratch, struct ge_rect out,
                                   int halo, int bands)
{
    struct ge_rect rect =
        ge_rect_clip(ge_rect_grow(out, halo), (struct ge_rect){0, 0, step->width, step->height});
    return ge_image_over(ge_scratch_take(scratch, ge_image_bytes(rect.w, rect.h, bands)), rect,
                         bands);
}

struct ge_despeckle_planes ge_despeckle_carve(const struct ge_step *step, char **scratch,
                                              struct ge_rect out, int bands)
{
    struct ge_despeckle_planes planes;
    planes.rough = carve_plane(step, scratch, out, GE_DESPECKLE_HALO, bands);
    planes.pilot = carve_plane(step, scratch, out, GE_DESPECKLE_PILOT_HALO, bands);
    return planes;
}

int ge_despeckle_pilot(const struct ge_call *call, const struct ge_despeckle_planes *planes,
                       char *scratch)
{
    const struct ge_despeckle_state *state = call->step->state;
    struct ge_call rest = *call;
    rest.scratch = scratch;
    rest.scratch_size -= (size_t)(scratch - call->scratch);
    return ge_pilot_run(&state->pilot, &rest, &planes->rough, &planes->pilot);
}
