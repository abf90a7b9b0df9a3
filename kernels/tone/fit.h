/* From the percentiles of a group of bands to their curves, on every back end. Every choice is a
 * ramp, so that like scenes get like curves, and rounding cannot flip one. */
#ifndef GE_KERNELS_TONE_FIT_H
#define GE_KERNELS_TONE_FIT_H

#include "kernels/tone/tone.h"

/* A band's percentiles in the units that the group shares, and the way back: x = origin + unit *
 * percentile. */
struct ge_tone_stats {
    double at[GE_TONE_PERCENTILES];
    double origin, unit;
    double least; /* span that counts as more than none */
    bool flat;    /* or empty: such a band is left out of the fit, and its range gives its black and
                     white */
};

GE_INLINE struct ge_tone_stats ge_tone_stats_of(const struct ge_tone *tone, int band)
{
    const GE_GLOBAL struct ge_tone_band *range = tone->bands + band;
    struct ge_tone_stats stats;
    stats.origin = tone->toned ? range->lo : 0;
    stats.unit = tone->toned ? range->span : 1;
    stats.least = 1e-4 * (tone->toned ? 1 : range->span);
    double per_unit = tone->toned ? 1 / stats.unit : 1;
#ifdef __OPENCL_VERSION__
#pragma unroll /* Oclgrind cannot run this function inlined with its result in memory */
#endif
    for (int i = 0; i < GE_TONE_PERCENTILES; i++)
        stats.at[i] = (tone->stats[band * GE_TONE_TABLE + i] - stats.origin) * per_unit;
    stats.flat = !(stats.at[GE_TONE_TOP] - stats.at[GE_TONE_DARK] > stats.least);
    /* What sharpening leaves below the range is no sign of clear air. */
    double lowest = fmin((range->lo - stats.origin) * per_unit, stats.at[GE_TONE_LOW]);
    stats.at[GE_TONE_DARK] = fmax(stats.at[GE_TONE_DARK], lowest);
    return stats;
}

GE_INLINE double ge_tone_ramp(double value, double from, double to)
{
    return GE_CLAMP((value - from) * (1 / (to - from)), 0, 1);
}

/* How hazy a band is, whatever its gain. */
GE_INLINE double ge_tone_haziness(const struct ge_tone_stats *stats)
{
    return stats->at[GE_TONE_DARK] / (fabs(stats->at[GE_TONE_BRIGHT]) + stats->least);
}

/* What kind of scene the percentiles tell of. */
struct ge_tone_scene {
    int varying;    /* bands that are not flat */
    double white;   /* the brightest band's bright percentile */
    double margin;  /* from a band's dark percentile down to its black */
    double green;   /* how much further green's black goes */
    double balance; /* 1 / the most that a band's gain is raised to make highlights white */
    double water;   /* 0..1: all is sea, so nothing is near white */
};

