/* From a tile of floats to blocks of the output: quantise, halve, predict and perhaps Deflate. */
#ifndef GE_KERNELS_PACK_H
#define GE_KERNELS_PACK_H

#include "base/block.h"
#include "kernels/backend/backend.h"

/* A tile makes the blocks of `levels` levels, and hands the next level on as `carry`. Carries are
 * joined into a smaller scene, which is packed in the same way until all levels are made. Each
 * overview sample is the mean of the valid full-resolution samples under it, as quantised, or
 * with `nearest` the top left one of all under it. */
struct ge_pack {
    struct ge_block_format format;
    bool deflate; /* encode the blocks too, if this back end can */
    bool nearest;
    int level;  /* of the images below, whose rectangles are in that level's pixels */
    int levels; /* at least 1. Short of the scene's edge, the tile is whole blocks in each */
    int band;   /* the output band that `samples` starts with */

    struct ge_image samples; /* all bands, if the format is interleaved */
    struct ge_image masks; /* alpha then mask, as the format has them; or no bands, to skip them */

    /* Level 0 only. out = gain * x + offset, as a pair for each band of `samples` in device
     * memory, or NULL. Alpha is multiplied by alpha_gain, and what is above 0 stays so. */
    const float *scaling;
    float alpha_gain;
    const float *ends; /* likewise: black and white as they are stored, to count samples by */

    /* Above level 0: the share of valid pixels under each sample, as a carry gave it. */
    struct ge_image sample_weights, mask_weights;

    /* Level + levels, in device memory, or no bands. Planes 2i and 2i + 1 are the mean and the
     * weight of plane i, counting `samples` and then `masks`. The mean of nothing is NaN. */
    struct ge_image carry;

    void *scratch; /* backend->pack_scratch() bytes of device memory */
    void *out;     /* ge_pack_out_bytes() of pinned memory, aligned to 256 bytes */
};

/* These three look only at sizes, so a planner may call them with no memory behind the images. */
int ge_pack_block_count(const struct ge_pack *pack);
size_t ge_pack_out_bytes(const struct ge_pack *pack);
size_t ge_pack_scratch_cpu(const struct ge_pack *pack);

/* Once the lane is idle: lists the blocks, which point into pack->out. */
struct ge_counts ge_pack_blocks(const struct ge_pack *pack, struct ge_block *blocks);

int ge_pack_cpu(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err);

size_t ge_pack_scratch_cuda(const struct ge_pack *pack);
int ge_pack_cuda(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err);

#endif
