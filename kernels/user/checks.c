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

#include "kernels/user/tokens.h"

struct check_writer {
    struct ge_rewriter text;
    struct ge_braces braces;
    const char *condition_end;   /* of the `while` that is becoming a `for` */
    int parentheses, semicolons; /* within the head of a `for`; the first is 0 outside one */
};

static void count_functions(struct check_writer *w, struct ge_token last, struct ge_token token)
{
    if (!token.in_directive && ge_token_is(token, "{") && !w->braces.open && ge_token_is(last, ")"))
        ge_rewrite_after(&w->text, token, " int GE_COUNTER;");
    ge_braces_follow(&w->braces, token);
}

static void count_fors(struct check_writer *w, struct ge_token last, struct ge_token token)
{
    struct ge_token next = ge_token_after(token);
    if (ge_token_is(last, "for") && ge_token_is(token, "(")) {
        w->parentheses = 1;
        w->semicolons = 0;
        if (ge_token_is(next, "int"))
            ge_rewrite_after(&w->text, next, " GE_COUNTER,");
    } else if (w->parentheses) {
        w->parentheses += ge_token_is(token, "(") - ge_token_is(token, ")");
        if (w->parentheses == 1 && ge_token_is(token, ";") && ++w->semicolons == 2)
            ge_rewrite_after(&w->text, token, ge_token_is(next, ")") ? " GE_TURN" : " GE_TURN,");
    }
}

/* A `while` with no statement after it may be the end of a `do`, and must stay as it is. */
static void count_whiles(struct check_writer *w, struct ge_token token)
{
    if (token.at == w->condition_end)
        ge_rewrite_before(&w->text, token, "; GE_TURN");
    struct ge_token open = ge_token_after(token);
    if (!ge_token_is(token, "while") || !ge_token_is(open, "("))
        return;
    struct ge_token first = ge_token_after(open), close = ge_token_closing(open);
    struct ge_token next = ge_token_after(close);
    if ((ge_token_is(next, "{") || ge_token_is_word(next)) &&
        next.in_directive == close.in_directive) {
        ge_rewrite_replace(&w->text, token, "for");
        ge_rewrite_after(&w->text, open, "int GE_COUNTER; ");
        w->condition_end = close.at;
    } else if (!ge_token_is(first, "0") || ge_token_after(first).at != close.at) {
        ge_rewrite_after(&w->text, open, "GE_TURN, ");
    }
}

static void check_divisions(struct check_writer *w, struct ge_token token)
{
    if (ge_token_among(token, "/ %"))
        ge_rewrite_before(&w->text, token, " * GE_CHECKED ");
    if (ge_token_among(token, "/= %="))
        ge_rewrite_after(&w->text, token, " GE_CHECKED = ");
}

void ge_user_add_checks(const char *source, bool divisions, struct ge_text *out)
{
    struct check_writer w = {.text = {out, source}};
    struct ge_token last = {0}, last_code = last, token = ge_token_first(source);
    for (; token.length; token = ge_token_after(last = token)) {
        count_functions(&w, last_code, token);
        count_fors(&w, last, token);
        count_whiles(&w, token);
        if (ge_token_is(token, "goto"))
            ge_rewrite_before(&w.text, token, "for (GE_TURN;;) ");
        if (divisions)
            check_divisions(&w, token);
        last_code = token.in_directive ? last_code : token;
    }
    ge_rewrite_before(&w.text, token, "");
}
