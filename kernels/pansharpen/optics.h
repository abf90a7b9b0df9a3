/* Measures how much blurrier the bands are than squares of the pan, and how far off it they lie.
 * For every back end, as a workgroup.
 *
 * Around each point of a lattice, the pan is reduced in 21 ways: with seven blurs, and with seven
 * shifts along each axis. Each way is scored by how well the differences between neighbouring cells
 * correlate with the bands'. The peaks of the three mean curves are the answer. */
#ifndef GE_KERNELS_PANSHARPEN_OPTICS_H
#define GE_KERNELS_PANSHARPEN_OPTICS_H

#include "kernels/pansharpen/pansharpen.h"
#include "kernels/workgroup.h"

#ifdef __OPENCL_VERSION__
#define GE_LOCAL local
/* For a pointer to a whole array of rows. Oclgrind would hold its index to the first row. */
#define GE_UNTRACED volatile
#else
#define GE_LOCAL
#define GE_UNTRACED
#endif

#define GE_CURVE_POINTS 7
#define GE_OPTICS_TRIALS (3 * GE_CURVE_POINTS)
#define GE_OPTICS_BANDS 8 /* the most that are compared */
#define GE_PATCH_INNER 8  /* cells along a side that are compared */
#define GE_PATCH_CELLS (GE_PATCH_INNER + 4)
#define GE_PATCH_EDGES (2 * GE_PATCH_INNER * (GE_PATCH_INNER - 1))
#define GE_PATCH_PIXELS                                                                            \
    ((GE_PATCH_CELLS - 1) * GE_MOST_RATIO + GE_FOOTPRINT_TAPS(GE_MOST_RATIO) + 2)

/* Rows of cells that are reduced at once. All of them would not fit in OpenCL's 32 KiB. */
#ifdef __OPENCL_VERSION__
#define GE_PATCH_ROWS 4
#else
#define GE_PATCH_ROWS GE_PATCH_CELLS
#endif

/* A workgroup's shared memory. */
struct ge_optics_patch {
    int32_t first[2][GE_PATCH_CELLS], count[2][GE_PATCH_CELLS];
    float weight[2][GE_FOOTPRINT_TAPS(GE_MOST_RATIO) * GE_PATCH_CELLS];
    float sum[GE_PATCH_ROWS][GE_PATCH_PIXELS], cover[GE_PATCH_ROWS][GE_PATCH_PIXELS];
    float cells[GE_PATCH_CELLS][GE_PATCH_CELLS], smoothed[GE_PATCH_CELLS][GE_PATCH_CELLS];
    float edges[GE_OPTICS_BANDS + 1][GE_PATCH_EDGES]; /* the pan's come last */
    float score[GE_OPTICS_BANDS];
};

GE_WARP_DOT(ge_edge_dot, GE_LOCAL float)

/* Curve 0 is the blur's, and then come the shifts'. `at` may lie between its points. */
GE_INLINE float ge_curve_value(int curve, float at)
{
    const float share = at / (GE_CURVE_POINTS - 1);
    return curve ? (float)GE_MOST_SHIFT * (2 * share - 1) : (float)GE_MOST_BLUR * share;
}

GE_INLINE struct ge_optics ge_optics_trial(int trial)
{
    const int curve = trial / GE_CURVE_POINTS;
    const float value = ge_curve_value(curve, (float)(trial % GE_CURVE_POINTS));
    struct ge_optics optics = {curve ? (float)GE_MOST_BLUR / 2 : value,
                               {curve == 1 ? value : 0, curve == 2 ? value : 0},
                               0};
    return optics;
}

GE_DEVICE_INLINE void ge_patch_place(GE_LOCAL struct ge_optics_patch *patch,
                                     const struct ge_placement *grid, struct ge_rect in, int x,
                                     int y, struct ge_optics optics)
{
    GE_EACH_WARP(down, 2) {
        const struct ge_axis axis = down ? grid->y : grid->x;
        const struct ge_footprints to = {patch->first[down], patch->count[down],
                                         patch->weight[down], GE_PATCH_CELLS};
        const int first = ge_axis_nearest(&axis, down ? y : x) - GE_PATCH_CELLS / 2;
        GE_EACH_LANE(i, GE_PATCH_CELLS)
            ge_footprint_fill(&to, i, &axis, first + i, optics.blur,
                              down ? optics.shift[1] : optics.shift[0], down ? in.y : in.x,
                              down ? in.y + in.h : in.x + in.w);
    }
    GE_WORKGROUP_SYNC();
}

