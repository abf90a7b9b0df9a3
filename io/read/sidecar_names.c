/* Which files belong beside a scene. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "io/names.h"
#include "io/read/memo.h"
#include "io/read/sidecar.h"

/* What follows the scene's name, with or without its extension. The first of a kind is spelt as
 * GDAL expects it. */
static const struct {
    const char *suffix;
    enum ge_sidecar kind;
} suffixes[] = {
    {".aux.xml", GE_SIDECAR_AUX_XML},
    {".aux", GE_SIDECAR_AUX},
    {".msk", GE_SIDECAR_MASK},
    {".prj", GE_SIDECAR_PRJ},
    {".RPB", GE_SIDECAR_RPB},
    {"_rpc.txt", GE_SIDECAR_RPC_TEXT},
    {".rpc", GE_SIDECAR_RPC},
    {".hdr", GE_SIDECAR_HEADER},
    {".wld", GE_SIDECAR_WORLD},
    {".tab", GE_SIDECAR_TAB},
    {".xml", GE_SIDECAR_XML},
    {".IMD", GE_SIDECAR_IMD},
    {".ovr", GE_SIDECAR_UNREAD},
    {".ovr.aux.xml", GE_SIDECAR_UNREAD},
    {".rrd", GE_SIDECAR_UNREAD},
    {".msk.ovr", GE_SIDECAR_UNREAD},
    {".msk.aux.xml", GE_SIDECAR_UNREAD},
    {".sta", GE_SIDECAR_UNREAD},
    {".pvl", GE_SIDECAR_UNREAD},
    {".pass", GE_SIDECAR_UNREAD},
};

static const char *const world_suffixes[] = {".tfw", ".tifw", ".tiffw", ".pgw", ".pngw",
                                             ".jgw", ".jpgw", ".jpegw", ".j2w", ".jp2w",
                                             ".nfw", ".bpw",  ".gfw",   ".blw"};

static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot > name ? (size_t)(dot - name) : strlen(name);
}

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
    size_t stem = stem_length(scene);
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
    if (!kind || names_product(name + 4, scene, stem_length(scene)))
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
    size_t stem = stem_length(scene);
    for (size_t start = 3; kind && start <= 6 && start < stem; start += 3)
        if (!strncasecmp(name + 3, scene + start, stem - start) &&
            !strcasecmp(name + 3 + stem - start, ".txt"))
            return kind;
    return GE_NO_SIDECAR;
}

static enum ge_sidecar kind_of(const char *name, const char *scene)
{
    size_t stem = stem_length(scene), whole = strlen(scene);
    if (!strcasecmp(name, scene))
        return GE_NO_SIDECAR;
    if (!strncasecmp(name, scene, stem)) {
        const char *after_whole = strncasecmp(name, scene, whole) ? "" : name + whole;
        for (int i = 0; i < GE_COUNT(suffixes); i++) {
            if (!strcasecmp(after_whole, suffixes[i].suffix))
                return suffixes[i].kind;
            /* NAME.aux.xml describes a file that is called just NAME. */
            if (!strcasecmp(name + stem, suffixes[i].suffix))
                return suffixes[i].kind == GE_SIDECAR_AUX_XML ? GE_SIDECAR_UNREAD
                                                              : suffixes[i].kind;
        }
        if (is_world_suffix(name + stem, scene + stem))
            return GE_SIDECAR_WORLD;
    }
    enum ge_sidecar kind = airbus_kind(name, scene);
    return kind ? kind : alos_kind(name, scene);
}

bool ge_is_sidecar_of(const char *name, const char *scene)
{
    return kind_of(name, scene) != GE_NO_SIDECAR;
}

bool ge_is_sidecar(const char *name)
{
    if (ge_has_suffix(name, ".tif")) /* most of a large folder */
        return false;
    for (int i = 0; i < GE_COUNT(suffixes); i++)
        if (ge_has_suffix(name, suffixes[i].suffix))
            return true;
    for (int i = 0; i < GE_COUNT(world_suffixes); i++)
        if (ge_has_suffix(name, world_suffixes[i]))
            return true;
    return !fnmatch("RPC-*.txt", name, FNM_CASEFOLD) || !fnmatch("HDR-*.txt", name, FNM_CASEFOLD);
}

static bool may_be_sidecar(const char *name, const void *context)
{
    (void)context;
    return ge_is_sidecar(name) || ge_has_suffix(name, "w");
}

/* Only a listing finds a name in any letter case. One serves all the files of a folder. */
static int list_sidecars(struct ge_delivery *delivery, const struct ge_input *file,
                         struct ge_error *err)
{
    size_t length = (size_t)(ge_base_name(file->name) - file->name);
    if (delivery->listed && strlen(delivery->listed) == length &&
        !strncmp(delivery->listed, file->name, length))
        return 0;
    free(delivery->sidecars.names);
    delivery->sidecars = (struct ge_listing){0};
    delivery->listed = ge_heap_copy(&delivery->heap, file->name, length);
    if (!delivery->listed)
        return ge_fail_memory(err);
    if (delivery->one_of_many)
        return ge_memo_list_sidecars(&delivery->folder, file->name, may_be_sidecar,
                                     &delivery->sidecars, err);
    return ge_folder_list(&delivery->folder, delivery->listed, may_be_sidecar, NULL,
                          &delivery->sidecars, err);
}

/* Best is the name that spells most of the scene's exactly. Of world files, GDAL takes .tfw, then
 * .tifw, then .wld. */
static size_t merit(const char *name, const char *scene, enum ge_sidecar kind)
{
    size_t same = 0, stem = stem_length(scene);
    while (scene[same] && name[same] == scene[same])
        same++;
    if (kind != GE_SIDECAR_WORLD)
        return same;
    return 3 * GE_MIN(same, stem) + (ge_has_suffix(name, ".wld") ? 0
                                     : strlen(name + stem) > 4   ? 1
                                                                 : 2);
}

int ge_open_sidecar(struct ge_delivery *delivery, const struct ge_input *file, enum ge_sidecar kind,
                    struct ge_input **sidecar, struct ge_error *err)
{
    const char *scene = ge_base_name(file->name), *best = NULL;
    *sidecar = NULL;
    int status = list_sidecars(delivery, file, err);
    for (int i = 0; !status && i < delivery->sidecars.count; i++) {
        const char *name = ge_base_name(delivery->sidecars.names[i]);
        if (kind_of(name, scene) == kind &&
            (!best || merit(name, scene, kind) > merit(ge_base_name(best), scene, kind)))
            best = delivery->sidecars.names[i];
    }
    return best ? ge_input_open(&delivery->folder, best, sidecar, err) : status;
}

const char *ge_sidecar_usual_name(const struct ge_input *file, enum ge_sidecar kind,
                                  const struct ge_input *sidecar)
{
    const char *scene = ge_base_name(file->name), *own = ge_base_name(sidecar->name);
    int i = 0;
    while (i < GE_COUNT(suffixes) && suffixes[i].kind != kind)
        i++;
    /* For these, GDAL tries the same names as we do, in any letter case. */
    if (i == GE_COUNT(suffixes) || kind == GE_SIDECAR_WORLD || kind == GE_SIDECAR_XML)
        return own;
    size_t kept = kind == GE_SIDECAR_AUX_XML ? strlen(scene) : stem_length(scene);
    char *name = ge_heap_alloc(file->folder->heap, kept + strlen(suffixes[i].suffix) + 1);
    if (!name)
        return own;
    stpcpy(mempcpy(name, scene, kept), suffixes[i].suffix);
    return name;
}
