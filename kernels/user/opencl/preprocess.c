#include "kernels/user/opencl/preprocess.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/user/opencl/condition.h"
#include "kernels/user/opencl/macros.h"

struct preprocessor {
    struct ge_macros macros;
    bool ours;
    int depth, if_line; /* of the #ifs that are open; where the outermost is */
    int skipped_from;   /* the depth of the one whose branch is being skipped, or 0 */
    bool seeks_branch;  /* that one has taken none yet */
};

static void add(struct ge_text *tokens, struct ge_token token, bool ours)
{
    ge_text_add(tokens, &(struct ge_code_token){.text = token, .ours = ours},
                sizeof(struct ge_code_token));
}

static bool holds(struct preprocessor *p, struct ge_token directive)
{
    struct ge_token token = ge_token_after(directive);
    if (ge_token_among(directive, "ifdef ifndef"))
        return ge_macro_is_defined(&p->macros, token) == ge_token_is(directive, "ifdef");
    struct ge_text given = {0}, expanded = {0};
    for (; token.length && !token.starts_line; token = ge_token_after(token)) {
        struct ge_token value = token;
        if (ge_token_is(token, "defined")) {
            token = ge_token_after(token);
            bool enclosed = ge_token_is(token, "(");
            token = enclosed ? ge_token_after(token) : token;
            value.at = ge_macro_is_defined(&p->macros, token) ? "1" : "0";
            value.length = 1;
            token = enclosed ? ge_token_after(token) : token;
        }
        add(&given, value, p->ours);
    }
    ge_macros_expand(&p->macros, &given, &expanded);
    bool result = false;
    if (!ge_condition_read(&expanded, &result))
        ge_code_fail(p->macros.code, directive.line, "this condition is not one of whole numbers");
    free(given.data);
    free(expanded.data);
    return result;
}

static void branch(struct preprocessor *p, struct ge_token directive)
{
    bool opens = ge_token_among(directive, "if ifdef ifndef");
    p->if_line = p->depth ? p->if_line : directive.line;
    p->depth += opens;
    if (!p->depth) {
        ge_code_fail(p->macros.code, directive.line, "there is no #if before this");
    } else if (ge_token_is(directive, "endif")) {
        p->skipped_from = p->skipped_from == p->depth ? 0 : p->skipped_from;
        p->depth--;
    } else if (!p->skipped_from) {
        p->seeks_branch = opens;
        p->skipped_from = opens && holds(p, directive) ? 0 : p->depth;
    } else if (p->skipped_from == p->depth && p->seeks_branch) {
        p->skipped_from = ge_token_is(directive, "else") || holds(p, directive) ? 0 : p->depth;
    }
}

/* Of pragmas, only the hint to unroll means anything to OpenCL. */
static void add_pragma(struct preprocessor *p, struct ge_token word)
{
    struct ge_token count = ge_token_after(word);
    bool counted = count.length && !count.starts_line;
    if (!ge_token_is(word, "unroll") || (counted && !ge_token_is_number(count)))
        return;
    struct ge_code *code = p->macros.code;
    const char *text = ge_arena_printf(&code->arena, "_Pragma(\"unroll %.*s\")",
                                       counted ? (int)count.length : 0, count.at);
    if (!text)
        return;
    for (struct ge_token token = ge_token_first(text); token.length; token = ge_token_after(token))
        add(&code->storage, (struct ge_token){token.at, token.length, .line = word.line}, true);
}

static void obey(struct preprocessor *p, struct ge_token directive)
{
    struct ge_token next = ge_token_after(directive);
    if (ge_token_among(directive, "if ifdef ifndef elif else endif"))
        branch(p, directive);
    else if (p->skipped_from || ge_token_among(directive, "warning line"))
        return;
    else if (ge_token_is(directive, "define"))
        ge_macro_define(&p->macros, next, p->ours);
    else if (ge_token_is(directive, "undef"))
        ge_macro_undefine(&p->macros, next);
    else if (ge_token_is(directive, "pragma"))
        add_pragma(p, next);
    else
        ge_code_fail(p->macros.code, directive.line, "%s#%.*s",
                     ge_token_is(directive, "error") ? "" : "a kernel cannot have ",
                     (int)strcspn(directive.at, "\n"), directive.at);
}

static void read_text(struct preprocessor *p, const char *text)
{
    struct ge_code *code = p->macros.code;
    struct ge_text run = {0}; /* the tokens since the last directive */
    for (struct ge_token token = ge_token_first(text); !ge_code_failed(code);
         token = ge_token_after(token)) {
        if (token.length && !token.in_directive && !p->skipped_from && !p->ours)
            add(&run, token, false);
        if (token.length && !(token.in_directive && token.starts_line))
            continue;
        ge_macros_expand(&p->macros, &run, &code->storage);
        run.length = 0;
        if (!token.length)
            break;
        struct ge_token directive = ge_token_after(token);
        if (directive.length && !directive.starts_line)
            obey(p, directive);
    }
    if (p->depth)
        ge_code_fail(code, p->if_line, "this #if has no #endif");
    free(run.data);
}

void ge_preprocess(struct ge_code *code, const char *ours, const char *source)
{
    struct preprocessor p = {.macros.code = code, .ours = true};
    read_text(&p, ours);
    p.ours = false;
    read_text(&p, source);
    ge_code_index(code);
}
