/* Shares a job's part of the host budget among the things that it keeps. */
#include "scheduler/fill/fill.h"
#include "scheduler/plan/plan.h"
#include "scheduler/plan/range.h"
#include "scheduler/store/buffers.h"

#define MOST_SUMMARY (256 * GE_MIB)
#define LEAST_HELD_BACK (32 * GE_MIB)
#define CHUNK_OVERHEAD 24 /* bytes in the cache's index and the reader's directory */

struct ge_store ge_pass_spill(const struct ge_plan *plan, const struct ge_pass *pass)
{
    int masks = pass->carry ? ge_chain_out_masks(plan->chain) : plan->chain->masks;
    int planes = ge_chain_bands(plan->chain, pass->last) + masks;
    return (struct ge_store){
        .width = ge_level_size(pass->whole.w, pass->levels),
        .height = ge_level_size(pass->whole.h, pass->levels),
        .planes = pass->carry   ? 2 * planes
                  : pass->store ? planes
                                : 0,
        .type = GE_FLOAT32,
    };
}

int ge_plan_source_halo(const struct ge_plan *plan)
{
    int halo = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++)
        if (pass->from == GE_FROM_SOURCE)
            halo = GE_MAX(halo, ge_pass_halo(plan->chain, pass, pass->first));
    return halo;
}

size_t ge_plan_shared_bytes(const struct ge_plan *plan)
{
    const struct ge_scene *scene = plan->chain->scene;
    int halo = ge_plan_source_halo(plan);
    int tile_w = plan->pass->tile_w, tile_h = plan->pass->tile_h;
    bool wide = false, high = false;
    for (int i = 0; i < ge_scene_parts(scene); i++) {
        struct ge_part part = ge_scene_part(scene, i);
        const struct ge_placement *at = scene->placement ? &scene->placement[part.plane] : NULL;
        struct ge_rect chunk = ge_part_chunk_room(&part);
        wide |= chunk.w > tile_w * (at ? ge_axis_scale(&at->x) : 1);
        high |= chunk.h > tile_h * (at ? ge_axis_scale(&at->y) : 1);
    }
    bool deep = scene->chunk_planes > plan->band_group + plan->chain->masks;
    if (scene->array || (!wide && !high && !deep))
        return 0;
    return ge_touched_bytes(scene, high ? scene->width : tile_w + 2 * halo, tile_h + 2 * halo);
}

/* Sets how many bands are summarised at once, and returns the memory that takes. */
static size_t plan_summaries(struct ge_plan *plan, size_t room)
{
    const struct ge_chain *chain = plan->chain;
    int bands = chain->scene->bands;
    size_t most = 0;
    plan->survey_bands = bands;
    if (ge_range_needs_survey(chain) || ge_opaque_needs_survey(chain)) {
        size_t each = ge_range_lattice_bytes(chain->scene);
        plan->survey_bands = (int)GE_CLAMP(room / each, 1, (size_t)bands);
        most = each * (size_t)(plan->survey_bands + chain->masks);
    }
    for (struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        pass->bands_at_once = bands;
        if (pass->reduction < 0)
            continue;
        struct ge_image summary = ge_chain_summary(chain, pass->last, pass->reduction,
                                                   ge_pass_bands(plan, pass, pass->last));
        size_t each = ge_image_bytes(summary.rect.w, summary.rect.h, summary.bands);
        int band_group = ge_pass_band_group(plan, pass);
        size_t band_groups = GE_CLAMP(room / each, 1, (size_t)GE_DIV_UP(bands, band_group));
        pass->bands_at_once = GE_MIN((int)band_groups * band_group, bands);
        most = GE_MAX(most, band_groups * each);
    }
    return ge_buffer_size(most);
}

/* A spill is dropped once the next is complete, so at most two of a kind exist at once. */
static size_t spills_bytes(const struct ge_plan *plan, bool carries)
{
    size_t most = 0, previous = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (carries ? !pass->carry : !pass->store)
            continue;
        struct ge_store shape = ge_pass_spill(plan, pass);
        size_t bytes = ge_buffer_size(ge_spill_bytes(&shape));
        most = GE_MAX(most, previous + bytes);
        previous = bytes;
    }
    return most;
}

static size_t writer_bytes(const struct ge_plan *plan, size_t room)
{
    const struct ge_block_format *format = &plan->chain->format;
    if (plan->chain->viewing.array)
        return 0;
    size_t raw =
        (size_t)ge_rect_area(ge_rect_cover(plan->chain->whole, format->block, format->block)) *
        (size_t)format->block * (size_t)format->block * ge_type_size(format->type) *
        (size_t)(format->bands + plan->chain->masks);
    /* Blocks wait until their row of tiles is complete, while the next rows are under way. */
    size_t useful =
        GE_MAX(3 * raw / (size_t)GE_DIV_UP(plan->chain->whole.h, plan->tile_h), LEAST_HELD_BACK);
    return GE_MIN(GE_MIN(useful, 2 * raw), room);
}

