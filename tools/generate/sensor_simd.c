/* From light to samples: bands, noise, the collar and the sample type. */
#include <stdlib.h>
#include <string.h>

#include "tools/generate/ground.h"
#include "tools/generate/scene.h"

GE_ISA_DECLARE(int, ge_synthetic_fill,
               (const struct ge_synthetic *scene, int first_band, const struct ge_image *image,
                struct ge_error *err));

/* Rough reflectances, at the wavelengths in micrometres of the first row. */
enum { KNOTS = 6 };
static const float knots[KNOTS] = {0.48F, 0.56F, 0.66F, 0.85F, 1.6F, 2.3F};
static const float spectra[GE_MATERIALS][KNOTS] = {
    [GE_WATER] = {0.125F, 0.075F, 0.020F, 0.010F, 0.005F, 0.003F},
    [GE_SHALLOWS] = {0.120F, 0.170F, 0.070F, 0.005F, 0.000F, 0.000F},
    [GE_SOIL] = {0.150F, 0.225F, 0.275F, 0.320F, 0.400F, 0.350F},
    [GE_LEAVES] = {0.050F, 0.140F, 0.075F, 0.440F, 0.220F, 0.100F},
    [GE_ROCK] = {0.140F, 0.165F, 0.180F, 0.250F, 0.290F, 0.260F},
    [GE_SNOW] = {0.400F, 0.390F, 0.380F, 0.340F, 0.060F, 0.040F},
    [GE_HAZE] = {0.095F, 0.080F, 0.070F, 0.045F, 0.020F, 0.010F},
};

/* Samples are gain * reflectance. Noise is a share of reflectance 1. */
static const float gains[] = {
    [GE_UINT8] = 400, [GE_UINT16] = 2800, [GE_INT16] = 2800, [GE_FLOAT32] = 1};
#define NOISE 0.0045F

static float wavelength_of(int band, int bands)
{
    if (bands == 1)
        return 0.68F;
    if (band < 3)
        return knots[2 - band];
    return knots[3] + (knots[5] - knots[3]) * (float)(band - 3) / (float)GE_MAX(bands - 4, 2);
}

struct band_response {
    float reflectance[GE_MATERIALS];
    uint32_t seed;
};

static struct band_response band_of(const struct ge_synthetic *scene, int index)
{
    struct band_response band = {.seed = ge_scramble(scene->seed, index, 1)};
    float wavelength = wavelength_of(index, scene->bands);
    int knot = 0;
    while (knot < KNOTS - 2 && wavelength > knots[knot + 1])
        knot++;
    float share = (wavelength - knots[knot]) / (knots[knot + 1] - knots[knot]);
    for (int i = 0; i < GE_MATERIALS; i++)
        band.reflectance[i] = spectra[i][knot] + share * (spectra[i][knot + 1] - spectra[i][knot]);
    return band;
}

static void expose(const struct band_response *band, enum ge_type type,
                   float light[GE_MATERIALS][GE_PATCH], int x, int y, float *restrict samples)
{
    for (int i = 0; i < GE_PATCH; i++) {
        /* The sum of three even draws is close to Gaussian, with a variance of 1. */
        uint32_t bits = ge_scramble(band->seed, x + i, y);
        float value = NOISE * (ge_byte_of(bits, 0) + ge_byte_of(bits, 1) + ge_byte_of(bits, 2));
        for (int material = 0; material < GE_MATERIALS; material++)
            value += band->reflectance[material] * light[material][i];
        samples[i] = gains[type] * value;
    }
    if (type == GE_FLOAT32)
        return;
    int most = (int)ge_type_max(type);
    for (int i = 0; i < GE_PATCH; i++) {
        int whole = (int)samples[i];
        samples[i] = (float)GE_CLAMP(whole, 1, most); /* 0 is left for nodata */
    }
}

/* The part of a row inside the footprint, whose corners lie a share `t` along each side. */
static struct ge_rect footprint(const struct ge_synthetic *scene, int y)
{
    if (scene->collar <= 0)
        return (struct ge_rect){0, y, scene->width, 1};
    double t = (1 - sqrt(1 - 2 * scene->collar)) / 2, v = (y + 0.5) / scene->height;
    double left = fmax(t - v * t / (1 - t), (v - 1 + t) * (1 - t) / t);
    double right = fmin(t + v * (1 - t) / t, 1 - (v - t) * t / (1 - t));
    int first = (int)lround(left * scene->width);
    return (struct ge_rect){first, y, (int)lround(right * scene->width) - first, 1};
}

static void fill_patch(const struct ge_synthetic *scene, const struct band_response *bands,
                       const struct ge_image *image, struct ge_rect patch, struct ge_ground *ground)
{
    struct ge_rect wanted = ge_rect_clip(patch, image->rect);
    bool made = false;
    for (int y = wanted.y; y < wanted.y + wanted.h; y++) {
        struct ge_rect valid = ge_rect_clip(wanted, footprint(scene, y));
        for (int band = 0; band < image->bands && valid.w < wanted.w; band++)
            for (int i = 0; i < wanted.w; i++)
                ge_image_at(image, band, wanted.x, y)[i] = NAN;
        if (ge_rect_empty(valid))
            continue;
        if (!made)
            GE_ISA(ge_ground_make)(ground, scene->seed, patch.x, patch.y);
        made = true;
        float light[GE_MATERIALS][GE_PATCH], samples[GE_PATCH];
        GE_ISA(ge_ground_row)(ground, y - patch.y, light);
        for (int band = 0; band < image->bands; band++) {
            expose(&bands[band], scene->type, light, patch.x, y, samples);
            memcpy(ge_image_at(image, band, valid.x, y), samples + (valid.x - patch.x),
                   sizeof(float) * (size_t)valid.w);
        }
    }
}

int GE_ISA(ge_synthetic_fill)(const struct ge_synthetic *scene, int first_band,
                              const struct ge_image *image, struct ge_error *err)
{
    struct patch_workspace {
        struct ge_ground ground;
        struct band_response bands[];
    } *work = malloc(sizeof *work + (size_t)image->bands * sizeof(struct band_response));
    if (!work)
        return ge_fail_memory(err);
    for (int band = 0; band < image->bands; band++)
        work->bands[band] = band_of(scene, first_band + band);
    struct ge_rect patches = ge_rect_cover(image->rect, GE_PATCH, GE_PATCH);
    for (int row = patches.y; row < patches.y + patches.h; row++)
        for (int column = patches.x; column < patches.x + patches.w; column++)
            fill_patch(scene, work->bands, image,
                       (struct ge_rect){column * GE_PATCH, row * GE_PATCH, GE_PATCH, GE_PATCH},
                       &work->ground);
    free(work);
    return 0;
}

#if GE_LANES == 4 /* the portable copy also holds the entry point */
int ge_synthetic_fill(const struct ge_synthetic *scene, int first_band,
                      const struct ge_image *image, struct ge_error *err)
{
    return GE_ISA_PICK(ge_synthetic_fill)(scene, first_band, image, err);
}
#endif
