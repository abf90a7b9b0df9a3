/* From well-known text to GeoKeys, with no database of coordinate systems. A system that has an
 * EPSG code is written as that code. Any other keeps its whole text, in the citation that GDAL
 * and ArcGIS read it from. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tiff.h>

#include "io/meta/parse.h"

#define BLANKS " \t\r\n"
#define CITATION "ESRI PE String = "
#define MAX_WKT 60000 /* a GeoKey's length is a short */

/* A node is KEYWORD[argument, ...], and is known here by a pointer to its keyword. */
static bool node_is(const char *node, const char *keyword)
{
    size_t length = strlen(keyword);
    return node && !strncasecmp(node, keyword, length) &&
           node[length + strspn(node + length, BLANKS)] == '[';
}

/* The comma or bracket that ends the argument at `text`, or the end of the string. */
static const char *argument_end(const char *text)
{
    bool quoted = false;
    for (int depth = 0; *text; text++) {
        quoted ^= *text == '"';
        if (quoted)
            continue;
        if (!depth && (*text == ',' || *text == ']'))
            break;
        depth += (*text == '[') - (*text == ']');
    }
    return text;
}

static const char *first_argument(const char *node)
{
    const char *open = strchr(node, '[');
    return open + 1 + strspn(open + 1, BLANKS);
}

static const char *next_argument(const char *argument)
{
    const char *end = argument_end(argument);
    return *end == ',' ? end + 1 + strspn(end + 1, BLANKS) : NULL;
}

static const char *child(const char *node, const char *keyword, const char *synonym)
{
    const char *at = first_argument(node);
    while (at && !node_is(at, keyword) && !node_is(at, synonym))
        at = next_argument(at);
    return at;
}

static int parse_code(const char *text)
{
    long code = text ? strtol(text + (*text == '"'), NULL, 10) : 0;
    return code > 0 && code < GE_USER_DEFINED ? (int)code : 0;
}

static int authority_code(const char *node)
{
    const char *authority = node ? child(node, "AUTHORITY", "ID") : NULL;
    if (!authority || strncasecmp(first_argument(authority), "\"EPSG\"", 6) != 0)
        return 0;
    return parse_code(next_argument(first_argument(authority)));
}

/* Esri's text has no codes, but its names for the commonest systems are fixed. */
static int esri_code(const char *node)
{
    static const struct {
        const char *before, *after;
        int code, first_zone, last_zone;
    } names[] = {
        {"\"GCS_WGS_1984", "\"", 4326, 0, 0},
        {"\"GCS_North_American_1983", "\"", 4269, 0, 0},
        {"\"GCS_ETRS_1989", "\"", 4258, 0, 0},
        {"\"WGS_1984_Web_Mercator_Auxiliary_Sphere", "\"", 3857, 0, 0},
        {"\"WGS_1984_UTM_Zone_", "N\"", 32600, 1, 60},
        {"\"WGS_1984_UTM_Zone_", "S\"", 32700, 1, 60},
        {"\"NAD_1983_UTM_Zone_", "N\"", 26900, 1, 23},
        {"\"ETRS_1989_UTM_Zone_", "N\"", 25800, 28, 37},
    };
    /* People change the unit and leave the name. */
    const char *name = first_argument(node), *unit = child(node, "UNIT", "UNIT");
    const char *usual = node_is(node, "PROJCS") ? "\"Met" : "\"Degree";
    if (!unit || strncasecmp(first_argument(unit), usual, strlen(usual)) != 0)
        return 0;
    for (int i = 0; i < GE_COUNT(names); i++) {
        size_t length = strlen(names[i].before);
        if (strncmp(name, names[i].before, length) != 0)
            continue;
        char *rest;
        long zone = strtol(name + length, &rest, 10);
        if (zone >= names[i].first_zone && zone <= names[i].last_zone &&
            !strncmp(rest, names[i].after, strlen(names[i].after)))
            return names[i].code + (int)zone;
    }
    return 0;
}

struct keys {
    uint16_t at[4 * 5];
    uint32_t count;
};