GE_INLINE struct ge_tone_scene ge_tone_scene_of(const struct ge_tone *tone, int first)
{
    struct ge_tone_scene scene = {0, -INFINITY, 0, 0, 1, 0};
    double widest = 0, to_bright = 0, to_mid = DBL_MIN, ground = 0;
    for (int i = 0; i < tone->color.count; i++) {
        struct ge_tone_stats stats = ge_tone_stats_of(tone, first + ge_color_band(tone->color, i));
        if (stats.flat)
            continue;
        double dark = stats.at[GE_TONE_DARK];
        scene.varying++;
        scene.white = fmax(scene.white, stats.at[GE_TONE_BRIGHT]);
        widest = fmax(widest, stats.at[GE_TONE_BRIGHT] - dark);
        to_bright += stats.at[GE_TONE_BRIGHT] - dark;
        to_mid += stats.at[GE_TONE_MID] - dark;
        ground += fmin(stats.at[GE_TONE_MID] - dark, 4 * (stats.at[GE_TONE_LOW] - dark));
    }
    ground /= GE_MAX(scene.varying, 1);
    /* Highlights far above the median are cloud or roofs, and so white, over ground with shadows
     * in it. Sand, snow and sea have no such highlights, and their darkest parts are not black. */
    double lit = ge_tone_ramp(to_bright / to_mid, 2, 3.5);
    if (tone->color.count == 3 && scene.varying == 3) {
        struct ge_tone_stats red = ge_tone_stats_of(tone, tone->rgb[0]);
        struct ge_tone_stats green = ge_tone_stats_of(tone, tone->rgb[1]);
        struct ge_tone_stats blue = ge_tone_stats_of(tone, tone->rgb[2]);
        /* Haze has no peak in green. That is forest or a lake, and removing it leaves magenta. */
        double peak =
            green.at[GE_TONE_DARK] -
            green.at[GE_TONE_BRIGHT] * (ge_tone_haziness(&red) + ge_tone_haziness(&blue)) / 2;
        double blueness = (blue.at[GE_TONE_MID] - red.at[GE_TONE_MID]) /
                          (fabs(blue.at[GE_TONE_MID]) + blue.least);
        scene.green = GE_CLAMP(peak / 2, 0, 0.15 * ground);
        scene.water = (1 - lit) * ge_tone_ramp(blueness, 0.1, 0.25);
    }
    double narrowest = (0.25 + 0.45 * (1 - lit - scene.water)) * fabs(scene.white);
    scene.margin = 0.06 * ground + fmax(narrowest - widest, 0.0);
    scene.balance = 1 / (tone->toned ? 1 + 0.08 * lit : 1.1 + 1.4 * lit);
    return scene;
}

/* A band's black, and its distance from white. */
struct ge_tone_line {
    double black, span;
};

/* `reach` widens the span, to leave room above the bright percentile. */
GE_INLINE struct ge_tone_line ge_tone_line_of(const struct ge_tone *tone,
                                              const struct ge_tone_scene *scene,
                                              const struct ge_tone_stats *stats, int band,
                                              double reach)
{
    double dark = stats->at[GE_TONE_DARK], clear = fmin(dark, 0.0);
    double hazy = dark - scene->margin - (band == tone->rgb[1] ? scene->green : 0);
    double black = clear + tone->haze * fmax(hazy - clear, 0.0);
    double span = fmax(stats->at[GE_TONE_BRIGHT] - black, (scene->white - black) * scene->balance);
    span *= reach;
    if (tone->toned) /* what is white stays so */
        span = fmin(span, fmax(stats->at[GE_TONE_TOP], 1.0) - black);
    struct ge_tone_line line = {black, fmax(span, stats->least)};
    return line;
}

GE_INLINE float ge_tone_lifted(float u, float lift)
{
    return (1 - GE_TONE_STRAIGHT) * lift * u / (1 + (lift - 1) * u) + GE_TONE_STRAIGHT * u;
}

/* The base-2 logarithm of the lift that takes `u` to `target`. */
GE_INLINE float ge_tone_stops(float u, float target)
{
    u = GE_CLAMP(u, 0.001F, 0.999F);
    float bent = GE_CLAMP((target - GE_TONE_STRAIGHT * u) / (1 - GE_TONE_STRAIGHT), 0.02F, 0.98F);
    return log2f(bent * (1 - u) / (u * (1 - bent)));
}

/* Where a group's percentiles lie between black and white: means, and the medians' extremes. */
struct ge_tone_positions {
    float low, mid, high, top;
    float least_mid, most_mid;
};

GE_INLINE struct ge_tone_positions ge_tone_positions_of(const struct ge_tone *tone,
                                                        const struct ge_tone_scene *scene,
                                                        int first, double reach)
{
    struct ge_tone_positions positions = {0, 0, 0, 0, 1, 0};
    float share = 1 / (float)GE_MAX(scene->varying, 1);
    for (int i = 0; i < tone->color.count; i++) {
        int band = first + ge_color_band(tone->color, i);
        struct ge_tone_stats stats = ge_tone_stats_of(tone, band);
        if (stats.flat)
            continue;
        struct ge_tone_line line = ge_tone_line_of(tone, scene, &stats, band, reach);
        double scale = 1 / line.span;
        float mid = (float)fmin((stats.at[GE_TONE_MID] - line.black) * scale, 1.0);
        positions.low += share * (float)fmin((stats.at[GE_TONE_LOW] - line.black) * scale, 1.0);
        positions.mid += share * mid;
        positions.high += share * (float)fmin((stats.at[GE_TONE_HIGH] - line.black) * scale, 1.0);
        positions.top += share * (float)fmin((stats.at[GE_TONE_TOP] - line.black) * scale, 2.0);
        positions.least_mid = fminf(positions.least_mid, mid);
        positions.most_mid = fmaxf(positions.most_mid, mid);
    }
    return positions;
}

