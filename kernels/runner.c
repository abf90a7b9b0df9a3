#include "kernels/runner.h"

#include <stdlib.h>

#define DEFAULT_TABLE_BUDGET (256 * GE_MIB)

static const struct ge_backend *backend_of(const struct ge_runner *runner)
{
    return runner->lane->device->backend;
}

static int allocate_floats(struct ge_runner *runner, size_t bytes, float **floats,
                           struct ge_error *err)
{
    void *memory = NULL;
    int status = bytes ? backend_of(runner)->alloc(runner->lane->device, bytes, &memory, err) : 0;
    *floats = memory;
    return status;
}

static int allocate_image(struct ge_runner *runner, struct ge_rect rect, int bands,
                          struct ge_image *image, struct ge_error *err)
{
    *image = ge_image_over(NULL, rect, bands);
    return allocate_floats(runner, ge_image_bytes(rect.w, rect.h, bands), &image->data, err);
}

static bool is_tiled(const struct ge_runner *runner)
{
    return runner->tile_width < runner->step.width || runner->tile_height < runner->step.height;
}

static int allocate_reductions(struct ge_runner *runner, struct ge_error *err)
{
    const struct ge_step *step = &runner->step;
    int signals = ge_step_signals(step, step->bands), status = 0;
    size_t part = 0;
    for (int i = 0; i < step->reductions && !status; i++) {
        const struct ge_reduction *reduction = &step->reduction[i];
        struct ge_rect most = ge_step_most_cells(step, i, runner->tile_width, runner->tile_height);
        size_t bytes = ge_image_bytes(most.w, most.h,
                                      ge_step_signals(step, runner->group) * reduction->channels);
        part = GE_MAX(part, bytes);
        status = allocate_image(runner, ge_step_cells(step, i, runner->in.rect),
                                signals * reduction->channels, &runner->summary[i], err);
        if (!status)
            status = allocate_floats(runner, sizeof(float) * reduction->table * (size_t)signals,
                                     &runner->table[i], err);
    }
    return status || !is_tiled(runner) ? status : allocate_floats(runner, part, &runner->part, err);
}

static int allocate_scratch(struct ge_runner *runner, struct ge_error *err)
{
    const struct ge_step *step = &runner->step;
    enum ge_kind kind = backend_of(runner)->kind;
    int width = runner->tile_width, height = runner->tile_height, bands = runner->group;
    size_t size = ge_step_scratch(step, kind, GE_RUN, 0, width, height, bands);
    for (int i = 0; i < step->reductions; i++) {
        struct ge_rect cells = runner->summary[i].rect;
        size_t gather = ge_step_scratch(step, kind, GE_GATHER, i, width, height, bands);
        size_t finish = ge_step_scratch(step, kind, GE_FINISH, i, cells.w, cells.h, bands);
        size = GE_MAX(size, GE_MAX(gather, finish));
    }
    float *memory;
    int status = allocate_floats(runner, size, &memory, err);
    runner->scratch = (char *)memory;
    runner->scratch_size = size;
    return status;
}

static int load(struct ge_runner *runner, const struct ge_range *range, struct ge_error *err)
{
    size_t bytes = sizeof(float) * runner->step.constants;
    float *constants = malloc(bytes + 1);
    if (!constants)
        return ge_fail_memory(err);
    int status = ge_step_load(&runner->step, range, constants, err);
    if (!status)
        status = allocate_floats(runner, bytes, &runner->constants, err);
    if (!status && bytes)
        status = backend_of(runner)->copy(runner->lane, runner->constants, constants, bytes, err);
    if (!status)
        status = backend_of(runner)->wait(runner->lane, err);
    free(constants);
    return status;
}

static int at_most(int wanted, int all)
{
    return wanted > 0 ? GE_MIN(wanted, all) : all;
}

int ge_runner_open(struct ge_runner *runner, struct ge_lane *lane,
                   const struct ge_runner_setup *setup, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    *runner = (struct ge_runner){.lane = lane, .ops = setup->stage->ops[backend->kind]};
    if (!runner->ops)
        return ge_fail(err, GE_ERR_DEVICE, "%s does not run on the %s back end; choose another",
                       setup->stage->name, backend->name);
    ge_lane_watch(lane, NULL, NULL);
    struct ge_rect scene = {0, 0, setup->width, setup->height};
    const struct ge_band_facts facts = {setup->rgb, setup->placement};
    int status = ge_step_plan(
        &runner->step, setup->stage, setup->stage->name, setup->params, scene, setup->bands, &facts,
        setup->table_budget ? setup->table_budget : DEFAULT_TABLE_BUDGET, err);
    if (status)
        return status;
    runner->tile_width = at_most(setup->tile_width, setup->width);
    runner->tile_height = at_most(setup->tile_height, setup->height);
    runner->group = at_most(runner->step.joint ? 0 : setup->group, setup->bands);
    bool failed = load(runner, setup->range, err) ||
                  allocate_image(runner, scene, setup->bands, &runner->in, err) ||
                  allocate_image(runner, scene, runner->step.out_bands, &runner->out, err) ||
                  allocate_reductions(runner, err) || allocate_scratch(runner, err);
    return failed ? (int)err->status : 0;
}

static void release(struct ge_runner *runner, void *memory)
{
    if (memory)
        backend_of(runner)->free(runner->lane->device, memory);
}

