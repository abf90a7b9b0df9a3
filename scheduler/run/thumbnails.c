/* The small pictures of a job's input and result, and the quicklook drawn from them. */
#include <stdlib.h>

#include "base/system.h"
#include "scheduler/run/active_job.h"

int ge_open_thumbnails(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_chain *chain = &job->chain;
    const int *rgb = chain->scene->rgb;
    if (!job->plan.thumbnail_cell)
        return 0;
    struct ge_rect cells = ge_rect_cells(chain->whole, job->plan.thumbnail_cell);
    for (int which = GE_BEFORE; which <= (chain->settings->output.quicklook ? GE_AFTER : GE_BEFORE);
         which++) {
        bool renumbered =
            which == GE_AFTER && (chain->new_bands || !ge_rgb_among(rgb, chain->format.bands));
        bool grey = renumbered ? chain->format.bands < 3 : rgb[0] == rgb[1] && rgb[1] == rgb[2];
        struct ge_thumbnail *picture = &job->thumbnails.picture[which];
        *picture =
            (struct ge_thumbnail){.width = cells.w, .height = cells.h, .bands = grey ? 1 : 3};
        picture->samples = malloc(sizeof(float) * (size_t)(ge_rect_area(cells) * picture->bands));
        if (!picture->samples)
            return ge_fail_memory(err);
        for (int plane = 0; plane < picture->bands; plane++)
            job->thumbnails.band[which][plane] = renumbered ? plane : rgb[plane];
    }
    return 0;
}

int ge_draw_quicklook(struct ge_active_job *job, struct ge_text *png, struct ge_error *err)
{
    struct ge_thumbnails *thumbnails = &job->thumbnails;
    const struct ge_range *range[] = {job->range, ge_chain_out_range(&job->chain, job->range)};
    for (int which = GE_BEFORE; which <= GE_AFTER; which++)
        for (int plane = 0; plane < thumbnails->picture[which].bands; plane++)
            thumbnails->picture[which].range[plane] = range[which][thumbnails->band[which][plane]];
    double start = ge_thread_time();
    int status =
        ge_quicklook_png(&thumbnails->picture[GE_BEFORE], &thumbnails->picture[GE_AFTER], png, err);
    job->drawing = ge_thread_time() - start;
    return status;
}
