#include "base/span.h"

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct ge_span ge_span_trim(struct ge_span span)
{
    while (span.at < span.end && is_blank(*span.at))
        span.at++;
    while (span.at < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

bool ge_span_is(struct ge_span span, const char *word)
{
    return strlen(word) == ge_span_length(span) && strncasecmp(span.at, word, strlen(word)) == 0;
}

int ge_span_word(struct ge_span span, const char *const *words)
{
    for (int i = 0; words && words[i]; i++)
        if (ge_span_is(span, words[i]))
            return i;
    return -1;
}

bool ge_span_drop_prefix(struct ge_span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length > ge_span_length(*span) || strncasecmp(span->at, prefix, length) != 0)
        return false;
    *span = ge_span_trim((struct ge_span){span->at + length, span->end});
    return true;
}

bool ge_span_drop_suffix(struct ge_span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (length > ge_span_length(*span) || strncasecmp(span->end - length, suffix, length) != 0)
        return false;
    *span = ge_span_trim((struct ge_span){span->at, span->end - length});
    return true;
}

bool ge_span_token(struct ge_span *rest, const char *separators, struct ge_span *token)
{
    const char *at = rest->at;
    while (at < rest->end && (is_blank(*at) || strchr(separators, *at)))
        at++;
    token->at = at;
    while (at < rest->end && !is_blank(*at) && !strchr(separators, *at))
        at++;
    token->end = rest->at = at;
    return token->at < token->end;
}

bool ge_span_item(struct ge_span *rest, struct ge_span *item)
{
    const char *comma = memchr(rest->at, ',', ge_span_length(*rest));
    *item = ge_span_trim((struct ge_span){rest->at, comma ? comma : rest->end});
    bool any = rest->at < rest->end;
    rest->at = comma ? comma + 1 : rest->end;
    return any;
}

bool ge_span_line(struct ge_span *rest, struct ge_span *line)
{
    const char *at = rest->at;
    while (at < rest->end && *at != '\r' && *at != '\n')
        at++;
    *line = (struct ge_span){rest->at, at};
    at += at < rest->end && *at == '\r';
    at += at < rest->end && *at == '\n';
    rest->at = at;
    return line->at < at;
}
