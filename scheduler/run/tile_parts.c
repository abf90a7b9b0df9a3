/* A tile of a scene on several grids. Its bands on the scene's grid keep their usual places among
 * the raw samples. Those of the others stay empty, and their samples follow all the rest. */
#include "kernels/pack/unpack.h"
#include "scheduler/fill/fill.h"
#include "scheduler/run/tile.h"
#include "scheduler/store/placed.h"

bool ge_tile_next_part(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                       struct ge_raw_part *part)
{
    const struct ge_chain *chain = tile->io->plan->chain;
    const struct ge_scene *scene = chain->scene;
    bool first = !part->samples.planes;
    int band = first ? raw->bands.plane : part->samples.plane + part->samples.planes;
    int end = raw->bands.plane + raw->bands.planes;
    if (band == end)
        return false;
    struct ge_part whole = ge_scene_part_of(scene, band);
    struct ge_patch pixels = raw->bands;
    pixels.data = ge_patch_at(&pixels, scene->type, band, pixels.rect.x, pixels.rect.y);
    pixels.plane = band;
    pixels.planes = GE_MIN(end, whole.plane + whole.planes) - band;
    size_t at = first ? ge_scratch_size(raw->bytes) : part->end;
    *part = (struct ge_raw_part){pixels, scene->placement[band], .end = at};
    if (!part->placement.resampled)
        return true;

    /* Samples around a window have not been searched for fill, so they might be some. */
    if (chain->seeks_fill)
        part->placement = ge_placement_narrowed(&part->placement, chain->whole, 0);
    part->samples = ge_unplaced_patch(&part->placement, &pixels);
    part->samples.data = (char *)raw->bands.data + at;
    part->masked = scene->mask && ge_placement_reach(&part->placement);
    size_t planes = (size_t)pixels.planes;
    part->end +=
        ge_scratch_size(part->samples.stride * (planes + part->masked) * ge_type_size(scene->type));
    if (raw->fill && raw->fill->has_outline) {
        part->outlines_at = part->end;
        part->end +=
            ge_scratch_size(sizeof(int32_t) * ge_outline_length(part->samples.rect) * planes);
    }
    return true;
}

int ge_tile_load_parts(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                       struct ge_error *err)
{
    for (struct ge_raw_part part = {0}; ge_tile_next_part(tile, raw, &part);) {
        const struct ge_patch *samples = &part.samples;
        struct ge_store *from =
            part.placement.resampled ? tile->io->from->unplaced : tile->io->from;
        if (from->read(from, samples, err) ||
            (part.masked && ge_read_mask_at_centres(tile->io->from, &part.placement, samples, err)))
            return (int)err->status;
        int32_t *outline = (int32_t *)((char *)raw->bands.data + part.outlines_at);
        for (int i = 0; part.outlines_at && i < samples->planes; i++)
            ge_fill_unplaced_outline(raw->fill, samples->plane + i, &part.placement, samples->rect,
                                     outline + (size_t)i * ge_outline_length(samples->rect));
    }
    return 0;
}

/* Where something of the raw tile lies on the device. */
static char *on_device(const struct ge_raw_tile *raw, const struct ge_unpack *all, const void *host)
{
    return (char *)all->samples + ((const char *)host - (const char *)raw->bands.data);
}

static int upload_parts(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                        const struct ge_unpack *all, struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    struct ge_raw_part part = {0};
    while (ge_tile_next_part(tile, raw, &part)) {
        const struct ge_patch *samples = &part.samples;
        size_t bytes = samples->stride * (size_t)samples->planes * ge_type_size(all->type);
        if (!part.placement.resampled &&
            backend->copy(lane, on_device(raw, all, samples->data), samples->data, bytes, err))
            return (int)err->status;
    }
    char *rest = raw->masks.data, *end = (char *)raw->bands.data + part.end;
    return backend->copy(lane, on_device(raw, all, rest), rest, (size_t)(end - rest), err);
}

static int unpack_part(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                       const struct ge_unpack *all, const struct ge_raw_part *part,
                       struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    int before = part->samples.plane - raw->bands.plane, bands = part->samples.planes;
    struct ge_unpack unpack = *all;
    unpack.samples = on_device(raw, all, part->samples.data);
    unpack.nodata += before;
    unpack.bounds = all->bounds ? all->bounds + before : NULL;
    unpack.out = ge_image_view(&all->out, all->out.rect, before, bands);
    unpack.masks_out.bands = 0;
    if (!part->placement.resampled) {
        unpack.skipped = all->out.bands - before - bands;
        if (all->outlines)
            unpack.outlines += (size_t)before * ge_outline_length(all->out.rect);
        return backend->unpack(lane, &unpack, err);
    }
    struct ge_resample resample = {
        .in =
            ge_image_over(tile->device + tile->io->pass->layout.scratch, part->samples.rect, bands),
        .out = unpack.out,
        .placement = part->placement,
        .limits = ge_resampling_limits(tile->io->plan->chain->scene, all->transform),
        .mask_samples = on_device(raw, all, raw->masks.data),
        .type = all->type,
        .masks = all->masks,
    };
    unpack.outlines = part->outlines_at
                          ? (const int32_t *)((const char *)all->samples + part->outlines_at)
                          : NULL;
    unpack.out = resample.in;
    unpack.masks = part->masked;
    int status = backend->unpack(lane, &unpack, err);
    if (!status && part->masked) {
        unpack.out.data = resample.unmasked = resample.in.data + bands * resample.in.plane;
        unpack.masks = 0;
        status = backend->unpack(lane, &unpack, err);
    }
    return status ? status : backend->resample(lane, &resample, err);
}

int ge_tile_queue_parts(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                        const struct ge_unpack *all, struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    int status = backend->is_host ? 0 : upload_parts(tile, raw, all, lane, err);
    for (struct ge_raw_part part = {0}; !status && ge_tile_next_part(tile, raw, &part);)
        status = unpack_part(tile, raw, all, &part, lane, err);
    struct ge_unpack masks = *all;
    masks.skipped = all->out.bands;
    masks.out.bands = 0;
    return status || !all->masks_out.bands ? status : backend->unpack(lane, &masks, err);
}
