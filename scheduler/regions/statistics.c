/* What statistics hold: the plan that all regions follow, and what the sweeps have found. */
#include <stdlib.h>

#include "io/meta.h"
#include "scheduler/fill/fill.h"
#include "scheduler/regions/region_job.h"

int ge_statistics_hash_job(struct ge_region_job *r, struct ge_error *err)
{
    const struct ge_recipe *recipe = r->job->spec->recipe;
    const struct ge_scene *scene = ge_source_scene(r->job->spec->source);
    struct ge_text text = {0};
    ge_text_printf(&text, GE_VERSION " %d %d %d %d %d %d", scene->width, scene->height,
                   scene->bands, scene->alpha, scene->mask, scene->sample_type);
    for (int i = 0; i < scene->bands; i++) {
        const struct ge_band_meta *band = &scene->meta->band[i];
        ge_text_printf(&text, "\n%a %a %s", band->scale, band->offset,
                       band->name ? band->name : "");
    }
    ge_params_format(ge_section_find("input")->params, &recipe->settings.input, &text);
    ge_params_format(ge_section_find("output")->params, &recipe->settings.output, &text);
    for (const struct ge_recipe_step *step = recipe->step; step < recipe->step + recipe->count;
         step++) {
        ge_text_printf(&text, "\n%s %ju", step->stage->name, (uintmax_t)step->stage->revision);
        ge_params_format(step->stage->params, step->params, &text);
    }
    /* The first statistics hold no sample, so they may be made before the nodata is known. */
    r->planned_hash = ge_hash(text.data, text.length);
    for (int band = 0; band < scene->bands; band++)
        ge_text_printf(&text, " %d %a", scene->type, scene->nodata[band]);
    r->swept_hash = ge_hash(text.data, text.length);
    free(text.data);
    return text.failed ? ge_fail_memory(err) : 0;
}

/* The budget decides the steps' tables. */
static void move_basis(struct ge_wire *wire, struct ge_budget *budget, struct ge_size *tile)
{
    GE_WIRE_MOVE(wire, budget->memory);
    GE_WIRE_MOVE(wire, budget->device_memory);
    GE_WIRE_MOVE(wire, *tile);
}

/* All that can show in a pixel. */
static void move_passes(struct ge_wire *wire, struct ge_plan *plan)
{
    GE_WIRE_MOVE(wire, plan->band_group);
    GE_WIRE_MOVE(wire, plan->passes);
    for (struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (!wire->out)
            *pass = (struct ge_pass){.whole = plan->chain->whole};
        GE_WIRE_MOVE(wire, pass->from);
        GE_WIRE_MOVE(wire, pass->first);
        GE_WIRE_MOVE(wire, pass->last);
        GE_WIRE_MOVE(wire, pass->reduction);
        GE_WIRE_MOVE(wire, pass->store);
        GE_WIRE_MOVE(wire, pass->output);
        GE_WIRE_MOVE(wire, pass->band_by_band);
        GE_WIRE_MOVE(wire, pass->levels);
        GE_WIRE_MOVE(wire, pass->tile_w);
        GE_WIRE_MOVE(wire, pass->tile_h);
        GE_WIRE_MOVE(wire, pass->bands_at_once);
    }
}

void ge_statistics_write_plan(struct ge_region_job *r, struct ge_wire *wire)
{
    struct ge_plan *plan = &r->job->plan;
    move_basis(wire, &r->planned_for, &(struct ge_size){plan->tile_w, plan->tile_h});
    move_passes(wire, plan);
    GE_WIRE_MOVE(wire, r->next);
}

static int plan_for(struct ge_active_job *job, const struct ge_budget *budget, struct ge_size tile,
                    struct ge_error *err)
{
    return ge_active_job_plan(job, ge_source_scene(job->spec->source), (struct ge_viewing){0},
                              budget, tile, err);
}

int ge_statistics_make_plan(struct ge_region_job *r, struct ge_error *err)
{
    struct ge_size tile = r->job->spec->recipe->settings.engine.tile;
    /* A census halves tiles, and the halves must start where the whole scene's would. */
    if (tile.w & (tile.w - 1) || tile.h & (tile.h - 1))
        return ge_fail(err, GE_ERR_SETTING,
                       "engine.tile %dx%d does not suit an array in chunks; use powers of two, or "
                       "auto",
                       tile.w, tile.h);
    r->planned_for = ge_engine_budget(r->job->engine);
    return plan_for(r->job, &r->planned_for, tile, err);
}

