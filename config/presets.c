#include "config/presets.h"

#include <string.h>
#include <strings.h>

#include "base/embed.h"
#include "config/hint.h"

GE_EMBED(ge_preset_basemap, "config/examples/basemap.ini");
GE_EMBED(ge_preset_denoise, "config/examples/denoise.ini");
GE_EMBED(ge_preset_hyperspectral, "config/examples/hyperspectral.ini");
GE_EMBED(ge_preset_matching, "config/examples/matching.ini");
GE_EMBED(ge_preset_mosaic, "config/examples/mosaic.ini");
GE_EMBED(ge_preset_radar, "config/examples/radar.ini");
GE_EMBED(ge_preset_shadows, "config/examples/shadows.ini");
GE_EMBED(ge_preset_sharpen, "config/examples/sharpen.ini");

#define PRESETS(X)                                                                                 \
    X(basemap) X(denoise) X(hyperspectral) X(matching) X(mosaic) X(radar) X(shadows) X(sharpen)

#define NAME(name) #name,
#define TEXT(name) ge_preset_##name,

const char *const ge_preset_names[] = {"none", PRESETS(NAME) NULL};

const char *ge_preset_text(const char *name)
{
    static const char *const texts[] = {NULL, PRESETS(TEXT)};
    for (int i = 0; i < GE_COUNT(texts); i++)
        if (strcasecmp(name, ge_preset_names[i]) == 0)
            return texts[i];
    return NULL;
}

int ge_preset_find(const char *name, const char **text, struct ge_error *err)
{
    if ((*text = ge_preset_text(name)))
        return 0;
    struct ge_hint hint = {.typed = name};
    for (const char *const *known = ge_preset_names + 1; *known; known++)
        ge_hint_offer(&hint, *known);
    return ge_fail(err, GE_ERR_USAGE, "there is no preset '%.60s'; %s", name, ge_hint_text(&hint));
}

int ge_preset_summary(const char *name, const char **summary)
{
    const char *text = ge_preset_text(name);
    *summary = text + strspn(text, "; ");
    return (int)strcspn(*summary, "\n");
}
