/* Resampling on CUDA. A thread takes four columns down a few rows, and keeps in registers the last
 * rows of samples, already enlarged along the row. So nearly all its traffic is the result. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/pack/resample.h"
}

constexpr int THREADS = 128, ROWS = 16; /* of a block */

/* For the rows that met an invalid tap. It is apart from the first sweep to spare it registers. */
static __device__ void mend_rows(const ge_resample &resample, int band, int x, int top,
                                 unsigned rows)
{
    const ge_placement &placement = resample.placement;
    const ge_image unmasked = ge_resample_unmasked(&resample);
    const int end = min(x + 4, resample.out.rect.x + resample.out.rect.w);
    for (int y = top; rows; y++, rows >>= 1) {
        const int row = ge_axis_nearest(&placement.y, y);
        if (!(rows & 1) || !ge_axis_has(&placement.y, row))
            continue;
#pragma unroll 1
        for (int at = x; at < end; at++) {
            const int column = ge_axis_nearest(&placement.x, at);
            float *pixel = ge_image_at(&resample.out, band, at, y);
            if (!ge_axis_has(&placement.x, column))
                continue;
            const float nearest = *ge_image_at(&unmasked, band, column, row);
            if (isnan(nearest) || !isnan(*pixel))
                continue;
            const float mean = isnan(*ge_image_at(&resample.in, band, column, row))
                                   ? nearest
                                   : ge_resample_rim(&resample.in, band, &placement, at, y);
            *pixel = fminf(fmaxf(mean, resample.limits.least), resample.limits.most);
        }
    }
}

template <ge_resampling METHOD, int TAPS>
static __global__ void __launch_bounds__(THREADS) resample_bands(ge_resample resample)
{
    __shared__ ge_taps down[ROWS];
    const ge_rect rect = resample.out.rect;
    const ge_placement &placement = resample.placement;
    const int x = rect.x + 4 * (blockIdx.y * THREADS + threadIdx.x), band = blockIdx.z;
    const int top = rect.y + blockIdx.x * ROWS, rows = min(ROWS, rect.y + rect.h - top);
    if (threadIdx.x < ROWS)
        down[threadIdx.x] = ge_taps_at(&placement.y, top + min((int)threadIdx.x, rows - 1), METHOD);
    __syncthreads();
    if (x >= rect.x + rect.w)
        return;

    int column[4][TAPS];
    ge_taps across[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        across[i] = ge_taps_at(&placement.x, min(x + i, rect.x + rect.w - 1), METHOD);
#pragma unroll
        for (int k = 0; k < TAPS; k++)
            column[i][k] = ge_axis_clamp(&placement.x, across[i].first + k) - resample.in.rect.x;
    }

    float enlarged[4][4] = {};
    unsigned broken = 0;
    for (int row = 0, next = down[0].first; row < rows; row++) {
        const ge_taps taps = down[row];
        for (; next < taps.first + TAPS; next++) {
            const float *samples = ge_image_at(&resample.in, band, resample.in.rect.x,
                                               ge_axis_clamp(&placement.y, next));
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float tap[4] = {};
#pragma unroll
                for (int k = 0; k < TAPS; k++) {
                    tap[k] = samples[column[i][k]];
                    enlarged[i][k] = enlarged[i][min(k + 1, TAPS - 1)];
                }
                enlarged[i][TAPS - 1] = GE_TAP_SUM(TAPS, tap, across[i].weight);
            }
        }
        ge_quad<float> out;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float sum = GE_TAP_SUM(TAPS, enlarged[i], taps.weight);
            const bool finite = fabsf(sum) <= FLT_MAX;
            out.at[i] =
                finite ? fminf(fmaxf(sum, resample.limits.least), resample.limits.most) : NAN;
            broken |= (unsigned)!finite << row;
        }
        *ge_quad_at(resample.out, band, x, top + row) = out;
    }
    if (TAPS > 1)
        mend_rows(resample, band, x, top, broken);
}

static __global__ void hide_resampled(ge_resample resample)
{
    const ge_image &out = resample.out;
    const int x = out.rect.x + ge_column();
    if (x >= out.rect.x + out.rect.w)
        return;
    for (int y = out.rect.y + ge_first_row(); y < out.rect.y + out.rect.h; y += ge_row_step()) {
        const size_t index = (size_t)(ge_image_at(&out, 0, x, y) - out.data);
        bool shown = true;
        for (int plane = 0; plane < resample.masks; plane++) {
            float value =
                ge_sample_at(resample.mask_samples, resample.type, index + plane * out.plane);
            shown &= value > 0 && value <= FLT_MAX;
        }
        for (int band = 0; !shown && band < out.bands; band++)
            *ge_image_at(&out, band, x, y) = NAN;
    }
}

int ge_resample_cuda(struct ge_lane *lane, const struct ge_resample *resample, struct ge_error *err)
{
    static void (*const by_method[])(ge_resample) = {
        resample_bands<GE_CUBIC, 4>, resample_bands<GE_BILINEAR, 2>, resample_bands<GE_NEAREST, 1>};
    const ge_image &out = resample->out;
    /* Rows go along the grid's x, which has no limit to speak of. */
    const dim3 grid(GE_DIV_UP(out.rect.h, ROWS), GE_DIV_UP(out.rect.w, 4 * THREADS), out.bands);
    int status = ge_launch(lane, err, by_method[resample->placement.method], grid, dim3(THREADS), 0,
                           *resample);
    if (status || !resample->masks)
        return status;
    const dim3 block(64, 4);
    return ge_launch(lane, err, hide_resampled,
                     ge_grid(block, out.rect.w, GE_DIV_UP(out.rect.h, 4), 1), block, 0, *resample);
}
