#include "io/read/same_grid.h"

#include <math.h>
#include <string.h>

#include "io/meta/parse.h"
#include "io/read/gdal.h"
#include "io/read/gdal_system.h"

/* Files of one scene may differ by this much of a pixel, anywhere in the scene. */
#define TOLERANCE 0.01

/* A grid that was fitted to control points passes them only so closely. */
#define FIT_TOLERANCE 0.5

/* A file is finer only if its pixels cover less than this share of another's. */
#define FINER 0.999

/* A column or row p of the finest grid, counted from the edge, is at p * scale + shift. */
struct grid_fit {
    double scale[2], shift[2];
};

static double pixel_size(const double t[6])
{
    return fmin(hypot(t[1], t[4]), hypot(t[2], t[5]));
}

static bool same_transform(const struct ge_raster *a, const struct ge_raster *b)
{
    double s[6], t[6];
    ge_geo_get_transform(&a->meta.geo, s);
    ge_geo_get_transform(&b->meta.geo, t);
    for (int i = 0; i < 6; i += 3)
        if (fabs(s[i] - t[i]) + fabs(s[i + 1] - t[i + 1]) * a->width +
                fabs(s[i + 2] - t[i + 2]) * a->height >
            TOLERANCE * pixel_size(s))
            return false;
    return true;
}

/* Counted from pixel corners. */
static struct ge_gcp gcp_at(const struct ge_geo *geo, int index)
{
    struct ge_gcp point = geo->gcps[index];
    point.column += geo->point ? 0.5 : 0;
    point.row += geo->point ? 0.5 : 0;
    return point;
}

/* Files mostly list their points in one order, so the search starts at the same place. */
static bool has_gcp(const struct ge_geo *geo, struct ge_gcp p, double near, int start)
{
    for (int i = 0; i < geo->gcp_count; i++) {
        struct ge_gcp q = gcp_at(geo, (start + i) % geo->gcp_count);
        if (fabs(p.column - q.column) <= TOLERANCE && fabs(p.row - q.row) <= TOLERANCE &&
            hypot(p.x - q.x, p.y - q.y) <= near)
            return true;
    }
    return false;
}

static bool same_gcps(const struct ge_geo *a, const struct ge_geo *b)
{
    if (a->gcp_count != b->gcp_count)
        return false;
    double pixels = 0, ground = 0; /* how far the points spread */
    for (int i = 1; i < a->gcp_count; i++) {
        pixels += hypot(a->gcps[i].column - a->gcps->column, a->gcps[i].row - a->gcps->row);
        ground += hypot(a->gcps[i].x - a->gcps->x, a->gcps[i].y - a->gcps->y);
    }
    double near = pixels > 0 ? TOLERANCE * ground / pixels : 0;
    for (int i = 0; i < a->gcp_count; i++)
        if (!has_gcp(b, gcp_at(a, i), near, i))
            return false;
    return true;
}

static bool gcps_fit(const struct ge_geo *tied, const struct ge_geo *gridded)
{
    double t[6];
    ge_geo_get_transform(gridded, t);
    for (int i = 0; i < tied->gcp_count; i++) {
        struct ge_gcp p = gcp_at(tied, i);
        if (hypot(t[0] + t[1] * p.column + t[2] * p.row - p.x,
                  t[3] + t[4] * p.column + t[5] * p.row - p.y) > FIT_TOLERANCE * pixel_size(t))
            return false;
    }
    return true;
}

/* What differs, or NULL. */
static const char *difference(const struct ge_raster *first, const struct ge_raster *other)
{
    const struct ge_geo *a = &first->meta.geo, *b = &other->meta.geo;
    if ((a->gcp_count && b->gcp_count && !same_gcps(a, b)) ||
        (b->has_transform && !gcps_fit(a, b)) || (a->has_transform && !gcps_fit(b, a)))
        return "ground control points disagree";
    if (a->rpc && b->rpc && !ge_rpc_agree(a->rpc, b->rpc, TOLERANCE))
        return "RPCs disagree";
    return NULL;
}

static bool same_tag(const struct ge_tag *a, const struct ge_tag *b, size_t size)
{
    return a->count == b->count && (!a->count || memcmp(a->data, b->data, a->count * size) == 0);
}

