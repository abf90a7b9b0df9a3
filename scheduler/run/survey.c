/* A step's survey after its pass: the census that it may need, and its table. */
#include <stdlib.h>

#include "scheduler/run/run.h"

/* The job as if the survey's points were every pixel. */
struct recount {
    struct ge_chain chain;
    struct ge_plan plan;
};

/* A tile's part is now as large as the tile, so the tile shrinks to stay within the job's buffers.
 */
static void fit_tiles(struct ge_plan *plan, struct ge_pass *pass)
{
    for (;;) {
        ge_pass_lay_out(plan, pass);
        int *side = pass->tile_h > GE_MAX_CELL ? &pass->tile_h : &pass->tile_w;
        if (*side <= GE_MAX_CELL || (pass->layout.host_bytes <= plan->task_host &&
                                     pass->layout.device_bytes <= plan->task_device))
            break;
        *side = GE_ROUND_UP(*side / 2, GE_MAX_CELL);
    }
    pass->columns = GE_DIV_UP(pass->whole.w, pass->tile_w);
    pass->rows = GE_DIV_UP(pass->whole.h, pass->tile_h);
    plan->task_host = GE_MAX(plan->task_host, pass->layout.host_bytes);
    plan->task_device = GE_MAX(plan->task_device, pass->layout.device_bytes);
}

int ge_run_count(struct ge_run *run, const struct ge_route *route, int band, int bands,
                 struct ge_census *census, struct ge_error *err)
{
    struct recount *again = malloc(sizeof *again);
    if (!again)
        return ge_fail_memory(err);
    struct ge_pass pass = *route->pass;
    pass.store = pass.before = false;
    pass.worth = 0;
    again->chain = run->chain;
    again->chain.step[pass.last].reduction[pass.reduction].cell = 1;
    again->plan = run->plan;
    again->plan.chain = &again->chain;
    fit_tiles(&again->plan, &pass);
    /* Bands that nobody wants are left out at either end. */
    bool together = ge_pass_together(&run->plan, &pass);
    for (; !together && !ge_census_wants(census, band, 1); bands--)
        band++;
    while (!together && !ge_census_wants(census, band + bands - 1, 1))
        bands--;
    struct ge_route counting = {
        .plan = &again->plan, .pass = &pass, .from = route->from, .census = census};
    int status = ge_run_sweep(run, &counting, band, bands, err);
    free(again);
    return status;
}

struct settling {
    struct ge_run *run;
    const struct ge_route *route;
    int bands;
};

static int count(void *context, struct ge_census *census, struct ge_error *err)
{
    const struct settling *s = context;
    return ge_run_count(s->run, s->route, s->route->summary_band, s->bands, census, err);
}

static int finish(void *context, struct ge_error *err)
{
    const struct settling *s = context;
    return ge_run_finish_summary(s->run, s->route, err);
}

static bool is_flat(void *context, int signal, const float *limits, bool extremes)
{
    const struct settling *s = context;
    const struct ge_step *step = &s->run->chain.step[s->route->pass->last];
    return step->stage->is_flat(step, signal, limits, extremes);
}

int ge_run_settle_survey(struct ge_run *run, const struct ge_route *route, int bands,
                         struct ge_error *err)
{
    const struct ge_pass *pass = route->pass;
    const struct ge_step *step = &run->chain.step[pass->last];
    const struct ge_reduction *reduction = &step->reduction[pass->reduction];
    struct ge_survey survey = {
        .lattices = route->summary,
        .first = route->summary_band,
        .complete = reduction->cell == 1,
        .table = (float *)run->tables.data + run->chain.table_at[pass->last][pass->reduction] +
                 (size_t)route->summary_band * reduction->table,
        .stride = reduction->table,
        .context = &(struct settling){run, route, bands},
        .count = count,
        .finish = finish,
        .is_flat = step->stage->is_flat ? is_flat : NULL,
    };
    return ge_survey_settle(&survey, err);
}
