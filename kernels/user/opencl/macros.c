#include "kernels/user/opencl/macros.h"

#include <stdlib.h>

#define MOST_PARAMS 127   /* as C promises */
#define MOST_DEPTH 64     /* of uses within arguments */
#define MOST_WORK 1000000 /* tokens */

struct c_macro {
    struct ge_token name, params, body; /* the last two are the first token of each */
    int param_count;                    /* -1 if it takes no list */
    bool variadic, ours, expanding;
    struct c_macro *older;
};

/* Tokens wait here last first. Under those of an expansion lies a mark for its end. */
struct pending_token {
    struct ge_code_token token;
    struct c_macro *ends;
};

static bool is_on_line(struct ge_token token)
{
    return token.length && !token.starts_line;
}

static struct c_macro *find(const struct ge_macros *macros, struct ge_token name)
{
    struct c_macro *macro = ge_token_is_word(name) ? macros->newest : NULL;
    while (macro && !ge_token_equals(macro->name, name))
        macro = macro->older;
    return macro;
}

bool ge_macro_is_defined(const struct ge_macros *macros, struct ge_token name)
{
    return find(macros, name) != NULL;
}

void ge_macro_undefine(struct ge_macros *macros, struct ge_token name)
{
    struct c_macro *macro = find(macros, name);
    if (macro)
        macro->name.length = 0;
}

void ge_macro_define(struct ge_macros *macros, struct ge_token name, bool ours)
{
    struct c_macro *macro = ge_arena_alloc(&macros->code->arena, sizeof *macro);
    if (!macro)
        return;
    ge_macro_undefine(macros, name);
    struct ge_token token = ge_token_after(name);
    bool has_list = token.at == name.at + name.length && ge_token_is(token, "(");
    *macro = (struct c_macro){name,         ge_token_after(token), token,
                              has_list - 1, .ours = ours,          .older = macros->newest};
    for (; has_list && is_on_line(token) && !ge_token_is(token, ")");
         token = ge_token_after(token)) {
        macro->variadic |= ge_token_is(token, "...");
        macro->param_count += !ge_token_among(token, "( ,");
    }
    macro->body = has_list ? ge_token_after(token) : token;
    if (!is_on_line(name) || !ge_token_is_word(name) || (has_list && !is_on_line(token)) ||
        macro->param_count > MOST_PARAMS)
        ge_code_fail(macros->code, name.line, "this #define is not well formed");
    else
        macros->newest = macro;
}

/* -1 for a token that is no parameter. */
static int param_index(const struct c_macro *macro, struct ge_token token)
{
    if (macro->variadic && ge_token_is(token, "__VA_ARGS__"))
        return macro->param_count - 1;
    struct ge_token param = macro->params;
    for (int i = 0; i < macro->param_count; i++, param = ge_token_after(ge_token_after(param)))
        if (ge_token_equals(param, token))
            return i;
    return -1;
}

static void push(struct ge_macros *macros, struct ge_text *stack, const struct ge_text *tokens)
{
    const struct ge_code_token *all = (const struct ge_code_token *)tokens->data;
    for (size_t i = tokens->length / sizeof *all; i-- > 0;) {
        ge_text_add(stack, &(struct pending_token){all[i], NULL}, sizeof(struct pending_token));
        if (++macros->work == MOST_WORK)
            ge_code_fail(macros->code, all[i].text.line, "the macros expand to too much code");
    }
    macros->code->storage.failed |= stack->failed || tokens->failed;
}

/* The next token, past the ends of any expansions, or NULL. */
static const struct ge_code_token *peek(struct ge_text *stack)
{
    for (; stack->length; stack->length -= sizeof(struct pending_token)) {
        struct pending_token *top = (struct pending_token *)(stack->data + stack->length) - 1;
        if (!top->ends)
            return &top->token;
        top->ends->expanding = false;
    }
    return NULL;
}

static bool pop(struct ge_text *stack, struct ge_code_token *token)
{
    const struct ge_code_token *top = peek(stack);
    if (top) {
        *token = *top;
        stack->length -= sizeof(struct pending_token);
    }
    return top != NULL;
}

