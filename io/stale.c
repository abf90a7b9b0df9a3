#include "io/stale.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/publish.h"
#include "io/names.h"

/* Endings after the whole name belong to that file alone. Those after its stem may be shared. */
static const char *const own_endings[] = {".aux.xml", ".ovr",         ".msk",
                                          ".msk.ovr", ".ovr.aux.xml", ".aux"};
static const char *const stem_endings[] = {".rpb", "_rpc.txt", ".rpc", ".tfw", ".tifw", ".tiffw",
                                           ".pgw", ".pngw",    ".wld", ".prj", ".aux",  ".tab"};

struct sweep {
    int folder;
    const char *name;
    bool replaced;
    const struct ge_source *source;
    struct ge_warnings *warnings;
};

static int stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

/* Whether a scene in another format has the result's stem. If in doubt, it has. */
static bool has_namesake(const struct sweep *sweep)
{
    int fd = openat(sweep->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return true;
    }
    bool found = false;
    int stem = stem_length(sweep->name);
    for (struct dirent *entry; !found && (entry = readdir(listing));)
        found = stem_length(entry->d_name) == stem && !strncmp(entry->d_name, sweep->name, stem) &&
                strcmp(entry->d_name, sweep->name) != 0 && !ge_is_sidecar(entry->d_name);
    closedir(listing);
    return found;
}

static void clear(const struct sweep *sweep, const char *sidecar, bool own)
{
    struct stat info;
    if (fstatat(sweep->folder, sidecar, &info, 0) != 0 || !S_ISREG(info.st_mode) ||
        (sweep->source && ge_source_uses(sweep->source, info.st_dev, info.st_ino)))
        return;
    if (own && sweep->replaced && unlinkat(sweep->folder, sidecar, 0) == 0)
        return;
    char aside[2 * NAME_MAX];
    snprintf(aside, sizeof aside, "%s.stale", sidecar);
    if ((own || (sweep->replaced && !has_namesake(sweep))) &&
        ge_rename(sweep->folder, sidecar, sweep->folder, aside, GE_KEEP_EXISTING) == 0)
        ge_warn(sweep->warnings, "%s described an earlier %s, so it is now called %s", sidecar,
                sweep->name, aside);
    else
        ge_warn(sweep->warnings, "GIS programs may apply %s to %s; move it if it is another file's",
                sidecar, sweep->name);
}

/* Tries names, since listing the folder for each result would slow a large one down. */
static void clear_endings(const struct sweep *sweep, const char *const *endings, int count,
                          bool own)
{
    int kept = own ? (int)strlen(sweep->name) : stem_length(sweep->name);
    for (int i = 0; i < count; i++) {
        char sidecar[NAME_MAX + 1];
        if (snprintf(sidecar, sizeof sidecar, "%.*s%s", kept, sweep->name, endings[i]) > NAME_MAX ||
            strcasecmp(sidecar, sweep->name) == 0)
            continue;
        clear(sweep, sidecar, own);
        for (char *at = sidecar + kept; *at; at++)
            *at = (char)toupper((unsigned char)*at);
        clear(sweep, sidecar, own);
    }
}

void ge_clear_stale_sidecars(int folder, const char *name, bool replaced,
                             const struct ge_source *source, struct ge_warnings *warnings)
{
    struct sweep sweep = {folder, name, replaced, source, warnings};
    clear_endings(&sweep, own_endings, GE_COUNT(own_endings), true);
    clear_endings(&sweep, stem_endings, GE_COUNT(stem_endings), false);
}
