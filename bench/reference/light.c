#include "bench/reference/light.h"

#include <stdlib.h>

static double mean_light(const struct ge_reference_args *args, int mode, size_t i, double *most)
{
    const double *pixel = args->out + i;
    double sum = 0, count = 0;
    *most = 0;
    for (int band = 0; band < args->bands; band++, pixel += ge_reference_area(args)) {
        if (ge_reference_in_color(args, mode, band) && !isnan(*pixel)) {
            sum += *pixel;
            count++;
            *most = fmax(*most, *pixel);
        }
    }
    return count > 0 ? sum / count : NAN;
}

static bool enhance_color(const struct ge_reference_args *args, int mode, int first,
                          ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(args);
    double *enhanced = malloc(area * sizeof *enhanced), most;
    if (!enhanced)
        return false;
    for (size_t i = 0; i < area; i++)
        enhanced[i] = mean_light(args, mode, i, &most);
    bool done = enhance(args, first, enhanced);
    for (size_t i = 0; i < area; i++) {
        double mean = mean_light(args, mode, i, &most);
        for (int band = 0; band < args->bands; band++)
            if (ge_reference_in_color(args, mode, band))
                args->out[(size_t)band * area + i] *= fmin(enhanced[i] / mean, 256 / most);
    }
    free(enhanced);
    return done;
}

bool ge_reference_light(const struct ge_reference_args *args, int mode,
                        ge_reference_enhancer *enhance)
{
    size_t area = ge_reference_area(args), count = area * (size_t)args->bands;
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = args->range[i / area];
        double share = (args->in[i] - range.lo) / (range.hi - range.lo);
        args->out[i] = isnan(share) ? NAN : 1 + 255 * GE_CLAMP(share, 0, 1);
    }
    int first = ge_reference_first_of_color(args, mode);
    bool done = first == args->bands || enhance_color(args, mode, first, enhance);
    for (int band = 0; band < args->bands && done; band++)
        if (!ge_reference_in_color(args, mode, band))
            done = enhance(args, band, args->out + (size_t)band * area);
    for (size_t i = 0; i < count; i++) {
        struct ge_range range = args->range[i / area];
        double u = fmax(args->out[i], 1);
        args->out[i] = isnan(args->in[i]) ? NAN : range.lo + (range.hi - range.lo) * (u - 1) / 255;
    }
    return done;
}
