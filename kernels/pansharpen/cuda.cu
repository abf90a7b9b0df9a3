/* Pansharpen on CUDA. */
#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/pack/resample.h"
#include "kernels/pansharpen/gpu.h"
#include "kernels/pansharpen/optics.h"
}

namespace
{

constexpr int SCORERS = 128;                  /* threads in a block */
constexpr int INJECTORS = 64, MOST_BANDS = 4; /* a block's quads, and its bands */

__global__ void fill_footprints(ge_reduce_args args, ge_placement grid)
{
    ge_fill_footprints(&args, &grid, int(blockIdx.y), ge_column());
}

/* A block makes `group` cells of one row: it sums quads down, and then cells across. */
__global__ void __launch_bounds__(GE_REDUCERS) reduce_cells(ge_reduce_args args, int group)
{
    __shared__ float sums[GE_STRIP_PLACES], covers[GE_STRIP_PLACES];
    const ge_footprints &across = args.across, &down = args.down;
    const ge_rect cells = args.out.rect;
    const int j = blockIdx.x, from = blockIdx.y * group, band = blockIdx.z;
    const int left = across.first[from] & ~3, x = left + 4 * threadIdx.x;
    const int top = down.first[j], rows = x < args.in.rect.x + args.in.rect.w ? down.count[j] : 0;
    const float origin = args.bands[band].lo;
    float sum[4] = {}, cover[4] = {};
    for (int k = 0; k < rows; k += 4) {
        ge_quad<float> quads[4];
        float weights[4];
#pragma unroll
        for (int row = 0; row < 4;
             row++) { /* all loads first, so that they are in flight at once */
            quads[row] = {{NAN, NAN, NAN, NAN}}, weights[row] = 0;
            if (k + row < rows) {
                quads[row] = *ge_quad_at(args.in, band, x, top + k + row);
                weights[row] = down.weight[(k + row) * down.cells + j];
            }
        }
#pragma unroll
        for (int row = 0; row < 4; row++)
#pragma unroll
            for (int i = 0; i < 4; i++)
                if (!isnan(quads[row].at[i]))
                    sum[i] += (quads[row].at[i] - origin) * weights[row], cover[i] += weights[row];
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        sums[ge_strip_place(4 * threadIdx.x + i)] = sum[i];
        covers[ge_strip_place(4 * threadIdx.x + i)] = cover[i];
    }
    __syncthreads();
    for (int i = from + threadIdx.x; i < min(from + group, cells.w); i += GE_REDUCERS) {
        const int first = across.first[i] - left, count = across.count[i];
        float total = 0, covered = 0;
#pragma unroll 4
        for (int k = 0; k < count; k++) {
            const float weight = across.weight[k * across.cells + i];
            total += weight * sums[ge_strip_place(first + k)];
            covered += weight * covers[ge_strip_place(first + k)];
        }
        *ge_image_at(&args.out, band, cells.x + i, cells.y + j) =
            ge_cell_mean(total, covered, origin);
    }
}

__global__ void find_contrast(ge_gain_args args)
{
    const ge_rect rect = args.contrast.rect;
    const int x = rect.x + ge_column(), band = blockIdx.z;
    const float scale = (band + 1 < args.means.bands ? args.bands + band : args.pan)->scale;
    for (int y = rect.y + ge_first_row(); x < rect.x + rect.w && y < rect.y + rect.h;
         y += ge_row_step())
        ge_store_contrast(&args, band, x, y, scale);
}

__global__ void find_gains(ge_gain_args args)
{
    const ge_rect rect = args.gains.rect;
    const int x = rect.x + ge_column(), band = blockIdx.z, pan = args.means.bands - 1;
    for (int y = rect.y + ge_first_row(); x < rect.x + rect.w && y < rect.y + rect.h;
         y += ge_row_step()) {
        const ge_cell_gain cell = ge_cell_gain_of(
            ge_image_at(&args.contrast, band, x, y), ge_image_at(&args.contrast, pan, x, y),
            args.contrast.pitch, *ge_image_at(&args.means, band, x, y),
            *ge_image_at(&args.means, pan, x, y), args.bands[band], args.pan->scale,
            ge_gain_rule_of(&args));
        *ge_image_at(&args.gains, 2 * band, x, y) = cell.gain;
        *ge_image_at(&args.gains, 2 * band + 1, x, y) = cell.correction;
    }
}

/* A thread takes four columns of one band down a few rows. It keeps the two rows of cells around
 * them in registers, already enlarged along the row. A block's bands share the pan in the cache. */
template <bool REGRIDDED>
__global__ void __launch_bounds__(INJECTORS *MOST_BANDS) inject_detail(ge_inject_args args)
{
    const ge_rect rect = args.out.rect;
    const int x = rect.x + 4 * (blockIdx.y * INJECTORS + threadIdx.x);
    const int band = blockIdx.z * blockDim.y + threadIdx.y;
    if (x >= rect.x + rect.w || band >= args.out.bands)
        return;
    const int top = rect.y + blockIdx.x * GE_INJECT_ROWS;
    const int bottom = min(top + GE_INJECT_ROWS, rect.y + rect.h);
    const bool positive = args.bands[band].positive;
    ge_between_cells across[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        across[i] = ge_between_cells_at(&args.grid.x, min(x + i, rect.x + rect.w - 1));

    float above[2][4] = {}, below[2][4] = {}; /* gains, and corrections */
#pragma unroll 1
    for (int y = top, next = ge_between_cells_at(&args.grid.y, top).before; y < bottom; y++) {
        const ge_quad<float> in = *ge_quad_at(args.in, band, x, y);
        const ge_quad<float> base = REGRIDDED ? *ge_quad_at(args.base, band, x, y) : in;
        const ge_quad<float> pan = *ge_quad_at(args.pan, 0, x, y);
        const ge_quad<float> smooth = *ge_quad_at(args.smooth_pan, 0, x, y);
        if (y + 2 < bottom)
            ge_prefetch(ge_quad_at(args.in, band, x, y + 2));
        const ge_between_cells down = ge_between_cells_at(&args.grid.y, y);
#pragma unroll 1
        for (; next < down.before + 2; next++) {
#pragma unroll
            for (int plane = 0; plane < 2; plane++) {
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const float *cell =
                        ge_image_at(&args.gains, 2 * band + plane, across[i].before, next);
                    above[plane][i] = below[plane][i];
                    below[plane][i] = cell[0] + (cell[1] - cell[0]) * across[i].share;
                }
            }
        }
        ge_quad<float> out;
#pragma unroll
        for (int i = 0; i < 4; i++)
            out.at[i] =
                ge_sharpened(in.at[i], base.at[i], pan.at[i], smooth.at[i],
                             above[0][i] + (below[0][i] - above[0][i]) * down.share,
                             above[1][i] + (below[1][i] - above[1][i]) * down.share, positive);
        *ge_quad_at(args.out, band, x, y) = out;
    }
}

__global__ void __launch_bounds__(SCORERS)
    score_trials(ge_optics_survey survey, const ge_pansharpen_band *ranges, ge_image in,
                 ge_image part)
{
    __shared__ ge_optics_patch patch;
    const ge_rect cells = part.rect;
    ge_optics_gather(&patch, &survey, ranges, &in, &part, cells.x + int(blockIdx.x) % cells.w,
                     cells.y + int(blockIdx.x) / cells.w, int(blockIdx.y), 1);
}

__global__ void __launch_bounds__(SCORERS)
    fit_optics(ge_image summary, ge_optics given, ge_optics *optics)
{
    ge_optics_fit(&summary, given, optics);
}

int footprints(const ge_call *call, const ge_reduce_args *args)
{
    const int cells = GE_MAX(args->out.rect.w, args->out.rect.h);
    return ge_launch(call->lane, call->err, fill_footprints, dim3(GE_DIV_UP(cells, 64), 2), 64, 0,
                     *args, *args->grid);
}

int reduce(const ge_call *call, const ge_reduce_args *args)
{
    const ge_image &out = args->out;
    const int group = ge_strip_cells(args);
    const dim3 grid(out.rect.h, GE_DIV_UP(out.rect.w, group), out.bands);
    return ge_launch(call->lane, call->err, reduce_cells, grid, GE_REDUCERS, 0, *args, group);
}

int gains(const ge_call *call, const ge_gain_args *args)
{
    const dim3 block(32, 8);
    const ge_image &contrast = args->contrast;
    const dim3 grid = ge_grid(block, contrast.rect.w, contrast.rect.h, contrast.bands);
    const int status = ge_launch(call->lane, call->err, find_contrast, grid, block, 0, *args);
    return status ? status
                  : ge_launch(call->lane, call->err, find_gains, dim3(grid.x, grid.y, grid.z - 1),
                              block, 0, *args);
}

int inject(const ge_call *call, const ge_inject_args *args)
{
    const ge_image &out = args->out;
    const bool regridded = static_cast<const ge_pansharpen_state *>(call->step->state)->regrids;
    const int layers = GE_DIV_UP(out.bands, MOST_BANDS);
    const dim3 grid(GE_DIV_UP(out.rect.h, GE_INJECT_ROWS), GE_DIV_UP(out.rect.w, 4 * INJECTORS),
                    layers);
    return ge_launch(call->lane, call->err, regridded ? inject_detail<true> : inject_detail<false>,
                     grid, dim3(INJECTORS, GE_DIV_UP(out.bands, layers)), 0, *args);
}

int gather(const ge_call *call, int /*which*/, const ge_image *in, ge_rect /*tile*/,
           const ge_image *part)
{
    if (ge_rect_empty(part->rect))
        return 0;
    return ge_launch(call->lane, call->err, score_trials,
                     dim3(part->rect.w * part->rect.h, GE_OPTICS_TRIALS), SCORERS, 0,
                     *ge_optics_survey_of(call), ge_pansharpen_bands(call), *in, *part);
}

int finish(const ge_call *call, int /*which*/, const ge_image *summary, float *table)
{
    return ge_launch(call->lane, call->err, fit_optics, 1, SCORERS, 0, *summary,
                     ge_optics_survey_of(call)->given, reinterpret_cast<ge_optics *>(table));
}

int run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    static const ge_pansharpen_passes passes = {footprints, reduce, gains, inject};
    return ge_pansharpen_run(call, in, out, &passes);
}

} // namespace

const ge_stage_ops ge_pansharpen_cuda = {ge_pansharpen_scratch, gather, finish, run};