/* Fills GE_PATCH_ROWS rows of patch->cells, from `top` on, with the means less `origin`. */
GE_DEVICE_INLINE void ge_patch_reduce_rows(GE_LOCAL struct ge_optics_patch *patch,
                                           const struct ge_image *in, int band, float origin,
                                           int top)
{
    const int left = patch->first[0][0];
    int width = 0;
    for (int i = 0; i < GE_PATCH_CELLS; i++)
        width = GE_MAX(width, patch->first[0][i] + patch->count[0][i] - left);
    GE_EACH_WARP(j, GE_PATCH_ROWS) {
        GE_LOCAL float *sum = patch->sum[j], *cover = patch->cover[j];
        GE_EACH_LANE(x, width)
            sum[x] = cover[x] = 0;
        for (int k = 0; k < patch->count[1][top + j]; k++) {
            const GE_GLOBAL float *row = ge_image_at(in, band, left, patch->first[1][top + j] + k);
            const float weight = patch->weight[1][k * GE_PATCH_CELLS + top + j];
            GE_EACH_LANE(x, width) {
                const float term = weight * (row[x] - origin);
                sum[x] += isnan(term) ? 0 : term;
                cover[x] += isnan(term) ? 0 : weight;
            }
        }
    }
    GE_WORKGROUP_SYNC();
    GE_EACH_WARP(j, GE_PATCH_ROWS)
        GE_EACH_LANE(i, GE_PATCH_CELLS) {
            float sum = 0, cover = 0;
            for (int k = 0, x = patch->first[0][i] - left; k < patch->count[0][i]; k++, x++) {
                sum += patch->weight[0][k * GE_PATCH_CELLS + i] * patch->sum[j][x];
                cover += patch->weight[0][k * GE_PATCH_CELLS + i] * patch->cover[j][x];
            }
            patch->cells[top + j][i] = ge_cell_mean(sum, cover, 0);
        }
    GE_WORKGROUP_SYNC();
}

GE_DEVICE_INLINE void ge_patch_reduce(GE_LOCAL struct ge_optics_patch *patch,
                                      const struct ge_image *in, int band, float origin)
{
    for (int top = 0; top < GE_PATCH_CELLS; top += GE_PATCH_ROWS)
        ge_patch_reduce_rows(patch, in, band, origin, top);
}

GE_DEVICE_INLINE float ge_five_taps(const GE_LOCAL float *at, int step, const float *taps)
{
    const int far = 2 * step;
    return taps[0] * *at + taps[1] * (at[-step] + at[step]) + taps[2] * (at[-far] + at[far]);
}

/* Does to the inner cells what the bands went through: enlarging, and reducing again. */
GE_DEVICE_INLINE void ge_patch_smooth(GE_LOCAL struct ge_optics_patch *patch,
                                      const struct ge_optics_survey *survey)
{
    const GE_LOCAL float *GE_UNTRACED cells = &patch->cells[0][0];
    const GE_LOCAL float *GE_UNTRACED smoothed = &patch->smoothed[0][0];
    GE_EACH_WARP(j, GE_PATCH_CELLS)
        GE_EACH_LANE(i, GE_PATCH_INNER)
            patch->smoothed[j][i + 2] =
                ge_five_taps(&cells[j * GE_PATCH_CELLS + i + 2], 1, survey->smoothing[0]);
    GE_WORKGROUP_SYNC();
    GE_EACH_WARP(j, GE_PATCH_INNER)
        GE_EACH_LANE(i, GE_PATCH_INNER)
            patch->cells[j + 2][i + 2] = ge_five_taps(&smoothed[(j + 2) * GE_PATCH_CELLS + i + 2],
                                                      GE_PATCH_CELLS, survey->smoothing[1]);
    GE_WORKGROUP_SYNC();
}

GE_DEVICE_INLINE void ge_patch_edges(GE_LOCAL struct ge_optics_patch *patch, int plane, float scale)
{
    GE_EACH_WARP(line, GE_PATCH_INNER)
        GE_EACH_LANE(i, GE_PATCH_INNER - 1) {
            GE_LOCAL float *pair = &patch->edges[plane][2 * (line * (GE_PATCH_INNER - 1) + i)];
            pair[0] = (patch->cells[line + 2][i + 3] - patch->cells[line + 2][i + 2]) * scale;
            pair[1] = (patch->cells[i + 3][line + 2] - patch->cells[i + 2][line + 2]) * scale;
        }
    GE_WORKGROUP_SYNC();
}

/* The mean score of the bands that are whole in the patch, or NaN. */
GE_DEVICE_INLINE float ge_patch_score(GE_LOCAL struct ge_optics_patch *patch, int bands)
{
    const double faint = 1e-8 * GE_PATCH_EDGES; /* keeps rounding in flat ground from counting */
    const GE_LOCAL float *pan = patch->edges[GE_OPTICS_BANDS];
    GE_EACH_WARP(band, bands) {
        const GE_LOCAL float *own = patch->edges[band];
        const double both = ge_edge_dot(own, pan, GE_PATCH_EDGES);
        const double powers = (ge_edge_dot(own, own, GE_PATCH_EDGES) + faint) *
                              (ge_edge_dot(pan, pan, GE_PATCH_EDGES) + faint);
        if (GE_WARP_LEADS())
            patch->score[band] = -logf((float)(1.01 - both * both / powers));
    }
    GE_WORKGROUP_SYNC();
    float sum = 0, count = 0;
    for (int band = 0; band < bands; band++)
        if (!isnan(patch->score[band]))
            sum += patch->score[band], count++;
    return sum / count;
}

