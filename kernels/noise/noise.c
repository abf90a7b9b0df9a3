#include "kernels/noise/noise.h"

#include "kernels/noise/cpu.h"
#include "kernels/survey/survey.h"

enum { MOST_BLOCKS = 1 << 14, LEAST_BLOCKS = 1 << 9, BLOCKS_OF_ALL_BANDS = 1 << 20 };

/* Low tiles cut short the search for a block, so they are kept for where memory needs them. */
#define MANY_BANDS 64

/* It is not marked as a survey, since a census would part the channels. Where a point has no
 * block, gather looks for one in the rest of its cell. */
struct ge_reduction ge_noise_reduction(const struct ge_step *step, const char *keys)
{
    int blocks = GE_CLAMP(BLOCKS_OF_ALL_BANDS / step->bands, LEAST_BLOCKS, MOST_BLOCKS);
    int bands = step->bands / ge_step_signals(step, step->bands); /* of a signal */
    return (struct ge_reduction){
        .cell = ge_lattice_step(step->width, step->height, 4, blocks),
        .channels = GE_NOISE_CHANNELS * bands,
        .halo = 8,
        .table = GE_NOISE_FLOATS * (size_t)bands,
        .low_tiles = bands > MANY_BANDS,
        .resolves = keys,
        .ignores_params = true,
    };
}

void ge_noise_load(const struct ge_step *step, float *constants)
{
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        double span = GE_CLAMP(range.hi - range.lo, 1e-30, 1e30);
        ((struct ge_noise_range *)constants)[band] = (struct ge_noise_range){
            ge_finite(range.lo), ge_finite(range.hi), (float)span, (float)(1 / span)};
    }
}

int ge_noise_gather_cpu(const struct ge_call *call, int which, const struct ge_image *in,
                        struct ge_rect tile, const struct ge_image *part)
{
    (void)tile;
    struct ge_noise_args args = ge_noise_args_of(call, which, part);
    int status = 0;
    for (int band = 0; band < in->bands && !status; band++) {
        GE_ISA_PICK(ge_noise_gather_band)(&args, in, band);
        status = ge_lane_beat(call->lane, call->err);
    }
    return status;
}

int ge_noise_finish_cpu(const struct ge_call *call, int which, const struct ge_image *summary,
                        float *table)
{
    struct ge_noise_args args = ge_noise_args_of(call, which, summary);
    int status = 0;
    for (int band = 0; band < summary->bands / GE_NOISE_CHANNELS && !status; band++) {
        GE_ISA_PICK(ge_noise_finish_band)(&args, band, (struct ge_noise *)table);
        status = ge_lane_beat(call->lane, call->err);
    }
    return status;
}
