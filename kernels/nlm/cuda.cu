/* Non-local means on CUDA: the residuals, and which kernel takes which part. */
#include "kernels/nlm/cuda.cuh"

namespace
{

constexpr int WIDE = 32, HIGH = 8; /* threads in a block */
constexpr int RUN = 8;             /* rows of residuals for each thread */

/* Scratch memory starts with the word for ge_heartbeat_stops(). */
constexpr size_t LAST_POLL_BYTES = 256;

/* Each scaled sample less the mean of its valid patch. */
__global__ void __launch_bounds__(WIDE *HIGH)
    subtract_means(ge_image in, ge_nlm_scales scales, int patch, ge_image out)
{
    constexpr int ROWS = HIGH * RUN, MARGIN = 2 * GE_NLM_MAX_PATCH;
    __shared__ float samples[ROWS + MARGIN][WIDE + MARGIN];
    __shared__ float2 across[ROWS + MARGIN][WIDE]; /* the sum and the count */
    const int left = out.rect.x + int(blockIdx.x) * WIDE, top = out.rect.y + int(blockIdx.y) * ROWS;
    const int band = int(blockIdx.z), column = int(threadIdx.x), side = 2 * patch + 1;
    const ge_nlm_scale scale = ge_nlm_scale_of(&scales, band);
#pragma unroll 3
    for (int y = int(threadIdx.y); y < ROWS + side - 1; y += HIGH) {
        const float first = ge_nlm_fetch(in, band, left - patch + column, top - patch + y);
        const float more =
            ge_nlm_fetch(in, band, left - patch + WIDE + min(column, side - 2), top - patch + y);
        samples[y][column] = ge_nlm_scaled(scale, first);
        if (column < side - 1)
            samples[y][WIDE + column] = ge_nlm_scaled(scale, more);
    }
    __syncwarp();
    for (int y = int(threadIdx.y); y < ROWS + side - 1; y += HIGH) {
        float2 sum = {0, 0};
        for (int i = 0; i < side; i++) {
            const float sample = samples[y][column + i];
            if (!isnan(sample))
                sum = {sum.x + sample, sum.y + 1};
        }
        across[y][column] = sum;
    }
    __syncthreads();
    for (int y = int(threadIdx.y); y < ROWS; y += HIGH) {
        float2 sum = {0, 0};
        for (int i = 0; i < side; i++)
            sum = {sum.x + across[y + i][column].x, sum.y + across[y + i][column].y};
        if (ge_rect_has(out.rect, left + column, top + y))
            *ge_image_at(&out, band, left + column, top + y) =
                samples[y + patch][column + patch] - sum.x * ge_reciprocal(sum.y);
    }
}

/* The output, less a strip along each side where the search would leave the scene. Those strips
 * would put whole tiles of the pairs kernel on its slower, masked path. Its sides are at multiples
 * of four. */
ge_rect interior(const ge_nlm_args &args)
{
    const ge_rect out = args.out.rect, safe = ge_rect_grow(args.in.rect, -args.search - args.patch);
    const int left = out.x < safe.x ? GE_NLM_STRIP : 0, top = out.y < safe.y ? GE_NLM_STRIP : 0;
    const int right = out.x + out.w > safe.x + safe.w ? GE_NLM_STRIP - (-out.w & 3) : 0;
    const int bottom = out.y + out.h > safe.y + safe.h ? GE_NLM_STRIP : 0;
    return {out.x + left, out.y + top, out.w - left - right, out.h - top - bottom};
}

int sweep(const ge_call *call, const ge_nlm_args &args)
{
    if (ge_nlm_blocks_suit(args))
        return ge_nlm_blocks(call, args);
    const ge_rect all = args.out.rect, inner = interior(args);
    const ge_nlm_tiling tiling = ge_nlm_pairs_tiling(args, inner, *call->lane->device);
    if (!tiling.warps)
        return ge_nlm_strips(call, args, {{all}});
    const int right = inner.x + inner.w, bottom = inner.y + inner.h;
    const ge_nlm_parts frame = {{{all.x, all.y, all.w, inner.y - all.y},
                                 {all.x, bottom, all.w, all.y + all.h - bottom},
                                 {all.x, inner.y, inner.x - all.x, inner.h},
                                 {right, inner.y, all.x + all.w - right, inner.h}}};
    const int status = ge_nlm_pairs(call, args, tiling);
    return status ? status : ge_nlm_strips(call, args, frame);
}

int find_gains(const ge_call *call, ge_nlm_args args)
{
    const ge_rect rect = ge_rect_clip(
        ge_rect_grow(args.out.rect, GE_ROUND_UP(args.search + args.patch, 4)), args.in.rect);
    const ge_image residuals = ge_image_over(call->scratch + LAST_POLL_BYTES, rect, args.out.bands);
    const dim3 grid(GE_DIV_UP(rect.w, WIDE), GE_DIV_UP(rect.h, HIGH * RUN), residuals.bands);
    const int status = ge_launch(call->lane, call->err, subtract_means, grid, dim3(WIDE, HIGH), 0,
                                 args.in, args.scales, args.patch, residuals);
    args.sweep = GE_NLM_NEAREST;
    args.in = residuals;
    return status ? status : sweep(call, args);
}

int run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    const auto *p = static_cast<const ge_nlm_params *>(call->step->params);
    const ge_nlm_scales scales = ge_nlm_scales_of(call);
    const ge_nlm_args args = {
        scales.adaptive ? GE_NLM_FILTER_BY_GAIN : GE_NLM_FILTER,
        p->patch_radius,
        ge_nlm_search(call->step, GE_MAX(call->step->width, call->step->height)),
        scales,
        *in,
        *out,
        call->lane->heartbeat,
        reinterpret_cast<unsigned *>(call->scratch)};
    const int status = scales.adaptive ? find_gains(call, args) : 0;
    return status ? status : sweep(call, args);
}

size_t scratch(const ge_step *step, ge_kind /*kind*/, ge_phase phase, int /*which*/, int width,
               int height, int bands)
{
    const auto *p = static_cast<const ge_nlm_params *>(step->params);
    const int margins = 2 * step->halo;
    if (phase == GE_RUN && p->h.word == GE_NLM_ADAPTIVE)
        return LAST_POLL_BYTES + ge_image_bytes(GE_MIN(width + margins, step->width),
                                                GE_MIN(height + margins, step->height), bands);
    return phase == GE_RUN ? LAST_POLL_BYTES : 0;
}

} // namespace

const ge_stage_ops ge_nlm_cuda = {scratch, ge_noise_gather_cuda, ge_noise_finish_cuda, run};
