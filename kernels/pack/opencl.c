#include "kernels/pack/opencl.h"

#include "kernels/opencl/opencl.h"
#include "kernels/pack/layout.h"
#include "kernels/pack/resample.h"
#include "kernels/pack/unpack.h"

extern const char ge_pack_unpack_cl[], ge_pack_resample_cl[], ge_pack_pack_cl[];
static const struct ge_cl_program unpacking = {.source = ge_pack_unpack_cl};
static const struct ge_cl_program packing = {.source = ge_pack_pack_cl};

int ge_pack_build_opencl(const struct ge_device *device, struct ge_error *err)
{
    int status = ge_cl_build(device, &unpacking, err);
    return status ? status : ge_cl_build(device, &packing, err);
}

int ge_unpack_opencl(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err)
{
    const struct ge_image *out = &unpack->out, *masks = &unpack->masks_out;
    if (GE_CL_LAUNCH(lane, err, &unpacking, "copy_masks",
                     ge_cl_items(masks->rect.w, masks->rect.h, masks->bands), GE_CL_VALUE(*unpack),
                     GE_CL_POINTER(unpack->samples), GE_CL_IMAGE(masks)))
        return (int)err->status;
    const struct ge_cl_grid grid =
        ge_cl_items(GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, GE_UNPACK_ROWS), out->bands);
    return GE_CL_LAUNCH(lane, err, &unpacking, "unpack_samples", grid, GE_CL_VALUE(*unpack),
                        GE_CL_POINTER(unpack->samples), GE_CL_POINTER(unpack->nodata),
                        GE_CL_POINTER(unpack->bounds), GE_CL_POINTER(unpack->outlines),
                        GE_CL_POINTER(out->data));
}

static struct ge_cl_program resampling_by(enum ge_resampling method)
{
    return ge_cl_program_with(ge_pack_resample_cl, "-DMETHOD=%d -DTAPS=%d", method,
                              ge_tap_count(method));
}

int ge_resample_build_opencl(const struct ge_device *device, enum ge_resampling method,
                             struct ge_error *err)
{
    const struct ge_cl_program program = resampling_by(method);
    return ge_cl_build(device, &program, err);
}

int ge_resample_opencl(struct ge_lane *lane, const struct ge_resample *resample,
                       struct ge_error *err)
{
    const struct ge_image *out = &resample->out;
    const struct ge_cl_program program = resampling_by(resample->placement.method);
    const struct ge_cl_grid grid = ge_cl_items(
        GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, GE_RESAMPLE_ROWS), out->bands);
    int status = GE_CL_LAUNCH(lane, err, &program, "resample_bands", grid, GE_CL_VALUE(*resample),
                              GE_CL_POINTER(resample->in.data), GE_CL_POINTER(resample->unmasked),
                              GE_CL_POINTER(out->data));
    if (status || !resample->masks)
        return status;
    return GE_CL_LAUNCH(lane, err, &program, "hide_masked",
                        ge_cl_items(out->rect.w, out->rect.h, 1),
                        GE_CL_POINTER(resample->mask_samples), GE_CL_INT(resample->type),
                        GE_CL_INT(resample->masks), GE_CL_IMAGE(out));
}

/* Scratch memory is laid out as pack->out, and then holds the means of odd and of even levels. */
static size_t means_bytes(const struct ge_pack_layout *layout, int level)
{
    struct ge_rect rect = layout->level[level].rect;
    return level < layout->levels ? ge_image_bytes(rect.w, rect.h, 2 * layout->planes) : 0;
}

size_t ge_pack_scratch_opencl(const struct ge_pack *pack)
{
    const struct ge_pack_layout layout = ge_pack_layout_of(pack);
    return ge_pack_out_bytes(pack) + means_bytes(&layout, 1) + means_bytes(&layout, 2);
}

