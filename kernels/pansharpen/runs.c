/* Which grid each band is sharpened from. */
#include "kernels/pansharpen/pansharpen.h"

#define USUAL_RATIO 4

bool ge_band_is_coarse(const struct ge_step *step, int band)
{
    const struct ge_placement *own = step->placement ? &step->placement[band] : NULL;
    return own && fmax(ge_axis_ratio(&own->x), ge_axis_ratio(&own->y)) > 1.01;
}

/* The cells over `pixels`: the file's own, or with a ratio, others from the same corner. */
static struct ge_axis cells_over(struct ge_axis own, double ratio, int pixels)
{
    bool keeps = ratio <= 0 || fabs(ratio / ge_axis_ratio(&own) - 1) < 0.01;
    struct ge_axis axis =
        keeps ? own : ge_axis_make(1 / ratio, ge_axis_shift(&own) * ge_axis_ratio(&own) / ratio, 0);
    int first = ge_axis_nearest(&axis, 0), last = ge_axis_nearest(&axis, pixels - 1);
    axis.first = keeps ? GE_CLAMP(own.first, first, last) : first;
    axis.end = (keeps ? GE_CLAMP(own.end - 1, axis.first, last) : last) + 1;
    return axis;
}

static struct ge_band_run band_alone(const struct ge_step *step, int band)
{
    const struct ge_pansharpen_state *state = step->state;
    const struct ge_pansharpen_params *params = step->params;
    struct ge_placement own = {ge_axis_make(1, 0, step->width), ge_axis_make(1, 0, step->height),
                               .method = GE_CUBIC};
    if (step->placement)
        own = step->placement[band];
    double ratio = !state->has_coarse && params->ratio == GE_AUTO ? USUAL_RATIO : params->ratio;
    struct ge_placement grid = {cells_over(own.x, ratio, step->width),
                                cells_over(own.y, ratio, step->height), true,
                                ge_band_is_coarse(step, band) ? own.method : GE_CUBIC};
    return (struct ge_band_run){band, 1, ge_band_is_coarse(step, band) || !state->has_coarse, grid};
}

static bool same_axis(const struct ge_axis *a, const struct ge_axis *b)
{
    return a->start == b->start && a->step == b->step && a->first == b->first && a->end == b->end;
}

struct ge_band_run ge_pansharpen_run_at(const struct ge_step *step, int band)
{
    struct ge_band_run run = band_alone(step, band);
    for (; band + run.count < step->out_bands; run.count++) {
        struct ge_band_run next = band_alone(step, band + run.count);
        if (next.coarse != run.coarse || !same_axis(&next.grid.x, &run.grid.x) ||
            !same_axis(&next.grid.y, &run.grid.y))
            break;
    }
    return run;
}