/* Behind a GPU the writer is the limit, and so worth memory for the whole output. */
static size_t ample_writer_bytes(const struct ge_plan *plan)
{
    if (plan->budget.backend->is_host || plan->chain->viewing.shrink)
        return 0;
    struct ge_writer_spec output = ge_chain_writer_spec(plan->chain);
    return ge_writer_ample_memory(&output);
}

/* The largest size that the pool will not round up past `room`. */
static size_t within(size_t room)
{
    return room - room / 9 - GE_MIN(room / 2, 64 * GE_KIB);
}

static void plan_reading(struct ge_plan *plan, size_t room)
{
    const struct ge_scene *scene = plan->chain->scene;
    size_t chunk = ge_chunk_bytes(scene), all = chunk * (size_t)ge_chunk_count(scene);
    size_t decoding = chunk * (size_t)plan->decoders, shared = ge_plan_shared_bytes(plan);
    /* Two rows of tiles are in flight at the turn of a row. More cache than that is no use. */
    size_t useful = ge_touched_bytes(scene, scene->width,
                                     2 * plan->pass->tile_h + 2 * ge_plan_source_halo(plan));
    if (scene->array) { /* it is read in place */
        plan->reading = GE_READ_KEEP;
        plan->cache_bytes = 0;
    } else if (ge_buffer_size(all) <= room) {
        plan->reading = GE_READ_KEEP;
        plan->cache_bytes = all;
    } else {
        bool copy = scene->sequential || shared + shared / 2 > room;
        plan->reading = copy ? GE_READ_COPY : GE_READ_STREAM;
        plan->cache_bytes = GE_MAX(GE_MIN(decoding + (copy ? 0 : useful), within(room)), chunk);
    }
}

int ge_plan_memory(struct ge_plan *plan, struct ge_error *err)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_scene *scene = chain->scene;
    size_t share = ge_budget_jobs(&plan->budget), chunk = ge_chunk_bytes(scene);
    size_t tables = ge_buffer_size(chain->tables_end * sizeof(float));
    size_t decoders = share / 4 / (scene->reader_bytes + chunk);
    decoders = GE_MIN(decoders, scene->sequential ? 1 : (size_t)ge_chunk_count(scene));
    plan->decoders = (int)GE_CLAMP(decoders, 1, (size_t)plan->budget.threads);
    plan->summary_bytes = plan_summaries(plan, GE_MIN(share / 5, MOST_SUMMARY));
    size_t ample = ge_buffer_size(ample_writer_bytes(plan));
    plan->writer_is_pooled = ample && ample <= share / 8;
    plan->writer_bytes = plan->writer_is_pooled ? ample : writer_bytes(plan, share / 10);
    plan->device_bytes = plan->budget.device_memory ? tables : 0;

    size_t used = tables + plan->summary_bytes + plan->writer_bytes +
                  scene->reader_bytes * (size_t)plan->decoders +
                  (size_t)ge_chunk_count(scene) * CHUNK_OVERHEAD;
    if (chain->seeks_fill)
        used += ge_fill_bytes(scene);
    if (plan->thumbnail_cell &&
        !chain->viewing.shrink) /* two pictures, and the PNG drawn from them */
        used += 3 * sizeof(float) * (size_t)GE_MIN(scene->bands, 3) *
                (size_t)ge_rect_area(ge_rect_cells(chain->whole, plan->thumbnail_cell));
    char need[16], room[16];
    if (used + ge_buffer_size(chunk) > share)
        return ge_fail(err, GE_ERR_SETTING,
                       "decoding and whole-scene statistics need %s, but engine.memory leaves "
                       "%s for them; raise it",
                       ge_format_bytes(need, used + chunk), ge_format_bytes(room, share));
    if (plan->device_bytes > ge_budget_device_tables(&plan->budget))
        return ge_fail(err, GE_ERR_SETTING,
                       "whole-scene statistics need %s, but engine.device_memory leaves %s for "
                       "them; raise it",
                       ge_format_bytes(need, tables),
                       ge_format_bytes(room, ge_budget_device_tables(&plan->budget)));

    size_t carries = spills_bytes(plan, true), stores = spills_bytes(plan, false);
    plan->carries_in_memory = carries <= (share - used - ge_buffer_size(chunk)) / 3;
    used += plan->carries_in_memory ? carries : 0;
    plan_reading(plan, share - used);
    used += ge_buffer_size(plan->cache_bytes);
    plan->stores_in_memory = used + stores <= share;
    plan->host_bytes = used + (plan->stores_in_memory ? stores : 0);
    return 0;
}
