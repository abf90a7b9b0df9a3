/* A step's survey after its pass: the census that it may need, and its table. */
#include <stdlib.h>

#include "scheduler/run/active_job.h"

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
    ge_pass_cover(pass, pass->region);
    plan->task_host = GE_MAX(plan->task_host, pass->layout.host_bytes);
    plan->task_device = GE_MAX(plan->task_device, pass->layout.device_bytes);
}

int ge_run_census(struct ge_active_job *job, const struct ge_pass_io *io, int band, int bands,
                  struct ge_census *census, struct ge_error *err)
{
    struct recount *again = malloc(sizeof *again);
    if (!again)
        return ge_fail_memory(err);
    struct ge_pass pass = *io->pass;
    pass.store = pass.before = false;
    pass.progress_share = 0;
    again->chain = job->chain;
    again->chain.step[pass.last].reduction[pass.reduction].cell = 1;
    again->plan = job->plan;
    again->plan.chain = &again->chain;
    fit_tiles(&again->plan, &pass);
    /* Bands that nobody wants are left out at either end. */
    bool together = ge_pass_together(&job->plan, &pass);
    int channels = job->chain.step[pass.last].reduction[pass.reduction].channels;
    for (; !together && !ge_census_wants(census, band * channels, channels); bands--)
        band++;
    while (!together && !ge_census_wants(census, (band + bands - 1) * channels, channels))
        bands--;
    struct ge_pass_io counting = {.plan = &again->plan,
                                  .pass = &pass,
                                  .from = io->from,
                                  .resident = io->resident,
                                  .census = census};
    int status = ge_run_tiles(job, &counting, band, bands, err);
    free(again);
    return status;
}

struct step_survey {
    struct ge_active_job *job;
    const struct ge_pass_io *io;
    int bands;
};

static int count(void *context, struct ge_census *census, struct ge_error *err)
{
    const struct step_survey *s = context;
    const struct ge_remote_census *remote = &s->job->remote_census;
    if (remote->count)
        return remote->count(remote->context, census, err);
    return ge_run_census(s->job, s->io, s->io->summary_band, s->bands, census, err);
}

static int finish(void *context, struct ge_error *err)
{
    const struct step_survey *s = context;
    return ge_finish_summary(s->job, s->io, err);
}

static bool is_flat(void *context, int signal, const float *limits, bool extremes)
{
    const struct step_survey *s = context;
    const struct ge_step *step = &s->job->chain.step[s->io->pass->last];
    return step->stage->is_flat(step, signal, limits, extremes);
}

int ge_finish_survey(struct ge_active_job *job, const struct ge_pass_io *io, int bands,
                     struct ge_error *err)
{
    const struct ge_pass *pass = io->pass;
    const struct ge_step *step = &job->chain.step[pass->last];
    const struct ge_reduction *reduction = &step->reduction[pass->reduction];
    struct ge_survey survey = {
        .lattices = io->summary,
        .first = io->summary_band * reduction->channels,
        .complete = reduction->cell == 1,
        .table = (float *)job->tables.data + job->chain.table_at[pass->last][pass->reduction] +
                 (size_t)io->summary_band * reduction->table,
        .stride = reduction->table,
        .context = &(struct step_survey){job, io, bands},
        .count = count,
        .finish = finish,
        .is_flat = step->stage->is_flat ? is_flat : NULL,
    };
    return ge_survey_settle(&survey, err);
}
