#include "io/read/place.h"

#include <math.h>

#include "io/meta/parse.h"

#define SLACK 1e-3 /* of a pixel: bounds that were copied from a grid's edges take no more */

/* West, south, east and north of the whole raster. */
static void find_extent(const struct ge_raster *raster, const double t[6], double extent[4])
{
    for (int axis = 0; axis < 2; axis++, t += 3) {
        double across = t[1] * raster->width, down = t[2] * raster->height;
        extent[axis] = t[0] + fmin(across, 0) + fmin(down, 0);
        extent[axis + 2] = t[0] + fmax(across, 0) + fmax(down, 0);
    }
}

/* The smallest window that holds all of the bounds, however the grid is turned. */
static int window_of_bounds(const char *name, const struct ge_raster *raster, const double *bounds,
                            struct ge_rect *window, struct ge_error *err)
{
    if (!raster->meta.geo.has_transform)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: lies on no map grid, so input.bounds cannot be placed; give pixels in "
                       "input.window",
                       name);
    double t[6], least[2] = {INFINITY, INFINITY}, most[2] = {-INFINITY, -INFINITY}, extent[4];
    ge_geo_get_transform(&raster->meta.geo, t);
    find_extent(raster, t, extent);
    double area = t[1] * t[5] - t[2] * t[4];
    for (int corner = 0; corner < 4; corner++) {
        double x = GE_CLAMP(bounds[corner & 1 ? 2 : 0], extent[0], extent[2]) - t[0];
        double y = GE_CLAMP(bounds[corner & 2 ? 3 : 1], extent[1], extent[3]) - t[3];
        const double pixel[2] = {(x * t[5] - y * t[2]) / area, (y * t[1] - x * t[4]) / area};
        for (int i = 0; i < 2; i++)
            least[i] = fmin(least[i], pixel[i]), most[i] = fmax(most[i], pixel[i]);
    }
    int first[2], count[2];
    for (int i = 0; i < 2; i++) {
        double size = i ? raster->height : raster->width, from = floor(least[i] + SLACK);
        first[i] = (int)fmin(fmax(from, 0), size);
        count[i] = (int)fmin(fmax(fmax(ceil(most[i] - SLACK), from + 1), 0), size) - first[i];
    }
    *window = (struct ge_rect){first[0], first[1], count[0], count[1]};
    if (ge_rect_empty(*window) || bounds[0] >= extent[2] || bounds[1] >= extent[3] ||
        bounds[2] <= extent[0] || bounds[3] <= extent[1])
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.bounds lie outside it; in its own coordinate system, it spans "
                       "%.10g %.10g %.10g %.10g",
                       name, extent[0], extent[1], extent[2], extent[3]);
    return 0;
}

int ge_choose_window(struct ge_source *source, const struct ge_raster *finest,
                     const struct ge_input_settings *input, struct ge_rect *window,
                     struct ge_error *err)
{
    const char *name = source->scene.name;
    struct ge_rect asked = input->window;
    *window = (struct ge_rect){0, 0, finest->width, finest->height};
    if (input->bounds.given)
        return window_of_bounds(name, finest, input->bounds.at, window, err);
    if (ge_rect_empty(asked))
        return 0;
    *window = ge_rect_clip(asked, *window);
    if (ge_rect_empty(*window))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.window lies outside its %d x %d px; give X Y WIDTH HEIGHT within "
                       "them",
                       name, finest->width, finest->height);
    if (window->w < asked.w || window->h < asked.h)
        ge_warn(source->fileset.warnings,
                "%s: input.window reaches outside its %d x %d px, and is cut to %d %d %d %d", name,
                finest->width, finest->height, window->x, window->y, window->w, window->h);
    return 0;
}

/* Makes a pixel the new origin. That is the same sum for corners as for centres. */
static void move_location(struct ge_geo *geo, int x, int y, struct ge_arena *arena)
{
    geo->transform[0] += x * geo->transform[1] + y * geo->transform[2];
    geo->transform[3] += x * geo->transform[4] + y * geo->transform[5];
    struct ge_gcp *gcps =
        geo->gcp_count ? ge_arena_copy(arena, geo->gcps, sizeof *gcps * (size_t)geo->gcp_count)
                       : NULL;
    for (int i = 0; gcps && i < geo->gcp_count; i++)
        gcps[i].column -= x, gcps[i].row -= y;
    geo->gcps = gcps;
    double *rpc = geo->rpc ? ge_arena_copy(arena, geo->rpc, sizeof *rpc * GE_RPC_COUNT) : NULL;
    if (rpc)
        ge_rpc_move(rpc, x, y);
    geo->rpc = rpc;
}