/* Scores some trials at the lattice's point (i, j). */
GE_DEVICE_INLINE void ge_optics_gather(GE_LOCAL struct ge_optics_patch *patch,
                                       const struct ge_optics_survey *survey,
                                       const GE_GLOBAL struct ge_pansharpen_band *ranges,
                                       const struct ge_image *in, const struct ge_image *part,
                                       int i, int j, int trial, int trials)
{
    const int x = i * survey->cell, y = j * survey->cell, pan = in->bands - 1;
    const int bands = GE_MIN(survey->run.count, GE_OPTICS_BANDS);
    ge_patch_place(patch, &survey->run.grid, in->rect, x, y, ge_optics_trial(0));
    for (int k = 0; k < bands; k++) {
        const int band = survey->run.first + (2 * k + 1) * survey->run.count / (2 * bands);
        ge_patch_reduce(patch, in, band, ranges[band].lo);
        ge_patch_edges(patch, k, ranges[band].scale);
    }
    for (; trials--; trial++) {
        ge_patch_place(patch, &survey->run.grid, in->rect, x, y, ge_optics_trial(trial));
        ge_patch_reduce(patch, in, pan, ranges[pan].lo);
        ge_patch_smooth(patch, survey);
        ge_patch_edges(patch, GE_OPTICS_BANDS, ranges[pan].scale);
        const float score = ge_patch_score(patch, bands);
        if (GE_WORKGROUP_LEADS())
            *ge_image_at(part, trial, i, j) = score;
    }
}

/* The top of a parabola through a curve's best point and its neighbours. A slight cost on the value
 * keeps it at zero where the scene says nothing. */
GE_DEVICE_INLINE float ge_curve_peak(int curve, const double *scores, double points)
{
    double net[GE_CURVE_POINTS];
    int best = 0;
    for (int i = 0; i < GE_CURVE_POINTS; i++) {
        const double value = ge_curve_value(curve, (float)i);
        net[i] = scores[curve * GE_CURVE_POINTS + i] / GE_MAX(points, 1.0) - 0.01 * value * value;
        best = net[i] > net[best] ? i : best;
    }
    if (best == 0 || best == GE_CURVE_POINTS - 1)
        return ge_curve_value(curve, (float)best);
    const double rise = net[best] - net[best - 1], fall = net[best] - net[best + 1];
    return ge_curve_value(curve, (float)(best + (rise - fall) / (rise + fall) / 2));
}

GE_DEVICE_INLINE void ge_optics_fit(const struct ge_image *summary, struct ge_optics given,
                                    GE_GLOBAL struct ge_optics *optics GE_SUMS_PARAM)
{
    const struct ge_rect cells = summary->rect;
    double scores[GE_OPTICS_TRIALS] = {0}, points = 0;
    GE_EACH_WARP(j, cells.h)
        GE_EACH_LANE(i, cells.w) {
            const GE_GLOBAL float *score = ge_image_at(summary, 0, cells.x + i, cells.y + j);
            float all = 0;
            GE_UNROLLED(trial, GE_OPTICS_TRIALS)
                all += score[trial * summary->plane];
            if (isnan(all))
                continue;
            GE_UNROLLED(trial, GE_OPTICS_TRIALS)
                scores[trial] += score[trial * summary->plane];
            points++;
        }
#ifdef __OPENCL_VERSION__
#pragma unroll 1 /* each copy of the barriers would cost time to build */
    for (int trial = 0; trial < GE_OPTICS_TRIALS; trial++)
#else
    GE_UNROLLED(trial, GE_OPTICS_TRIALS)
#endif
        scores[trial] = ge_workgroup_sum(scores[trial]);
    points = ge_workgroup_sum(points);
    if (!GE_WORKGROUP_LEADS())
        return;
    for (int axis = 0; axis < 2; axis++)
        if (isnan(given.shift[axis]))
            given.shift[axis] = ge_curve_peak(1 + axis, scores, points);
    /* The blurs were tried with no shift, and a shift left in looks like a blur along its axis. */
    const float seen = ge_curve_peak(0, scores, points);
    const float from_shift =
        (given.shift[0] * given.shift[0] + given.shift[1] * given.shift[1]) / 2;
    if (isnan(given.blur))
        given.blur = sqrtf(GE_MAX(seen * seen - from_shift, 0.0F));
    *optics = given;
}

#endif
