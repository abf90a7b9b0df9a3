/* Pieces of a string, read in place. Blanks are ASCII's. */
#ifndef GE_BASE_SPAN_H
#define GE_BASE_SPAN_H

#include <string.h>

#include "base/common.h"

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

/* Takes the next run of characters that are neither blanks nor `separators`, if there is one. */
bool ge_span_token(struct ge_span *rest, const char *separators, struct ge_span *token);

/* Takes what comes before the next comma, trimmed, unless nothing is left. */
bool ge_span_item(struct ge_span *rest, struct ge_span *item);

/* Takes the next line, without its LF, CRLF or CR, if there is one. */
bool ge_span_line(struct ge_span *rest, struct ge_span *line);

#endif
