/* From bands to components and back on OpenCL. An item has up to MOST components of a pixel in
 * registers. */
#include "kernels/opencl/prelude.clh"

#include "kernels/denoise/opencl.h"
#include "kernels/workgroup.h"

#define QUADS (MOST / 4)

kernel GE_GROUP(64, 1) void find_scales(GE_POINTER_PARAM(range), GE_POINTER_PARAM(noise),
                                        double strength, int bands, GE_POINTER_PARAM(scales))
{
    const struct ge_denoise_levels levels = {GE_POINTER(range), GE_POINTER(noise), strength};
    global struct ge_denoise_scale *scales = GE_POINTER(scales);
    if (ge_column() < bands)
        scales[ge_column()] = ge_denoise_scale_of(&levels, ge_column());
}

/* This item's pixel, among the bands of a group. */
struct pixel {
    const global float4 *weights, *scales;
    int quads; /* of weights, for each band */
    struct ge_image in;
    int x, y;
};

#define PIXEL_PARAMS                                                                               \
    struct ge_cl_piece piece, GE_POINTER_PARAM(weights), GE_POINTER_PARAM(scales), int stride,     \
        GE_IMAGE_PARAM(in)
#define PIXEL                                                                                      \
    {                                                                                              \
        GE_POINTER(weights), GE_POINTER(scales), stride / 4, GE_IMAGE(in),                         \
            piece.rect.x + ge_column(), piece.rect.y + ge_row()                                    \
    }

struct sample {
    struct ge_denoise_scale scale;
    float given, white; /* the latter is 0 unless it counts */
    bool counts;
};

GE_DEVICE_INLINE struct sample sample_of(const struct pixel *pixel, int band)
{
    const float4 four = pixel->scales[band];
    const struct ge_denoise_scale scale = {four.x, four.y, four.z, four.w};
    const float given = *ge_image_at(&pixel->in, band, pixel->x, pixel->y);
    const float value = !(scale.per_sigma > 0) ? NAN
                        : isnan(given) ? ge_noise_patch(&pixel->in, band, pixel->x, pixel->y)
                                       : given;
    const struct sample sample = {scale, given, isnan(value) ? 0 : ge_denoise_whiten(scale, value),
                                  !isnan(value)};
    return sample;
}

/* The pixel's planes of `image`, and 0 for those that it lacks. */
GE_DEVICE_INLINE void read_planes(const struct pixel *pixel, const struct ge_image *image,
                                  float *to)
{
    GE_UNROLLED(k, MOST)
        to[k] = k < image->bands ? *ge_image_at(image, k, pixel->x, pixel->y) : 0;
}

GE_DEVICE_INLINE float4 weights_of(const struct pixel *pixel, int band, int k)
{
    return k == 0 || k < pixel->quads ? pixel->weights[band * pixel->quads + k] : (float4)0;
}

/* What a band has of these components. */
GE_DEVICE_INLINE float combine(const struct pixel *pixel, int band, const float *parts)
{
    float sum = 0;
    GE_UNROLLED(k, QUADS) {
        const float4 w = weights_of(pixel, band, k);
        const float *four = parts + 4 * k;
        sum = sum + w.x * four[0] + w.y * four[1] + w.z * four[2] + w.w * four[3];
    }
    return sum;
}

kernel GE_GROUP(GE_DENOISE_MIX_W, GE_DENOISE_MIX_H) void project(PIXEL_PARAMS,
                                                                 GE_IMAGE_PARAM(components))
{
    const struct pixel pixel = PIXEL;
    const struct ge_image components = GE_IMAGE(components);
    if (!ge_rect_has(piece.rect, pixel.x, pixel.y))
        return;
    float sums[MOST] = {0};
    bool any = false;
    for (int band = 0; band < pixel.in.bands; band++) {
        const struct sample sample = sample_of(&pixel, band);
        any |= sample.counts;
        GE_UNROLLED(k, QUADS) {
            const float4 w = weights_of(&pixel, band, k);
            float *four = sums + 4 * k;
            four[0] += w.x * sample.white, four[1] += w.y * sample.white;
            four[2] += w.z * sample.white, four[3] += w.w * sample.white;
        }
    }
    GE_UNROLLED(k, MOST)
        if (k < components.bands)
            *ge_image_at(&components, k, pixel.x, pixel.y) = any ? sums[k] : NAN;
}

/* How much to remove of what the components `parts` leave of the pixel's bands. */
GE_DEVICE_INLINE float share_of_rest(const struct pixel *pixel, const float *parts)
{
    float energy = 0;
    int dimensions = -MOST;
    for (int band = 0; band < pixel->in.bands; band++) {
        const struct sample sample = sample_of(pixel, band);
        const float rest = sample.white - combine(pixel, band, parts);
        energy += sample.scale.per_sigma > 0 ? rest * rest : 0;
        dimensions += sample.counts;
    }
    return ge_denoise_share(energy, dimensions);
}

kernel GE_GROUP(GE_DENOISE_MIX_W,
                GE_DENOISE_MIX_H) void restore(PIXEL_PARAMS, GE_IMAGE_PARAM(components),
                                               GE_IMAGE_PARAM(noise), GE_IMAGE_PARAM(out))
{
    const struct pixel pixel = PIXEL;
    const struct ge_image components = GE_IMAGE(components), noise = GE_IMAGE(noise);
    const struct ge_image out = GE_IMAGE(out);
    if (!ge_rect_has(piece.rect, pixel.x, pixel.y))
        return;
    float parts[MOST] = {0}, found[MOST], share = 0, energy = 0;
    if (MOST > GE_DENOISE_FEW && pixel.in.bands > MOST) {
        read_planes(&pixel, &components, parts);
        share = share_of_rest(&pixel, parts);
    }
    read_planes(&pixel, &noise, found);
    GE_UNROLLED(k, MOST)
        energy += found[k] * found[k];
    /* With n found in the components z, the noise of y is U (n - share * z) + share * y. */
    const float trusted = ge_denoise_share(energy, noise.bands);
    GE_UNROLLED(k, MOST)
        parts[k] = trusted * found[k] - share * parts[k];
    for (int band = 0; band < pixel.in.bands; band++) {
        const struct sample sample = sample_of(&pixel, band);
        *ge_image_at(&out, band, pixel.x, pixel.y) =
            ge_denoise_without(sample.scale, sample.given, sample.white,
                               combine(&pixel, band, parts) + share * sample.white);
    }
}
