/* A plan in words, for `gpuenh check`. */

#include "scheduler/plan/range.h"
#include "scheduler/plan/stripes.h"

static void explain_pass(const struct ge_plan *plan, const struct ge_pass *pass,
                         struct ge_text *out)
{
    static const char *const origins[] = {"input", "stored result", "carried overview"};
    const struct ge_chain *chain = plan->chain;
    ge_text_printf(out, "%s", origins[pass->from]);
    for (int i = pass->first; i < pass->last; i++)
        ge_text_printf(out, " > %s", chain->step[i].name);
    if (pass->store)
        ge_text_printf(out, " > store %s", plan->stores_in_memory ? "in memory" : "on disk");
    if (pass->reduction >= 0)
        ge_text_printf(out, " > statistics for %s", chain->step[pass->last].name);
    if (pass->output) {
        int from = GE_MAX(pass->level, 1), to = pass->level + pass->levels - 1;
        ge_text_printf(out, " > %s", pass->level ? "" : to ? "output and " : "output");
        if (to == from)
            ge_text_printf(out, "overview %d", to);
        else if (to)
            ge_text_printf(out, "overviews %d to %d", from, to);
    }
    struct ge_task_grid grid = ge_pass_task_grid(chain, pass);
    int64_t tiles = (int64_t)grid.columns * grid.rows;
    int halo = ge_pass_halo(chain, pass, pass->first);
    bool sparse = ge_pass_is_sparse(chain, pass);
    ge_text_printf(out, " (%jd %s%s", (intmax_t)tiles, sparse ? "thin strip" : "tile",
                   tiles == 1 ? "" : "s");
    if (plan->low_h && !sparse)
        ge_text_printf(out, " of %dx%dx%d", pass->tile_w, pass->tile_h,
                       ge_pass_bands(plan, pass, pass->first));
    if (halo)
        ge_text_printf(out, ", halo %d px", halo);
    ge_text_printf(out, ")\n");
}

void ge_plan_explain(const struct ge_plan *plan, const struct ge_striping *striping,
                     struct ge_text *out)
{
    static const char *const readings[] = {
        [GE_READ_KEEP] = "decoded once and kept in memory",
        [GE_READ_STREAM] = "streamed, and decoded in each pass that reads it",
        [GE_READ_COPY] = "decoded once into a scratch file",
    };
    const struct ge_chain *chain = plan->chain;
    ge_text_printf(out, "input     %s\n",
                   !striping ? readings[plan->reading]
                   : striping->each_round == striping->stripes
                       ? "decoded once on the GPU and kept there"
                       : "streamed, and decoded on the GPU in each pass that reads it");
    if (plan->low_h)
        ge_text_printf(out,
                       "tiles     sized for each pass, as a block of all bands does not fit\n");
    else
        ge_text_printf(out, "tiles     %dx%d px, %d of %d bands at a time\n", plan->tile_w,
                       plan->tile_h, plan->band_group, chain->scene->bands);
    int number = 1;
    if (plan->survey)
        ge_text_printf(out, "pass %-4d input > survey of %s\n", number++,
                       !chain->seeks_fill             ? "the range"
                       : ge_range_needs_survey(chain) ? "the range and fill"
                                                      : "fill");
    for (int i = 0; i < plan->passes; i++) {
        ge_text_printf(out, "pass %-4d ", number++);
        explain_pass(plan, &plan->pass[i], out);
    }
    char job[16], tile[16], budget[16];
    ge_text_printf(out, "memory    %s for the job and %s for each tile in flight, of %s\n",
                   ge_format_bytes(job, plan->host_bytes), ge_format_bytes(tile, plan->task_host),
                   ge_format_bytes(budget, plan->budget.memory));
    if (plan->budget.device_memory)
        ge_text_printf(out, "on a GPU  %s for the job and %s for each tile in flight, of %s\n",
                       ge_format_bytes(job, plan->device_bytes + (striping ? striping->bytes : 0)),
                       ge_format_bytes(tile, plan->task_device),
                       ge_format_bytes(budget, plan->budget.device_memory));
    ge_text_printf(out, "output    %s%s, %d overview%s, encoded on the %s\n",
                   ge_type_name(chain->format.type), chain->rescale ? ", rescaled" : "",
                   chain->levels - 1, chain->levels == 2 ? "" : "s", plan->deflate ? "GPU" : "CPU");
}
