#include "bench/reference/light.h"

#include <stdlib.h>

static double mean_light(const struct ge_reference_job *job, int mode, size_t i, double *most)
{
    const double *pixel = job->out + i;
    double sum = 0, count = 0;
    *most = 0;
    for (int band = 0; band < job->bands; band++, pixel += ge_reference_area(job)) {
        if (ge_reference_in_color(job, mode, band) && !isnan(*pixel)) {
            sum += *pixel;
            count++;
            *most = fmax(*most, *pixel);
        }
    }
    return count > 0 ? sum / count : NAN;
}

static bool enhance_color(const struct ge_reference_job *job, int mode, int first,
                          ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(job);
    double *enhanced = malloc(area * sizeof *enhanced), most;
    if (!enhanced)
        return false;
    for (size_t i = 0; i < area; i++)
        enhanced[i] = mean_light(job, mode, i, &most);
    bool done = enhance(job, first, enhanced);
    for (size_t i = 0; i < area; i++) {
        double mean = mean_light(job, mode, i, &most);
        for (int band = 0; band < job->bands; band++)
            if (ge_reference_in_color(job, mode, band))
                job->out[(size_t)band * area + i] *= fmin(enhanced[i] / mean, 256 / most);
    }
    free(enhanced);
    return done;
}

bool ge_reference_light(const struct ge_reference_job *job, int mode,
                        ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(job), count = area * (size_t)job->bands;
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = job->range[i / area];
        double share = (job->in[i] - range.lo) / (range.hi - range.lo);
        job->out[i] = isnan(share) ? NAN : 1 + 255 * GE_CLAMP(share, 0, 1);
    }
    int first = ge_reference_first_of_color(job, mode);
    bool done = first == job->bands || enhance_color(job, mode, first, enhance);
    for (int band = 0; band < job->bands && done; band++)
        if (!ge_reference_in_color(job, mode, band))
            done = enhance(job, band, job->out + (size_t)band * area);
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = job->range[i / area];
        double u = fmax(job->out[i], 1);
        job->out[i] = isnan(job->in[i]) ? NAN : range.lo + (range.hi - range.lo) * (u - 1) / 255;
    }
    return done;
}
