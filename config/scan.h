/* Blanks, quotes, lists and numbers, as people and their editors type them. */
#ifndef GE_CONFIG_SCAN_H
#define GE_CONFIG_SCAN_H

#include <string.h>

#include "base/arena.h"
#include "base/text.h"

/* A piece of a string. */
struct ge_span {
    const char *at, *end;
};

static inline struct ge_span ge_span_of(const char *text)
{
    return (struct ge_span){text, text + strlen(text)};
}

static inline size_t ge_span_length(struct ge_span span)
{
    return (size_t)(span.end - span.at);
}

/* For "%.*s" in a message, which has no room for all of a long value. */
#define GE_SPAN_SHOWN(span) (int)GE_MIN(ge_span_length(span), 60), (span).at

/* These ignore letter case. The last two drop what they find, with the blanks beside it. */
bool ge_span_is(struct ge_span span, const char *word);
bool ge_span_drop_prefix(struct ge_span *span, const char *prefix);
bool ge_span_drop_suffix(struct ge_span *span, const char *suffix);

/* The index of the span in a NULL-terminated list, which may itself be NULL; or -1. */
int ge_span_word(struct ge_span span, const char *const *words);

struct ge_span ge_span_trim(struct ge_span span);

/* The first of `marks` outside quotes, or span.end; NULL if a quote is left open. Quotes count
 * only where a value or an item of a list starts, so /home/o'brien needs none. */
const char *ge_span_find(struct ge_span span, const char *marks);

/* A copy of the trimmed span, less the quotes around all of it. NULL without memory. */
char *ge_span_unquote(struct ge_span span, struct ge_arena *arena);

/* Appends `text`, quoted if it would not otherwise read back. Returns whether it was. */
bool ge_quote(struct ge_text *out, const char *text);

/* Takes the next run of characters that are neither blanks nor `separators`, if there is one. */
bool ge_span_token(struct ge_span *rest, const char *separators, struct ge_span *token);

/* The whole span as a finite decimal number, with a point or a comma. */
bool ge_span_real(struct ge_span span, double *value);
bool ge_span_int(struct ge_span span, int *value);

/* Appends the shortest text that, read back and divided by `scale`, gives `value`. */
void ge_format_real(struct ge_text *out, double value, double scale);

#endif
