/* Runs one pass of a plan: its tiles, and then its reduction. */
#include "scheduler/run/active_job.h"

static int run_bands(struct ge_active_job *job, struct ge_pass_io io, int band, int bands,
                     struct ge_error *err)
{
    const struct ge_pass *pass = io.pass;
    if (pass->reduction < 0)
        return ge_run_tiles(job, &io, band, bands, err);
    int reaching =
        ge_pass_together(io.plan, pass) ? ge_chain_bands(&job->chain, pass->last) : bands;
    io.summary = ge_chain_summary(&job->chain, pass->last, pass->reduction, reaching);
    io.summary.data = (float *)job->summary.data;
    io.summary_band = band;
    int status = ge_run_tiles(job, &io, band, bands, err);
    if (status)
        return status;
    const struct ge_reduction *reduction = &job->chain.step[pass->last].reduction[pass->reduction];
    if (!job->summary_sink.take)
        return reduction->survey ? ge_finish_survey(job, &io, bands, err)
                                 : ge_finish_summary(job, &io, err);
    for (int plane = 0; plane < io.summary.bands; plane++) {
        struct ge_image lattice = ge_image_view(&io.summary, io.summary.rect, plane, 1);
        job->summary_sink.take(job->summary_sink.context, band * reduction->channels + plane,
                               &lattice);
    }
    return 0;
}

int ge_run_pass(struct ge_active_job *job, const struct ge_pass *pass, struct ge_error *err)
{
    const struct ge_plan *plan = &job->plan;
    const struct ge_owned_store *from = pass->from == GE_FROM_SOURCE  ? &job->source
                                        : pass->from == GE_FROM_STORE ? &job->stored
                                                                      : &job->carried;
    struct ge_owned_store next = {0};
    struct ge_store shape = ge_pass_spill(plan, pass);
    bool in_memory = pass->store ? plan->stores_in_memory : plan->carries_in_memory;
    int status = !shape.planes ? 0
                 : pass->store && job->stores_on_gpu
                     ? ge_open_device_store(job, &next, &shape, err)
                     : ge_open_spill(job, &next, &shape, in_memory, err);

    struct ge_pass_io io = {.plan = plan,
                            .pass = pass,
                            .from = from->store,
                            .to = next.store,
                            .resident = from->resident,
                            .to_stripe = next.resident ? next.resident->stripe : NULL,
                            .thumbnails = &job->thumbnails,
                            .writer = job->writer};
    int bands = job->chain.scene->bands;
    for (int band = 0; band < bands && !status; band += pass->bands_at_once)
        status = run_bands(job, io, band, GE_MIN(pass->bands_at_once, bands - band), err);

    if (pass->reduction >= 0)
        ge_complete_table(job, pass);
    if (shape.planes) {
        struct ge_owned_store *replaced = pass->store ? &job->stored : &job->carried;
        ge_owned_store_close(replaced);
        *replaced = next;
    }
    return status;
}