void ge_runner_close(struct ge_runner *runner)
{
    if (!runner->lane)
        return;
    struct ge_error ignored; /* a failed lane reports itself at its next use */
    backend_of(runner)->wait(runner->lane, &ignored);
    release(runner, runner->in.data);
    release(runner, runner->out.data);
    for (int i = 0; i < GE_MAX_REDUCTIONS; i++) {
        release(runner, runner->summary[i].data);
        release(runner, runner->table[i]);
    }
    release(runner, runner->constants);
    release(runner, runner->part);
    release(runner, runner->scratch);
    ge_step_free(&runner->step);
    *runner = (struct ge_runner){0};
}

static int await(struct ge_runner *runner, struct ge_error *err)
{
    int status = backend_of(runner)->wait(runner->lane, err);
    return status ? status : ge_lane_status(runner->lane, err);
}

static int copy_and_wait(struct ge_runner *runner, const struct ge_image *to,
                         const struct ge_image *from, struct ge_error *err)
{
    int status = backend_of(runner)->copy_image(runner->lane, to, from, err);
    return status ? status : await(runner, err);
}

int ge_runner_upload(struct ge_runner *runner, const struct ge_image *from, struct ge_error *err)
{
    return copy_and_wait(runner, &runner->in, from, err);
}

int ge_runner_download(struct ge_runner *runner, const struct ge_image *to, struct ge_error *err)
{
    return copy_and_wait(runner, to, &runner->out, err);
}

/* Some bands, and the call that is made for them. */
struct band_group {
    struct ge_call call;
    int bands;
    int signals;
};

static struct band_group group_at(const struct ge_runner *runner, int band, int tables,
                                  struct ge_error *err)
{
    const struct ge_step *step = &runner->step;
    struct band_group group = {
        .call = {.step = step,
                 .lane = runner->lane,
                 .band = band,
                 .constants = runner->constants,
                 .scratch = runner->scratch,
                 .scratch_size = runner->scratch_size,
                 .err = err},
        .bands = GE_MIN(runner->group, step->bands - band),
    };
    group.signals = ge_step_signals(step, group.bands);
    for (int i = 0; i < tables; i++)
        if (runner->table[i])
            group.call.table[i] = runner->table[i] + step->reduction[i].table * (size_t)band;
    return group;
}

static struct ge_image input_of(const struct ge_runner *runner, const struct band_group *group,
                                struct ge_rect tile, int halo)
{
    struct ge_rect rect = ge_rect_clip(ge_rect_grow(tile, halo), runner->in.rect);
    return ge_image_view(&runner->in, rect, group->call.band, group->bands);
}

static struct ge_image summary_of(const struct ge_runner *runner, const struct band_group *group,
                                  int which, struct ge_rect cells)
{
    int channels = runner->step.reduction[which].channels;
    return ge_image_view(&runner->summary[which], cells, group->call.band * channels,
                         group->signals * channels);
}

static int gather_tile(struct ge_runner *runner, const struct band_group *group, int which,
                       struct ge_rect tile)
{
    const struct ge_reduction *reduction = &runner->step.reduction[which];
    struct ge_rect cells = ge_step_cells(&runner->step, which, tile);
    if (ge_rect_empty(cells))
        return 0;
    struct ge_image in = input_of(runner, group, tile, reduction->halo);
    struct ge_image place = summary_of(runner, group, which, cells);
    if (!is_tiled(runner))
        return runner->ops->gather(&group->call, which, &in, tile, &place);
    /* A view into the summary would be unaligned, and its padding would be another tile's. */
    struct ge_image part = ge_image_over(runner->part, cells, place.bands);
    int status = runner->ops->gather(&group->call, which, &in, tile, &part);
    return status ? status
                  : backend_of(runner)->copy_image(runner->lane, &place, &part, group->call.err);
}

static int run_tile(struct ge_runner *runner, const struct band_group *group, struct ge_rect tile)
{
    const struct ge_step *step = &runner->step;
    struct ge_image in = input_of(runner, group, tile, step->halo);
    struct ge_image out = ge_image_view(&runner->out, tile, group->call.band,
                                        step->joint ? step->out_bands : group->bands);
    return runner->ops->run(&group->call, &in, &out);
}

/* Gathers a reduction, or past the last of them makes the output. */
static int visit_tiles(struct ge_runner *runner, const struct band_group *group, int which)
{
    int status = 0;
    for (int y = 0; y < runner->step.height && !status; y += runner->tile_height) {
        for (int x = 0; x < runner->step.width && !status; x += runner->tile_width) {
            struct ge_rect whole = {x, y, runner->tile_width, runner->tile_height};
            struct ge_rect tile = ge_rect_clip(whole, runner->in.rect);
            status = which < runner->step.reductions ? gather_tile(runner, group, which, tile)
                                                     : run_tile(runner, group, tile);
        }
    }
    return status;
}

static int finish(struct ge_runner *runner, const struct band_group *group, int which)
{
    struct ge_image summary = summary_of(runner, group, which, runner->summary[which].rect);
    size_t offset = runner->step.reduction[which].table * (size_t)group->call.band;
    return runner->ops->finish(&group->call, which, &summary, runner->table[which] + offset);
}

int ge_runner_run(struct ge_runner *runner, struct ge_error *err)
{
    int status = 0;
    for (int which = 0; which <= runner->step.reductions; which++) {
        for (int band = 0; band < runner->step.bands && !status; band += runner->group) {
            struct band_group group = group_at(runner, band, which, err);
            status = visit_tiles(runner, &group, which);
            if (!status && which < runner->step.reductions)
                status = finish(runner, &group, which);
        }
    }
    return status;
}
