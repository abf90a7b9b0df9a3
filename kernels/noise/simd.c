/* The noise survey on the CPU, for each instruction set. */
#include "kernels/noise/block.h"
#include "kernels/noise/cpu.h"
#include "kernels/noise/fit.h"

void GE_ISA(ge_noise_gather_band)(const struct ge_noise_job *job, const struct ge_image *in,
                                  int band)
{
    struct ge_rect cells = job->cells.rect;
    for (int j = cells.y; j < cells.y + cells.h; j++)
        for (int i = cells.x; i < cells.x + cells.w; i++)
            ge_noise_gather_cell(job, in, band, i, j);
}

void GE_ISA(ge_noise_finish_band)(const struct ge_noise_job *job, int band, struct ge_noise *table)
{
    ge_noise_fit(job, band, table);
}
