#include "config/settings.h"

#include "base/url.h"

/* Of two settings that clash, blames the later: a job's author can change only that one. */
static int blame_later(const struct ge_entry *a, const struct ge_entry *b, struct ge_error *err)
{
    return ge_entry_blame(a && b && b->layer > a->layer ? b : a, err);
}

static int check_tile(const struct ge_config *config, const struct ge_settings *settings,
                      struct ge_error *err)
{
    struct ge_size tile = settings->engine.tile;
    int block = settings->output.block;
    if (tile.w % block == 0 && tile.h % block == 0)
        return 0;
    ge_error_set(err, GE_ERR_SETTING,
                 "engine.tile %dx%d is not a multiple of output.block %d; use %dx%d, or change "
                 "output.block",
                 tile.w, tile.h, block, GE_ROUND_UP(tile.w, block), GE_ROUND_UP(tile.h, block));
    return blame_later(ge_config_find(config, "engine", "tile"),
                       ge_config_find(config, "output", "block"), err);
}

static int check_level(const struct ge_config *config, const struct ge_output_settings *output,
                       struct ge_error *err)
{
    bool png = output->format == GE_FORMAT_PNG;
    if (output->level <= 12 || (!png && output->compress != GE_DEFLATE))
        return 0;
    ge_error_set(err, GE_ERR_SETTING, "output.level cannot be %d with %s; allowed: auto, or 1..12",
                 output->level, png ? "PNG" : "Deflate");
    return blame_later(ge_config_find(config, "output", "level"),
                       ge_config_find(config, "output", png ? "format" : "compress"), err);
}

/* What depends on the scene is left to the writer. */
static int check_lossy(const struct ge_config *config, const struct ge_output_settings *output,
                       struct ge_error *err)
{
    bool wide = output->type != GE_UINT8 && output->type != GE_TYPE_SAME;
    if (!ge_is_lossy(output->format, output->compress) ||
        (!wide && output->interleave != GE_INTERLEAVE_BAND))
        return 0;
    const char *key = wide ? "type" : "interleave";
    ge_error_set(err, GE_ERR_SETTING, "output.%s cannot be %s with %s; set it to %s", key,
                 wide ? ge_type_name((enum ge_type)output->type) : "band",
                 output->compress == GE_JPEG ? "JPEG" : "WebP", wide ? "uint8" : "auto");
    return blame_later(ge_config_find(config, "output", key),
                       ge_config_find(config, "output", "compress"), err);
}

static int check_area(const struct ge_config *config, const struct ge_input_settings *input,
                      struct ge_error *err)
{
    if (ge_rect_empty(input->window) || !input->bounds.given)
        return 0;
    ge_error_set(err, GE_ERR_SETTING,
                 "input.window and input.bounds both say what to keep; set one of them to all");
    return blame_later(ge_config_find(config, "input", "bounds"),
                       ge_config_find(config, "input", "window"), err);
}

int ge_settings_bind(struct ge_config *config, struct ge_settings *settings, struct ge_error *err)
{
    *settings = (struct ge_settings){0};
    for (const struct ge_section *section = ge_sections; section->name; section++) {
        int status = ge_config_bind(config, section->name, section->params,
                                    (char *)settings + section->offset, err);
        if (status)
            return status;
    }
    int status = check_tile(config, settings, err);
    if (!status)
        status = check_lossy(config, &settings->output, err);
    if (!status && ge_is_url(settings->input.mask))
        status = ge_fail(
            err, GE_ERR_SETTING,
            "%s: input.mask cannot be a URL; give a name in the scene's folder, or a local path",
            ge_shown_path(settings->input.mask).text);
    if (!status)
        status = check_area(config, &settings->input, err);
    return status ? status : check_level(config, &settings->output, err);
}
