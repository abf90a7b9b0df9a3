/* A region's part in the search for fill and in the range's lattice, and how parts add up. */
#include <stdlib.h>
#include <string.h>

#include "kernels/survey/survey.h"
#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/regions/region_job.h"

enum { SLAB_W = GE_RUN_SIDE, SLAB_H = 64 }; /* what a task scans */

size_t ge_corners_bytes(const struct ge_scene *scene)
{
    return (size_t)ge_scene_planes(scene) * GE_CORNERS * ge_type_size(scene->type);
}

int ge_region_open_fill(struct ge_region_job *r, struct ge_error *err)
{
    struct ge_active_job *job = r->job;
    const struct ge_scene *scene = job->chain.scene;
    return ge_fill_open(&job->fill, scene, ge_may_have_collar(scene) ? r->corners : NULL,
                        &job->engine->job_buffers, err);
}

bool ge_region_scans_fill(const struct ge_region_job *r)
{
    return r->job->fill && r->job->fill->needs_scan;
}

static int lattice_bands(const struct ge_chain *chain)
{
    return ge_range_needs_survey(chain) ? chain->scene->bands : 0;
}

static int lattice_masks(const struct ge_chain *chain)
{
    return ge_range_needs_survey(chain) || ge_opaque_needs_survey(chain) ? chain->masks : 0;
}

size_t ge_input_lattice_bytes(const struct ge_chain *chain)
{
    return ge_range_lattice_bytes(chain->scene) *
           (size_t)(lattice_masks(chain) + lattice_bands(chain));
}

/* The lattice as ge_survey_input() has it in the job's buffer: the masks, and then the bands. */
static struct ge_patch lattice_of(const struct ge_active_job *job, bool masks)
{
    const struct ge_chain *chain = &job->chain;
    struct ge_image plane = ge_range_lattice(chain->scene);
    size_t before = masks ? 0 : ge_range_lattice_bytes(chain->scene) * (size_t)chain->masks;
    int planes = masks ? lattice_masks(chain) : lattice_bands(chain);
    return (struct ge_patch){.data = planes ? job->summary.data + before : NULL,
                             .rect = chain->whole,
                             .plane = masks ? chain->scene->bands : 0,
                             .planes = planes,
                             .pitch = (size_t)plane.pitch,
                             .stride = (size_t)plane.plane,
                             .step = ge_survey_step(chain->whole.w, chain->whole.h)};
}

static void move_lattice(const struct ge_active_job *job, struct ge_wire *wire,
                         struct ge_rect region)
{
    for (int masks = 0; masks < 2; masks++) {
        struct ge_patch points = lattice_of(job, masks);
        points.rect = ge_rect_cells(points.rect, points.step);
        ge_wire_move_patch(wire, &points, job->chain.scene->type,
                           ge_rect_cells(region, points.step));
    }
}

/* One of the scene's corners in all planes; of none, unless it lies in `region`. */
static struct ge_patch corner_of(const struct ge_region_job *r, int index, struct ge_rect region)
{
    const struct ge_scene *scene = r->job->chain.scene;
    int x = index & 1 ? scene->width - 1 : 0, y = index & 2 ? scene->height - 1 : 0;
    return (struct ge_patch){.data = r->corners + (size_t)index * ge_type_size(scene->type),
                             .rect = {x, y, 1, 1},
                             .planes = ge_rect_has(region, x, y) ? ge_scene_planes(scene) : 0,
                             .stride = GE_CORNERS};
}

static void move_corners(const struct ge_region_job *r, struct ge_wire *wire, struct ge_rect region)
{
    for (int i = 0; i < GE_CORNERS; i++) {
        struct ge_patch corner = corner_of(r, i, region);
        ge_wire_move_patch(wire, &corner, r->job->chain.scene->type, corner.rect);
    }
}

