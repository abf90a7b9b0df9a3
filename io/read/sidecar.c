/* Which files belong beside a scene, and in what order their word counts. */
#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"
#include "io/read/memo.h"
#include "io/read/raster.h"
#include "io/source.h"

#define MAX_SIDECAR (64 * GE_MIB)

enum kind {
    NONE,
    WORLD,
    PRJ,
    AUX_XML,
    MASK,
    RPB,
    RPC_TEXT,
    RPC_XML,
    DIM_XML,
    ENVI_HEADER,
    UNREAD, /* travels with the scene, but says nothing that the output keeps */
};

/* What follows the scene's name, with or without its extension. */
static const struct {
    const char *suffix;
    enum kind kind;
} suffixes[] = {
    {".aux.xml", AUX_XML}, {".msk", MASK},           {".prj", PRJ},
    {".rpb", RPB},         {"_rpc.txt", RPC_TEXT},   {".rpc", RPC_TEXT},
    {".hdr", ENVI_HEADER}, {".wld", WORLD},          {".ovr", UNREAD},
    {".msk.ovr", UNREAD},  {".msk.aux.xml", UNREAD}, {".imd", UNREAD},
    {".sta", UNREAD},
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

static bool names_product(const char *name, const char *product, size_t length)
{
    return !strncasecmp(name, product, length) && !strcasecmp(name + length, ".xml");
}

static enum kind airbus_kind(const char *name, const char *scene)
{
    enum kind kind = !strncasecmp(name, "RPC_", 4)   ? RPC_XML
                     : !strncasecmp(name, "DIM_", 4) ? DIM_XML
                                                     : NONE;
    if (!kind || names_product(name + 4, scene, stem_length(scene)))
        return kind;
    long row, column;
    size_t end = parse_tile(scene, &row, &column), start = strncasecmp(scene, "IMG_", 4) ? 0 : 4;
    if (end <= start)
        return NONE;
    if (names_product(name + 4, scene + start, end - start))
        return kind;
    /* Pleiades Neo adds the bands, as in _RGB_R1C1. */
    const char *mark = memrchr(scene + start, '_', end - start);
    bool bands = mark && (!strncasecmp(mark, "_RGB_", 5) || !strncasecmp(mark, "_NED_", 5) ||
                          !strncasecmp(mark, "_P_", 3));
    return bands && names_product(name + 4, scene + start, (size_t)(mark - scene) - start) ? kind
                                                                                           : NONE;
}

static enum kind kind_of(const char *name, const char *scene)
{
    size_t stem = stem_length(scene), whole = strlen(scene);
    if (!strcasecmp(name, scene))
        return NONE;
    if (!strncasecmp(name, scene, stem)) {
        const char *after_whole = strncasecmp(name, scene, whole) ? "" : name + whole;
        for (int i = 0; i < GE_COUNT(suffixes); i++)
            if (!strcasecmp(name + stem, suffixes[i].suffix) ||
                !strcasecmp(after_whole, suffixes[i].suffix))
                return suffixes[i].kind;
        if (is_world_suffix(name + stem, scene + stem))
            return WORLD;
    }
    return airbus_kind(name, scene);
}

bool ge_is_sidecar_of(const char *name, const char *scene)
{
    return kind_of(name, scene) != NONE;
}

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name), tail = strlen(suffix);
    return length > tail && !strcasecmp(name + length - tail, suffix);
}

bool ge_is_sidecar(const char *name)
{
    if (ends_with(name, ".tif")) /* most of a large folder */
        return false;
    for (int i = 0; i < GE_COUNT(suffixes); i++)
        if (ends_with(name, suffixes[i].suffix))
            return true;
    for (int i = 0; i < GE_COUNT(world_suffixes); i++)
        if (ends_with(name, world_suffixes[i]))
            return true;
    return !fnmatch("RPC_*.XML", name, FNM_CASEFOLD) || !fnmatch("DIM_*.XML", name, FNM_CASEFOLD);
}

