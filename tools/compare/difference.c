#include "tools/compare/difference.h"

#include <stdlib.h>

enum { SIDE = GE_DIFFERENCE_BLOCK };

int ge_difference_open(struct ge_difference *difference, const char *path, bool force,
                       struct ge_source *const sources[2], struct ge_error *err)
{
    if (ge_has_suffix(path, ".png"))
        return ge_fail(err, GE_ERR_USAGE,
                       "%s: the difference is a GeoTIFF of floats; give it a name in .tif", path);
    for (int i = 0; i < 2; i++)
        if (ge_source_uses_path(sources[i], path))
            return ge_fail(err, GE_ERR_CREATE, "%s: is one of the inputs; choose another name",
                           path);
    const struct ge_scene *scene = ge_source_scene(sources[0]);
    struct ge_writer_spec spec = {
        .name = path,
        .scratch_dir = difference->target.folder.text,
        .format = GE_FORMAT_GTIFF,
        .compress = GE_DEFLATE,
        .level = GE_AUTO,
        .width = scene->width,
        .height = scene->height,
        .levels = 1,
        .blocks = {GE_FLOAT32, SIDE, scene->bands, .has_nodata = true, .nodata = NAN},
        .tags = &difference->tags,
        .memory = 64 * GE_MIB,
    };
    const struct ge_changes changes = {.format = &spec.blocks, .values = true};
    if (ge_target_open(&difference->target, path, force, "", err) ||
        ge_tags_make(&difference->tags, scene->meta, &changes, err))
        return (int)err->status;
    spec.fd = difference->target.draft.fd;
    return ge_writer_open(&difference->writer, &spec, err);
}

static void subtract(float *block, const struct ge_image *pair, struct ge_rect part)
{
    for (int i = 0; i < SIDE * SIDE; i++)
        block[i] = NAN;
    for (int y = 0; y < part.h; y++, block += SIDE) {
        const float *reference = ge_image_at(pair, 0, part.x, part.y + y);
        const float *test = ge_image_at(pair, 1, part.x, part.y + y);
        for (int x = 0; x < part.w; x++)
            block[x] = reference[x] - test[x];
    }
}

int ge_difference_put(struct ge_difference *difference, const struct ge_image *pair,
                      struct ge_rect tile, int band, struct ge_error *err)
{
    float *samples = malloc(sizeof(float[SIDE][SIDE]));
    int status = samples ? 0 : ge_fail_memory(err);
    for (int x = tile.x; !status && x < tile.x + tile.w; x += SIDE) {
        subtract(samples, pair, ge_rect_clip((struct ge_rect){x, tile.y, SIDE, SIDE}, tile));
        const struct ge_block block = {.plane = band,
                                       .column = x / SIDE,
                                       .row = tile.y / SIDE,
                                       .data = samples,
                                       .size = sizeof(float[SIDE][SIDE])};
        status = ge_writer_put(difference->writer, &block, 1, err);
    }
    free(samples);
    return status;
}

int ge_difference_publish(struct ge_difference *difference, struct ge_warnings *warnings,
                          struct ge_error *err)
{
    struct ge_target *target = &difference->target;
    uint64_t size;
    if (ge_writer_finish(difference->writer, &size, err) || ge_target_publish(target, err))
        return (int)err->status;
    ge_target_clear_sidecars(target, warnings);
    return 0;
}

void ge_difference_close(struct ge_difference *difference)
{
    ge_writer_free(difference->writer);
    ge_tags_free(&difference->tags);
    ge_target_close(&difference->target);
}
