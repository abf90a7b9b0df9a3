/* Cuts a call of wallis into parts and finds their nodes, for every back end. */
#include "kernels/wallis/wallis.h"

static struct ge_wallis over_nodes(const struct ge_step *step, struct ge_rect nodes)
{
    const struct ge_wallis_params *params = step->params;
    double c = params->contrast;
    int whole = params->window / params->grid;
    return (struct ge_wallis){
        .color = step->color,
        .grid = params->grid,
        .whole = whole,
        .rest = params->window % params->grid,
        .nodes = nodes,
        .x = nodes.x * params->grid - params->window / 2,
        .y = nodes.y * params->grid - params->window / 2,
        .columns = nodes.w + whole,
        .rows = nodes.h + whole,
        .damping = ge_finite((params->formula == GE_WALLIS_CLASSIC ? 1 - c : 1 / c) / c),
        .keep = (float)(1 - params->brightness),
    };
}

int ge_wallis_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out,
                  ge_wallis_filter *filter)
{
    int grid = ((const struct ge_wallis_params *)call->step->params)->grid;
    struct ge_rect nodes = ge_rect_cover(out->rect, grid, grid);
    nodes.w++, nodes.h++;
    struct ge_wallis wallis = over_nodes(call->step, nodes);
    struct ge_color_part parts[GE_COLOR_PARTS];
    int count = ge_color_parts(call->step, in->bands, parts), status = 0;
    for (const struct ge_color_part *part = parts; part < parts + count && !status; part++) {
        struct ge_image from = ge_image_view(in, in->rect, part->band, part->bands);
        struct ge_image to = ge_image_view(out, out->rect, part->band, part->bands);
        wallis.bands = (const struct ge_wallis_band *)call->constants + call->band + part->band;
        wallis.joint = part->joint;
        status = filter(call, wallis, &from, &to);
    }
    return status;
}

struct ge_wallis ge_wallis_largest(const struct ge_step *step, int width, int height)
{
    int grid = ((const struct ge_wallis_params *)step->params)->grid;
    return over_nodes(step, (struct ge_rect){0, 0, width / grid + 3, height / grid + 3});
}