/* One system can be spelt in many ways, so only GDAL can tell from keys that differ. */
int ge_compare_systems(const struct ge_raster *first, const struct ge_raster *other, bool *same,
                       struct ge_error *err)
{
    const struct ge_geo *a = &first->meta.geo, *b = &other->meta.geo;
    int code = ge_geo_epsg(a), other_code = ge_geo_epsg(b);
    *same =
        !ge_geo_has_system(a) || !ge_geo_has_system(b) ||
        (same_tag(&a->keys, &b->keys, sizeof(uint16_t)) &&
         same_tag(&a->doubles, &b->doubles, sizeof(double)) && same_tag(&a->ascii, &b->ascii, 1));
    if (*same || (code && other_code && code != other_code))
        return 0;
    int status = ge_gdal_require(
        other->file, "comparing its coordinate system with the first file's needs", err);
    *same = status ? code && other_code : ge_gdal_same_system(first, other);
    return *same ? 0 : status;
}

/* Returns false if the grids' axes do not run the same way. */
static bool fit_transforms(const struct ge_raster *finest, const struct ge_raster *other,
                           struct grid_fit *fit)
{
    double s[6], t[6];
    ge_geo_get_transform(&finest->meta.geo, s);
    ge_geo_get_transform(&other->meta.geo, t);
    s[0] -= t[0], s[3] -= t[3];
    double area = t[1] * t[5] - t[2] * t[4], column[3], row[3];
    for (int i = 0; i < 3; i++) {
        column[i] = (s[i] * t[5] - s[i + 3] * t[2]) / area;
        row[i] = (s[i + 3] * t[1] - s[i] * t[4]) / area;
    }
    *fit = (struct grid_fit){{column[1], row[2]}, {column[0], row[0]}};
    return column[1] > 0 && row[2] > 0 && fabs(column[2]) * finest->height <= TOLERANCE &&
           fabs(row[1]) * finest->width <= TOLERANCE;
}

static struct ge_axis axis_of(double scale, double shift, int pixels, int samples)
{
    bool whole = fabs(shift - round(shift)) + fabs(scale - 1) * pixels <= TOLERANCE;
    return whole ? ge_axis_make(1, round(shift), samples) : ge_axis_make(scale, shift, samples);
}

static int refuse_grid(const struct ge_raster *finest, const struct ge_raster *other,
                       const char *cause, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: lies on another grid than %s (its %s); warp it to that grid, or leave it "
                   "out of input.files",
                   other->file->path, finest->file->name, cause);
}

static int place_by_fit(const struct ge_raster *finest, struct ge_raster *other,
                        struct grid_fit fit, struct ge_error *err)
{
    const int pixels[] = {finest->width, finest->height}, samples[] = {other->width, other->height};
    bool overlap = true;
    for (int i = 0; i < 2; i++) {
        /* Enlarging by any ratio is sound, but shrinking would need wider kernels. */
        if (!(fit.scale[i] > 1.0 / GE_MAX_SIDE && fit.scale[i] < 1.5))
            return refuse_grid(finest, other, "pixels have quite another shape or size", err);
        overlap &= fit.shift[i] < samples[i] && fit.shift[i] + fit.scale[i] * pixels[i] > 0;
    }
    if (overlap)
        other->placement = (struct ge_placement){
            axis_of(fit.scale[0], fit.shift[0], pixels[0], samples[0]),
            axis_of(fit.scale[1], fit.shift[1], pixels[1], samples[1]), .resampled = true};
    if (overlap && !ge_rect_empty(ge_placement_covered(&other->placement, pixels[0], pixels[1])))
        return 0;
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: does not overlap %s; leave it out of input.files, or check that both are "
                   "of one scene",
                   other->file->path, finest->file->name);
}

