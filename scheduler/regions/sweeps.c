/* Which sweeps a plan may need, and how far around its region each reads. */
#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/regions/region_job.h"

static void add(struct ge_region_job *r, bool needed, enum ge_sweep_kind kind,
                const struct ge_pass *pass)
{
    if (needed)
        r->sweep[r->sweeps++] = (struct ge_sweep){kind, pass};
}

void ge_list_sweeps(struct ge_region_job *r)
{
    const struct ge_chain *chain = &r->job->chain;
    bool collar = chain->seeks_fill && ge_may_have_collar(chain->scene);
    add(r, collar, GE_SWEEP_CORNERS, NULL);
    add(r, collar || ge_input_needs_survey(chain), GE_SWEEP_SCAN, NULL);
    add(r, collar, GE_SWEEP_PROBES, NULL);
    add(r, ge_range_needs_survey(chain), GE_SWEEP_CENSUS, NULL);
    const struct ge_pass *pass = r->job->plan.pass;
    for (; !pass->output; pass++) {
        if (pass->reduction < 0)
            continue;
        const struct ge_step *step = &chain->step[pass->last];
        const struct ge_reduction *reduction = &step->reduction[pass->reduction];
        add(r, true, GE_SWEEP_GATHER, pass);
        /* One for each of ge_survey_settle()'s. */
        add(r, reduction->survey && reduction->cell > 1, GE_SWEEP_CENSUS, pass);
        add(r, reduction->survey && step->stage->is_flat, GE_SWEEP_CENSUS, pass);
    }
    r->sweep[r->sweeps] = (struct ge_sweep){GE_SWEEP_RESULT, pass};
}

const struct ge_pass *ge_pass_feeder(const struct ge_pass *pass)
{
    if (pass->from == GE_FROM_SOURCE)
        return NULL;
    do
        pass--;
    while (!pass->store);
    return pass;
}

/* A feeder computes whole tiles, since a step's rounding can depend on where its tile ends. */
struct ge_size ge_sweep_halo(const struct ge_plan *plan, const struct ge_sweep *sweep)
{
    int probes = sweep->kind == GE_SWEEP_PROBES ? GE_PROBE_REACH : 0;
    struct ge_size halo = {probes, probes};
    for (const struct ge_pass *pass = sweep->pass; pass; pass = ge_pass_feeder(pass)) {
        int own = ge_pass_halo(plan->chain, pass, pass->first);
        halo.w = GE_ROUND_UP(halo.w, pass->tile_w) + own;
        halo.h = GE_ROUND_UP(halo.h, pass->tile_h) + own;
    }
    return halo;
}
