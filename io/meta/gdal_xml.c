/* The XML in GDAL's TIFF tag. */
#include <expat.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"
#include "io/meta/xml.h"

#define MAX_BYTES (64 * GE_MIB)

/* The <Item> that is being read. */
struct xml_item {
    struct ge_meta *meta;
    int depth;
    const char *name, *sample, *role,
        *domain; /* its attributes; `name` is NULL in other elements */
    struct ge_text text;
};

static struct ge_band_meta *band_at(struct ge_meta *meta, const char *number)
{
    long index = strtol(number, NULL, 10);
    return index >= 0 && index < meta->bands ? &meta->band[index] : NULL;
}

/* Returns false for a role that is none of these. */
static bool set_property(struct ge_arena *arena, struct ge_band_meta *band, const char *name,
                         const char *value)
{
    if (!strcasecmp(name, "description"))
        band->name = ge_arena_text(arena, value);
    else if (!strcasecmp(name, "unittype"))
        band->unit = ge_arena_text(arena, value);
    else if (!strcasecmp(name, "colorinterp"))
        band->color = ge_arena_text(arena, value);
    else if (!strcasecmp(name, "scale"))
        ge_parse_reals(value, &band->scale, 1);
    else if (!strcasecmp(name, "offset"))
        ge_parse_reals(value, &band->offset, 1);
    else
        return false;
    return true;
}

static const char *attribute(struct ge_arena *arena, const char **pairs, const char *name,
                             const char *otherwise)
{
    for (; *pairs; pairs += 2)
        if (!strcasecmp(pairs[0], name))
            return ge_arena_text(arena, pairs[1]);
    return otherwise;
}

static void on_start(void *parser, const char *element, const char **attributes)
{
    struct xml_item *item = XML_GetUserData(parser);
    struct ge_arena *arena = item->meta->arena;
    bool is_item = ++item->depth == 2 && !strcasecmp(element, "Item");
    item->name = is_item ? attribute(arena, attributes, "name", NULL) : NULL;
    item->text.length = 0;
    if (!item->name)
        return;
    item->sample = attribute(arena, attributes, "sample", NULL);
    item->role = attribute(arena, attributes, "role", "");
    item->domain = attribute(arena, attributes, "domain", "");
}

static void on_text(void *parser, const char *text, int length)
{
    ge_text_add(&((struct xml_item *)XML_GetUserData(parser))->text, text, (size_t)length);
}

static void on_end(void *parser, const char *element)
{
    (void)element;
    struct xml_item *item = XML_GetUserData(parser);
    struct ge_meta *meta = item->meta;
    ge_text_add(&item->text, "", 0);
    meta->arena->failed |= item->text.failed;
    if (item->depth-- != 2 || !item->name || meta->arena->failed)
        return;
    struct ge_band_meta *band = item->sample ? band_at(meta, item->sample) : NULL;
    char *value = item->text.data;
    ge_xml_unescape(value); /* GDAL escapes values twice */
    if (band ? !set_property(meta->arena, band, item->role, value) : !item->sample)
        ge_item_add(meta->arena, band ? &band->items : &meta->items, item->domain, item->name,
                    value);
}

/* Entities could make a small text huge. */
static void on_doctype(void *parser, const char *name, const char *system, const char *public,
                       int has_declarations)
{
    (void)name, (void)system, (void)public;
    if (has_declarations)
        XML_StopParser(parser, XML_FALSE);
}

/* Returns whether the text is well formed. Its items are taken only with `apply`. */
static bool parse(struct ge_meta *meta, const char *text, bool apply)
{
    struct xml_item item = {.meta = meta};
    XML_Parser parser = XML_ParserCreate("UTF-8");
    if (!parser) {
        meta->arena->failed = true;
        return false;
    }
    XML_SetUserData(parser, &item);
    XML_UseParserAsHandlerArg(parser);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    if (apply) {
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
    }
    bool parsed = XML_Parse(parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK;
    meta->arena->failed |= XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(parser);
    free(item.text.data);
    return parsed;
}

bool ge_parse_gdal_metadata(struct ge_meta *meta, const char *text)
{
    if (strlen(text) > MAX_BYTES)
        return false;
    /* GDAL copies bytes into the tag as they are, such as the Latin-1 of an ENVI header. One such
     * unit must not cost every band its scale and name. */
    struct ge_text valid = {0};
    ge_xml_repair(&valid, text + strspn(text, " \t\r\n"));
    meta->arena->failed |= valid.failed;
    bool parsed = !valid.failed && parse(meta, valid.data, false) && parse(meta, valid.data, true);
    free(valid.data);
    return parsed;
}