int ge_statistics_read_plan(struct ge_region_job *r, struct ge_wire *wire, struct ge_error *err)
{
    struct ge_plan *plan = &r->job->plan;
    struct ge_budget own = ge_engine_budget(r->job->engine), as_planned = own;
    struct ge_size tile;
    move_basis(wire, &r->planned_for, &tile);
    as_planned.memory = r->planned_for.memory;
    as_planned.device_memory = r->planned_for.device_memory;
    if (!own.backend->is_host && !as_planned.device_memory) /* no GPU limited that plan */
        as_planned.device_memory = SIZE_MAX / 4;
    if (plan_for(r->job, &as_planned, tile, err))
        return (int)err->status;
    move_passes(wire, plan);
    GE_WIRE_MOVE(wire, r->next);
    plan->budget = own;
    for (int k = 0; k < GE_MAX_REDUCTIONS; k++) /* strips would cross regions */
        r->job->chain.step[0].reduction[k].sparse = false;
    plan->task_host = plan->task_device = 0;
    for (struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        ge_pass_cover(pass, pass->whole);
        ge_pass_lay_out(plan, pass);
        plan->task_host = GE_MAX(plan->task_host, ge_buffer_size(pass->layout.host_bytes));
        plan->task_device = GE_MAX(plan->task_device, ge_buffer_size(pass->layout.device_bytes));
    }
    return 0;
}

static void move_band(struct ge_wire *wire, struct ge_band_fill *own)
{
    struct ge_collar *collar = &own->collar;
    GE_WIRE_MOVE(wire, own->spread);
    GE_WIRE_MOVE(wire, own->kind);
    GE_WIRE_MOVE(wire, own->kept);
    GE_WIRE_MOVE(wire, own->sentinels);
    GE_WIRE_MOVE(wire, own->sentinel);
    GE_WIRE_MOVE(wire, collar->probes);
    for (int side = 0; side < GE_SIDES && !isnan(collar->value); side++) {
        size_t lines = (size_t)(side <= GE_RIGHT ? collar->height : collar->width);
        ge_wire_move(wire, collar->depth[side], lines * sizeof(int32_t));
        ge_wire_move(wire, collar->probe[side],
                     (size_t)collar->probes[side] * sizeof(struct ge_probe));
    }
}

static int move_fill(struct ge_region_job *r, struct ge_wire *wire, struct ge_error *err)
{
    bool started = r->job->fill != NULL;
    GE_WIRE_MOVE(wire, started);
    if (!started)
        return 0;
    if (ge_may_have_collar(r->job->chain.scene))
        ge_wire_move(wire, r->corners, ge_corners_bytes(r->job->chain.scene));
    if (!r->job->fill && ge_region_open_fill(r, err))
        return (int)err->status;
    struct ge_fill *fill = r->job->fill;
    GE_WIRE_MOVE(wire, fill->finished);
    GE_WIRE_MOVE(wire, fill->has_outline);
    GE_WIRE_MOVE(wire, fill->count);
    for (int i = 0; i < fill->count; i++) {
        GE_WIRE_MOVE(wire, fill->found[i].value);
        GE_WIRE_MOVE(wire, fill->found[i].collar);
        GE_WIRE_MOVE(wire, fill->found[i].bands);
    }
    for (int band = 0; band < fill->scene->bands; band++)
        move_band(wire, &fill->band[band]);
    return 0;
}

/* Constants are not sent, as loading the steps makes them again. */
static int move_tables(struct ge_active_job *job, struct ge_wire *wire, struct ge_error *err)
{
    struct ge_chain *chain = &job->chain;
    size_t range = chain->needs_range ? (size_t)chain->scene->bands * sizeof *job->range : 0;
    if (range && !job->range && !(job->range = malloc(range)))
        return ge_fail_memory(err);
    ge_wire_move(wire, job->range, range);
    GE_WIRE_MOVE(wire, chain->opaque);
    if (!wire->out && ge_load_steps(job, err))
        return (int)err->status;
    GE_WIRE_MOVE(wire, job->tables_ready);
    ge_wire_move(wire, (float *)job->tables.data + chain->constants_end,
                 (job->tables_ready - chain->constants_end) * sizeof(float));
    return 0;
}

int ge_statistics_move(struct ge_region_job *r, struct ge_wire *wire, struct ge_error *err)
{
    ge_wire_move_bytes(wire, &r->lattice);
    ge_wire_move_bytes(wire, &r->answers);
    ge_wire_move_bytes(wire, &r->question);
    GE_WIRE_MOVE(wire, r->job->surveyed);
    if (move_fill(r, wire, err))
        return (int)err->status;
    return r->job->surveyed ? move_tables(r->job, wire, err) : 0;
}