/* What the group's bands share. A scene that has been toned before is moved less. */
GE_INLINE struct ge_tone_curve ge_tone_shape(const struct ge_tone *tone,
                                             struct ge_tone_positions at)
{
    /* Under mostly cloud the median is cloud, and only the low percentile is ground. */
    float for_low = ge_tone_stops(at.low, 0.22F);
    float low_weight = 0.7F + 0.35F * (float)ge_tone_ramp(at.mid, 0.4, 0.6);
    float stops = fmaxf(0.6F * ge_tone_stops(at.mid, 0.43F) + 0.4F * for_low, low_weight * for_low);
    stops *= stops < 0 ? 0.2F : tone->toned ? 0.75F : 1;
    float lift = exp2f(GE_CLAMP(stops, -1, 5.5F));

    float spread = fmaxf(ge_tone_lifted(at.high, lift) - ge_tone_lifted(at.low, lift), 0.01F);
    float contrast = GE_CLAMP(exp2f(0.6F * log2f(0.5F / spread)), 1, 1.5F);
    float tint =
        contrast * (ge_tone_lifted(at.most_mid, lift) - ge_tone_lifted(at.least_mid, lift));
    float most_tint = tone->toned ? 0.3F : 0.2F;

    struct ge_tone_curve curve = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    curve.lift = lift * tone->brightness;
    curve.contrast = contrast * tone->contrast;
    curve.pivot = GE_CLAMP(ge_tone_lifted(at.mid, curve.lift), 0.25F, 0.75F);
    curve.bend_below = (1 - curve.contrast) / curve.pivot;
    curve.bend_above = (curve.contrast - 1) / (1 - curve.pivot);
    curve.saturation = tone->saturation * sqrtf(most_tint / fmaxf(tint, most_tint));
    curve.vibrance = tone->toned ? 0.25F : 0.5F;
    return curve;
}

/* Fills the curves of the group that starts with band `first`. */
GE_INLINE void ge_tone_fit(const struct ge_tone *tone, int first)
{
    struct ge_tone_scene scene = ge_tone_scene_of(tone, first);
    float top = fmaxf(ge_tone_positions_of(tone, &scene, first, 1).top, 1);
    double reach = (1 + top) / 2 * (1 + 0.6 * scene.water);
    struct ge_tone_curve curve = {0, 0, 0, 0, 1, 1, 0.5F, 0, 0, 1, 0, 0}; /* changes nothing */
    if (scene.varying)
        curve = ge_tone_shape(tone, ge_tone_positions_of(tone, &scene, first, reach));
    /* In a picture, one band at nodata is mostly shadow that reached 0. */
    curve.fewest = tone->trim && !tone->toned && scene.varying == 3 ? 3 : 0;
    for (int i = 0; i < tone->color.count; i++) {
        int band = first + ge_color_band(tone->color, i);
        struct ge_tone_stats stats = ge_tone_stats_of(tone, band);
        struct ge_tone_band range = tone->bands[band];
        struct ge_tone_line line = ge_tone_line_of(tone, &scene, &stats, band, reach);
        curve.black = stats.flat ? range.lo : ge_finite(stats.origin + stats.unit * line.black);
        curve.scale =
            fmaxf(ge_finite(1 / (stats.flat ? range.span : stats.unit * line.span)), FLT_MIN);
        curve.lo = range.lo;
        curve.span = range.span;
        tone->curves[band] = curve;
    }
}

#endif
