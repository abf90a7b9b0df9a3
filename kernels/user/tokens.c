#include "kernels/user/tokens.h"

#include <ctype.h>
#include <string.h>

static const char *end_of_comment(const char *at)
{
    const char *end = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
    if (end || strncmp(at, "//", 2) != 0)
        return end ? end + 2 : at;
    while (*at && (*at != '\n' || at[-1] == '\\'))
        at++;
    return at;
}

/* Skips blanks and comments, and notes the end of a line. */
static void skip_blanks(struct ge_token *token)
{
    for (;;) {
        const char *end = end_of_comment(token->at);
        if (end == token->at && strncmp(end, "\\\n", 2) == 0)
            end += 2;
        if (end == token->at && !isspace((unsigned char)*end))
            return;
        token->starts_line |= *token->at == '\n';
        do
            token->line += *token->at++ == '\n';
        while (token->at < end);
    }
}

/* Compilers take the letters of other alphabets in names. */
static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static bool starts_number(const char *at)
{
    return isdigit((unsigned char)at[*at == '.']);
}

static size_t length_of(const char *at)
{
    const char *end = at + (*at != 0);
    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at && *end != '\n')
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == *at;
    } else if (starts_number(at)) {
        while (is_in_word(*end) || *end == '.' ||
               ((*end == '+' || *end == '-') && strchr("eEpP", end[-1])))
            end++;
    } else if (is_in_word(*at)) {
        while (is_in_word(*end))
            end++;
    } else if (strncmp(at, "...", 3) == 0 || strncmp(at, "<<=", 3) == 0 ||
               strncmp(at, ">>=", 3) == 0) {
        end += 2;
    } else if (*at) {
        end += (*end == '=' && strchr("+-*/%&|^<>=!", *at)) ||
               (*end == *at && strchr("+-&|<>#", *at)) || strncmp(at, "->", 2) == 0;
    }
    return (size_t)(end - at);
}

static struct ge_token read_token(struct ge_token token)
{
    skip_blanks(&token);
    token.length = length_of(token.at);
    token.in_directive = token.starts_line ? *token.at == '#' : token.in_directive;
    return token;
}

struct ge_token ge_token_first(const char *source)
{
    return read_token((struct ge_token){.at = source, .line = 1, .starts_line = true});
}

struct ge_token ge_token_after(struct ge_token token)
{
    token.at += token.length;
    token.starts_line = false;
    return read_token(token);
}

struct ge_token ge_token_closing(struct ge_token open)
{
    struct ge_token token = open;
    for (int depth = 1; depth && token.length;
         depth += ge_token_is(token, "(") - ge_token_is(token, ")"))
        token = ge_token_after(token);
    return token;
}

bool ge_token_equals(struct ge_token a, struct ge_token b)
{
    return a.length == b.length && (!a.length || memcmp(a.at, b.at, a.length) == 0);
}

bool ge_token_is(struct ge_token token, const char *text)
{
    return ge_token_equals(token, (struct ge_token){.at = text, .length = strlen(text)});
}

bool ge_token_among(struct ge_token token, const char *words)
{
    for (struct ge_token word = {.at = words}; *word.at; word.at += word.at[0] == ' ') {
        word.length = strcspn(word.at, " ");
        if (ge_token_equals(token, word))
            return true;
        word.at += word.length;
    }
    return false;
}

bool ge_token_is_number(struct ge_token token)
{
    return token.length && starts_number(token.at);
}

bool ge_token_is_word(struct ge_token token)
{
    return token.length && is_in_word(*token.at) && !starts_number(token.at);
}

void ge_braces_follow(struct ge_braces *braces, struct ge_token token)
{
    if (!token.in_directive)
        braces->open += ge_token_is(token, "{") - ge_token_is(token, "}");
    if (!token.in_directive || !token.starts_line)
        return;
    struct ge_token directive = ge_token_after(token);
    bool opens = ge_token_among(directive, "if ifdef ifndef");
    braces->ifs += opens - ge_token_is(directive, "endif");
    if (braces->ifs < 1 || braces->ifs > GE_COUNT(braces->open_at_if))
        return;
    if (opens)
        braces->open_at_if[braces->ifs - 1] = braces->open;
    else if (ge_token_among(directive, "elif else"))
        braces->open = braces->open_at_if[braces->ifs - 1];
}

void ge_rewrite_before(struct ge_rewriter *rewriter, struct ge_token token, const char *text)
{
    ge_text_add(rewriter->out, rewriter->copied, (size_t)(token.at - rewriter->copied));
    ge_text_printf(rewriter->out, "%s", text);
    rewriter->copied = token.at;
}

void ge_rewrite_after(struct ge_rewriter *rewriter, struct ge_token token, const char *text)
{
    token.at += token.length;
    ge_rewrite_before(rewriter, token, text);
}

void ge_rewrite_replace(struct ge_rewriter *rewriter, struct ge_token token, const char *text)
{
    ge_rewrite_before(rewriter, token, text);
    rewriter->copied += token.length;
}