/* These two write what the fill has, or add to it what they read: either way it is merged. */
static void merge_scan(struct ge_band_fill *own, struct ge_wire *wire, struct ge_rect region)
{
    struct ge_spread spread = own->spread;
    GE_WIRE_MOVE(wire, spread);
    ge_spread_merge(&own->spread, &spread);
    for (int side = 0; side < GE_SIDES && !isnan(own->collar.value); side++) {
        bool rows = side <= GE_RIGHT;
        int32_t *depth = own->collar.depth[side] + (rows ? region.y : region.x);
        for (int line = 0; line < (rows ? region.h : region.w); line++) {
            int32_t run = depth[line];
            GE_WIRE_MOVE(wire, run);
            depth[line] = GE_MIN(depth[line], run);
        }
    }
}

static void merge_probes(struct ge_collar *collar, struct ge_wire *wire)
{
    for (int side = 0; side < GE_SIDES; side++) {
        for (int i = 0; i < collar->probes[side]; i++) {
            struct ge_probe *probe = &collar->probe[side][i], seen = *probe;
            GE_WIRE_MOVE(wire, seen.sharp);
            GE_WIRE_MOVE(wire, seen.level);
            probe->sharp |= seen.sharp;
            probe->level |= seen.level;
        }
    }
}

void ge_move_input_part(struct ge_region_job *r, struct ge_wire *part, struct ge_rect region)
{
    struct ge_active_job *job = r->job;
    enum ge_sweep_kind kind = r->sweep[r->next].kind;
    if (kind == GE_SWEEP_CORNERS)
        move_corners(r, part, region);
    if (kind == GE_SWEEP_SCAN)
        move_lattice(job, part, region);
    for (int band = 0; ge_region_scans_fill(r) && band < job->chain.scene->bands; band++) {
        if (kind == GE_SWEEP_SCAN)
            merge_scan(&job->fill->band[band], part, region);
        else
            merge_probes(&job->fill->band[band].collar, part);
    }
}

static int read_corner(struct ge_task *task, struct ge_error *err)
{
    const struct ge_region_job *r = task->group->context;
    struct ge_store *store = r->job->source.store;
    struct ge_patch corner = corner_of(r, (int)task->index, r->region);
    return corner.planes ? store->read(store, &corner, err) : 0;
}

static int scan_slab(struct ge_task *task, struct ge_error *err)
{
    const struct ge_region_job *r = task->group->context;
    struct ge_active_job *job = r->job;
    struct ge_store *store = job->source.store;
    int columns = GE_DIV_UP(r->region.w, SLAB_W);
    struct ge_rect rect = {r->region.x + (int)(task->index % columns) * SLAB_W,
                           r->region.y + (int)(task->index / columns) * SLAB_H, SLAB_W, SLAB_H};
    for (int plane = 0; plane < store->planes; plane++) {
        struct ge_patch slab = {task->host.data, ge_rect_clip(rect, r->region), plane, 1,
                                .pitch = SLAB_W};
        if (store->read(store, &slab, err))
            return (int)err->status;
        bool is_mask = plane >= job->chain.scene->bands;
        struct ge_patch points = lattice_of(job, is_mask);
        ge_patch_copy(&points, &slab, store->type);
        if (!is_mask && ge_region_scans_fill(r))
            ge_fill_scan(job->fill, plane, &slab);
    }
    return 0;
}

static int probe_band(struct ge_task *task, struct ge_error *err)
{
    const struct ge_region_job *r = task->group->context;
    int band = (int)task->index;
    return ge_collar_probe(&r->job->fill->band[band].collar, r->job->source.store, band, r->region,
                           err);
}

int ge_sweep_input(struct ge_region_job *r, struct ge_wire *part, struct ge_error *err)
{
    struct ge_active_job *job = r->job;
    enum ge_sweep_kind kind = r->sweep[r->next].kind;
    int64_t slabs = (int64_t)GE_DIV_UP(r->region.w, SLAB_W) * GE_DIV_UP(r->region.h, SLAB_H);
    int status =
        kind == GE_SWEEP_CORNERS ? ge_run_on_host(job, read_corner, r, GE_CORNERS, 0, 1, err)
        : kind == GE_SWEEP_SCAN
            ? ge_run_on_host(job, scan_slab, r, slabs, sizeof(float) * SLAB_W * SLAB_H, 1, err)
            : ge_run_on_host(job, probe_band, r, job->chain.scene->bands, 0, 1, err);
    if (!status)
        ge_move_input_part(r, part, r->region);
    return status;
}
