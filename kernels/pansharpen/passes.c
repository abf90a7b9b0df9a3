/* The order of pansharpen's passes and their scratch memory, for every back end. */
#include "kernels/pack/resample.h"
#include "kernels/pansharpen/gain.h"

/* The images of one run of bands. */
struct sharpening {
    struct ge_image reduced;  /* the pan as the bands see it; or first the bands, to regrid them */
    struct ge_image enlarged; /* that on the scene's grid: the pan, and then any regridded bands */
    struct ge_gain_args gain;
    struct ge_footprints across, down;
    float *strip;
};

/* Rectangles of cells, but for the first two. */
struct extents {
    struct ge_rect out, enlarged;
    struct ge_rect under, reduced; /* those under `out`, and those that `enlarged` is made from */
};

/* With no memory, only counts. */
struct carver {
    char *memory;
    size_t used;
};

static void *carve(struct carver *carver, size_t bytes)
{
    void *piece = carver->memory ? carver->memory + carver->used : NULL;
    carver->used += ge_scratch_size(bytes);
    return piece;
}

static struct ge_image carve_image(struct carver *carver, struct ge_rect rect, int bands)
{
    return ge_image_over(carve(carver, ge_image_bytes(rect.w, rect.h, bands)), rect, bands);
}

static struct ge_footprints carve_footprints(struct carver *carver, int cells, double ratio)
{
    size_t row = sizeof(float) * (size_t)cells;
    struct ge_footprints footprints = {.first = carve(carver, row), .cells = cells};
    footprints.count = carve(carver, row);
    footprints.weight = carve(carver, row * (size_t)GE_FOOTPRINT_TAPS(ratio));
    return footprints;
}

static struct sharpening lay_out(struct carver *carver, const struct ge_pansharpen_state *state,
                                 struct extents extents, int bands)
{
    struct ge_rect means = ge_rect_grow(extents.under, 3);
    struct sharpening work = {0};
    work.reduced = carve_image(carver, extents.reduced, state->regrids ? bands : 1);
    work.enlarged = carve_image(carver, extents.enlarged, state->regrids ? 1 + bands : 1);
    work.gain.means = carve_image(carver, means, bands + 1);
    work.gain.contrast = carve_image(carver, ge_rect_grow(extents.under, 2), bands + 1);
    work.gain.gains = carve_image(carver, ge_rect_grow(extents.under, 1), 2 * bands);
    work.across = carve_footprints(carver, GE_MAX(means.w, extents.reduced.w), state->most_ratio);
    work.down = carve_footprints(carver, GE_MAX(means.h, extents.reduced.h), state->most_ratio);
    work.strip = carve(carver, ge_image_bytes(extents.out.w, GE_INJECT_ROWS, 2 * bands));
    return work;
}

size_t ge_pansharpen_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                             int which, int width, int height, int bands)
{
    (void)kind, (void)which;
    const struct ge_pansharpen_state *state = step->state;
    struct extents most = {.out = {0, 0, width, height}};
    most.enlarged = ge_rect_grow(most.out, step->halo);
    most.under.w = (int)(width / state->least_ratio) + 2;
    most.under.h = (int)(height / state->least_ratio) + 2;
    most.reduced.w = (int)(most.enlarged.w / state->least_ratio) + 6;
    most.reduced.h = (int)(most.enlarged.h / state->least_ratio) + 6;
    struct carver carver = {0};
    lay_out(&carver, state, most, bands - 1);
    return phase == GE_RUN ? carver.used : 0;
}

static struct extents extents_of(const struct ge_placement *grid, struct ge_rect in,
                                 struct ge_rect out)
{
    int left = ge_axis_nearest(&grid->x, out.x), top = ge_axis_nearest(&grid->y, out.y);
    int right = ge_axis_nearest(&grid->x, out.x + out.w - 1) + 1;
    int bottom = ge_axis_nearest(&grid->y, out.y + out.h - 1) + 1;
    struct ge_rect pixels = {4 * (int)floor(ge_cell_edge(&grid->x, left - 3) / 4),
                             4 * (int)floor(ge_cell_edge(&grid->y, top - 3) / 4), 0, 0};
    pixels.w = 4 * (int)ceil(ge_cell_edge(&grid->x, right + 3) / 4) - pixels.x;
    pixels.h = 4 * (int)ceil(ge_cell_edge(&grid->y, bottom + 3) / 4) - pixels.y;
    pixels = ge_rect_clip(pixels, in);
    return (struct extents){out,
                            pixels,
                            {left, top, right - left, bottom - top},
                            ge_placement_samples(grid, pixels, 2)};
}

