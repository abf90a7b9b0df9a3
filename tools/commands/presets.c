/* gpuenh presets */
#include "config/presets.h"
#include "tools/command.h"

static void list_presets(struct ge_text *out)
{
    for (const char *const *name = ge_preset_names + 1; *name; name++) {
        const char *summary;
        int length = ge_preset_summary(*name, &summary);
        ge_text_printf(out, "%-14s %.*s\n", *name, length, summary);
    }
}

static int presets(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_text out = {0};
    const char *text = NULL;
    int status = call->options.operands ? ge_preset_find(call->options.operand[0], &text, err) : 0;
    if (text)
        ge_text_printf(&out, "%s", text);
    else
        list_presets(&out);
    return ge_print(&out, status, err);
}

const struct ge_command ge_command_presets = {
    .name = "presets",
    .operands = "[NAME]",
    .most = 1,
    .summary = "list the ready-made jobs, or print one",
    .details =
        "--preset NAME, or preset = NAME under [job], starts from one. Other keys go on top.\n\n"
        "Examples:\n"
        "  gpuenh run scene.tif map.tif --preset basemap\n"
        "  gpuenh presets basemap >job.ini\n",
    .run = presets,
};
