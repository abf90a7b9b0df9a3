/* Where a tile's data lie in its buffers. */
#include "scheduler/run/tile.h"

#include "kernels/pack/unpack.h"
#include "scheduler/fill/fill.h"

int ge_tile_bands(const struct ge_tile *tile, int index)
{
    const struct ge_plan *plan = tile->io->plan;
    return ge_pass_together(plan, tile->io->pass) ? ge_chain_bands(plan->chain, index)
                                                  : tile->bands;
}

struct ge_image ge_tile_image(const struct ge_tile *tile, int index)
{
    const struct ge_pass *pass = tile->io->pass;
    struct ge_rect rect =
        ge_rect_grow(tile->rect, ge_pass_halo(tile->io->plan->chain, pass, index));
    void *data = index == pass->first && tile->unpacked
                     ? (void *)tile->unpacked
                     : tile->device + pass->layout.image[(index - pass->first) % 2];
    return ge_image_over(data, ge_rect_clip(rect, pass->whole), ge_tile_bands(tile, index));
}

struct ge_image ge_tile_masks(const struct ge_tile *tile, char *data)
{
    return ge_image_over(data, tile->rect, tile->band == 0 ? tile->io->plan->chain->masks : 0);
}

struct ge_raw_tile ge_tile_raw(const struct ge_tile *tile)
{
    const struct ge_pass_io *io = tile->io;
    const struct ge_chain *chain = io->plan->chain;
    struct ge_image shape = ge_tile_image(tile, io->pass->first);
    bool source = io->pass->from == GE_FROM_SOURCE;
    int each = io->pass->from == GE_FROM_CARRY ? 2 : 1; /* a mean and a weight */
    size_t plane_bytes = (size_t)shape.plane * ge_type_size(io->from->type);
    struct ge_raw_tile raw = {.fill = source ? chain->fill : NULL,
                              .in_parts = source && chain->scene->resampled};
    raw.masks = raw.bands = (struct ge_patch){
        .data = tile->host + io->pass->layout.host_raw,
        .rect = shape.rect,
        .plane = tile->band * each,
        .planes = shape.bands * each,
        .pitch = (size_t)shape.pitch,
        .stride = (size_t)shape.plane,
        .for_device = !io->plan->budget.backend->is_host,
    };
    raw.masks.data = (char *)raw.bands.data + plane_bytes * (size_t)raw.bands.planes;
    int masks = io->pass->from == GE_FROM_CARRY ? ge_chain_out_masks(chain) : chain->masks;
    raw.masks.plane = io->from->planes - masks * each;
    raw.masks.planes =
        source || tile->band == 0 || (each == 1 && chain->scene->has_uncounted) ? masks * each : 0;
    raw.bytes = raw.outlines_at = plane_bytes * (size_t)(raw.bands.planes + raw.masks.planes);
    if (raw.fill && raw.fill->has_outline)
        raw.bytes += sizeof(int32_t) * ge_outline_length(shape.rect) * (size_t)shape.bands;
    return raw;
}

/* Invalid samples stay invalid, so an empty tile is its own result. */
struct ge_image ge_tile_result(const struct ge_tile *tile)
{
    const struct ge_pass *pass = tile->io->pass;
    struct ge_image result = ge_tile_image(tile, tile->empty ? pass->first : pass->last);
    return ge_image_view(&result, tile->rect, 0, result.bands);
}

struct ge_image ge_tile_part(const struct ge_tile *tile, char *data)
{
    const struct ge_chain *chain = tile->io->plan->chain;
    const struct ge_step *step = &chain->step[tile->io->pass->last];
    const struct ge_reduction *reduction = &step->reduction[tile->io->pass->reduction];
    int signals = ge_step_signals(step, ge_tile_bands(tile, tile->io->pass->last));
    return ge_image_over(data, ge_step_cells(step, tile->io->pass->reduction, tile->rect),
                         signals * reduction->channels);
}

struct ge_image ge_tile_thumbnail(const struct ge_tile *tile, int which, int plane, char *data)
{
    const struct ge_chain *chain = tile->io->plan->chain;
    struct ge_image all =
        ge_image_over(data, ge_rect_cells(tile->rect, tile->io->plan->thumbnail_cell), 3);
    int band = tile->io->thumbnails->band[which][plane] - tile->band;
    bool here = band >= 0 && band < ge_tile_bands(tile, which == GE_BEFORE ? 0 : chain->count);
    return ge_image_view(&all, all.rect, plane, here && !ge_rect_empty(all.rect));
}

struct ge_pack ge_tile_pack(const struct ge_tile *tile)
{
    const struct ge_plan *plan = tile->io->plan;
    return ge_pass_pack(plan, tile->io->pass, tile->rect, tile->band,
                        ge_tile_bands(tile, plan->chain->count));
}
