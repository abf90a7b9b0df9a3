/* Numbers in text, and the world file, which is nothing else. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"

#define BLANKS " \t\r\n"

/* Reads the word at *text, and moves past it. */
static bool parse_word(const char **text, double *value)
{
    char word[400], *end; /* printf's %f takes over 300 digits for the largest double */
    *text += strspn(*text, BLANKS);
    size_t length = strcspn(*text, BLANKS);
    if (!length || length >= sizeof word)
        return false;
    memcpy(word, *text, length);
    word[length] = '\0';
    *text += length;

    char *comma = strchr(word, ',');
    if (comma)
        *comma = '.';
    double number = strtod(word, &end);
    if (end == word || (*end && *end != '#'))
        return false;
    if (*end == '#') /* as Microsoft's C library used to print them */
        number = strncasecmp(end, "#INF", 4) ? NAN : copysign(INFINITY, number);
    *value = number;
    return true;
}

bool ge_parse_real(const char *text, double *value)
{
    return text && parse_word(&text, value);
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

bool ge_parse_world_file(struct ge_meta *meta, const char *text)
{
    static const int order[] = {1, 4, 2, 5, 0, 3};
    double t[6];
    for (int i = 0; i < 6; i++)
        if (!parse_word(&text, &t[order[i]]))
            return false;
    /* The file gives the centre of the first pixel. */
    t[0] = t[0] - 0.5 * t[1] - 0.5 * t[2];
    t[3] = t[3] - 0.5 * t[4] - 0.5 * t[5];
    return ge_geo_set_transform(&meta->geo, t);
}