static struct ge_image planes(const struct ge_image *image, int first, int count)
{
    return ge_image_view(image, image->rect, first, count);
}

/* Reduces planes to the grid and enlarges them again, as the bands were. */
static int smooth(const struct ge_call *call, const struct ge_pansharpen_passes *passes,
                  const struct ge_reduce_args *reduce, struct ge_image out)
{
    struct ge_resample enlarge = {reduce->out, out, *reduce->grid, .limits = {-FLT_MAX, FLT_MAX}};
    if (passes->footprints(call, reduce) || passes->reduce(call, reduce))
        return (int)call->err->status;
    return call->lane->device->backend->resample(call->lane, &enlarge, call->err);
}

static int sharpen(const struct ge_call *call, const struct ge_pansharpen_passes *passes,
                   const struct ge_band_run *run, const struct ge_image *in, struct ge_image out)
{
    const struct ge_pansharpen_state *state = call->step->state;
    const struct ge_optics *optics =
        (const struct ge_optics *)(call->step->reductions ? call->table[0] : call->constants);
    const struct ge_placement *grid = &run->grid;
    const struct extents extents = extents_of(grid, in->rect, out.rect);
    struct sharpening work =
        lay_out(&(struct carver){call->scratch, 0}, state, extents, run->count);
    const struct ge_pansharpen_band *ranges = ge_pansharpen_bands(call) + run->first;
    const struct ge_pansharpen_band *pan_range = ge_pansharpen_bands(call) + in->bands - 1;
    struct ge_inject_args inject = {
        .in = planes(in, run->first, run->count),
        .out = out,
        .base = state->regrids ? planes(&work.enlarged, 1, run->count)
                               : ge_image_view(in, extents.enlarged, run->first, run->count),
        .pan = planes(in, in->bands - 1, 1),
        .smooth_pan = planes(&work.enlarged, 0, 1),
        .gains = work.gain.gains,
        .grid = *grid,
        .bands = ranges,
        .strip = work.strip,
    };
    struct ge_rect cells = inject.gains.rect;
    inject.grid.method = GE_BILINEAR;
    inject.grid.x.first = cells.x, inject.grid.x.end = cells.x + cells.w;
    inject.grid.y.first = cells.y, inject.grid.y.end = cells.y + cells.h;
    work.gain.bands = ranges, work.gain.pan = pan_range;
    work.gain.method = grid->method, work.gain.optics = optics;

    const struct ge_reduce_args regrid = {inject.in, work.reduced, work.across, work.down,
                                          ranges,    grid,         NULL};
    struct ge_reduce_args pan = regrid, means = regrid, pan_means = regrid;
    pan.in = inject.pan, pan.out = planes(&work.reduced, 0, 1), pan.optics = optics;
    means.in = inject.base, means.out = planes(&work.gain.means, 0, run->count);
    pan_means.in = inject.smooth_pan, pan_means.out = planes(&work.gain.means, run->count, 1);
    pan.bands = pan_means.bands = pan_range;
    bool failed = (state->regrids && smooth(call, passes, &regrid, inject.base)) ||
                  smooth(call, passes, &pan, inject.smooth_pan) ||
                  passes->footprints(call, &means) || passes->reduce(call, &means) ||
                  passes->reduce(call, &pan_means) || passes->gains(call, &work.gain) ||
                  passes->inject(call, &inject);
    return failed ? (int)call->err->status : 0;
}

int ge_pansharpen_run(const struct ge_call *call, const struct ge_image *in,
                      const struct ge_image *out, const struct ge_pansharpen_passes *passes)
{
    int status = 0;
    for (int band = 0; band < out->bands && !status;) {
        struct ge_band_run run = ge_pansharpen_run_at(call->step, band);
        struct ge_image from = ge_image_view(in, out->rect, band, run.count);
        struct ge_image to = planes(out, band, run.count);
        status = run.coarse
                     ? sharpen(call, passes, &run, in, to)
                     : call->lane->device->backend->copy_image(call->lane, &to, &from, call->err);
        band += run.count;
    }
    return status;
}
