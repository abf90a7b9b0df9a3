#include "tools/reference/light.h"

#include <stdlib.h>

static double mean_light(const double *pixel, size_t area, int bands, double *most)
{
    double sum = 0, count = 0;
    *most = 0;
    for (int band = 0; band < bands; band++, pixel += area) {
        if (!isnan(*pixel)) {
            sum += *pixel;
            count++;
            *most = fmax(*most, *pixel);
        }
    }
    return count > 0 ? sum / count : NAN;
}

static bool enhance_together(const struct ge_reference_job *job, ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(job);
    double *enhanced = malloc(area * sizeof *enhanced), most;
    if (!enhanced)
        return false;
    for (size_t i = 0; i < area; i++)
        enhanced[i] = mean_light(job->out + i, area, job->bands, &most);
    bool done = enhance(job, 0, enhanced);
    for (size_t i = 0; i < area; i++) {
        double mean = mean_light(job->out + i, area, job->bands, &most);
        for (size_t band = 0; band < (size_t)job->bands; band++)
            job->out[band * area + i] *= fmin(enhanced[i] / mean, 256 / most);
    }
    free(enhanced);
    return done;
}

bool ge_reference_light(const struct ge_reference_job *job, enum ge_light_color color,
                        ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(job), count = area * (size_t)job->bands;
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = job->range[i / area];
        double share = (job->in[i] - range.lo) / (range.hi - range.lo);
        job->out[i] = isnan(share) ? NAN : 1 + 255 * GE_CLAMP(share, 0, 1);
    }
    bool done = color == GE_LIGHT_BANDS || enhance_together(job, enhance);
    for (int band = 0; color == GE_LIGHT_BANDS && band < job->bands && done; band++)
        done = enhance(job, band, job->out + (size_t)band * area);
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = job->range[i / area];
        double u = fmax(job->out[i], 1);
        job->out[i] = isnan(job->in[i]) ? NAN : range.lo + (range.hi - range.lo) * (u - 1) / 255;
    }
    return done;
}