static void add_key(struct keys *keys, int id, int place, size_t count, int value)
{
    uint16_t key[] = {(uint16_t)id, (uint16_t)place, (uint16_t)count, (uint16_t)value};
    memcpy(keys->at + keys->count, key, sizeof key);
    keys->count += 4;
    keys->at[3]++;
}

static void set_keys(struct ge_meta *meta, int model, int code, int vertical, const char *wkt)
{
    struct ge_geo *geo = &meta->geo;
    struct keys keys = {{1, 1, vertical ? 1 : 0, 0}, 4};
    geo->keys = geo->doubles = geo->ascii = (struct ge_tag){0};
    add_key(&keys, GE_KEY_MODEL, 0, 1, code ? model : GE_USER_DEFINED);
    add_key(&keys, GE_KEY_RASTER, 0, 1, geo->point ? GE_RASTER_POINT : GE_RASTER_AREA);
    if (code) {
        add_key(&keys, model == GE_MODEL_PROJECTED ? GE_KEY_PROJECTED : GE_KEY_GEOGRAPHIC, 0, 1,
                code);
        if (vertical)
            add_key(&keys, GE_KEY_VERTICAL, 0, 1, vertical);
    } else {
        size_t length = strlen(wkt);
        while (length && strchr(BLANKS, wkt[length - 1]))
            length--;
        size_t size = sizeof CITATION + length + 1;
        char *ascii = ge_heap_alloc(meta->heap, size);
        if (!ascii)
            return;
        snprintf(ascii, size, CITATION "%.*s|", (int)length, wkt);
        geo->ascii = (struct ge_tag){GE_TAG_GEO_ASCII, TIFF_ASCII, (uint32_t)size, ascii};
        add_key(&keys, GE_KEY_PROJECTED_CITATION, GE_TAG_GEO_ASCII, size - 1, 0);
    }
    void *copy = ge_heap_copy(meta->heap, keys.at, sizeof keys.at);
    if (copy)
        geo->keys = (struct ge_tag){GE_TAG_GEO_KEYS, TIFF_SHORT, keys.count, copy};
}

/* Only in these ranges does a code alone tell which kind of system it is. */
static bool set_bare_code(struct ge_meta *meta, int code)
{
    bool geographic = code >= 4120 && code <= 4327;
    if (!geographic && !(code >= 2000 && code < 3800) && code != 3857 && code < 20000)
        return false;
    set_keys(meta, geographic ? GE_MODEL_GEOGRAPHIC : GE_MODEL_PROJECTED, code, 0, "");
    return true;
}

static bool is_wkt(const char *text)
{
    const char *at = text;
    while (isalpha((unsigned char)*at) || *at == '_')
        at++;
    if (at == text || at[strspn(at, BLANKS)] != '[' || strlen(text) > MAX_WKT)
        return false;
    for (const char *next = first_argument(text); next; next = next_argument(next))
        at = next;
    return *argument_end(at) == ']';
}

bool ge_parse_crs(struct ge_meta *meta, const char *text)
{
    text += strspn(text, BLANKS);
    if (!strncasecmp(text, "EPSG:", 5))
        return set_bare_code(meta, parse_code(text + 5));
    if (!is_wkt(text))
        return false;

    const char *flat = text;
    int vertical = 0;
    if (node_is(text, "COMPD_CS") || node_is(text, "COMPOUNDCRS")) {
        vertical = authority_code(child(text, "VERT_CS", "VERTCRS"));
        flat = vertical ? next_argument(first_argument(text)) : NULL;
    }
    int model = node_is(flat, "PROJCS") || node_is(flat, "PROJCRS")   ? GE_MODEL_PROJECTED
                : node_is(flat, "GEOGCS") || node_is(flat, "GEOGCRS") ? GE_MODEL_GEOGRAPHIC
                                                                      : 0;
    int code = model ? authority_code(flat) : 0;
    set_keys(meta, model, model && !code ? esri_code(flat) : code, vertical, text);
    return true;
}
