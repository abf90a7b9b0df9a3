/* Numbers in text, and the world file, which is nothing else. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/span.h"
#include "io/meta/parse.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

/* Takes the next word, which may have a decimal comma. */
static bool parse_word(struct ge_span *text, double *value)
{
    char word[400], *end; /* printf's %f takes over 300 digits for the largest double */
    struct ge_span token;
    if (!ge_span_token(text, "", &token) || ge_span_length(token) >= sizeof word)
        return false;
    *(char *)mempcpy(word, token.at, ge_span_length(token)) = '\0';
    char *comma = strchr(word, ',');
    if (comma)
        *comma = '.';
    *value = strtod(word, &end);
    return !*end;
}

bool ge_parse_real(const char *text, double *value)
{
    struct ge_span rest = ge_span_of(text ? text : "");
    return parse_word(&rest, value);
}

int ge_parse_reals(const char *text, double *values, int most)
{
    int count = 0;
    for (char *end; text && count < most; text = end) {
        text += strspn(text, BLANKS ",");
        double value = strtod(text, &end);
        if (end == text || !isfinite(value))
            break;
        values[count++] = value;
    }
    return count;
}

/* Whether there are commas, and each could as well part thousands, as in 500,005. */
static bool commas_are_ambiguous(const char *text)
{
    bool any = false;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++, any = true) {
        const char *start = comma;
        while (start > text && isdigit((unsigned char)start[-1]))
            start--;
        if (comma == start || comma - start > 3 || *start == '0' || strspn(comma + 1, DIGITS) != 3)
            return false;
    }
    return any;
}

bool ge_parse_world_file(double transform[6], const char *text)
{
    static const int order[] = {1, 4, 2, 5, 0, 3};
    double *t = transform;
    if (text[strspn(text, BLANKS DIGITS "+-.,eE")] || commas_are_ambiguous(text))
        return false;
    struct ge_span rest = ge_span_of(text);
    for (int i = 0; i < 6; i++)
        if (!parse_word(&rest, &t[order[i]]))
            return false;
    /* The file gives the centre of the first pixel. */
    t[0] = t[0] - 0.5 * t[1] - 0.5 * t[2];
    t[3] = t[3] - 0.5 * t[4] - 0.5 * t[5];
    return !ge_span_length(ge_span_trim(rest)) && ge_geo_set_transform(&(struct ge_geo){0}, t);
}
