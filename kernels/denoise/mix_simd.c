/* From bands to components and back on the CPU, a row at a time. */
#include "kernels/denoise/components.h"
#include "kernels/denoise/cpu.h"

GE_WARP_DOT(dot_of_floats, float)

void GE_ISA(ge_denoise_multiply)(const struct ge_image *points,
                                 const struct ge_denoise_group *group, int band)
{
    const float *own = ge_image_at(points, band, 0, 0);
    for (int other = 0; other <= band; other++)
        group->products[band * group->count + other] =
            group->products[other * group->count + band] =
                dot_of_floats(own, ge_image_at(points, other, 0, 0), points->rect.w);
}

void GE_ISA(ge_denoise_solve)(const struct ge_denoise_survey *survey,
                              const struct ge_denoise_group *group, float *weights)
{
    ge_denoise_start(*group, survey->components);
    for (int round = 0; round < GE_DENOISE_ROUNDS; round++) {
        for (int band = 0; band < group->count; band++)
            ge_denoise_iterate(*group, survey->components, band);
        ge_denoise_end_round(survey, *group, weights);
    }
}

static vfloat whiten(struct ge_denoise_scale scale, vfloat x)
{
    vfloat y = (x - scale.lo) * scale.per_sigma;
    y = v_max(v_all(-GE_DENOISE_LIMIT), v_min(v_all(GE_DENOISE_LIMIT), y));
    if (scale.growth == 0)
        return y;
    vfloat root = 1 + scale.growth * v_max(y, v_all(0));
    for (int i = 0; i < GE_LANES; i++)
        root[i] = sqrtf(root[i]);
    return 2 * y / (1 + root);
}

/* Whitens a band over `rect`, which is one row, with 0 for what is missing. Counts the rest. */
static void whiten_row(const struct ge_denoise_mix *mix, int band, struct ge_rect rect, float *row,
                       float *count)
{
    const struct ge_denoise_scale scale = mix->scales[band];
    const float *from = ge_image_at(&mix->in, band, rect.x, rect.y);
    vint valid = ~(vint){0};
    for (int x = 0; x < rect.w; x += GE_LANES) {
        vfloat y = whiten(scale, v_load_some(from + x, rect.w - x, 0));
        valid &= v_valid(y);
        v_store(row + x, y);
        v_store(count + x, v_load(count + x) + 1);
    }
    int whole = -1;
    for (int i = 0; i < GE_LANES; i++)
        whole &= valid[i];
    for (int x = 0; x < rect.w && !whole; x++) {
        if (!isnan(from[x]))
            continue;
        /* Inside a collar, most samples need no further look. */
        bool is_deep = x > 0 && x + 1 < rect.w && isnan(from[x - 1]) && isnan(from[x + 1]) &&
                       isnan(ge_image_get(&mix->in, band, rect.x + x, rect.y - 1)) &&
                       isnan(ge_image_get(&mix->in, band, rect.x + x, rect.y + 1));
        float patch = is_deep ? NAN : ge_noise_patch(&mix->in, band, rect.x + x, rect.y);
        row[x] = isnan(patch) ? 0 : ge_denoise_whiten(scale, patch);
        count[x] -= isnan(patch) ? 1 : 0;
    }
}

/* Rows of scratch memory. Bands go through four at a time, to spare loads and stores. */
enum { COUNT, ENERGY, TRUSTED, BANDS, AT_ONCE = 4, COMPONENTS = BANDS + AT_ONCE };

struct band_set {
    int count, band[AT_ONCE];
    const float *weights[AT_ONCE];
};

/* Whitens the next bands that have noise. False if there are no more. */
static bool next_bands(const struct ge_denoise_mix *mix, struct ge_rect rect, int *band,
                       struct band_set *set, float *work)
{
    static const float none[GE_DENOISE_COMPONENTS];
    const ptrdiff_t pitch = ge_denoise_row(rect.w);
    for (set->count = 0; set->count < AT_ONCE && *band < mix->in.bands; ++*band) {
        if (mix->scales[*band].per_sigma == 0)
            continue;
        whiten_row(mix, *band, rect, work + (BANDS + set->count) * pitch, work + COUNT * pitch);
        set->weights[set->count] = mix->weights + (ptrdiff_t)*band * mix->stride;
        set->band[set->count++] = *band;
    }
    for (int i = set->count; i < AT_ONCE; i++)
        set->weights[i] = none;
    return set->count > 0;
}

void GE_ISA(ge_denoise_project)(const struct ge_denoise_mix *mix, const struct ge_image *components,
                                int y, float *work)
{
    const struct ge_rect rect = {components->rect.x, y, components->rect.w, 1};
    const ptrdiff_t pitch = ge_denoise_row(rect.w);
    const int count = components->bands;
    memset(work, 0, sizeof(float) * (size_t)((COMPONENTS + count) * pitch));
    struct band_set set;
    for (int band = 0; next_bands(mix, rect, &band, &set, work);) {
        for (int k = 0; k < count; k++) {
            const float weight[] = {set.weights[0][k], set.weights[1][k], set.weights[2][k],
                                    set.weights[3][k]};
            float *sum = work + (COMPONENTS + k) * pitch;
            for (int x = 0; x < rect.w; x += GE_LANES) {
                vfloat total = v_load(sum + x);
                GE_UNROLLED(i, AT_ONCE)
                    total += weight[i] * v_load(work + (BANDS + i) * pitch + x);
                v_store(sum + x, total);
            }
        }
    }
    for (int k = 0; k < count; k++) {
        float *to = ge_image_at(components, k, rect.x, y);
        for (int x = 0; x < rect.w; x += GE_LANES)
            v_store_some(to + x,
                         v_select(v_load(work + COUNT * pitch + x) > 0,
                                  v_load(work + (COMPONENTS + k) * pitch + x), v_all(NAN)),
                         rect.w - x);
    }
}

