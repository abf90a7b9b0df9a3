/* Takes a region's tiles through a pass, after the tiles around it that feed them. */
#include <stdlib.h>

#include "scheduler/regions/region_job.h"

/* A store of the whole scene that has room for only one rectangle. */
struct partial_store {
    struct ge_store store;
    struct ge_rect rect;
    struct ge_owned_store spill;
};

static struct ge_patch shifted(const struct partial_store *partial, struct ge_patch patch)
{
    patch.rect.x -= partial->rect.x;
    patch.rect.y -= partial->rect.y;
    return patch;
}

static int read_partial(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    const struct partial_store *partial = (struct partial_store *)store;
    struct ge_patch own = shifted(partial, *patch);
    return partial->spill.store->read(partial->spill.store, &own, err);
}

static int write_partial(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    const struct partial_store *partial = (struct partial_store *)store;
    struct ge_patch own = shifted(partial, *patch);
    return partial->spill.store->write(partial->spill.store, &own, err);
}

/* The tiles of its feeder that a pass reads in `region`. */
static struct ge_rect fed_region(const struct ge_plan *plan, const struct ge_pass *pass,
                                 struct ge_rect region)
{
    int w = ge_pass_feeder(pass)->tile_w, h = ge_pass_feeder(pass)->tile_h;
    region = ge_rect_grow(region, ge_pass_halo(plan->chain, pass, pass->first));
    struct ge_rect tiles = ge_rect_cover(ge_rect_clip(region, pass->whole), w, h);
    return ge_rect_clip((struct ge_rect){tiles.x * w, tiles.y * h, tiles.w * w, tiles.h * h},
                        pass->whole);
}

static struct ge_store spill_shape(const struct ge_plan *plan, const struct ge_pass *pass,
                                   struct ge_rect region)
{
    struct ge_store shape = ge_pass_spill(plan, pass);
    shape.width = region.w;
    shape.height = region.h;
    return shape;
}

size_t ge_region_store_bytes(const struct ge_plan *plan, const struct ge_pass *pass,
                             struct ge_rect region)
{
    size_t most = 0;
    for (size_t later = 0; pass && ge_pass_feeder(pass); pass = ge_pass_feeder(pass)) {
        region = fed_region(plan, pass, region);
        struct ge_store shape = spill_shape(plan, ge_pass_feeder(pass), region);
        size_t bytes = ge_buffer_size(ge_spill_bytes(&shape));
        most = GE_MAX(most, later + bytes);
        later = bytes;
    }
    return most;
}

/* A pass over some tiles, with what it reads. */
struct partial_pass {
    struct ge_pass pass;
    struct partial_store input;
    struct ge_pass_io io;
};

/* Runs the passes that feed this one. Close p->input.spill also after a failure. */
static int approach(struct partial_pass *p, struct ge_active_job *job, const struct ge_pass *pass,
                    struct ge_rect region, struct ge_error *err)
{
    const struct ge_plan *plan = &job->plan;
    const struct ge_pass *feeder = ge_pass_feeder(pass);
    *p = (struct partial_pass){
        .pass = *pass,
        .io = {.plan = plan,
               .pass = &p->pass,
               .from = feeder ? &p->input.store : job->source.store,
               .thumbnails = &job->thumbnails,
               .writer = job->writer},
    };
    ge_pass_cover(&p->pass, region);
    if (!feeder)
        return 0;
    p->input.rect = fed_region(plan, pass, region);
    p->input.store = ge_pass_spill(plan, feeder);
    p->input.store.read = read_partial;
    p->input.store.write = write_partial;
    struct ge_store shape = spill_shape(plan, feeder, p->input.rect);
    /* A feeder that gathers does so again, for nothing, since that widens its steps' tiles. */
    struct partial_pass feeding;
    bool failed = approach(&feeding, job, feeder, p->input.rect, err) ||
                  ge_open_spill(job, &p->input.spill, &shape, plan->stores_in_memory, err);
    feeding.io.to = &p->input.store;
    failed = failed || ge_run_tiles(job, &feeding.io, 0, job->chain.scene->bands, err);
    ge_owned_store_close(&feeding.input.spill);
    return failed ? (int)err->status : 0;
}

struct ge_image ge_region_summary(const struct ge_active_job *job, const struct ge_pass *pass,
                                  struct ge_rect region)
{
    const struct ge_chain *chain = &job->chain;
    int bands = ge_pass_together(&job->plan, pass) ? ge_chain_bands(chain, pass->last)
                                                   : chain->scene->bands;
    return ge_image_over(job->summary.data,
                         ge_step_cells(&chain->step[pass->last], pass->reduction, region),
                         ge_chain_summary(chain, pass->last, pass->reduction, bands).bands);
}

size_t ge_region_summary_bytes(const struct ge_active_job *job, const struct ge_pass *pass,
                               struct ge_rect region)
{
    if (!pass)
        return ge_input_lattice_bytes(&job->chain);
    struct ge_image cells = ge_region_summary(job, pass, region);
    return ge_image_bytes(cells.rect.w, cells.rect.h, cells.bands);
}

/* In the same runs of bands as for the whole scene, since those choose a task's bands. */
static int count(struct ge_active_job *job, const struct ge_pass_io *io, struct ge_census *census,
                 struct ge_error *err)
{
    int all = job->chain.scene->bands, each = io->pass->bands_at_once, status = 0;
    int channels = job->chain.step[io->pass->last].reduction[io->pass->reduction].channels;
    for (int band = 0; band < all && !status; band += each) {
        int bands = GE_MIN(each, all - band);
        if (bands == all || ge_census_wants(census, band * channels, bands * channels))
            status = ge_run_census(job, io, band, bands, census, err);
    }
    return status;
}

int ge_sweep_census(struct ge_region_job *r, const struct ge_pass_io *io, struct ge_wire *part,
                    struct ge_error *err)
{
    struct ge_census census;
    int status = ge_census_open_asked(&census, r->question, err);
    if (!io)
        ge_pass_cover(r->job->plan.pass, r->region);
    if (!status)
        status = io ? count(r->job, io, &census, err) : ge_input_census(r->job, &census, err);
    if (!status)
        ge_census_answer(&census, part);
    ge_census_close_asked(&census);
    return status;
}

static int run(struct ge_region_job *r, struct partial_pass *p, struct ge_wire *part,
               struct ge_error *err)
{
    enum ge_sweep_kind kind = r->sweep[r->next].kind;
    if (kind == GE_SWEEP_CENSUS)
        return ge_sweep_census(r, &p->io, part, err);
    p->pass.store = false;
    if (kind == GE_SWEEP_GATHER)
        p->io.summary = ge_region_summary(r->job, &p->pass, r->region);
    int status = ge_run_tiles(r->job, &p->io, 0, r->job->chain.scene->bands, err);
    struct ge_patch cells = ge_patch_of(&p->io.summary, 0);
    if (!status)
        ge_wire_move_patch(part, &cells, GE_FLOAT32, cells.rect);
    return status;
}

int ge_sweep_pass(struct ge_region_job *r, struct ge_wire *part, struct ge_error *err)
{
    struct partial_pass p;
    int status = approach(&p, r->job, r->sweep[r->next].pass, r->region, err);
    if (!status)
        status = run(r, &p, part, err);
    ge_owned_store_close(&p.input.spill);
    return status;
}
