/* The stretch, sample by sample. */
#include "kernels/stretch/stretch.h"
#include "bench/reference/reference.h"

bool ge_reference_stretch(const struct ge_reference_args *args)
{
    const struct ge_stretch_params *params = args->params;
    size_t area = ge_reference_area(args);
    for (int band = 0; band < args->bands; band++) {
        const double *in = args->in + (size_t)band * area;
        double *out = args->out + (size_t)band * area;
        struct ge_range range = args->range[band];
        double limits[2], span = range.hi - range.lo;
        for (int i = 0; i < 2 && params->limits.count; i++)
            limits[i] = ge_level_value(
                params->limits.at[2 * ge_levels_index(&params->limits, band) + i], range);
        if (!params->limits.count &&
            !ge_reference_survey(in, args->width, args->height, params->low, params->high, limits))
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
