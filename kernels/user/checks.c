/* Works on tokens, and needs no parser:
 *
 *   float f(...) {           float f(...) { int GE_COUNTER;
 *   for (int i = 0; ...; )   for (int GE_COUNTER, i = 0; ...; GE_TURN)
 *   while (more) {           for (int GE_COUNTER; more; GE_TURN) {
 *   } while (more);          } while (GE_TURN, more);
 *   goto again;              for (GE_TURN;;) goto again;
 *   a / b                    a * GE_CHECKED / b
 *   a /= b                   a /= GE_CHECKED = b
 *
 * Where it can, a loop gets a counter of its own. The compiler then sees that a short one needs no
 * check, and unrolls and vectorises it all the same. */
#include "kernels/user/checks.h"

#include <ctype.h>
#include <string.h>

struct c_token {
    const char *at;
    size_t length; /* 0 at the end */
    bool in_directive;
};

/* Skips blanks and comments, and notes the end of a directive. */
static const char *skip_blanks(const char *at, bool *in_directive)
{
    for (;;) {
        const char *end = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else if (strncmp(at, "\\\n", 2) == 0 || strncmp(at, "\\\r\n", 3) == 0)
            at = strchr(at, '\n') + 1;
        else if (isspace((unsigned char)*at))
            *in_directive &= *at++ != '\n';
        else
            return at;
    }
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static size_t length_of(const char *at)
{
    const char *end = at + (*at != 0);
    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at && *end != '\n')
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == *at;
    } else if (is_in_word(*at)) {
        while (is_in_word(*end))
            end++;
    } else if (*at == '/' || *at == '%') {
        end += *end == '=';
    }
    return (size_t)(end - at);
}

static struct c_token after(struct c_token token)
{
    token.at = skip_blanks(token.at + token.length, &token.in_directive);
    token.length = length_of(token.at);
    token.in_directive |= *token.at == '#';
    return token;
}

static bool is(struct c_token token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.at, text, token.length) == 0;
}

struct rewriter {
    struct ge_text *out;
    const char *copied; /* the source before this is in `out` */
    int braces;
    const char *condition_end;   /* of the `while` that is becoming a `for` */
    int parentheses, semicolons; /* within the head of a `for`; the first is 0 outside one */
};

static void insert(struct rewriter *r, const char *at, const char *text)
{
    ge_text_add(r->out, r->copied, (size_t)(at - r->copied));
    ge_text_printf(r->out, "%s", text);
    r->copied = at;
}

static void append(struct rewriter *r, struct c_token token, const char *text)
{
    insert(r, token.at + token.length, text);
}

static void count_functions(struct rewriter *r, struct c_token last, struct c_token token)
{
    if (token.in_directive)
        return;
    if (is(token, "{") && r->braces == 0 && is(last, ")"))
        append(r, token, " int GE_COUNTER;");
    r->braces += is(token, "{") - is(token, "}");
}

static void count_fors(struct rewriter *r, struct c_token last, struct c_token token)
{
    if (is(last, "for") && is(token, "(")) {
        r->parentheses = 1;
        r->semicolons = 0;
        if (is(after(token), "int"))
            append(r, after(token), " GE_COUNTER,");
    } else if (r->parentheses) {
        r->parentheses += is(token, "(") - is(token, ")");
        if (r->parentheses == 1 && is(token, ";") && ++r->semicolons == 2)
            append(r, token, is(after(token), ")") ? " GE_TURN" : " GE_TURN,");
    }
}

static struct c_token closing(struct c_token open)
{
    struct c_token token = open;
    for (int depth = 1; depth && token.length; depth += is(token, "(") - is(token, ")"))
        token = after(token);
    return token;
}

/* A `while` with no statement after it may be the end of a `do`, and must stay as it is. */
static void count_whiles(struct rewriter *r, struct c_token token)
{
    if (token.at == r->condition_end)
        insert(r, token.at, "; GE_TURN");
    if (!is(token, "while") || !is(after(token), "("))
        return;
    struct c_token open = after(token), close = closing(open), next = after(close);
    if ((is(next, "{") || is_in_word(*next.at)) && next.in_directive == close.in_directive) {
        insert(r, token.at, "for");
        r->copied += token.length;
        append(r, open, "int GE_COUNTER; ");
        r->condition_end = close.at;
    } else if (!is(after(open), "0") || after(after(open)).at != close.at) {
        append(r, open, "GE_TURN, ");
    }
}

static void check_divisions(struct rewriter *r, struct c_token token)
{
    if (is(token, "/") || is(token, "%"))
        insert(r, token.at, " * GE_CHECKED ");
    if (is(token, "/=") || is(token, "%="))
        append(r, token, " GE_CHECKED = ");
}

void ge_user_add_checks(const char *source, bool divisions, struct ge_text *out)
{
    struct rewriter r = {.out = out, .copied = source};
    struct c_token last = {.at = source}, last_code = last;
    for (struct c_token token = after(last); token.length; token = after(last = token)) {
        count_functions(&r, last_code, token);
        count_fors(&r, last, token);
        count_whiles(&r, token);
        if (is(token, "goto"))
            insert(&r, token.at, "for (GE_TURN;;) ");
        if (divisions)
            check_divisions(&r, token);
        last_code = token.in_directive ? last_code : token;
    }
    ge_text_printf(out, "%s", r.copied);
}
