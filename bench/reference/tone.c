/* Tone, from the percentiles to each pixel. */
#include <stdlib.h>

#include "bench/reference/reference.h"
#include "kernels/tone/tone.h"

enum { DARK, LOW, MID, HIGH, BRIGHT, TOP, PERCENTILES };

/* In shares of the range for a toned scene, and else in its own units. */
struct tone_band {
    int index;
    double origin, unit, least;
    double at[PERCENTILES];
    bool flat;
    double black, span;
};

/* Bands that share a curve. Three of them are in the order red, green, blue. */
struct tone_group {
    const struct ge_tone_params *params;
    bool toned;
    struct tone_band *band;
    int count, varying;
    double lift, contrast, pivot, saturation, vibrance;
};

static bool measure(const struct ge_reference_args *args, bool toned, int index,
                    struct tone_band *band)
{
    const struct ge_levels *given = &((const struct ge_tone_params *)args->params)->percentiles;
    static const double percents[PERCENTILES] = {0.2, 10, 50, 90, 99.8, 99.99};
    double lo = args->range[index].lo, span = args->range[index].hi - lo;
    *band = (struct tone_band){.index = index, .origin = toned ? lo : 0, .unit = toned ? span : 1};
    band->least = 1e-4 * span / band->unit;
    for (int i = 0; i < PERCENTILES && !given->count; i += 2)
        if (!ge_reference_survey(args->in + (size_t)index * ge_reference_area(args), args->width,
                                 args->height, percents[i], percents[i + 1], band->at + i))
            return false;
    for (int i = 0; i < PERCENTILES; i++) {
        if (given->count)
            band->at[i] = given->at[PERCENTILES * ge_levels_index(given, index) + i].value;
        band->at[i] = (band->at[i] - band->origin) / band->unit;
    }
    band->flat = !(band->at[TOP] - band->at[DARK] > band->least);
    band->black = (lo - band->origin) / band->unit;
    band->span = span / band->unit;
    band->at[DARK] = fmax(band->at[DARK], fmin(band->black, band->at[LOW]));
    return true;
}

#define EACH_LIVE(b, group)                                                                        \
    for (struct tone_band * (b) = (group)->band; (b) < (group)->band + (group)->count; (b)++)      \
        if (!(b)->flat)

static double ramp(double value, double from, double to)
{
    return GE_CLAMP((value - from) / (to - from), 0, 1);
}

static double place(const struct tone_band *band, int mark)
{
    return fmin((band->at[mark] - band->black) / band->span, mark == TOP ? 2 : 1);
}

static double mean_place(const struct tone_group *group, int mark)
{
    double sum = 0;
    EACH_LIVE(band, group)
        sum += place(band, mark);
    return sum / group->varying;
}

static void find_spans(struct tone_group *group, double white, double limit, double reach)
{
    EACH_LIVE(band, group) {
        double span = reach * fmax(band->at[BRIGHT] - band->black, (white - band->black) / limit);
        if (group->toned)
            span = fmin(span, fmax(band->at[TOP], 1) - band->black);
        band->span = fmax(span, band->least);
    }
}

static void find_ends(struct tone_group *group)
{
    double white = -INFINITY, widest = 0, to_bright = 0, to_mid = DBL_MIN, ground = 0;
    EACH_LIVE(band, group) {
        const double *at = band->at;
        white = fmax(white, at[BRIGHT]);
        widest = fmax(widest, at[BRIGHT] - at[DARK]);
        to_bright += at[BRIGHT] - at[DARK];
        to_mid += at[MID] - at[DARK];
        ground += fmin(at[MID] - at[DARK], 4 * (at[LOW] - at[DARK])) / group->varying;
    }
    double lit = ramp(to_bright / to_mid, 2, 3.5), water = 0, green = 0;
    if (group->count == 3 && group->varying == 3) {
        const struct tone_band *r = group->band, *g = r + 1, *b = r + 2;
        double veil = (r->at[DARK] / (fabs(r->at[BRIGHT]) + r->least) +
                       b->at[DARK] / (fabs(b->at[BRIGHT]) + b->least)) /
                      2;
        green = GE_CLAMP((g->at[DARK] - veil * g->at[BRIGHT]) / 2, 0, 0.15 * ground);
        water =
            (1 - lit) * ramp((b->at[MID] - r->at[MID]) / (fabs(b->at[MID]) + b->least), 0.1, 0.25);
    }
    double margin =
        0.06 * ground + fmax((0.25 + 0.45 * (1 - lit - water)) * fabs(white) - widest, 0);
    EACH_LIVE(band, group) {
        double clear = fmin(band->at[DARK], 0);
        double hazy = band->at[DARK] - margin - (band == group->band + 1 ? green : 0);
        band->black = clear + group->params->haze * fmax(hazy - clear, 0);
    }
    double limit = group->toned ? 1 + 0.08 * lit : 1.1 + 1.4 * lit;
    find_spans(group, white, limit, 1);
    find_spans(group, white, limit, (1 + fmax(mean_place(group, TOP), 1)) / 2 * (1 + 0.6 * water));
}

