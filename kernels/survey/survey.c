/* Lattices, and the parts of a survey that run on the host. */
#include "kernels/survey/survey.h"

#include "kernels/simd.h"
#include "kernels/survey/select.h"

GE_ISA_DECLARE(void, ge_select_plane,
               (const struct ge_percentiles *args, const struct ge_percents *percents, int plane));

enum { SURVEY_POINTS = 1 << 18 };

int ge_lattice_step(int width, int height, int unit, int points)
{
    int step = unit * GE_MAX((int)sqrt((double)width * height / points) / unit, 1);
    while ((int64_t)GE_DIV_UP(width, step) * GE_DIV_UP(height, step) > points)
        step += unit;
    return step;
}

int ge_survey_step(int width, int height)
{
    return ge_lattice_step(width, height, 1, SURVEY_POINTS);
}

static void sample_row(const struct ge_image *in, int band, int cell, int box, struct ge_rect cells,
                       float *out)
{
    int x = cells.x * cell, y = cells.y * cell;
    if (box == 1 && ge_rect_has(in->rect, x, y) &&
        ge_rect_has(in->rect, x + (cells.w - 1) * cell, y)) {
        const float *row = ge_image_at(in, band, x, y);
        for (int i = 0; i < cells.w; i++)
            out[i] = row[(ptrdiff_t)i * cell];
        return;
    }
    for (int i = 0; i < cells.w; i++) {
        struct ge_rect square = {x + i * cell, y, box, box};
        out[i] = ge_box_mean(in, band, ge_rect_clip(square, in->rect));
    }
}

int ge_sample_cpu(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                  const struct ge_image *part, struct ge_error *err)
{
    (void)lane, (void)err;
    for (int band = 0; band < part->bands; band++) {
        for (int j = part->rect.y; j < part->rect.y + part->rect.h; j++) {
            struct ge_rect cells = {part->rect.x, j, part->rect.w, 1};
            sample_row(in, band, cell, box, cells, ge_image_at(part, band, cells.x, j));
        }
    }
    return 0;
}

int ge_survey_gather(const struct ge_call *call, int which, const struct ge_image *in,
                     struct ge_rect tile, const struct ge_image *part)
{
    (void)tile;
    return call->lane->device->backend->sample(call->lane, in, call->step->reduction[which].cell, 1,
                                               part, call->err);
}

int ge_survey_finish(const struct ge_call *call, int which, const struct ge_image *summary,
                     float *table)
{
    const struct ge_reduction *reduction = &call->step->reduction[which];
    struct ge_percentiles args = {*summary, table, (int)reduction->table / reduction->channels,
                                  call->scratch};
    return call->lane->device->backend->percentiles(call->lane, &args, &reduction->percents,
                                                    call->err);
}

size_t ge_percentiles_scratch(enum ge_kind kind, int width, int height, int planes)
{
    if (kind == GE_CUDA)
        return sizeof(struct ge_selection) * (size_t)GE_MIN(planes, GE_SELECTIONS);
    if (kind == GE_OPENCL)
        return sizeof(struct ge_staged_selection) * (size_t)GE_MIN(planes, GE_SELECTIONS);
    return 2 * sizeof(uint32_t) * (size_t)width * (size_t)height;
}

void ge_percentiles_cpu(const struct ge_percentiles *args, const struct ge_percents *percents)
{
    for (int plane = 0; plane < args->summary.bands; plane++)
        GE_ISA_PICK(ge_select_plane)(args, percents, plane);
}
