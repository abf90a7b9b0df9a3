/* Non-local means, pixel by pixel and patch by patch. */
#include <stdlib.h>

#include "bench/reference/noise.h"
#include "kernels/nlm/nlm.h"

/* Between the valid pixels (x, y) and (qx, qy). */
static double distance(struct ge_reference_plane plane, int patch, int x, int y, int qx, int qy)
{
    double sum = 0;
    int count = 0;
    for (int j = -patch; j <= patch; j++) {
        for (int i = -patch; i <= patch; i++) {
            double difference =
                ge_reference_get(plane, x + i, y + j) - ge_reference_get(plane, qx + i, qy + j);
            if (!isnan(difference)) {
                sum += difference * difference;
                count++;
            }
        }
    }
    return sum / count;
}

static struct ge_rect window(struct ge_reference_plane plane, int radius, int x, int y)
{
    return ge_rect_clip(ge_rect_grow((struct ge_rect){x, y, 1, 1}, radius),
                        (struct ge_rect){0, 0, plane.width, plane.height});
}

static double residual(struct ge_reference_plane plane, int patch, int x, int y)
{
    struct ge_rect around = window(plane, patch, x, y);
    double sum = 0;
    int count = 0;
    for (int j = around.y; j < around.y + around.h; j++) {
        for (int i = around.x; i < around.x + around.w; i++) {
            if (!isnan(ge_reference_get(plane, i, j))) {
                sum += ge_reference_get(plane, i, j);
                count++;
            }
        }
    }
    return count ? ge_reference_get(plane, x, y) - sum / count : NAN;
}

static double adaptive_h(struct ge_reference_plane residuals, const struct ge_nlm_params *p, int x,
                         int y)
{
    struct ge_rect around = window(residuals, p->search_radius, x, y);
    double least = NAN;
    for (int qy = around.y; qy < around.y + around.h; qy++)
        for (int qx = around.x; qx < around.x + around.w; qx++)
            if ((qx != x || qy != y) && !isnan(ge_reference_get(residuals, qx, qy)))
                least = fmin(least, distance(residuals, p->patch_radius, x, y, qx, qy));
    return isnan(least) ? 0 : sqrt(p->delta * least);
}

static double weighted_mean(struct ge_reference_plane plane, const struct ge_nlm_params *p,
                            double h, int x, int y)
{
    struct ge_rect around = window(plane, p->search_radius, x, y);
    double total = 0, weights = 0;
    for (int qy = around.y; qy < around.y + around.h; qy++) {
        for (int qx = around.x; qx < around.x + around.w; qx++) {
            if (isnan(ge_reference_get(plane, qx, qy)))
                continue;
            double weight = exp(-distance(plane, p->patch_radius, x, y, qx, qy) / (h * h));
            total += weight * ge_reference_get(plane, qx, qy);
            weights += weight;
        }
    }
    return total / weights;
}

/* `spare` is a plane for the residuals. */
static bool filter_band(const struct ge_reference_args *args, int band, double *spare)
{
    const struct ge_nlm_params *p = args->params;
    size_t area = ge_reference_area(args);
    struct ge_reference_plane plane = {args->in + area * (size_t)band, args->width, args->height};
    struct ge_reference_plane derived = {spare, args->width, args->height};
    struct ge_range range = args->range[band];
    double *to = spare;
    for (int y = 0; y < args->height && p->h.word == GE_NLM_ADAPTIVE; y++)
        for (int x = 0; x < args->width; x++)
            *to++ = residual(plane, p->patch_radius, x, y);
    enum ge_reference_bands how = args->bands <= 16 ? GE_BANDS_COMPARED : GE_BANDS_APART;
    struct ge_reference_noise noise = {0};
    if (p->h.word == GE_NLM_AUTO && !ge_reference_measure(args, band, how, &noise))
        return false;
    double h = noise.black;
    if (p->h.word == GE_NLM_LEVEL)
        h = ge_level_span(p->h.at[ge_levels_index(&p->h, band)], range);

    to = args->out + area * (size_t)band;
    for (int y = 0; y < args->height; y++) {
        for (int x = 0; x < args->width; x++, to++) {
            *to = NAN;
            if (isnan(ge_reference_get(plane, x, y)))
                continue;
            if (p->h.word == GE_NLM_ADAPTIVE)
                h = adaptive_h(derived, p, x, y);
            *to =
                weighted_mean(plane, p, fmax(p->strength * h, 1e-4 * (range.hi - range.lo)), x, y);
        }
    }
    return true;
}

bool ge_reference_nlm(const struct ge_reference_args *args)
{
    double *spare = malloc(sizeof(double) * ge_reference_area(args));
    bool ok = spare != NULL;
    for (int band = 0; ok && band < args->bands; band++)
        ok = filter_band(args, band, spare);
    free(spare);
    return ok;
}