/* The means and weights of a level after the first, as in a carry. */
static struct ge_image means_of(const struct ge_pack *pack, const struct ge_pack_layout *layout,
                                int level)
{
    if (level == layout->levels)
        return pack->carry;
    size_t at = ge_pack_out_bytes(pack) + (level % 2 ? 0 : means_bytes(layout, 1));
    return ge_image_over((char *)pack->scratch + at, layout->level[level].rect, 2 * layout->planes);
}

/* `count` planes from `first`, each `step` after the one before. Of no bands, none. */
static struct ge_image some_planes(struct ge_image image, struct ge_rect rect, int first, int count,
                                   int step)
{
    if (!image.bands)
        return (struct ge_image){0};
    image = ge_image_view(&image, rect, first, count);
    image.plane *= step;
    return image;
}

/* `plane` is the first of its kind. */
static int pack_planes(struct ge_lane *lane, const struct ge_pack *pack,
                       const struct ge_pack_layout *layout, int level, int plane,
                       struct ge_error *err)
{
    const struct ge_block_format *format = &pack->format;
    const struct ge_pack_level *at = &layout->level[level];
    const enum ge_plane_kind kind = ge_kind_of_plane(layout, plane);
    const bool bands = kind == GE_PLANE_BAND, is_finest = pack->level + level == 0;
    const int count = bands ? layout->bands : 1, own = bands ? 0 : plane - layout->bands;
    const int64_t slot = (int64_t)(kind == GE_PLANE_MASK ? layout->mask_slot : layout->slot);
    const struct ge_pack_planes all = {
        .quantiser = ge_quantiser_for(format, kind),
        .type = format->type,
        .is_mask = kind == GE_PLANE_MASK,
        .predictor = format->predictor,
        .nearest = pack->nearest,
        .gain = is_finest && kind == GE_PLANE_ALPHA ? pack->alpha_gain : 1,
        .side = format->block,
        .columns = at->columns,
        .stride = layout->stride,
        .first = plane,
        .slot = slot,
        .layer = layout->stride > 1 ? 0 : slot * at->columns * at->rows,
    };
    struct ge_image values, weights = {0};
    if (level) {
        values = some_planes(means_of(pack, layout, level), at->rect, 2 * plane, count, 2);
        weights = some_planes(means_of(pack, layout, level), at->rect, 2 * plane + 1, count, 2);
    } else {
        values = some_planes(bands ? pack->samples : pack->masks, at->rect, own, count, 1);
        if (!is_finest)
            weights = some_planes(bands ? pack->sample_weights : pack->mask_weights, at->rect, own,
                                  count, 1);
    }
    const struct ge_image means =
        some_planes(means_of(pack, layout, level + 1), at[1].rect, 2 * plane, 2 * count, 1);
    char *blocks = (char *)pack->scratch + layout->first_slot +
                   ge_slot_offset(layout, ge_block_index(layout, level, plane, 0, 0));
    const bool counted = bands && is_finest;
    return GE_CL_LAUNCH(
        lane, err, &packing, "pack_planes",
        ge_cl_items(at->columns * format->block / 8 * count, at->rows * format->block / 2, 1),
        GE_CL_VALUE(all), GE_CL_IMAGE(&values), GE_CL_IMAGE(&weights),
        GE_CL_POINTER(counted ? pack->scaling : NULL), GE_CL_POINTER(counted ? pack->ends : NULL),
        GE_CL_POINTER(blocks), GE_CL_IMAGE(&means), GE_CL_POINTER(counted ? pack->scratch : NULL));
}

int ge_pack_opencl(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err)
{
    const struct ge_pack_layout layout = ge_pack_layout_of(pack);
    int status = ge_cl_clear(lane, pack->scratch, sizeof(struct ge_pack_head), err);
    for (int level = 0; level < layout.levels; level++)
        for (int plane = 0; plane < layout.planes && !status;
             plane = GE_MAX(plane + 1, layout.bands))
            status = pack_planes(lane, pack, &layout, level, plane, err);
    return status ? status
                  : lane->device->backend->copy(lane, pack->out, pack->scratch,
                                                ge_pack_out_bytes(pack), err);
}