static bool may_be_sidecar(const char *name, const void *context)
{
    (void)context;
    return ge_is_sidecar(name) || ends_with(name, "w");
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

/* Of several, the one that spells most of the scene's name exactly. */
static int open_sidecar(struct ge_delivery *delivery, const struct ge_input *file, enum kind kind,
                        struct ge_input **sidecar, struct ge_error *err)
{
    const char *scene = ge_base_name(file->name), *best = NULL;
    size_t most = 0;
    for (int i = 0; i < delivery->sidecars.count; i++) {
        const char *name = ge_base_name(delivery->sidecars.names[i]);
        if (kind_of(name, scene) != kind)
            continue;
        size_t same = 0;
        while (scene[same] && name[same] == scene[same])
            same++;
        if (!best || same > most) {
            best = delivery->sidecars.names[i];
            most = same;
        }
    }
    *sidecar = NULL;
    return best ? ge_input_open(&delivery->folder, best, sidecar, err) : 0;
}

int ge_open_envi_header(struct ge_delivery *delivery, const struct ge_input *file,
                        struct ge_input **header, struct ge_error *err)
{
    int status = list_sidecars(delivery, file, err);
    return status ? status : open_sidecar(delivery, file, ENVI_HEADER, header, err);
}

/* Drops a byte order mark. Of UTF-16, which Windows editors write, it keeps the Latin letters. */
static void normalise(char *text, size_t size)
{
    bool little = !strncmp(text, "\xff\xfe", 2);
    if (little || !strncmp(text, "\xfe\xff", 2)) {
        size_t length = 0;
        for (size_t i = 2; i + 1 < size; i += 2)
            text[length++] = (char)(text[i + little] ? '?' : text[i + !little]);
        text[length] = '\0';
    } else if (!strncmp(text, "\xef\xbb\xbf", 3)) {
        memmove(text, text + 3, size - 2);
    }
}

int ge_load_sidecar(const struct ge_input *file, char **text, struct ge_error *err)
{
    size_t size = file->size > MAX_SIDECAR ? 0 : file->size;
    *text = calloc(size + 1, 1);
    int status = *text ? ge_input_read(file, *text, size, 0, err) : ge_fail_memory(err);
    if (!status)
        normalise(*text, size);
    return status;
}

struct scene {
    struct ge_delivery *delivery;
    struct ge_raster *raster;
    double tile_size[2]; /* 0 if unknown */
};

static bool parse_rpc_xml(struct scene *scene, const char *text)
{
    long row, column;
    parse_tile(ge_base_name(scene->raster->file->name), &row, &column);
    if ((row > 1 || column > 1) && !(scene->tile_size[0] > 0 && scene->tile_size[1] > 0)) {
        ge_warn(scene->delivery->warnings,
                "%s: its RPCs are dropped, since only the product's DIM_*.XML says where this tile "
                "lies; put that beside it",
                scene->raster->file->path);
        return true;
    }
    return ge_parse_rpc_xml(&scene->raster->meta, text, (double)(column - 1) * scene->tile_size[0],
                            (double)(row - 1) * scene->tile_size[1]);
}

/* As in GDAL, a scene's own location outranks a world file and a .prj, and the others outrank it.
 */
static bool parse(struct scene *scene, enum kind kind, const char *text)
{
    struct ge_meta *meta = &scene->raster->meta;
    switch (kind) {
    case WORLD:
        return meta->geo.has_transform || meta->geo.gcp_count || ge_parse_world_file(meta, text);
    case PRJ:
        return ge_geo_has_system(&meta->geo) || ge_parse_crs(meta, text);
    case DIM_XML:
        ge_parse_tile_size(meta, text, scene->tile_size);
        return true;
    case RPC_XML:
        return parse_rpc_xml(scene, text);
    case AUX_XML:
        return ge_parse_aux_xml(meta, text);
    default:
        return ge_parse_rpc_text(meta, text);
    }
}

static int read_text(struct scene *scene, enum kind kind, struct ge_error *err)
{
    struct ge_input *sidecar;
    int status = open_sidecar(scene->delivery, scene->raster->file, kind, &sidecar, err);
    if (status || !sidecar)
        return status;
    char *text;
    status = ge_load_sidecar(sidecar, &text, err);
    if (!status && !parse(scene, kind, text))
        ge_warn(scene->delivery->warnings,
                "%s: this sidecar is damaged or of an unknown kind, so what it says may not reach "
                "the output",
                sidecar->path);
    free(text);
    return status;
}

static int read_mask(struct ge_delivery *delivery, struct ge_raster *raster, struct ge_error *err)
{
    struct ge_input *file;
    int status = open_sidecar(delivery, raster->file, MASK, &file, err);
    if (status || !file || raster->mask || raster->cover)
        return status;
    struct ge_raster *mask = ge_raster_new(delivery, file);
    if (!mask)
        return ge_fail_memory(err);
    if ((status = ge_tiff_open(delivery, mask, err)))
        return status;
    if (mask->width != raster->width || mask->height != raster->height)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: this mask is %d x %d px, but its scene is %d x %d; remove or remake it",
                       file->path, mask->width, mask->height, raster->width, raster->height);
    raster->mask = mask;
    return 0;
}

int ge_read_sidecars(struct ge_delivery *delivery, struct ge_raster *raster, struct ge_error *err)
{
    static const enum kind order[] = {WORLD, PRJ, DIM_XML, RPC_XML, RPC_TEXT, RPB, AUX_XML};
    struct scene scene = {.delivery = delivery, .raster = raster};
    int status = list_sidecars(delivery, raster->file, err);
    for (int i = 0; !status && i < GE_COUNT(order); i++)
        status = read_text(&scene, order[i], err);
    return status ? status : read_mask(delivery, raster, err);
}
