/* gpuenh generate: a scene to try things on. */
#include "tools/command.h"
#include "base/span.h"
#include "job/target.h"
#include "tools/generate/scene.h"
#include "tools/terminal.h"

static int read_type(const struct ge_invocation *call, enum ge_type *type, struct ge_error *err)
{
    const char *text = ge_flag_given(call, "type");
    if (!text)
        return 0;
    for (*type = GE_UINT8; *type <= GE_FLOAT32; ++*type)
        if (ge_span_is(ge_span_of(text), ge_type_name(*type)))
            return 0;
    return ge_fail(err, GE_ERR_USAGE,
                   "--type cannot be '%s'; allowed: uint8, uint16, int16, float32", text);
}

static int read_scene(const struct ge_invocation *call, struct ge_synthetic *scene,
                      struct ge_error *err)
{
    *scene = (struct ge_synthetic){.width = 2048, .height = 2048, .bands = 3, .type = GE_UINT16};
    int seed = 1, collar = 20;
    if (ge_flag_size(call, "size", &scene->width, &scene->height, err) ||
        ge_flag_int(call, "bands", 1, GE_MAX_BANDS, &scene->bands, err) ||
        ge_flag_int(call, "collar", 0, 50, &collar, err) ||
        ge_flag_int(call, "seed", 0, INT_MAX, &seed, err) || read_type(call, &scene->type, err))
        return (int)err->status;
    scene->seed = (uint32_t)seed;
    scene->collar = collar / 100.0;
    if ((int64_t)scene->width * scene->height * scene->bands > GE_MAX_SAMPLES)
        return ge_fail(err, GE_ERR_USAGE, "the limit is 2^40 samples; lower --size or --bands");
    return 0;
}

static int write_scene(const struct ge_synthetic *scene, struct ge_target *target,
                       struct ge_progress *progress, struct ge_error *err)
{
    struct ge_bar bar;
    ge_bar_start(&bar, progress, (double)scene->width * scene->height);
    int status = ge_synthetic_write(scene, target->draft.fd, target->path, target->folder.text,
                                    progress, err);
    if (!status)
        status = ge_target_publish(target, err);
    ge_bar_stop(&bar, !status);
    if (status)
        return status;
    struct ge_warnings warnings = {0};
    ge_target_clear_sidecars(target, &warnings);
    ge_print_warnings(&warnings);
    return 0;
}

static int generate(const struct ge_invocation *call, struct ge_error *err)
{
    const char *path = call->options.operand[0];
    if (ge_has_suffix(path, ".png"))
        return ge_fail(err, GE_ERR_USAGE, "%s: the scene is a GeoTIFF; give it a name in .tif",
                       path);
    struct ge_synthetic scene;
    struct ge_target target = {0};
    struct ge_progress *progress = ge_catch_interrupts();
    int status = read_scene(call, &scene, err);
    if (!status)
        status = ge_target_open(&target, path, ge_flag_given(call, "force"), "", err);
    if (!status)
        status = write_scene(&scene, &target, progress, err);
    ge_target_close(&target);
    ge_exit_if_interrupted();
    return status;
}

static const struct ge_flag flags[] = {
    {"size", 0, "N|WxH", "pixels (2048)"},
    {"bands", 0, "N", "red, green, blue, then infrared; 1 is panchromatic (3)"},
    {"type", 0, "TYPE", "uint8, uint16, int16 or float32 (uint16)"},
    {"collar", 0, "PERCENT", "pixels outside the rotated footprint, 0..50 (20)"},
    {"seed", 0, "N", "another number gives other land (1)"},
    {"force", 'f', NULL, "replace OUT if it exists"},
    {0},
};

const struct ge_command ge_command_generate = {
    .name = "generate",
    .operands = "OUT",
    .least = 1,
    .most = 1,
    .summary = "make up a scene to try things on",
    .details = "Writes a tiled, Deflate GeoTIFF of coast, farmland and mountains, with cloud\n"
               "shadows, haze and noise. The same options always give the same pixels.\n\n"
               "Example:\n"
               "  gpuenh generate big.tif --size 20000 --bands 1 --collar 0\n",
    .flags = flags,
    .run = generate,
};
