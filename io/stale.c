#include "io/stale.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/publish.h"
#include "io/sidecar_names.h"

/* The arguments of ge_clear_stale_sidecars(). */
struct new_result {
    int folder;
    const char *name;
    bool replaced;
    const struct ge_source *source;
    struct ge_warnings *warnings;
};

/* Whether a scene in another format has the result's stem. If in doubt, it has. */
static bool shares_stem(const struct new_result *result)
{
    struct ge_entries entries = {0};
    bool found = ge_list(result->folder, ".", &entries) != 0;
    int stem = ge_stem_length(result->name);
    for (int i = 0; !found && i < entries.count; i++) {
        const char *name = entries.name[i];
        found = ge_stem_length(name) == stem && !strncmp(name, result->name, (size_t)stem) &&
                strcmp(name, result->name) != 0 && !ge_is_sidecar(name);
    }
    ge_entries_free(&entries);
    return found;
}

static void clear(const struct new_result *result, const char *sidecar, bool own)
{
    struct stat info;
    if (fstatat(result->folder, sidecar, &info, 0) != 0 || !S_ISREG(info.st_mode) ||
        (result->source && ge_source_uses(result->source, info.st_dev, info.st_ino)))
        return;
    if (own && result->replaced && unlinkat(result->folder, sidecar, 0) == 0)
        return;
    char aside[2 * NAME_MAX];
    snprintf(aside, sizeof aside, "%s.stale", sidecar);
    if ((own || (result->replaced && !shares_stem(result))) &&
        ge_rename(result->folder, sidecar, result->folder, aside, GE_KEEP_EXISTING) == 0)
        ge_warn(result->warnings, "%s described an earlier %s, so it is now called %s", sidecar,
                result->name, aside);
    else
        ge_warn(result->warnings,
                "GIS programs may apply %s to %s; move it if it is another file's", sidecar,
                result->name);
}

/* Tries names, since listing the folder for each result would slow a large one down. A suffix after
 * the whole name belongs to that file alone; one after its stem may be shared. */
static void clear_suffix(const struct new_result *result, const char *suffix, bool own)
{
    int kept = own ? (int)strlen(result->name) : ge_stem_length(result->name);
    char sidecar[NAME_MAX + 1];
    if (snprintf(sidecar, sizeof sidecar, "%.*s%s", kept, result->name, suffix) > NAME_MAX ||
        strcasecmp(sidecar, result->name) == 0)
        return;
    for (int upper = 0; upper < 2; upper++) {
        for (char *at = sidecar + kept; *at; at++)
            *at = (char)(upper ? toupper : tolower)((unsigned char)*at);
        clear(result, sidecar, own);
    }
}

void ge_clear_stale_sidecars(int folder, const char *name, bool replaced,
                             const struct ge_source *source, struct ge_warnings *warnings)
{
    struct new_result result = {folder, name, replaced, source, warnings};
    for (unsigned place = GE_AFTER_NAME; place <= GE_AFTER_STEM; place++)
        for (const struct ge_sidecar_suffix *suffix = ge_sidecar_suffixes; suffix->text; suffix++)
            if (suffix->affects_results & place)
                clear_suffix(&result, suffix->text, place == GE_AFTER_NAME);
}