static int join_other_grid(struct ge_raster *finest, struct ge_raster *other, struct ge_error *err)
{
    struct ge_geo *a = &finest->meta.geo;
    const struct ge_geo *b = &other->meta.geo;
    struct grid_fit fit;
    if (a->has_transform && b->has_transform) {
        if (!fit_transforms(finest, other, &fit))
            return refuse_grid(finest, other, "rows or columns run another way", err);
        if (ge_geo_has_system(b) && !ge_geo_has_system(a)) {
            double transform[6];
            ge_geo_get_transform(a, transform);
            *a = (struct ge_geo){b->point, .keys = b->keys, b->doubles, b->ascii, a->rpc};
            ge_geo_set_transform(a, transform);
        }
    } else if (a->rpc && b->rpc) {
        if (!(ge_rpc_fit(a->rpc, b->rpc, fit.scale, fit.shift) <= FIT_TOLERANCE))
            return refuse_grid(finest, other, "RPCs disagree", err);
    } else {
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its size, %d x %d px, differs from that of %s, %d x %d px, and no map "
                       "grid says how they line up; georeference both, or leave it out of "
                       "input.files",
                       other->file->path, other->width, other->height, finest->file->name,
                       finest->width, finest->height);
    }
    return place_by_fit(finest, other, fit, err);
}

/* Turns a south-up file over beside a north-up one, or the reverse. A file that can only be read in
 * order would start again for each chunk. */
static void match_row_order(const struct ge_raster *finest, struct ge_raster *other)
{
    struct ge_geo *geo = &other->meta.geo;
    const double *s = finest->meta.geo.transform;
    double t[6];
    if (!finest->meta.geo.has_transform || !geo->has_transform || other->sequential ||
        (other->mask && other->mask->sequential))
        return;
    ge_geo_get_transform(geo, t);
    if (s[2] * t[2] + s[5] * t[5] >= 0)
        return;
    t[0] += t[2] * other->height, t[3] += t[5] * other->height;
    t[2] = -t[2], t[5] = -t[5];
    ge_geo_set_transform(geo, t);
    geo->rpc = NULL;
    geo->gcp_count = 0;
    other->upside_down = true;
    if (other->mask)
        other->mask->upside_down = true;
}

static int join_grid(struct ge_raster *finest, struct ge_raster *other, struct ge_error *err)
{
    struct ge_geo *a = &finest->meta.geo;
    const struct ge_geo *b = &other->meta.geo;
    bool same_system;
    int status = ge_compare_systems(finest, other, &same_system, err);
    if (status || !same_system)
        return status ? status : refuse_grid(finest, other, "coordinate system differs", err);
    match_row_order(finest, other);
    if (other->width != finest->width || other->height != finest->height ||
        (a->has_transform && b->has_transform && !same_transform(finest, other)))
        return join_other_grid(finest, other, err);
    const char *cause = difference(finest, other);
    if (cause)
        return refuse_grid(finest, other, cause, err);
    const double *rpc = a->rpc ? a->rpc : b->rpc;
    bool placed = a->has_transform || a->gcp_count;
    /* Whole, as the keys also say whether pixels count from corners or centres. */
    if ((b->has_transform || b->gcp_count) &&
        (!placed || (ge_geo_has_system(b) && !ge_geo_has_system(a))))
        *a = *b;
    a->rpc = rpc;
    return 0;
}

static bool is_finer(const struct ge_raster *raster, const struct ge_raster *than)
{
    const struct ge_geo *a = &raster->meta.geo, *b = &than->meta.geo;
    const double *s = a->transform, *t = b->transform;
    if (a->has_transform && b->has_transform)
        return fabs(s[1] * s[5] - s[2] * s[4]) < FINER * fabs(t[1] * t[5] - t[2] * t[4]);
    struct grid_fit fit;
    return a->rpc && b->rpc && (raster->width != than->width || raster->height != than->height) &&
           ge_rpc_fit(a->rpc, b->rpc, fit.scale, fit.shift) <= FIT_TOLERANCE &&
           fit.scale[0] * fit.scale[1] < FINER;
}

int ge_join_grids(struct ge_raster *const *rasters, int count, struct ge_raster **finest,
                  struct ge_error *err)
{
    *finest = rasters[0];
    for (int i = 1; i < count; i++)
        if (is_finer(rasters[i], *finest))
            *finest = rasters[i];
    int status = 0;
    for (int i = 0; i < count && !status; i++) {
        struct ge_raster *raster = rasters[i];
        raster->placement = (struct ge_placement){ge_axis_make(1, 0, raster->width),
                                                  .y = ge_axis_make(1, 0, raster->height)};
        if (raster != *finest)
            status = join_grid(*finest, raster, err);
    }
    return status;
}
