#include "io/meta/xml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    char plain;
    const char *escaped;
} entities[] = {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&apos;"}};

/* Appends one character, or a run of harmless ones, as XML allows them. A byte that is not UTF-8
 * counts as Latin-1. Returns the rest. */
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

void ge_xml_repair(struct ge_text *out, const char *text)
{
    ge_text_add(out, "", 0);
    while (*text)
        text = add_character(out, text);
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