static bool read_arguments(const struct c_macro *macro, struct ge_text *stack, struct ge_text *args)
{
    struct ge_code_token token;
    int count = 0, depth = 0;
    pop(stack, &token);
    while (pop(stack, &token)) {
        depth += ge_token_is(token.text, "(") - ge_token_is(token.text, ")");
        if (depth < 0)
            return macro->param_count ? count + 1 + macro->variadic >= macro->param_count
                                      : !args->length;
        if (depth || !ge_token_is(token.text, ",") ||
            (macro->variadic && count + 1 == macro->param_count))
            ge_text_add(&args[count], &token, sizeof token);
        else if (++count >= macro->param_count)
            return false;
    }
    return false;
}

/* Joins the token at byte `at` to the one before it. */
static void paste(struct ge_macros *macros, struct ge_text *tokens, size_t at)
{
    struct ge_code_token *right = (struct ge_code_token *)(tokens->data + at), *left = right - 1;
    const char *both = ge_arena_printf(&macros->code->arena, "%.*s%.*s", (int)left->text.length,
                                       left->text.at, (int)right->text.length, right->text.at);
    if (!both)
        return;
    *left = (struct ge_code_token){
        .text = {both, left->text.length + right->text.length, .line = left->text.line}};
    tokens->length -= sizeof *right;
    for (; (char *)right < tokens->data + tokens->length; right++)
        right[0] = right[1];
}

/* NOLINTBEGIN(misc-no-recursion): arguments are expanded first, and MOST_DEPTH bounds that */
static void substitute(struct ge_macros *macros, const struct c_macro *macro,
                       const struct ge_text *args, int line, struct ge_text *out)
{
    size_t operand_at = 0; /* where the left side of a ## starts */
    bool pastes = false;
    for (struct ge_token token = macro->body; is_on_line(token); token = ge_token_after(token)) {
        if (ge_token_is(token, "##")) {
            pastes = true;
            continue;
        }
        struct ge_code_token own = {.text = token, .ours = macro->ours};
        /* No kernel has a use for a string, but in a pragma, which is only a hint. */
        if (ge_token_is(token, "#") && param_index(macro, ge_token_after(token)) >= 0) {
            own.text = (struct ge_token){.at = "\"\"", .length = 2};
            token = ge_token_after(token);
        }
        own.text.line = line;
        int index = param_index(macro, own.text);
        size_t at = out->length;
        if (index < 0)
            ge_text_add(out, &own, sizeof own);
        else if (!pastes && !ge_token_is(ge_token_after(token), "##"))
            ge_macros_expand(macros, &args[index], out);
        else if (args[index].length)
            ge_text_add(out, args[index].data, args[index].length);
        if (pastes && operand_at < at && at < out->length)
            paste(macros, out, at);
        operand_at = pastes ? operand_at : at;
        pastes = false;
    }
}

static void use(struct ge_macros *macros, struct c_macro *macro, int line, struct ge_text *stack)
{
    struct ge_text args[MOST_PARAMS] = {0}, result = {0};
    if (macro->param_count >= 0 && !read_arguments(macro, stack, args))
        ge_code_fail(macros->code, line, "%.*s takes %d arguments in parentheses",
                     (int)macro->name.length, macro->name.at, macro->param_count);
    else if (macros->depth > MOST_DEPTH)
        ge_code_fail(macros->code, line, "macros are nested too deeply");
    else
        substitute(macros, macro, args, line, &result);
    macro->expanding = true;
    ge_text_add(stack, &(struct pending_token){.ends = macro}, sizeof(struct pending_token));
    push(macros, stack, &result);
    free(result.data);
    for (int i = 0; i < MOST_PARAMS; i++) {
        macros->code->storage.failed |= args[i].failed;
        free(args[i].data);
    }
}

void ge_macros_expand(struct ge_macros *macros, const struct ge_text *in, struct ge_text *out)
{
    struct ge_text stack = {0};
    struct ge_code_token token;
    macros->depth++;
    push(macros, &stack, in);
    while (!ge_code_failed(macros->code) && pop(&stack, &token)) {
        struct c_macro *macro = token.expanded ? NULL : find(macros, token.text);
        token.expanded |= macro && macro->expanding;
        if (macro && !token.expanded &&
            (macro->param_count < 0 || (peek(&stack) && ge_token_is(peek(&stack)->text, "("))))
            use(macros, macro, token.text.line, &stack);
        else
            ge_text_add(out, &token, sizeof token);
    }
    macros->depth--;
    free(stack.data);
}
/* NOLINTEND(misc-no-recursion) */
