/* Unpacking on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/pack/opencl.h"
#include "kernels/pack/unpack.h"

#define ROWS GE_UNPACK_ROWS

GE_DECLARE_STRUCT_PARAM(ge_unpack)

#define LOAD_ROWS(vector)                                                                          \
    _Pragma("unroll") for (int row = 0; row < ROWS; row++) quads[row] = convert_float4(            \
        ((const global vector *)unpack->samples)[first + min(row, rows - 1) * (pitch / 4)])

/* The last of `rows` stands in for those after it. */
GE_INLINE void load_quads(const struct ge_unpack *unpack, int plane, int x, int y, int rows,
                          float4 quads[ROWS])
{
    const size_t first = ge_unpack_index(unpack, plane, x, y) / 4;
    const int pitch = unpack->out.pitch;
    if (unpack->type == GE_UINT8) {
        LOAD_ROWS(uchar4);
    } else if (unpack->type == GE_UINT16) {
        LOAD_ROWS(ushort4);
    } else if (unpack->type == GE_INT16) {
        LOAD_ROWS(short4);
    } else {
        LOAD_ROWS(float4);
    }
}

GE_INLINE float4 only_where(int4 valid, float4 quad)
{
    return select((float4)NAN, quad, valid);
}

GE_INLINE int4 four_of(const global int *values, int first, int last)
{
    return (int4)(values[first], values[min(first + 1, last)], values[min(first + 2, last)],
                  values[min(first + 3, last)]);
}

GE_INLINE void cut_outline(const struct ge_unpack *unpack, int band, int x, int y,
                           float4 quads[ROWS])
{
    const struct ge_rect rect = unpack->out.rect;
    const struct ge_outline outline = ge_unpack_outline(unpack, band);
    const int4 xs = x + (int4)(0, 1, 2, 3);
    const int4 first_y = four_of(outline.first_y, x - rect.x, rect.w - 1);
    const int4 end_y = four_of(outline.end_y, x - rect.x, rect.w - 1);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const int at = min(y + row - rect.y, rect.h - 1);
        quads[row] = only_where(y + row >= first_y && y + row < end_y &&
                                    xs >= outline.first_x[at] && xs < outline.end_x[at],
                                quads[row]);
    }
}

kernel GE_GROUP(64, 4) void unpack_samples(GE_STRUCT_PARAM(ge_unpack, unpack),
                                           GE_POINTER_PARAM(samples), GE_POINTER_PARAM(nodata),
                                           GE_POINTER_PARAM(bounds), GE_POINTER_PARAM(outlines),
                                           GE_POINTER_PARAM(out))
{
    struct ge_unpack unpack = GE_STRUCT(ge_unpack, unpack);
    unpack.samples = GE_POINTER(samples), unpack.nodata = GE_POINTER(nodata);
    unpack.bounds = GE_POINTER(bounds), unpack.outlines = GE_POINTER(outlines);
    unpack.out.data = GE_POINTER(out);
    const struct ge_rect rect = unpack.out.rect;
    const int x = rect.x + 4 * ge_column(), y = rect.y + ROWS * ge_row(), band = ge_layer();
    if (!ge_rect_has(rect, x, y))
        return;
    const int rows = min(ROWS, rect.y + rect.h - y);
    float4 quads[ROWS], masks[ROWS];
    load_quads(&unpack, band, x, y, rows, quads);
    const float nodata = unpack.nodata ? unpack.nodata[band] : NAN;
    const struct ge_bounds bounds = ge_unpack_bounds(&unpack, band);
    for (int plane = 0; plane < unpack.masks; plane++) {
        load_quads(&unpack, unpack.out.bands + plane, x, y, rows, masks);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            quads[row] = only_where(masks[row] > 0 && masks[row] <= FLT_MAX, quads[row]);
    }
    if (unpack.outlines)
        cut_outline(&unpack, band, x, y, quads);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        float4 quad = quads[row];
        quad = only_where(quad != nodata && quad >= bounds.least && quad <= bounds.most, quad);
        if (unpack.transform == GE_TRANSFORM_DB)
            quad = only_where(quad > 0, 3.01029996F * log2(quad));
        else if (unpack.transform == GE_TRANSFORM_SQRT)
            quad = sqrt(quad);
        if (row < rows)
            *ge_quad_at(&unpack.out, band, x, y + row) = quad;
    }
}

kernel GE_GROUP(64, 4) void copy_masks(GE_STRUCT_PARAM(ge_unpack, unpack),
                                       GE_POINTER_PARAM(samples), GE_IMAGE_PARAM(to))
{
    const struct ge_unpack unpack = GE_STRUCT(ge_unpack, unpack);
    const struct ge_image to = GE_IMAGE(to);
    const int x = to.rect.x + ge_column(), y = to.rect.y + ge_row();
    if (!ge_rect_has(to.rect, x, y))
        return;
    const float value = ge_sample_at(GE_POINTER(samples), unpack.type,
                                     ge_unpack_index(&unpack, unpack.out.bands + ge_layer(), x, y));
    *ge_image_at(&to, ge_layer(), x, y) = isfinite(value) ? value : 0;
}
