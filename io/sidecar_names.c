#include "io/sidecar_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "base/text.h"

/* What follows the scene's name, with or without its extension. The first of a kind is spelt as
 * GDAL expects it. */
const struct ge_sidecar_suffix ge_sidecar_suffixes[] = {
    {".aux.xml", GE_SIDECAR_AUX_XML, GE_AFTER_NAME},
    {".aux", GE_SIDECAR_AUX, GE_AFTER_NAME | GE_AFTER_STEM},
    {".msk", GE_SIDECAR_MASK, GE_AFTER_NAME},
    {".prj", GE_SIDECAR_PRJ, GE_AFTER_STEM},
    {".RPB", GE_SIDECAR_RPB, GE_AFTER_STEM},
    {"_rpc.txt", GE_SIDECAR_RPC_TEXT, GE_AFTER_STEM},
    {".rpc", GE_SIDECAR_RPC, GE_AFTER_STEM},
    {".hdr", GE_SIDECAR_HEADER, 0},
    {".wld", GE_SIDECAR_WORLD, GE_AFTER_STEM},
    {".tab", GE_SIDECAR_TAB, GE_AFTER_STEM},
    {".xml", GE_SIDECAR_XML, 0},
    {".IMD", GE_SIDECAR_IMD, 0},
    {".ovr", GE_SIDECAR_UNREAD, GE_AFTER_NAME},
    {".ovr.aux.xml", GE_SIDECAR_UNREAD, GE_AFTER_NAME},
    {".rrd", GE_SIDECAR_UNREAD, 0},
    {".msk.ovr", GE_SIDECAR_UNREAD, GE_AFTER_NAME},
    {".msk.aux.xml", GE_SIDECAR_UNREAD, 0},
    {".sta", GE_SIDECAR_UNREAD, 0},
    {".pvl", GE_SIDECAR_UNREAD, 0},
    {".pass", GE_SIDECAR_UNREAD, 0},
    /* clang-format off */
    /* World files of one format each, which is_world_suffix() matches to their scenes. */
    {".tfw", 0, GE_AFTER_STEM}, {".tifw", 0, GE_AFTER_STEM}, {".tiffw", 0, GE_AFTER_STEM},
    {".pgw", 0, GE_AFTER_STEM}, {".pngw", 0, GE_AFTER_STEM},
    {".jgw", 0, 0}, {".jpgw", 0, 0}, {".jpegw", 0, 0}, {".j2w", 0, 0}, {".jp2w", 0, 0},
    {".nfw", 0, 0}, {".bpw", 0, 0}, {".gfw", 0, 0}, {".blw", 0, 0}, {0},
    /* clang-format on */
};

/* .tif has .tfw or .tifw. */
static bool is_world_suffix(const char *suffix, const char *extension)
{
    size_t length = strlen(extension);
    if (length < 3)
        return false;
    char brief[] = {'.', extension[1], extension[length - 1], 'w', '\0'};
    return !strcasecmp(suffix, brief) ||
           (!strncasecmp(suffix, extension, length) && !strcasecmp(suffix + length, "w"));
}

/* Airbus calls tiles IMG_<product>_R2C1.TIF. Returns the length of the name up to that ending. */
static size_t parse_tile(const char *scene, long *row, long *column)
{
    size_t stem = (size_t)ge_stem_length(scene);
    const char *mark = memrchr(scene, '_', stem);
    *row = *column = 1;
    if (!mark || toupper((unsigned char)mark[1]) != 'R')
        return stem;
    char *end;
    long r = strtol(mark + 2, &end, 10);
    long c = toupper((unsigned char)*end) == 'C' ? strtol(end + 1, &end, 10) : 0;
    if (r < 1 || c < 1 || end != scene + stem)
        return stem;
    *row = r;
    *column = c;
    return (size_t)(mark - scene);
}

bool ge_is_later_tile(const char *scene)
{
    long row, column;
    parse_tile(scene, &row, &column);
    return row > 1 || column > 1;
}

static bool names_product(const char *name, const char *product, size_t length)
{
    return !strncasecmp(name, product, length) && !strcasecmp(name + length, ".xml");
}

