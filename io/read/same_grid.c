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
    if (a->has_transform && b->has_transform && !same_transform(first, other))
        return "origin or pixel size differs";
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
static int compare_systems(const struct ge_raster *first, const struct ge_raster *other, bool *same,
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

int ge_join_grid(struct ge_raster *first, const struct ge_raster *other, struct ge_error *err)
{
    struct ge_geo *a = &first->meta.geo;
    const struct ge_geo *b = &other->meta.geo;
    if (other->width != first->width || other->height != first->height)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its size, %d x %d px, differs from the grid of %s, %d x %d px; "
                       "resample it, or leave it out of input.files",
                       other->file->path, other->width, other->height, first->file->name,
                       first->width, first->height);
    bool same_system;
    int status = compare_systems(first, other, &same_system, err);
    const char *cause = same_system ? difference(first, other) : "coordinate system differs";
    if (status)
        return status;
    if (cause)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: lies on another grid than %s (its %s); resample it, or leave it out of "
                       "input.files",
                       other->file->path, first->file->name, cause);
    const double *rpc = a->rpc ? a->rpc : b->rpc;
    bool placed = a->has_transform || a->gcp_count;
    /* Whole, as the keys also say whether pixels count from corners or centres. */
    if ((b->has_transform || b->gcp_count) &&
        (!placed || (ge_geo_has_system(b) && !ge_geo_has_system(a))))
        *a = *b;
    a->rpc = rpc;
    return 0;
}
