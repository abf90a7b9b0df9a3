/* gpuenh info: a scene as a job would see it. */
#include <math.h>

#include "io/meta.h"
#include "io/source.h"
#include "tools/command.h"

static void add_safely(struct ge_text *out, const char *before, const char *text)
{
    char safe[1024];
    if (!text)
        return;
    ge_printable(safe, sizeof safe, text);
    ge_text_printf(out, "%s%s", before, safe);
}

static void add_validity(struct ge_text *out, const struct ge_scene *scene)
{
    const char *parts[] = {scene->has_nodata ? "nodata" : NULL, scene->alpha ? "alpha" : NULL,
                           scene->mask ? "mask" : NULL, scene->type == GE_FLOAT32 ? "NaN" : NULL};
    int count = 0;
    ge_text_printf(out, "validity  ");
    for (int i = 0; i < GE_COUNT(parts); i++)
        if (parts[i])
            ge_text_printf(out, "%s%s", count++ ? ", " : "", parts[i]);
    ge_text_printf(out, "%s\n", count ? "" : "every sample is valid");
}

static void add_location(struct ge_text *out, const struct ge_geo *geo)
{
    if (geo->has_transform) {
        double t[6];
        ge_geo_get_transform(geo, t);
        ge_text_printf(out, "origin    %.15g, %.15g\n", t[0], t[3]);
        ge_text_printf(out, "pixel     %.15g x %.15g%s\n", hypot(t[1], t[4]), hypot(t[2], t[5]),
                       t[2] != 0 || t[4] != 0 ? ", rotated" : "");
    }
    if (geo->gcp_count)
        ge_text_printf(out, "location  %d ground control points\n", geo->gcp_count);
    if (geo->rpc)
        ge_text_printf(out, "location  RPCs\n");
    if (!ge_geo_located(geo))
        ge_text_printf(out, "location  none\n");
    if (ge_geo_epsg(geo))
        ge_text_printf(out, "system    EPSG:%d\n", ge_geo_epsg(geo));
    else if (ge_geo_has_system(geo))
        ge_text_printf(out, "system    user-defined\n");
}

static void add_band(struct ge_text *out, const struct ge_scene *scene, int index)
{
    const struct ge_band_meta *band = &scene->meta->band[index];
    ge_text_printf(out, "band %-5d", index + 1);
    add_safely(out, "", band->name ? band->name : "unnamed");
    add_safely(out, ", ", band->color);
    if (band->has_nodata)
        ge_text_printf(out, ", nodata %.9g", scene->nodata[index]);
    if (band->scale != 1 || band->offset != 0)
        ge_text_printf(out, ", scale %.9g, offset %.9g", band->scale, band->offset);
    add_safely(out, ", in ", band->unit);
    if (scene->resampled && scene->placement[index].resampled)
        ge_text_printf(out, ", resampled by %.6g", 1 / ge_axis_scale(&scene->placement[index].x));
    ge_text_printf(out, "\n");
}

static void add_scene(struct ge_text *out, const struct ge_scene *scene)
{
    char bytes[16];
    uint64_t samples = (uint64_t)scene->width * (uint64_t)scene->height * (uint64_t)scene->bands;
    add_safely(out, "scene     ", scene->name);
    ge_text_printf(out, "\nformat    %s%s\n", scene->format,
                   scene->sequential ? "; decoded in order, on one thread" : "");
    ge_text_printf(out, "size      %d x %d px, %d band%s, %s\n", scene->width, scene->height,
                   scene->bands, scene->bands == 1 ? "" : "s",
                   ge_format_bytes(bytes, samples * ge_type_size(scene->type)));
    ge_text_printf(out, "type      %s", ge_type_name(scene->type));
    if ((size_t)scene->bits != 8 * ge_type_size(scene->type))
        ge_text_printf(out, ", from %d-bit samples", scene->bits);
    ge_text_printf(out, "\n");
    add_validity(out, scene);
    add_location(out, &scene->meta->geo);
    for (int i = 0; i < scene->bands; i++)
        add_band(out, scene, i);
    const char *pipeline = ge_item_find(scene->meta->items, "", "GPUENH_PIPELINE");
    add_safely(out, "pipeline  ", pipeline);
    if (pipeline)
        ge_text_printf(out, "\n");
}

static int describe(const char *path, const struct ge_settings *settings, struct ge_text *out,
                    struct ge_error *err)
{
    struct ge_warnings warnings = {0};
    struct ge_source *source;
    struct ge_scene_path where = {path, .scratch_dir = settings->engine.scratch_dir};
    int status = ge_source_open_at(&source, where, &settings->input, 0, &warnings, err);
    if (status)
        return status;
    add_scene(out, ge_source_scene(source));
    ge_source_close(source);
    ge_print_warnings(&warnings);
    return 0;
}

static int info(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_setup setup;
    struct ge_text out = {0};
    int status = ge_setup_load(&setup, &call->options, 0, err);
    if (!status)
        status = describe(call->options.operand[0], &setup.recipe.settings, &out, err);
    ge_setup_close(&setup);
    return ge_print(&out, status, err);
}

const struct ge_command ge_command_info = {
    .name = "info",
    .operands = "IN",
    .least = 1,
    .most = 1,
    .summary = "describe a scene as a job would read it",
    .details = "Reads headers and sidecars, applies the [input] settings, and checks that the\n"
               "file is whole. It decodes no pixels.\n\n"
               "Examples:\n"
               "  gpuenh info scene.tif\n"
               "  gpuenh info LC09_delivery -s 'input.files=*_B[2-4].TIF'\n",
    .options = GE_OPTION_CONFIG | GE_OPTION_SET,
    .run = info,
};
