#include "config/scan.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const struct quote {
    const char *open, *close;
} quotes[] = {
    {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"},
};

/* The length of `text` if it stands at `at`, or 0. */
static size_t match(const char *at, const char *end, const char *text)
{
    size_t length = strlen(text);
    return length <= (size_t)(end - at) && strncasecmp(at, text, length) == 0 ? length : 0;
}

static const struct quote *opening_quote(const char *at, const char *end)
{
    for (int i = 0; i < GE_COUNT(quotes); i++)
        if (match(at, end, quotes[i].open))
            return &quotes[i];
    return NULL;
}

/* Where the quotation at `at` ends, or NULL. A doubled closing quote stands for itself. */
static const char *skip_quotation(const struct quote *quote, const char *at, const char *end)
{
    for (at += strlen(quote->open); at < end;) {
        size_t length = match(at, end, quote->close);
        if (length && !match(at + length, end, quote->close))
            return at + length;
        at += length ? 2 * length : 1;
    }
    return NULL;
}

const char *ge_span_find(struct ge_span span, const char *marks)
{
    const char *at = span.at;
    for (bool starts = true; at && at < span.end;) {
        if (starts) {
            at = ge_span_trim((struct ge_span){at, span.end}).at;
            const struct quote *quote = opening_quote(at, span.end);
            at = quote ? skip_quotation(quote, at, span.end) : at;
            starts = false;
        } else if (strchr(marks, *at)) {
            break;
        } else {
            starts = *at++ == ',';
        }
    }
    return at;
}

char *ge_span_unquote(struct ge_span span, struct ge_arena *arena)
{
    span = ge_span_trim(span);
    const struct quote *quote = opening_quote(span.at, span.end);
    if (!quote || skip_quotation(quote, span.at, span.end) != span.end)
        return ge_arena_copy(arena, span.at, ge_span_length(span));
    char *copy = ge_arena_alloc(arena, ge_span_length(span));
    const char *end = span.end - strlen(quote->close);
    size_t used = 0;
    for (const char *at = span.at + strlen(quote->open); copy && at < end;) {
        size_t doubled = match(at, end, quote->close), length = doubled ? doubled : 1;
        memcpy(copy + used, at, length);
        used += length;
        at += length + doubled;
    }
    return copy;
}

bool ge_quote(struct ge_text *out, const char *text)
{
    struct ge_span span = ge_span_of(text);
    bool plain = !strpbrk(text, ",;#") && !opening_quote(span.at, span.end) &&
                 ge_span_length(ge_span_trim(span)) == ge_span_length(span);
    if (plain) {
        ge_text_add(out, text, ge_span_length(span));
        return false;
    }
    ge_text_add(out, "\"", 1);
    for (; *text; text++)
        ge_text_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    ge_text_add(out, "\"", 1);
    return true;
}

bool ge_span_real(struct ge_span span, double *value)
{
    char digits[400];
    size_t used = 0;
    if (span.at == span.end || ge_span_length(span) > sizeof digits - 1 || span.end[-1] == ',')
        return false;
    /* Leaves out what strtod() would take and nobody means: hexadecimal, nan and inf. */
    for (const char *at = span.at; at < span.end; at++) {
        if (!strchr("0123456789+-.,eE", *at))
            return false;
        digits[used++] = (char)(*at == ',' ? '.' : *at);
    }
    digits[used] = '\0';
    char *end;
    *value = strtod(digits, &end) + 0.0; /* no negative zero */
    return end == digits + used && isfinite(*value);
}

bool ge_span_int(struct ge_span span, int *value)
{
    /* Spreadsheets write 21.0, but 1.000 and 1,000 may mean a thousand. */
    if (!ge_span_drop_suffix(&span, ".0"))
        ge_span_drop_suffix(&span, ",0");
    double real;
    if (memchr(span.at, '.', ge_span_length(span)) || memchr(span.at, ',', ge_span_length(span)) ||
        !ge_span_real(span, &real) || real != floor(real) || fabs(real) > INT_MAX)
        return false;
    *value = (int)real;
    return true;
}

void ge_format_real(struct ge_text *out, double value, double scale)
{
    /* Scaling rounds, so the number that was typed may be a neighbour of the product. */
    double product = value * scale;
    const double tries[] = {product, nextafter(product, -INFINITY), nextafter(product, INFINITY)};
    for (int digits = 15; digits <= 17; digits++) {
        for (int i = 0; i < GE_COUNT(tries); i++) {
            char text[32];
            snprintf(text, sizeof text, "%.*g", digits, tries[i]);
            if (strtod(text, NULL) / scale == value) {
                ge_text_printf(out, "%s", text);
                return;
            }
        }
    }
    ge_text_printf(out, "%.17g", product);
}

void ge_to_lower(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

bool ge_section_normalize(char *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_-";
    ge_to_lower(name);
    size_t stem = strspn(name, letters);
    char *colon = name + stem + strspn(name + stem, " \t");
    if (*colon != ':')
        return stem > 0 && !name[stem];
    char *label = colon + 1 + strspn(colon + 1, " \t");
    if (stem == 0 || !*label || label[strspn(label, letters)])
        return false;
    name[stem] = ':';
    memmove(name + stem + 1, label, strlen(label) + 1);
    return true;
}

/* The code point at `at`, or the byte if it starts no UTF-8. */
static uint32_t code_point(const char *at)
{
    int length = ge_utf8_length(at);
    uint32_t code = (unsigned char)*at & (length > 1 ? 0x7fU >> length : 0xffU);
    for (int i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)at[i] & 0x3fU);
    return code;
}

/* Control characters, blanks other than ASCII's, and the byte-order mark of a file joined on. */
static bool is_invisible(uint32_t code)
{
    return (code < ' ' && code != '\t') || code == 0xa0 || (code >= 0x2000 && code <= 0x200f) ||
           code == 0x202f || code == 0x3000 || code == 0xfeff;
}

static bool describe_character(const char *at, char note[GE_ODD_NOTE_SIZE])
{
    uint32_t code = code_point(at);
    if (ge_utf8_length(at))
        snprintf(note, GE_ODD_NOTE_SIZE, "it holds U+%04X, which is %s", code,
                 is_invisible(code) ? "invisible: delete it, or type a space"
                                    : "not ASCII: type it anew");
    else
        snprintf(note, GE_ODD_NOTE_SIZE,
                 "it holds the byte 0x%02X, which is not ASCII: type it anew", code);
    return true;
}

bool ge_span_odd_character(struct ge_span span, char note[GE_ODD_NOTE_SIZE])
{
    for (const char *at = span.at; at < span.end; at++)
        if (code_point(at) > '~' || is_invisible(code_point(at)))
            return describe_character(at, note);
    return false;
}

bool ge_span_has_invisible_end(struct ge_span span, char note[GE_ODD_NOTE_SIZE])
{
    for (const char *at = span.at, *next; at < span.end; at = next) {
        int length = ge_utf8_length(at);
        next = at + GE_MAX(length, 1);
        if (length && (at == span.at || next >= span.end) && is_invisible(code_point(at)))
            return describe_character(at, note);
    }
    return false;
}