static double lifted(double u, double lift)
{
    return 0.8 * lift * u / (1 + (lift - 1) * u) + 0.2 * u;
}

static double stops_to(double u, double target)
{
    u = GE_CLAMP(u, 0.001, 0.999);
    double bent = GE_CLAMP((target - 0.2 * u) / 0.8, 0.02, 0.98);
    return log2(bent / (1 - bent)) - log2(u / (1 - u));
}

static void find_shape(struct tone_group *group)
{
    double low = mean_place(group, LOW), mid = mean_place(group, MID), least = 1, most = 0;
    double stops = fmax(0.6 * stops_to(mid, 0.43) + 0.4 * stops_to(low, 0.22),
                        (0.7 + 0.35 * ramp(mid, 0.4, 0.6)) * stops_to(low, 0.22));
    stops *= stops < 0 ? 0.2 : group->toned ? 0.75 : 1;
    double lift = exp2(GE_CLAMP(stops, -1, 5.5));
    double spread = fmax(lifted(mean_place(group, HIGH), lift) - lifted(low, lift), 0.01);
    double contrast = GE_CLAMP(pow(0.5 / spread, 0.6), 1, 1.5);
    EACH_LIVE(band, group) {
        least = fmin(least, lifted(place(band, MID), lift));
        most = fmax(most, lifted(place(band, MID), lift));
    }
    double excess = contrast * (most - least) / (group->toned ? 0.3 : 0.2);
    group->lift = lift * group->params->brightness;
    group->contrast = contrast * group->params->contrast;
    group->pivot = GE_CLAMP(lifted(mid, group->lift), 0.25, 0.75);
    group->saturation = group->params->saturation / sqrt(fmax(excess, 1));
    group->vibrance = group->toned ? 0.25 : 0.5;
}

static double through(const struct tone_group *group, const struct tone_band *band, double x)
{
    double u = ((x - band->origin) / band->unit - band->black) / band->span;
    double p = group->pivot, k = group->contrast, d = lifted(GE_CLAMP(u, 0, 1), group->lift) - p;
    return isnan(x) ? NAN : p + k * d / (1 + (k - 1) * fabs(d) / (d < 0 ? p : 1 - p));
}

static void map_pixel(const struct ge_reference_args *args, const struct tone_group *group,
                      size_t pixel)
{
    size_t area = ge_reference_area(args);
    double sum = 0, valid = 0, least = 1, most = 0;
    for (const struct tone_band *band = group->band; band < group->band + group->count; band++) {
        size_t at = (size_t)band->index * area + pixel;
        double t = args->out[at] = through(group, band, args->in[at]);
        if (!isnan(t))
            sum += t, valid++, least = fmin(least, t), most = fmax(most, t);
    }
    bool trim = group->params->fringe == GE_TONE_TRIM && !group->toned && group->count == 3 &&
                group->varying == 3;
    double mean = trim && valid < 3 ? NAN : sum / valid, gain = 1;
    if (group->count == 3)
        gain = group->saturation *
               (1 + group->vibrance * pow(1 - most + least, 4) * (1 - mean * mean));
    for (const struct tone_band *band = group->band; band < group->band + group->count; band++) {
        struct ge_range range = args->range[band->index];
        double *out = args->out + (size_t)band->index * area + pixel,
               t = mean + (*out - mean) * gain;
        *out = isnan(t) ? NAN : range.lo + (range.hi - range.lo) * GE_CLAMP(t, 0, 1);
    }
}

static void map_group(const struct ge_reference_args *args, bool toned, struct tone_band *bands,
                      int count)
{
    struct tone_group group = {args->params, toned,         bands,        count,
                               .lift = 1,    .contrast = 1, .pivot = 0.5, .saturation = 1};
    for (int i = 0; i < count; i++)
        group.varying += !bands[i].flat;
    if (group.varying) {
        find_ends(&group);
        find_shape(&group);
    }
    for (size_t pixel = 0; pixel < ge_reference_area(args); pixel++)
        map_pixel(args, &group, pixel);
}

bool ge_reference_tone(const struct ge_reference_args *args)
{
    int mode = ((const struct ge_tone_params *)args->params)->color, count = 0;
    bool toned = true;
    for (int i = 0; i < args->bands; i++) {
        toned &= args->range[i].lo == 0 && args->range[i].hi == 255;
        count += ge_reference_in_color(args, mode, i);
    }
    struct tone_band *color = calloc((size_t)count + 1, sizeof *color), lone;
    bool done = color != NULL;
    for (int i = 0, at = 0; i < args->bands && done; i++) {
        if (ge_reference_in_color(args, mode, i)) {
            done = measure(args, toned, count == 3 && args->rgb ? args->rgb[at] : i, color + at);
            at++;
        } else if ((done = measure(args, toned, i, &lone))) {
            map_group(args, toned, &lone, 1);
        }
    }
    if (done && count)
        map_group(args, toned, color, count);
    free(color);
    return done;
}
