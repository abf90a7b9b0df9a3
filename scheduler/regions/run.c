/* One region's job: from the statistics that it is given to its part, its result, or the next. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "scheduler/fill/fill.h"
#include "scheduler/guest.h"
#include "scheduler/regions/region_job.h"

/* What the caller's statistics turned out to be. */
struct given_statistics {
    bool has_latest;
    struct ge_wire latest;
    uint32_t checksum; /* of those */
    int count;
    struct ge_region_part *part;
};

static int refuse(const char *why, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_USAGE, "%s", why);
}

static int sort_statistics(const struct ge_region_job *r, const struct ge_region_spec *spec,
                           struct given_statistics *given, struct ge_error *err)
{
    bool mixed = false;
    uint32_t basis = 0;
    for (int i = 0; i < spec->count; i++) {
        struct ge_wire wire;
        struct ge_wire_header header;
        if (ge_wire_open(&wire, spec->statistics[i], &header, err))
            return (int)err->status;
        if (header.job != r->planned_hash && header.job != r->swept_hash)
            return refuse("the statistics come from another array, other settings or another "
                          "release; use the same in every job",
                          err);
        bool is_part = !ge_rect_empty(header.region);
        uint32_t own = is_part ? header.basis : header.checksum;
        mixed |= (i && own != basis) || (!is_part && given->has_latest);
        basis = own;
        if (is_part)
            given->part[given->count++] = (struct ge_region_part){header.region, wire};
        else
            *given = (struct given_statistics){true, wire, own, given->count, given->part};
    }
    bool merges = ge_rect_empty(spec->region);
    if (mixed ||
        (merges ? given->has_latest != (given->count > 0) : !given->has_latest || given->count))
        return refuse("a region takes the latest statistics alone, and a merge takes those and "
                      "the parts that were made with them",
                      err);
    return 0;
}

static int check_region(const struct ge_region_job *r, struct ge_rect held, struct ge_error *err)
{
    const struct ge_plan *plan = &r->job->plan;
    struct ge_rect region = r->region, whole = plan->chain->whole;
    struct ge_rect tiles = ge_rect_cover(region, plan->tile_w, plan->tile_h);
    struct ge_rect whole_tiles = {tiles.x * plan->tile_w, tiles.y * plan->tile_h,
                                  tiles.w * plan->tile_w, tiles.h * plan->tile_h};
    whole_tiles = ge_rect_clip(whole_tiles, whole);
    if (memcmp(&whole_tiles, &region, sizeof region) != 0)
        return ge_fail(err, GE_ERR_USAGE,
                       "a region must be whole tiles of the array, of %d rows and %d columns",
                       plan->tile_h, plan->tile_w);
    struct ge_size halo = ge_sweep_halo(plan, &r->sweep[r->next]);
    struct ge_rect read = {region.x - halo.w, region.y - halo.h, region.w + 2 * halo.w,
                           region.h + 2 * halo.h};
    read = ge_rect_clip(read, whole);
    if (ge_rect_area(ge_rect_clip(read, held)) != ge_rect_area(read))
        return ge_fail(err, GE_ERR_USAGE,
                       "the input must hold the region, and %d rows and %d columns around it",
                       halo.h, halo.w);
    return 0;
}

/* The plan's own figures are for the whole scene, and for the planner's budget. */
static int plan_memory(struct ge_region_job *r, struct ge_error *err)
{
    struct ge_plan *plan = &r->job->plan;
    const struct ge_budget *budget = &plan->budget;
    const struct ge_sweep *sweep = &r->sweep[r->next];
    bool merges = ge_rect_empty(r->region);
    bool gathers = merges ? sweep->kind != GE_SWEEP_RESULT
                          : sweep->kind == GE_SWEEP_SCAN || sweep->kind == GE_SWEEP_GATHER;
    struct ge_rect covered = merges ? plan->chain->whole : r->region;
    plan->summary_bytes = gathers ? ge_region_summary_bytes(r->job, sweep->pass, covered) : 0;
    plan->survey_bands = plan->chain->scene->bands;
    size_t tables = ge_buffer_size(plan->chain->tables_end * sizeof(float));
    size_t fill = plan->chain->seeks_fill ? ge_fill_bytes(plan->chain->scene) : 0;
    size_t kept = tables + ge_buffer_size(plan->summary_bytes) + fill;
    size_t stores = merges ? 0 : ge_region_store_bytes(plan, sweep->pass, r->region);
    plan->stores_in_memory = kept + stores <= ge_budget_jobs(budget);
    plan->host_bytes = kept + (plan->stores_in_memory ? stores : 0);
    plan->device_bytes = budget->device_memory ? tables : 0;
    bool host = kept > ge_budget_jobs(budget) || plan->task_host > ge_budget_tiles(budget);
    if (host || plan->device_bytes > ge_budget_device_tables(budget) ||
        plan->task_device > ge_budget_device_tiles(budget))
        return ge_fail(err, GE_ERR_SETTING,
                       "the whole array's tiles and statistics do not fit engine.%s here; raise "
                       "it, or lower it where the array is planned",
                       host ? "memory" : "device_memory");
    return 0;
}

