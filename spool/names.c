#include "spool/names.h"

#include <string.h>

#include "io/names.h"

const char *const ge_default_names[] = {"default.ini", "Default.ini", "default.INI", "DEFAULT.INI",
                                        NULL};

/* These follow a scene's name, with or without its extension. */
static const char *const controls[] = {".ini", ".ready", NULL};
static const char *const checksums[] = {
    ".md5",    ".md5sum",    ".sha1", ".sha1sum", ".sha224", ".sha256", ".sha384", ".sha256sum",
    ".sha512", ".sha512sum", ".sha",  ".sfv",     ".crc",    ".crc32",  ".cksum",  NULL};
static const char *const descriptions[] = {".json",    ".qml",        ".clr",     ".stx",
                                           ".enp",     ".vat.dbf",    ".vat.cpg", ".points",
                                           ".md5.txt", ".sha256.txt", NULL};
/* These count only after the whole name: a.asc is a grid, and a.txt may be anybody's. */
static const char *const notes[] = {".asc", ".sig", ".txt", ".met", ".yaml", ".yml", NULL};

enum ge_file_kind ge_file_kind_of(const char *name)
{
    if (ge_is_ignored(name))
        return GE_FILE_IGNORED;
    if (ge_has_suffix(name, ".job"))
        return GE_FILE_JOB;
    if (ge_has_any_suffix(name, controls) || ge_has_any_suffix(name, checksums) ||
        ge_has_suffix(name, ".txt") || ge_is_sidecar(name))
        return GE_FILE_COMPANION;
    if (ge_is_archive_name(name))
        return GE_FILE_ARCHIVE;
    return ge_is_scene_name(name) ? GE_FILE_SCENE : GE_FILE_UNKNOWN;
}

bool ge_is_default_ini(const char *name)
{
    const char *const *known = ge_default_names;
    while (*known && strcmp(name, *known) != 0)
        known++;
    return *known;
}

bool ge_is_document(const char *name)
{
    return ge_has_any_suffix(name, descriptions) ||
           ge_has_any_suffix(name, GE_WORDS(".log", ".md", ".csv", ".html", ".pdf", ".geojson",
                                            ".kml", ".kmz", ".shp", ".shx", ".dbf", ".cpg", ".yaml",
                                            ".yml", ".gz", ".sig", ".met"));
}

/* Whether `name` is `length` characters of `scene`, and then one of `endings`. */
static bool extends(const char *name, const char *scene, size_t length, const char *const *endings)
{
    if (strncasecmp(name, scene, length) != 0)
        return false;
    while (*endings && strcasecmp(name + length, *endings) != 0)
        endings++;
    return *endings;
}

static bool is_named_after(const char *name, const char *scene, const char *const *endings)
{
    return extends(name, scene, (size_t)ge_stem_length(scene), endings) ||
           extends(name, scene, strlen(scene), endings);
}

bool ge_is_companion_of(const char *name, const char *scene)
{
    size_t whole = strlen(scene);
    if (whole && ge_progress_file_stem(name) == whole)
        return strncmp(name, scene, whole) == 0;
    if (ge_is_default_ini(name) || ge_is_ignored(name) || strcasecmp(name, scene) == 0)
        return false;
    bool has_extension = scene[ge_stem_length(scene)];
    return is_named_after(name, scene, controls) || is_named_after(name, scene, checksums) ||
           is_named_after(name, scene, descriptions) ||
           (has_extension && extends(name, scene, whole, notes)) || ge_is_sidecar_of(name, scene);
}

bool ge_affects_result(const char *name)
{
    return ge_has_suffix(name, ".ini") || ge_is_sidecar(name);
}

bool ge_is_text_companion(const char *name)
{
    return ge_affects_result(name) &&
           !ge_has_any_suffix(name, GE_WORDS(".msk", ".ovr", ".aux", ".rrd", ".sta"));
}
