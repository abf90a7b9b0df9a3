/* Hands what a tile's kernels made to the thumbnails, the summary, a store or the output. */
#include "kernels/pack/scatter.h"
#include "scheduler/run/tile.h"

static void deliver_thumbnail(const struct ge_tile *tile, int which)
{
    const struct ge_thumbnail *picture = &tile->io->thumbnails->picture[which];
    struct ge_image whole = {picture->samples,
                             {tile->io->thumbnails->origin_x, tile->io->thumbnails->origin_y,
                              picture->width, picture->height},
                             picture->bands,
                             picture->width,
                             (int64_t)picture->width * picture->height};
    struct ge_patch to = ge_patch_of(&whole, 0);
    for (int plane = 0; plane < picture->bands; plane++) {
        char *data = tile->host + tile->io->pass->layout.host_thumbnails[which];
        struct ge_image part = ge_tile_thumbnail(tile, which, plane, data);
        struct ge_patch from = ge_patch_of(&part, plane);
        ge_patch_copy(&to, &from, GE_FLOAT32);
    }
}

static void deliver_part(const struct ge_tile *tile)
{
    const struct ge_step *step = &tile->io->plan->chain->step[tile->io->pass->last];
    int channels = step->reduction[tile->io->pass->reduction].channels;
    struct ge_image part = ge_tile_part(tile, tile->host + tile->io->pass->layout.host_part);
    if (tile->io->census) {
        ge_census_add(tile->io->census, tile->band * channels, &part);
        return;
    }
    struct ge_patch to = ge_patch_of(&tile->io->summary, tile->io->summary_band * channels);
    struct ge_patch from = ge_patch_of(&part, tile->band * channels);
    ge_patch_copy(&to, &from, GE_FLOAT32);
}

/* A spill holds `each` planes for every band, and then for alpha and mask. */
static int spill(const struct ge_tile *tile, const struct ge_image *samples,
                 const struct ge_image *masks, int each, struct ge_error *err)
{
    struct ge_store *to = tile->io->to;
    struct ge_patch first = ge_patch_of(samples, tile->band * each);
    struct ge_patch second = ge_patch_of(masks, to->planes - masks->bands);
    int status = to->write(to, &first, err);
    return status ? status : to->write(to, &second, err);
}

static struct ge_image result_on_host(const struct ge_tile *tile)
{
    const struct ge_pass *pass = tile->io->pass;
    return tile->io->plan->budget.backend->is_host
               ? ge_tile_result(tile)
               : ge_image_over(tile->host + pass->layout.host_image, tile->rect,
                               ge_tile_bands(tile, pass->last));
}

static int deliver_store(const struct ge_tile *tile, struct ge_error *err)
{
    const struct ge_task_layout *at = &tile->io->pass->layout;
    struct ge_image masks = ge_tile_masks(tile, tile->host + at->host_masks);
    struct ge_image samples = result_on_host(tile);
    return spill(tile, &samples, &masks, 1, err);
}

static struct ge_counts deliver_to_array(const struct ge_tile *tile)
{
    const struct ge_chain *chain = tile->io->plan->chain;
    const struct ge_task_layout *at = &tile->io->pass->layout;
    struct ge_pack pack = ge_tile_pack(tile);
    pack.out = tile->host + at->host_pack;
    if (ge_chain_masks_on_host(chain)) {
        struct ge_image samples = result_on_host(tile);
        ge_scatter_mask(&samples, tile->band, chain->viewing.array);
    }
    if (ge_chain_scatters(chain, tile->io->plan->budget.backend))
        return *(const struct ge_counts *)pack.out;
    struct ge_block *blocks = (struct ge_block *)(tile->host + at->host_blocks);
    struct ge_counts counts = ge_pack_blocks(&pack, blocks);
    ge_scatter_blocks(&pack.format, blocks, ge_pack_block_count(&pack), chain->viewing.array);
    return counts;
}

static int deliver_output(const struct ge_tile *tile, struct ge_counts *counts,
                          struct ge_error *err)
{
    const struct ge_task_layout *at = &tile->io->pass->layout;
    struct ge_pack pack = ge_tile_pack(tile);
    struct ge_block *blocks = (struct ge_block *)(tile->host + at->host_blocks);
    pack.out = tile->host + at->host_pack;
    *counts = ge_pack_blocks(&pack, blocks);
    int status = ge_writer_put(tile->io->writer, blocks, ge_pack_block_count(&pack), err);
    if (status || !tile->io->pass->carry)
        return status;
    pack.carry.data = (float *)(tile->host + at->host_carry);
    int planes = 2 * pack.samples.bands;
    struct ge_image samples = ge_image_view(&pack.carry, pack.carry.rect, 0, planes);
    struct ge_image masks =
        ge_image_view(&pack.carry, pack.carry.rect, planes, pack.carry.bands - planes);
    return spill(tile, &samples, &masks, 2, err);
}

int ge_tile_deliver(const struct ge_tile *tile, struct ge_counts *counts, struct ge_error *err)
{
    const struct ge_pass *pass = tile->io->pass;
    *counts = (struct ge_counts){0};
    if (pass->before)
        deliver_thumbnail(tile, GE_BEFORE);
    if (pass->after)
        deliver_thumbnail(tile, GE_AFTER);
    if (pass->reduction >= 0)
        deliver_part(tile);
    if (pass->store)
        return tile->io->to_stripe ? 0 : deliver_store(tile, err);
    if (pass->output && !tile->io->plan->chain->viewing.array)
        return deliver_output(tile, counts, err);
    if (pass->output)
        *counts = deliver_to_array(tile);
    return 0;
}
