/* From bands to components and back on CUDA. A thread has a pixel's components in registers. */
#include "kernels/denoise/cuda.cuh"

extern "C" {
#include "kernels/workgroup.h"
}

namespace
{

constexpr int WIDE = 64, HIGH = 4; /* threads in a block */
constexpr int FEW = 4;             /* components, for which a lighter kernel is made */

/* Blocks of that kernel on a multiprocessor, to keep memory busy. Turing has threads for four. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int RESIDENT = 4;
#else
constexpr int RESIDENT = 6;
#endif

__global__ void find_scales(ge_denoise_mix mix)
{
    const int band = ge_column();
    if (band < mix.in.bands)
        mix.scales[band] = ge_denoise_scale_of(&mix.levels, mix.first + band);
}

/* Calls visit(band, scale, sample, whitened) for a pixel's bands, with 0 for a whitened sample that
 * is missing. Returns how many are not. */
template <typename Visit>
__device__ __forceinline__ int each_band(const ge_denoise_mix &mix, int x, int y, Visit visit)
{
    constexpr int AT_ONCE = 4; /* loads in flight */
    const float *samples = ge_image_at(&mix.in, 0, x, y);
    int count = 0;
    for (int first = 0; first < mix.in.bands; first += AT_ONCE) {
        float given[AT_ONCE];
        GE_UNROLLED(i, AT_ONCE)
            given[i] = first + i < mix.in.bands ? __ldg(samples + (first + i) * mix.in.plane) : 0;
        GE_UNROLLED(i, AT_ONCE) {
            if (first + i >= mix.in.bands)
                break;
            const float4 four = __ldg(reinterpret_cast<const float4 *>(mix.scales) + first + i);
            const ge_denoise_scale scale = {four.x, four.y, four.z, four.w};
            float sample = scale.per_sigma > 0 ? given[i] : NAN;
            if (isnan(sample) && scale.per_sigma > 0)
                sample = ge_noise_patch(&mix.in, first + i, x, y);
            count += !isnan(sample);
            visit(first + i, scale, given[i], isnan(sample) ? 0 : ge_denoise_whiten(scale, sample));
        }
    }
    return count;
}

/* Calls visit(component, weight) for a band's weights. */
template <int MOST, typename Visit>
__device__ __forceinline__ void each_weight(const ge_denoise_mix &mix, int band, Visit visit)
{
    const auto *weights = reinterpret_cast<const float4 *>(mix.weights + band * mix.stride);
    GE_UNROLLED(quad, MOST / 4) {
        if (4 * quad >= mix.stride)
            break;
        const float4 four = __ldg(weights + quad);
        visit(4 * quad, four.x);
        visit(4 * quad + 1, four.y);
        visit(4 * quad + 2, four.z);
        visit(4 * quad + 3, four.w);
    }
}

template <int MOST>
__global__ void __launch_bounds__(WIDE *HIGH, MOST > FEW ? 3 : RESIDENT)
    project(ge_denoise_mix mix, ge_image components)
{
    const ge_rect rect = components.rect;
    const int x = rect.x + ge_column();
    for (int y = rect.y + ge_first_row(); ge_rect_has(rect, x, y); y += ge_row_step()) {
        float sums[MOST] = {};
        const int count = each_band(mix, x, y, [&](int band, ge_denoise_scale, float, float white) {
            each_weight<MOST>(mix, band, [&](int k, float weight) { sums[k] += weight * white; });
        });
        GE_UNROLLED(k, MOST)
            if (k < components.bands)
                *ge_image_at(&components, k, x, y) = count ? sums[k] : NAN;
    }
}

template <int MOST>
__global__ void __launch_bounds__(WIDE *HIGH, MOST > FEW ? 3 : RESIDENT)
    restore(ge_denoise_mix mix, ge_image components, ge_image noise, ge_image out)
{
    const int x = out.rect.x + ge_column();
    for (int y = out.rect.y + ge_first_row(); ge_rect_has(out.rect, x, y); y += ge_row_step()) {
        float parts[MOST] = {}, share = 0;
        const auto combine = [&](int band) {
            float sum = 0;
            each_weight<MOST>(mix, band, [&](int k, float weight) { sum += weight * parts[k]; });
            return sum;
        };
        if (MOST > FEW && mix.in.bands > MOST) {
            GE_UNROLLED(k, MOST)
                parts[k] = *ge_image_at(&components, k, x, y);
            float energy = 0;
            const int count =
                each_band(mix, x, y, [&](int band, ge_denoise_scale scale, float, float white) {
                    const float rest = white - combine(band);
                    energy += scale.per_sigma > 0 ? rest * rest : 0;
                });
            share = ge_denoise_share(energy, count - MOST);
        }
        float found[MOST], energy = 0;
        GE_UNROLLED(k, MOST) {
            found[k] = k < noise.bands ? *ge_image_at(&noise, k, x, y) : 0;
            energy += found[k] * found[k];
        }
        /* With n found, the noise of y is U n + share * (y - U z), or U (n - share * z) + share *
         * y. */
        const float trusted = ge_denoise_share(energy, noise.bands);
        GE_UNROLLED(k, MOST)
            parts[k] = trusted * found[k] - share * parts[k];
        float *to = ge_image_at(&out, 0, x, y);
        each_band(mix, x, y, [&](int band, ge_denoise_scale scale, float given, float white) {
            const float removed = combine(band) + share * white;
            to[band * out.plane] = ge_denoise_without(scale, given, white, removed);
        });
    }
}

/* Each thread takes a few rows, which spreads the cost of starting it. */
dim3 grid_over(ge_rect rect, int bands)
{
    return ge_grid(dim3(WIDE, HIGH), rect.w, GE_DIV_UP(rect.h, bands > FEW ? 1 : 4), 1);
}

} // namespace

int ge_denoise_scale_cuda(const ge_call *call, const ge_denoise_mix *mix)
{
    return ge_launch(call->lane, call->err, find_scales, GE_DIV_UP(mix->in.bands, WIDE), WIDE, 0,
                     *mix);
}

int ge_denoise_project_cuda(const ge_call *call, const ge_denoise_mix *mix,
                            const ge_image *components)
{
    return ge_launch(
        call->lane, call->err, mix->stride > FEW ? project<GE_DENOISE_COMPONENTS> : project<FEW>,
        grid_over(components->rect, mix->stride), dim3(WIDE, HIGH), 0, *mix, *components);
}

int ge_denoise_restore_cuda(const ge_call *call, const ge_denoise_mix *mix,
                            const ge_image *components, const ge_image *noise, const ge_image *out)
{
    return ge_launch(
        call->lane, call->err, mix->stride > FEW ? restore<GE_DENOISE_COMPONENTS> : restore<FEW>,
        grid_over(out->rect, mix->stride), dim3(WIDE, HIGH), 0, *mix, *components, *noise, *out);
}