/* Each band of the set as its weights make it from the rows of components. */
GE_DEVICE_INLINE void combine(const struct band_set *set, const float *rows, ptrdiff_t pitch,
                              int count, vfloat *bands)
{
    GE_UNROLLED(i, AT_ONCE)
        bands[i] = v_all(0);
    for (int k = 0; k < count; k++) {
        vfloat component = v_load(rows + k * pitch);
        GE_UNROLLED(i, AT_ONCE)
            bands[i] += set->weights[i][k] * component;
    }
}

static void read_rows(const struct ge_image *image, struct ge_rect rect, float *rows)
{
    for (int k = 0; k < image->bands; k++)
        memcpy(rows + k * ge_denoise_row(rect.w), ge_image_at(image, k, rect.x, rect.y),
               sizeof(float) * (size_t)rect.w);
}

/* Leaves in the row of ENERGY the share of the spectrum's rest that is noise. */
static void find_residual_share(const struct ge_denoise_mix *mix, const struct ge_image *components,
                                struct ge_rect rect, float *work)
{
    const ptrdiff_t pitch = ge_denoise_row(rect.w);
    float *energy = work + ENERGY * pitch;
    read_rows(components, rect, work + COMPONENTS * pitch);
    struct band_set set;
    for (int band = 0; next_bands(mix, rect, &band, &set, work);) {
        for (int x = 0; x < rect.w; x += GE_LANES) {
            vfloat held[AT_ONCE], sum = v_load(energy + x);
            combine(&set, work + COMPONENTS * pitch + x, pitch, components->bands, held);
            GE_UNROLLED(i, AT_ONCE) {
                vfloat rest = v_load(work + (BANDS + i) * pitch + x) - held[i];
                sum += i < set.count ? rest * rest : v_all(0);
            }
            v_store(energy + x, sum);
        }
    }
    for (int x = 0; x < rect.w; x++)
        energy[x] = ge_denoise_share(energy[x], (int)work[COUNT * pitch + x] - components->bands);
}

/* Leaves in the row of TRUSTED the share to remove of what the components' filters found. */
static void find_trusted_share(const struct ge_image *noise, struct ge_rect rect, float *work)
{
    float *energy = work + TRUSTED * ge_denoise_row(rect.w);
    const int count = noise->bands;
    for (int k = 0; k < count; k++) {
        const float *found = ge_image_at(noise, k, rect.x, rect.y);
        for (int x = 0; x < rect.w; x++)
            energy[x] += found[x] * found[x];
    }
    for (int x = 0; x < rect.w; x++)
        energy[x] = ge_denoise_share(energy[x], count);
}

void GE_ISA(ge_denoise_restore)(const struct ge_denoise_mix *mix, const struct ge_image *components,
                                const struct ge_image *noise, const struct ge_image *out, int y,
                                float *work)
{
    const struct ge_rect rect = {out->rect.x, y, out->rect.w, 1};
    const ptrdiff_t pitch = ge_denoise_row(rect.w);
    const int count = components->bands;
    const float *share = work + ENERGY * pitch, *trusted = work + TRUSTED * pitch;
    float *rows = work + COMPONENTS * pitch;
    memset(work, 0, sizeof(float) * (size_t)((COMPONENTS + count) * pitch));
    if (mix->in.bands > count)
        find_residual_share(mix, components, rect, work);
    find_trusted_share(noise, rect, work);
    /* With n found, the noise of y is U n + share * (y - U z), or U (n - share * z) + share * y. */
    for (int k = 0; k < count; k++) {
        const float *found = ge_image_at(noise, k, rect.x, y);
        for (int x = 0; x < rect.w; x++)
            rows[k * pitch + x] = trusted[x] * found[x] - share[x] * rows[k * pitch + x];
    }
    for (int band = 0; band < mix->in.bands; band++)
        if (mix->scales[band].per_sigma == 0)
            memcpy(ge_image_at(out, band, rect.x, y), ge_image_at(&mix->in, band, rect.x, y),
                   sizeof(float) * (size_t)rect.w);

    struct band_set set;
    for (int band = 0; next_bands(mix, rect, &band, &set, work);) {
        for (int x = 0; x < rect.w; x += GE_LANES) {
            vfloat found[AT_ONCE];
            combine(&set, rows + x, pitch, count, found);
            for (int i = 0; i < set.count; i++) {
                const struct ge_denoise_scale scale = mix->scales[set.band[i]];
                vfloat white = v_load(work + (BANDS + i) * pitch + x);
                vfloat removed = found[i] + v_load(share + x) * white;
                vfloat sigma =
                    scale.sigma * (1 + scale.growth / 2 * v_max(white - removed, v_all(0)));
                vfloat given =
                    v_load_some(ge_image_at(&mix->in, set.band[i], rect.x + x, y), rect.w - x, 0);
                vfloat result = given - sigma * removed;
                v_store_some(ge_image_at(out, set.band[i], rect.x + x, y),
                             v_select(v_valid(result * 0), result, given), rect.w - x);
            }
        }
    }
}
