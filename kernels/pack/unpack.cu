/* Unpacking on CUDA. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/pack/unpack.h"
}

constexpr int ROWS = 4; /* a thread's, so that several loads are in flight */

template <typename T>
static __device__ ge_quad<T> load_quad(const ge_unpack &unpack, int plane, int x, int y)
{
    const T *samples = static_cast<const T *>(unpack.samples);
    return *reinterpret_cast<const ge_quad<T> *>(samples + ge_unpack_index(&unpack, plane, x, y));
}

static __device__ float transformed(float value, float nodata, ge_bounds bounds,
                                    ge_transform transform)
{
    if (value == nodata || !(value >= bounds.least && value <= bounds.most))
        return NAN;
    if (transform == GE_TRANSFORM_DB)
        return value > 0 ? 3.01029996F * __log2f(value) : NAN;
    return transform == GE_TRANSFORM_SQRT ? sqrtf(value) : value;
}

template <typename T>
static __device__ void store_quad(const ge_unpack &unpack, int band, int x, int y,
                                  ge_quad<T> samples, float nodata, ge_bounds bounds)
{
    ge_quad<float> out;
    for (int i = 0; i < 4; i++)
        out.at[i] = transformed(samples.at[i], nodata, bounds, unpack.transform);
    for (int plane = unpack.out.bands; plane < unpack.out.bands + unpack.masks; plane++) {
        ge_quad<T> mask = load_quad<T>(unpack, plane, x, y);
        for (int i = 0; i < 4; i++)
            if (!(mask.at[i] > 0 && isfinite((float)mask.at[i])))
                out.at[i] = NAN;
    }
    *ge_quad_at(unpack.out, band, x, y) = out;
}

template <typename T> static __global__ void unpack_samples(ge_unpack unpack)
{
    const ge_rect rect = unpack.out.rect;
    const int x = rect.x + 4 * ge_column(), band = blockIdx.z, bottom = rect.y + rect.h;
    if (x >= rect.x + rect.w)
        return;
    const float nodata = unpack.nodata ? unpack.nodata[band] : NAN;
    const ge_bounds bounds = ge_unpack_bounds(&unpack, band);
    for (int y = rect.y + ROWS * ge_first_row(); y < bottom; y += ROWS * ge_row_step()) {
        ge_quad<T> samples[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            samples[row] = load_quad<T>(unpack, band, x, min(y + row, bottom - 1));
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (y + row < bottom)
                store_quad(unpack, band, x, y + row, samples[row], nodata, bounds);
    }
}

static __global__ void cut_outlines(ge_unpack unpack)
{
    const ge_rect rect = unpack.out.rect;
    const int column = ge_column(), x = rect.x + column, band = blockIdx.z;
    if (column >= rect.w)
        return;
    const ge_outline outline = ge_unpack_outline(&unpack, band);
    const int first_y = outline.first_y[column], end_y = outline.end_y[column];
    for (int row = ge_first_row(); row < rect.h; row += ge_row_step()) {
        const int y = rect.y + row;
        if (y < first_y || y >= end_y || x < outline.first_x[row] || x >= outline.end_x[row])
            *ge_image_at(&unpack.out, band, x, y) = NAN;
    }
}

static __global__ void copy_masks(ge_unpack unpack)
{
    const ge_rect rect = unpack.masks_out.rect;
    const int x = rect.x + ge_column(), mask = blockIdx.z;
    if (x >= rect.x + rect.w)
        return;
    for (int y = rect.y + ge_first_row(); y < rect.y + rect.h; y += ge_row_step()) {
        size_t index = ge_unpack_index(&unpack, unpack.out.bands + mask, x, y);
        float value = ge_sample_at(unpack.samples, unpack.type, index);
        *ge_image_at(&unpack.masks_out, mask, x, y) = isfinite(value) ? value : 0;
    }
}

int ge_unpack_cuda(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err)
{
    static void (*const by_type[])(ge_unpack) = {unpack_samples<uint8_t>, unpack_samples<uint16_t>,
                                                 unpack_samples<int16_t>, unpack_samples<float>};
    const dim3 block(64, 4);
    const ge_image &out = unpack->out, &masks = unpack->masks_out;
    int status = 0;
    if (masks.bands && !ge_rect_empty(masks.rect))
        status =
            ge_launch(lane, err, copy_masks,
                      ge_grid(block, masks.rect.w, masks.rect.h, masks.bands), block, 0, *unpack);
    if (status || !out.bands || ge_rect_empty(out.rect))
        return status;
    dim3 grid = ge_grid(block, GE_DIV_UP(out.rect.w, 4), GE_DIV_UP(out.rect.h, ROWS), out.bands);
    status = ge_launch(lane, err, by_type[unpack->type], grid, block, 0, *unpack);
    if (status || !unpack->outlines)
        return status;
    grid = ge_grid(block, out.rect.w, GE_DIV_UP(out.rect.h, 4 * ROWS), out.bands);
    return ge_launch(lane, err, cut_outlines, grid, block, 0, *unpack);
}