static enum ge_sidecar airbus_kind(const char *name, const char *scene)
{
    enum ge_sidecar kind = !strncasecmp(name, "RPC_", 4)   ? GE_SIDECAR_AIRBUS_RPC
                           : !strncasecmp(name, "DIM_", 4) ? GE_SIDECAR_AIRBUS_PRODUCT
                                                           : GE_NO_SIDECAR;
    if (!kind || names_product(name + 4, scene, (size_t)ge_stem_length(scene)))
        return kind;
    long row, column;
    size_t end = parse_tile(scene, &row, &column), start = strncasecmp(scene, "IMG_", 4) ? 0 : 4;
    if (end <= start)
        return GE_NO_SIDECAR;
    if (names_product(name + 4, scene + start, end - start))
        return kind;
    /* Pleiades Neo adds the bands, as in _RGB_R1C1. */
    const char *mark = memrchr(scene + start, '_', end - start);
    bool bands = mark && (!strncasecmp(mark, "_RGB_", 5) || !strncasecmp(mark, "_NED_", 5) ||
                          !strncasecmp(mark, "_P_", 3));
    return bands && names_product(name + 4, scene + start, (size_t)(mark - scene) - start)
               ? kind
               : GE_NO_SIDECAR;
}

/* JAXA calls them IMG-<product>.tif or IMG-01-<product>.tif, and RPC-<product>.txt. */
static enum ge_sidecar alos_kind(const char *name, const char *scene)
{
    enum ge_sidecar kind = !strncasecmp(name, "RPC-", 4)   ? GE_SIDECAR_ALOS_RPC
                           : !strncasecmp(name, "HDR-", 4) ? GE_SIDECAR_ALOS_HEADER
                                                           : GE_NO_SIDECAR;
    size_t stem = (size_t)ge_stem_length(scene);
    for (size_t start = 3; kind && start <= 6 && start < stem; start += 3)
        if (!strncasecmp(name + 3, scene + start, stem - start) &&
            !strcasecmp(name + 3 + stem - start, ".txt"))
            return kind;
    return GE_NO_SIDECAR;
}

enum ge_sidecar ge_sidecar_kind(const char *name, const char *scene)
{
    size_t stem = (size_t)ge_stem_length(scene), whole = strlen(scene);
    if (!strcasecmp(name, scene))
        return GE_NO_SIDECAR;
    if (!strncasecmp(name, scene, stem)) {
        const char *after_whole = strncasecmp(name, scene, whole) ? "" : name + whole;
        for (const struct ge_sidecar_suffix *suffix = ge_sidecar_suffixes; suffix->kind; suffix++) {
            if (!strcasecmp(after_whole, suffix->text))
                return suffix->kind;
            /* NAME.aux.xml describes a file that is called just NAME. */
            if (!strcasecmp(name + stem, suffix->text))
                return suffix->kind == GE_SIDECAR_AUX_XML ? GE_SIDECAR_UNREAD : suffix->kind;
        }
        if (is_world_suffix(name + stem, scene + stem))
            return GE_SIDECAR_WORLD;
    }
    enum ge_sidecar kind = airbus_kind(name, scene);
    return kind ? kind : alos_kind(name, scene);
}

bool ge_is_sidecar_of(const char *name, const char *scene)
{
    return ge_sidecar_kind(name, scene) != GE_NO_SIDECAR;
}

bool ge_is_sidecar(const char *name)
{
    if (ge_has_suffix(name, ".tif")) /* most of a large folder */
        return false;
    for (const struct ge_sidecar_suffix *suffix = ge_sidecar_suffixes; suffix->text; suffix++)
        if (ge_has_suffix(name, suffix->text))
            return true;
    return !fnmatch("RPC-*.txt", name, FNM_CASEFOLD) || !fnmatch("HDR-*.txt", name, FNM_CASEFOLD);
}

/* Best is the name that spells most of the scene's exactly. Of world files, GDAL takes .tfw, then
 * .tifw, then .wld. */
size_t ge_sidecar_rank(const char *name, const char *scene, enum ge_sidecar kind)
{
    size_t same = 0, stem = (size_t)ge_stem_length(scene);
    while (scene[same] && name[same] == scene[same])
        same++;
    if (kind != GE_SIDECAR_WORLD)
        return same;
    return 3 * GE_MIN(same, stem) + (ge_has_suffix(name, ".wld") ? 0
                                     : strlen(name + stem) > 4   ? 1
                                                                 : 2);
}

const char *ge_sidecar_usual_name(struct ge_arena *arena, const char *name, const char *scene,
                                  enum ge_sidecar kind)
{
    const struct ge_sidecar_suffix *suffix = ge_sidecar_suffixes;
    while (suffix->text && suffix->kind != kind)
        suffix++;
    /* For these, GDAL tries the same names as we do, in any letter case. */
    if (!suffix->text || kind == GE_SIDECAR_WORLD || kind == GE_SIDECAR_XML)
        return name;
    int kept = kind == GE_SIDECAR_AUX_XML ? (int)strlen(scene) : ge_stem_length(scene);
    const char *usual = ge_arena_printf(arena, "%.*s%s", kept, scene, suffix->text);
    return usual ? usual : name;
}
