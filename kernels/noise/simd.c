/* The noise survey on the CPU, for each instruction set. */
#include "kernels/noise/block.h"
#include "kernels/noise/cpu.h"
#include "kernels/noise/fit.h"

void GE_ISA(ge_noise_gather_band)(const struct ge_noise_args *args, const struct ge_image *in,
                                  int band)
{
    struct ge_rect cells = args->cells.rect;
    for (int j = cells.y; j < cells.y + cells.h; j++)
        for (int i = cells.x; i < cells.x + cells.w; i++)
            ge_noise_gather_cell(args, in, band, i, j);
}

void GE_ISA(ge_noise_finish_band)(const struct ge_noise_args *args, int band,
                                  struct ge_noise *table)
{
    ge_noise_fit(args, band, table);
}