/* GDAL locates a swath by arrays of coordinates, which start at these pixels. */
static void move_geolocation(struct ge_meta *meta, const char *name, int by)
{
    double offset;
    const char *moved = by && ge_parse_real(ge_item_find(meta->items, "GEOLOCATION", name), &offset)
                            ? ge_arena_printf(meta->arena, "%.15g", offset - by)
                            : NULL;
    if (moved)
        ge_item_add(meta->arena, &meta->items, "GEOLOCATION", name, moved);
}

static bool is_whole(const struct ge_axis *axis)
{
    return axis->step == GE_AXIS_ONE && (axis->start - GE_AXIS_ONE / 2) % GE_AXIS_ONE == 0;
}

/* Its axes keep only the samples that the window needs. */
static struct ge_placement place_window(const struct ge_raster *raster, struct ge_rect window,
                                        enum ge_resampling method)
{
    struct ge_placement placement = raster->placement;
    placement.x.start += window.x * placement.x.step;
    placement.y.start += window.y * placement.y.step;
    window.x = window.y = 0;
    bool whole = is_whole(&placement.x) && is_whole(&placement.y);
    struct ge_rect covered = ge_placement_covered(&placement, window.w, window.h);
    placement.resampled = !whole || ge_rect_area(covered) < ge_rect_area(window);
    placement.method = whole ? GE_NEAREST : method;
    return ge_placement_narrowed(&placement, window, ge_placement_reach(&placement));
}

static bool same_axis(const struct ge_axis *a, const struct ge_axis *b)
{
    return a->start == b->start && a->step == b->step && a->first == b->first && a->end == b->end;
}

static void list_parts(struct ge_source *source)
{
    struct ge_scene *scene = &source->scene;
    const struct ge_placement *at = scene->placement;
    for (int plane = 0; plane < ge_scene_planes(scene); plane++, at++) {
        if (!plane || !same_axis(&at->x, &at[-1].x) || !same_axis(&at->y, &at[-1].y))
            source->parts[scene->parts++] = (struct ge_part){plane, .rect = ge_placement_rect(at)};
        source->parts[scene->parts - 1].planes++;
        scene->resampled |= at->resampled;
        /* What a file does not cover needs a value in the output, and one that is not in use. */
        if (ge_rect_area(ge_placement_covered(at, scene->width, scene->height)) <
            (int64_t)scene->width * scene->height) {
            scene->has_nodata = true;
            scene->nodata_differs |= isnan(scene->nodata[plane]) && scene->type != GE_FLOAT32;
        }
    }
    scene->part = source->parts;
}

int ge_place_planes(struct ge_source *source, const struct ge_raster *finest,
                    const struct ge_input_settings *input, struct ge_error *err)
{
    struct ge_scene *scene = &source->scene;
    struct ge_arena *arena = &source->fileset.arena;
    struct ge_rect window;
    int status = ge_choose_window(source, finest, input, &window, err);
    if (status)
        return status;
    source->meta.geo = finest->meta.geo;
    source->windowed = window.w < finest->width || window.h < finest->height;
    bool plain = !source->windowed;
    for (int i = 0; i < source->pick_count; i++)
        plain &= !source->picks[i].raster->placement.resampled;
    if (plain)
        return 0;

    size_t planes = (size_t)ge_scene_planes(scene);
    struct ge_placement *placement = ge_arena_alloc(arena, sizeof *placement * planes);
    source->parts = ge_arena_alloc(arena, sizeof *source->parts * planes);
    move_location(&source->meta.geo, window.x, window.y, arena);
    move_geolocation(&source->meta, "PIXEL_OFFSET", window.x);
    move_geolocation(&source->meta, "LINE_OFFSET", window.y);
    if (arena->failed)
        return ge_fail_memory(err);
    for (int i = 0; i < ge_scene_planes(scene); i++)
        placement[i] = place_window(i < scene->bands ? source->picks[i].raster : finest, window,
                                    input->resample);
    scene->width = window.w;
    scene->height = window.h;
    scene->placement = placement;
    list_parts(source);
    return 0;
}
