/* The stretch, sample by sample. */
#include "kernels/stretch/stretch.h"
#include "bench/reference/reference.h"

bool ge_reference_stretch(const struct ge_reference_job *job)
{
    const struct ge_stretch_params *params = job->params;
    size_t area = ge_reference_area(job);
    for (int band = 0; band < job->bands; band++) {
        const double *in = job->in + (size_t)band * area;
        double *out = job->out + (size_t)band * area;
        struct ge_range range = job->range[band];
        double limits[2], span = range.hi - range.lo;
        for (int i = 0; i < 2 && params->limits.count; i++)
            limits[i] = ge_level_value(
                params->limits.at[2 * ge_levels_index(&params->limits, band) + i], range);
        if (!params->limits.count &&
            !ge_reference_survey(in, job->width, job->height, params->low, params->high, limits))
            return false;
        double between = limits[1] - limits[0];
        for (size_t i = 0; i < area; i++) {
            double t = between > 1e-4 * span ? (in[i] - limits[0]) / between : 0.5;
            out[i] =
                isnan(in[i]) ? NAN : range.lo + span * pow(GE_CLAMP(t, 0, 1), 1 / params->gamma);
        }
    }
    return true;
}
