#include "io/meta/xml.h"

#include <ctype.h>
#include <expat.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_DEPTH 100
#define MAX_NODES 2000000
#define MAX_BYTES (64 * GE_MIB)

static const struct {
    char plain;
    const char *escaped;
} entities[] = {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&apos;"}};

/* Appends one character, or a run of harmless ones, as XML allows them. Returns the rest. */
static const char *add_character(struct ge_text *out, const char *text)
{
    unsigned char byte = (unsigned char)*text;
    int length = ge_utf8_length(text);
    while (isalnum(byte) && isalnum((unsigned char)text[length]))
        length++;
    bool control = byte < 0x20 && !strchr("\t\n\r", byte);
    if (!length)
        ge_text_add(out, (unsigned char[]){0xc0 | byte >> 6, byte & 0xbf}, 2);
    else if (control || !strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3))
        ge_text_add(out, " ", 1);
    else
        ge_text_add(out, text, (size_t)length);
    return text + GE_MAX(length, 1);
}

void ge_xml_escape(struct ge_text *out, const char *text)
{
    ge_text_add(out, "", 0);
    while (*text) {
        int i = 0;
        while (i < GE_COUNT(entities) && entities[i].plain != *text)
            i++;
        if (i < GE_COUNT(entities)) {
            ge_text_printf(out, "%s", entities[i].escaped);
            text++;
        } else {
            text = add_character(out, text);
        }
    }
}

/* The ASCII character that a reference stands for, or 0. */
static char referent(const char *text, size_t *length)
{
    for (int i = 0; i < GE_COUNT(entities); i++) {
        *length = strlen(entities[i].escaped);
        if (!strncmp(text, entities[i].escaped, *length))
            return entities[i].plain;
    }
    if (text[1] != '#')
        return 0;
    char *end;
    long code = text[2] == 'x' ? strtol(text + 3, &end, 16) : strtol(text + 2, &end, 10);
    *length = (size_t)(end - text) + 1;
    return (char)(*end == ';' && code > 0 && code < 0x80 ? code : 0);
}

void ge_xml_unescape(char *text)
{
    char *out = text;
    while (*text) {
        size_t length = 1;
        char plain = (char)(*text == '&' ? referent(text, &length) : 0);
        *out++ = (char)(plain ? plain : *text);
        text += plain ? length : 1;
    }
    *out = '\0';
}

struct builder {
    XML_Parser parser;
    struct ge_xml_document *document;
    struct ge_xml *open, *closed; /* `closed` is the last child of `open` so far */
    struct ge_text text;
    int depth, nodes;
    bool stopped;
};

static void stop(struct builder *builder)
{
    builder->stopped = true;
    XML_StopParser(builder->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct builder *builder = context;
    struct ge_heap *heap = &builder->document->heap;
    int count = XML_GetSpecifiedAttributeCount(builder->parser);
    builder->nodes += 1 + count / 2;
    if (++builder->depth > MAX_DEPTH || builder->nodes > MAX_NODES) {
        stop(builder);
        return;
    }
    struct ge_xml *element = ge_heap_alloc(heap, sizeof *element);
    const char **copies = ge_heap_alloc(heap, sizeof *copies * (size_t)(count + 1));
    if (!element || !copies) {
        stop(builder);
        return;
    }
    for (int i = 0; i < count; i++)
        copies[i] = ge_heap_text(heap, attributes[i]);
    *element = (struct ge_xml){.name = ge_heap_text(heap, name),
                               .text = "",
                               .attributes = copies,
                               .parent = builder->open};
    if (builder->closed)
        builder->closed->next = element;
    else if (builder->open)
        builder->open->child = element;
    else
        builder->document->root = element;
    builder->open = element;
    builder->closed = NULL;
    builder->text.length = 0;
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct builder *builder = context;
    struct ge_xml *element = builder->open;
    if (builder->stopped)
        return;
    if (!element->child && builder->text.length)
        element->text =
            ge_heap_copy(&builder->document->heap, builder->text.data, builder->text.length);
    builder->closed = element;
    builder->open = element->parent;
    builder->depth--;
}

static void on_text(void *context, const char *text, int length)
{
    ge_text_add(&((struct builder *)context)->text, text, (size_t)length);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_declarations)
{
    (void)name, (void)system, (void)public;
    if (has_declarations)
        stop(context);
}

bool ge_xml_parse(struct ge_xml_document *document, const char *text, struct ge_heap *owner)
{
    *document = (struct ge_xml_document){0};
    if (strlen(text) > MAX_BYTES)
        return false;
    for (text += strspn(text, " \t\r\n"); *text;)
        text = add_character(&document->text, text);

    struct builder builder = {.parser = XML_ParserCreate("UTF-8"), .document = document};
    bool parsed = false, starved = !builder.parser || document->text.failed;
    if (!starved) {
        XML_SetUserData(builder.parser, &builder);
        XML_SetElementHandler(builder.parser, on_start, on_end);
        XML_SetCharacterDataHandler(builder.parser, on_text);
        XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
        parsed = XML_Parse(builder.parser, document->text.data, (int)document->text.length,
                           XML_TRUE) == XML_STATUS_OK;
        starved = XML_GetErrorCode(builder.parser) == XML_ERROR_NO_MEMORY || builder.text.failed ||
                  document->heap.failed;
    }
    XML_ParserFree(builder.parser);
    free(builder.text.data);
    owner->failed |= starved;
    if (parsed && !starved)
        return true;
    ge_xml_free(document);
    return false;
}

void ge_xml_free(struct ge_xml_document *document)
{
    free(document->text.data);
    ge_heap_free(&document->heap);
}

bool ge_xml_is(const struct ge_xml *element, const char *name)
{
    return element && !strcasecmp(element->name, name);
}

const char *ge_xml_attribute(const struct ge_xml *element, const char *name, const char *otherwise)
{
    for (int i = 0; element && element->attributes[i]; i += 2)
        if (!strcasecmp(element->attributes[i], name))
            return element->attributes[i + 1];
    return otherwise;
}
