/* High-boost on CUDA: lays out the blocks, and picks the transforms. */
#include <atomic>
#include <initializer_list>

#include "kernels/highboost/cuda.cuh"

ge_boost_mosaic ge_boost_mosaic_of(int radius, int width, int height, int bands)
{
    const int margin = GE_ROUND_UP(radius, 4), stride = ge_boost_size(radius) - 2 * margin;
    const int2 period = {GE_ROUND_UP(width, 4) + 2 * margin,
                         GE_ROUND_UP(height, GE_BOOST_MOST_ROWS) + 2 * margin};
    ge_boost_mosaic best = {};
    for (const int2 grid : {int2{1, bands}, int2{bands, 1}}) {
        const int64_t across = int64_t(period.x) * grid.x - 2 * margin;
        const int64_t down = int64_t(period.y) * grid.y - 2 * margin;
        const int2 blocks = {int(GE_DIV_UP(across, stride)), int(GE_DIV_UP(down, stride))};
        const bool addressable = GE_MAX(across, down) < INT32_MAX / 2;
        if (addressable && (!best.count() || blocks.x * blocks.y < best.count()))
            best = {margin, stride, period, grid, blocks};
    }
    return best;
}

namespace
{

size_t scratch(const ge_step *step, ge_kind /*kind*/, ge_phase /*phase*/, int /*which*/, int width,
               int height, int bands)
{
    const int radius = static_cast<const ge_boost_params *>(step->params)->radius;
    const int size = ge_boost_size(radius);
    const int blocks = ge_boost_mosaic_of(radius, width, height, bands).count();
    const size_t bytes = size > GE_BOOST_MOST_FUSED ? ge_boost_cufft_scratch(size)
                                                    : ge_boost_fused_scratch(size, blocks);
    return ge_scratch_size(sizeof(ge_boost_flags)) + GE_MAX(bytes, ge_boost_redo_bytes(radius));
}

int run(const ge_call *given, const ge_image *in, const ge_image *out)
{
    static std::atomic<unsigned> serial;
    ge_call call = *given;
    void *flags = ge_scratch_take(&call.scratch, sizeof(ge_boost_flags));
    call.scratch_size -= ge_scratch_size(sizeof(ge_boost_flags));
    const ge_boost_filter_view view = ge_boost_view(&call);
    const ge_boost_args args = {
        view,
        ge_boost_mosaic_of(view.radius, out->rect.w, out->rect.h, out->bands),
        *in,
        *out,
        static_cast<ge_boost_flags *>(flags),
        ++serial};
    const int status =
        view.size > GE_BOOST_MOST_FUSED ? ge_boost_cufft(&call, args) : ge_boost_fused(&call, args);
    return status ? status : ge_boost_redo(&call, args);
}

} // namespace

const ge_stage_ops ge_boost_cuda = {scratch, nullptr, nullptr, run};
