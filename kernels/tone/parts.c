/* Cuts a call of tone into its colour and its other bands, for every back end. */
#include "kernels/tone/tone.h"

static bool is_toned(const struct ge_step *step, int band)
{
    return step->enhanced || (step->range[band].lo == 0 && step->range[band].hi == 255);
}

int ge_tone_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out,
                ge_tone_mapper *map)
{
    const struct ge_step *step = call->step;
    const struct ge_tone_params *params = step->params;
    struct ge_tone tone = {
        .toned = true,
        .trim = params->fringe == GE_TONE_TRIM,
        .brightness = (float)params->brightness,
        .contrast = (float)params->contrast,
        .saturation = (float)params->saturation,
        .haze = (float)params->haze,
    };
    for (int band = 0; band < step->bands; band++)
        tone.toned &= is_toned(step, band);
    for (int i = 0; i < 3; i++)
        tone.rgb[i] = step->rgb ? step->rgb[i] - step->color.first : i;

    struct ge_color_part parts[GE_COLOR_PARTS];
    int count = ge_color_parts(step, in->bands, parts), status = 0;
    for (const struct ge_color_part *part = parts; part < parts + count && !status; part++) {
        struct ge_image from = ge_image_view(in, out->rect, part->band, part->bands);
        struct ge_image to = ge_image_view(out, out->rect, part->band, part->bands);
        tone.bands = (const struct ge_tone_band *)call->constants + call->band + part->band;
        tone.stats = step->reductions ? call->table[0] + (ptrdiff_t)part->band * GE_TONE_TABLE
                                      : (const float *)tone.bands;
        tone.curves = (struct ge_tone_curve *)call->scratch + part->band;
        tone.groups = part->signals;
        tone.color = part->joint ? step->color : (struct ge_color){.count = 1};
        status = map(call, &tone, &from, &to);
    }
    return status;
}

size_t ge_tone_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                       int which, int width, int height, int bands)
{
    (void)kind, (void)step, (void)which, (void)width, (void)height;
    return phase == GE_RUN ? sizeof(struct ge_tone_curve) * (size_t)bands : 0;
}