static int start(struct ge_region_job *r, const struct ge_region_spec *spec,
                 struct given_statistics *given, struct ge_error *err)
{
    struct ge_active_job *job = r->job;
    struct ge_buffer_pool *buffers = &job->engine->job_buffers;
    if (given->has_latest ? ge_statistics_read_plan(r, &given->latest, err)
                          : ge_statistics_make_plan(r, err))
        return (int)err->status;
    ge_list_sweeps(r);
    if (given->count && r->next == r->sweeps)
        return refuse("the statistics are complete, and take no more parts", err);
    r->corners = calloc(1, ge_corners_bytes(job->chain.scene));
    if (!r->corners)
        return ge_fail_memory(err);
    if ((!ge_rect_empty(r->region) && check_region(r, spec->held, err)) || plan_memory(r, err) ||
        ge_engine_admit(job, err) ||
        ge_buffer_take(&job->tables, buffers, job->chain.tables_end * sizeof(float), err) ||
        ge_buffer_take(&job->summary, buffers, job->plan.summary_bytes, err) ||
        ge_open_input_store(job, err))
        return (int)err->status;
    ge_engine_trim(job->engine);
    return given->has_latest ? ge_statistics_move(r, &given->latest, err) : 0;
}

static int sweep(struct ge_region_job *r, struct ge_wire *part, struct ge_error *err)
{
    const struct ge_sweep *due = &r->sweep[r->next];
    return due->pass                      ? ge_sweep_pass(r, part, err)
           : due->kind == GE_SWEEP_CENSUS ? ge_sweep_census(r, NULL, part, err)
                                          : ge_sweep_input(r, part, err);
}

static int describe(const struct ge_region_job *r, struct ge_result *result,
                    struct ge_region_result *outcome, struct ge_error *err)
{
    struct ge_active_job *job = r->job;
    const struct ge_chain *chain = &job->chain;
    outcome->tile = (struct ge_size){job->plan.tile_w, job->plan.tile_h};
    outcome->sweeps = r->sweeps;
    outcome->next = r->next;
    bool unsettled = ge_chain_fill_may_set_nodata(chain) || chain->rescale;
    for (int i = 0; i <= r->sweeps; i++) {
        const struct ge_sweep *own = &r->sweep[i];
        outcome->need[i] =
            (struct ge_sweep_need){ge_sweep_halo(&job->plan, own), own->kind == GE_SWEEP_CORNERS};
        if (unsettled && !own->pass)
            outcome->output_after = i + 1;
    }
    if (!job->surveyed) { /* a census is due for some band */
        free(job->range);
        job->range = NULL;
    }
    for (; chain->fill && result->fills < chain->fill->count; result->fills++)
        result->fill[result->fills] = chain->fill->found[result->fills];
    return ge_open_output(job, result, err);
}

static int make_statistics(struct ge_region_job *r, struct given_statistics *given,
                           struct ge_text *out, struct ge_error *err)
{
    struct ge_wire_header header = {given->has_latest ? r->swept_hash : r->planned_hash,
                                    given->checksum, .region = r->region};
    struct ge_wire wire = ge_wire_start(out, header);
    int status = ge_rect_empty(r->region) ? ge_merge_sweep(r, given->part, given->count, &wire, err)
                                          : sweep(r, &wire, err);
    return status ? status : ge_wire_seal(&wire, err);
}

static int carry_out(struct ge_region_job *r, const struct ge_region_spec *spec,
                     struct given_statistics *given, struct ge_result *result,
                     struct ge_region_result *outcome, struct ge_error *err)
{
    struct ge_active_job *job = r->job;
    double started = ge_now() - job->spec->seconds_before;
    if (ge_start_conversion(job->spec))
        return ge_fail(err, GE_ERR_SETTING,
                       "pipeline none cannot take bands with different nodata values in chunks; "
                       "give one input.nodata, mask the array, or take each band alone");
    if (ge_statistics_hash_job(r, err) || sort_statistics(r, spec, given, err) ||
        start(r, spec, given, err) || ge_start_result(job, result, err))
        return (int)err->status;
    bool gives_pixels = !ge_rect_empty(r->region) && r->next == r->sweeps;
    if (gives_pixels ? ge_sweep_pass(r, NULL, err)
                     : make_statistics(r, given, &outcome->statistics, err))
        return (int)err->status;
    ge_record_times(job, ge_now() - started, result);
    job->progress->done = 1;
    return describe(r, result, outcome, err);
}

int ge_engine_run_region(struct ge_engine *engine, const struct ge_job_spec *given,
                         const struct ge_region_spec *region, struct ge_result *result,
                         struct ge_region_result *outcome, struct ge_error *err)
{
    struct ge_job_spec spec = *given;
    if (*spec.recipe->settings.engine.scratch_dir)
        spec.scratch_dir = spec.recipe->settings.engine.scratch_dir;
    struct ge_region_job r = {.job = ge_active_job_new(engine, engine->thread_pool, &spec),
                              .region = region->region};
    struct given_statistics sorted = {.part =
                                          calloc((size_t)region->count + 1, sizeof *sorted.part)};
    *result = (struct ge_result){0};
    ge_guest_engine_begin_job(engine->guest);
    int status = r.job && sorted.part ? carry_out(&r, region, &sorted, result, outcome, err)
                                      : ge_fail_memory(err);
    if (r.job)
        ge_active_job_free(r.job);
    ge_guest_engine_end_job(engine->guest, status);
    free(r.corners);
    free(sorted.part);
    return status;
}
