/* What an ENVI header leaves unsaid. GDAL reads the values, and guesses those that are missing. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"

static void note_entry(struct ge_envi_header *header, const char *key, const char *value)
{
    header->has_type |= !fnmatch("data[ _]type*", key, FNM_CASEFOLD);
    header->has_byte_order |= !fnmatch("byte[ _]order*", key, FNM_CASEFOLD);
    header->has_interleave |= !fnmatch("interleave*", key, FNM_CASEFOLD) &&
                              (!strncasecmp(value, "bsq", 3) || !strncasecmp(value, "bil", 3) ||
                               !strncasecmp(value, "bip", 3));
}

bool ge_parse_envi_header(struct ge_envi_header *header, const char *text)
{
    *header = (struct ge_envi_header){0};
    if (strncasecmp(text, "ENVI", strnlen(text, 4)) != 0)
        return false;
    for (; *text; text += strcspn(text, LINE_ENDS)) {
        text += strspn(text, BLANKS LINE_ENDS);
        size_t length = strcspn(text, "=" LINE_ENDS);
        if (text[length] != '=')
            continue;
        char key[16];
        snprintf(key, sizeof key, "%.*s", (int)GE_MIN(length, sizeof key - 1), text);
        const char *value = text + length + 1 + strspn(text + length + 1, BLANKS);
        text = value[strcspn(value, "{" LINE_ENDS)] == '{' ? strchrnul(value, '}') : value;
        header->cut = !*text;
        note_entry(header, key, value);
    }
    return true;
}
