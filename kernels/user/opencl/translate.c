/* OpenCL C 1.2 has no variable that all functions see, no way out of a kernel, and no pointer that
 * reaches both a constant and a local array. So:
 *
 *   float f(float x) {      float f(struct ge_run *ge_run, float x) { ge_out: return 0; ...
 *   f(x)                    ({ float r = f(ge_run, x); if (ge_run->leaving) goto ge_out; r; })
 *   const float t[] = ...   constant float t[] = ..., and a copy in each function that points to it
 *
 * Compilers take all of that out again where no check is left, and make a constant of the copy. */
#include "kernels/user/opencl/translate.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/user/opencl/divisions.h"
#include "kernels/user/opencl/preprocess.h"

#define MOST_DECLARATIONS 4096

/* One at the file's top level. Numbers are those of tokens. */
struct c_declaration {
    int first, end;
    int name, body; /* of a function that is defined here; or else 0 */
    bool has_values;
    enum { UNSEEN, CALLING, SEEN } state; /* in the search for recursion */
    int searched;
};

struct translation {
    struct ge_code code;
    struct c_declaration *all;
    int count;
};

static void write_token(const struct ge_code *code, int at, struct ge_text *out)
{
    const struct ge_code_token *token = &code->token[at];
    struct ge_token text = token->text;
    bool users = !token->ours && ge_code_is_name(code, at) && *text.at != '_' &&
                 !ge_code_is(code, at, "true false NAN INFINITY HUGE_VAL HUGE_VALF");
    /* OpenCL's long has 64 bits, and it keeps the longer types for later. */
    if (ge_code_is(code, at, "static extern inline register auto") ||
        (ge_code_is(code, at, "long") && ge_code_is(code, at + 1, "long double")))
        return;
    ge_text_printf(out, " %s", users ? GE_USERS_PREFIX : "");
    const size_t prefix = strlen(GE_OPENCL_PREFIX);
    bool opencls = token->ours && strncmp(text.at, GE_OPENCL_PREFIX, prefix) == 0;
    for (size_t i = opencls ? prefix : 0; i < text.length; i++)
        if (!ge_token_is_number(text) || !strchr("lL", text.at[i]) || text.at[i - 1] != text.at[i])
            ge_text_add(out, text.at + i, 1);
}

/* Some tokens on one line, without their changes, and naming a struct rather than defining it. */
static const char *spell(struct ge_code *code, int first, int end)
{
    struct ge_text text = {0};
    for (int at = first; at < end; at++) {
        if (at >= 2 && ge_code_is(code, at, "{") && ge_code_is(code, at - 2, "struct union enum"))
            at = code->token[at].match;
        else
            write_token(code, at, &text);
    }
    const char *copy = ge_arena_text(&code->arena, text.data ? text.data : "");
    code->storage.failed |= text.failed;
    free(text.data);
    return copy ? copy : "";
}

static struct c_declaration read_declaration(const struct ge_code *code, int first)
{
    struct c_declaration found = {.first = first};
    int at = first;
    for (; at < code->count && !ge_code_is(code, at, ";") && !found.body;
         at = ge_code_skip(code, at)) {
        found.has_values |= ge_code_is(code, at, "=");
        if (!found.has_values && ge_code_is(code, at, "{") && ge_code_is(code, at - 1, ")") &&
            ge_code_is_name(code, code->token[at - 1].match - 1) &&
            !ge_code_is(code, code->token[at - 1].match - 1, "__attribute__")) {
            found.name = code->token[at - 1].match - 1;
            found.body = at;
        }
    }
    found.end = at + (!found.body && at < code->count);
    return found;
}

static void read_declarations(struct translation *t)
{
    t->all = ge_arena_alloc(&t->code.arena, MOST_DECLARATIONS * sizeof *t->all);
    for (int at = 0; !ge_code_failed(&t->code) && at < t->code.count;) {
        if (t->count == MOST_DECLARATIONS)
            ge_code_fail(&t->code, t->code.token[at].text.line, "there are too many declarations");
        else
            at = (t->all[t->count++] = read_declaration(&t->code, at)).end;
    }
}

static struct c_declaration *find_function(const struct translation *t, struct ge_token name)
{
    for (struct c_declaration *function = t->all; function < t->all + t->count; function++)
        if (function->body && ge_token_equals(t->code.token[function->name].text, name))
            return function;
    return NULL;
}

/* The user's function that is called or declared at this token, or NULL. */
static struct c_declaration *function_at(const struct translation *t, int at)
{
    const struct ge_code_token *token = &t->code.token[at];
    return !token->ours && ge_code_is(&t->code, at + 1, "(") ? find_function(t, token->text) : NULL;
}

/* Depth first, with each function's caller kept in `path`. */
static void refuse_recursion(struct translation *t, struct c_declaration *start)
{
    struct c_declaration **path = ge_arena_alloc(&t->code.arena, (size_t)t->count * sizeof(void *));
    if (!path)
        return;
    int depth = 0;
    for (struct c_declaration *next = start; next || depth;) {
        if (next) {
            next->state = CALLING;
            next->searched = next->body;
            path[depth++] = next;
        }
        struct c_declaration *function = path[depth - 1];
        int at = ++function->searched;
        next = at < function->end ? function_at(t, at) : NULL;
        if (next && next->state == CALLING)
            ge_code_fail(&t->code, t->code.token[at].text.line,
                         "OpenCL lets no function call itself, even by way of others; use a loop");
        next = next && next->state == UNSEEN ? next : NULL;
        if (at >= function->end) {
            function->state = SEEN;
            depth--;
        }
    }
}

static bool returns_nothing(const struct ge_code *code, const struct c_declaration *function)
{
    return ge_code_is(code, function->name - 1, "void");
}

static void add_first_argument(struct ge_code *code, int name, const char *argument)
{
    bool alone = code->token[name + 1].match == name + 2 + ge_code_is(code, name + 2, "void");
    if (alone && ge_code_is(code, name + 2, "void"))
        code->token[name + 2].instead = "";
    code->token[name + 1].instead =
        ge_arena_printf(&code->arena, "(%s%s", argument, alone ? "" : ",");
}

static void pass_run(struct translation *t, const struct c_declaration *caller)
{
    struct ge_code *code = &t->code;
    for (int at = caller->body; at < caller->end; at++) {
        const struct c_declaration *callee = function_at(t, at);
        if (!callee)
            continue;
        add_first_argument(code, at, "ge_run");
        if (returns_nothing(code, callee))
            ge_code_wrap(code, at, code->token[at + 1].match, "({", "; GE_LEAVE_TOO; })");
        else
            ge_code_wrap(code, at, code->token[at + 1].match,
                         ge_arena_printf(&code->arena, "({ %s ge_returned =",
                                         spell(code, callee->first, callee->name)),
                         "; GE_LEAVE_TOO; ge_returned; })");
    }
}

/* Whether a function may take the address of a variable that has so many dimensions. */
static bool points_to(const struct ge_code *code, const struct c_declaration *function,
                      struct ge_token variable, int dimensions)
{
    for (int at = function->body; at < function->end; at++) {
        if (!ge_token_equals(code->token[at].text, variable))
            continue;
        int indices = 0, end = at + 1;
        for (; ge_code_is(code, end, "["); end = ge_code_skip(code, end))
            indices++;
        if (indices < dimensions || ge_code_is(code, at - 1, "&"))
            return true;
    }
    return false;
}

/* A pointer to a copy must not outlive it, so a function that returns one gets none. */
static bool needs_copy(const struct ge_code *code, const struct c_declaration *function,
                       const struct c_declaration *variables)
{
    bool needed = false, plain = true;
    for (int at = variables->first; at < variables->end; at = ge_code_skip(code, at)) {
        int end = at + 1, dimensions = 0;
        for (; ge_code_is(code, end, "["); end = ge_code_skip(code, end))
            dimensions++;
        if (!ge_code_is_name(code, at) || !ge_code_is(code, end, "=")) {
            plain &= !ge_code_is_name(code, at) && !ge_code_is(code, at, "struct union");
            continue;
        }
        for (int param = function->name; param < function->body; param++)
            if (ge_token_equals(code->token[param].text, code->token[at].text))
                return false;
        needed |= points_to(code, function, code->token[at].text, plain ? dimensions : INT16_MAX);
    }
    return needed && !ge_code_is(code, function->name - 1, "*");
}

/* A static variable becomes a local one, which must start as zero too. */
static void translate_static(struct ge_code *code, const struct c_declaration *function, int at)
{
    if (ge_code_is(code, function->name - 1, "*"))
        ge_code_fail(code, code->token[at].text.line,
                     "on OpenCL, a function that returns a pointer can have no static variable");
    for (bool has_value = false; !ge_code_is(code, at, "; ) ] }");) {
        at = ge_code_skip(code, at);
        has_value |= ge_code_is(code, at, "=");
        if (ge_code_is(code, at, ", ;") && !has_value)
            ge_code_wrap(code, at, at, "= {0}", NULL);
        has_value &= !ge_code_is(code, at, ",");
    }
}

/* A driver refuses a hint that stands before another, as before each_offset, or before no loop. */
static void drop_stray_pragma(struct ge_code *code, int at)
{
    int end = ge_code_skip(code, at + 1);
    for (; at < end && !ge_code_is(code, end, "for while do"); at++)
        code->token[at].instead = "";
}

static void translate_function(struct translation *t, const struct c_declaration *function)
{
    struct ge_code *code = &t->code;
    const char *leaves =
        returns_nothing(code, function)
            ? "if (0) { ge_out: return; }"
            : ge_arena_printf(&code->arena, "if (0) { ge_out:; %s ge_none = {0}; return ge_none; }",
                              spell(code, function->first, function->name));
    ge_code_wrap(code, function->body, function->body, NULL, leaves);
    for (const struct c_declaration *other = t->all; other < function; other++)
        if (other->has_values && needs_copy(code, function, other))
            ge_code_wrap(code, function->body, function->body, NULL,
                         spell(code, other->first, other->end));
    ge_code_wrap(code, function->body, function->body, NULL, "{");
    ge_code_wrap(code, function->end - 1, function->end - 1, NULL,
                 returns_nothing(code, function) ? "}" : "GE_NO_VALUE; }");
    for (int at = function->body; at < function->end; at++) {
        if (ge_code_is(code, at, "static") && !ge_code_is(code, at - 1, "["))
            translate_static(code, function, at);
        if (ge_code_is(code, at, "_Pragma") && ge_code_is(code, at + 1, "("))
            drop_stray_pragma(code, at);
    }
    pass_run(t, function);
    ge_check_divisions(code, function->body);
}

static void translate_declaration(struct translation *t, const struct c_declaration *declaration)
{
    struct ge_code *code = &t->code;
    const char *kind = declaration->has_values ? "constant" : NULL;
    int end = declaration->body ? declaration->body : declaration->end;
    for (int at = declaration->first; !declaration->has_values && at < end;
         at = ge_code_skip(code, at)) {
        if (function_at(t, at)) {
            add_first_argument(code, at, "struct ge_run *ge_run");
            kind = "GE_INLINE";
        }
    }
    ge_code_wrap(code, declaration->first, declaration->first, kind, NULL);
    if (declaration->body)
        translate_function(t, declaration);
}

static void write_code(const struct ge_code *code, struct ge_text *out)
{
    for (int at = 0, line = 1; at < code->count; at++) {
        const struct ge_code_token *token = &code->token[at];
        for (; line < token->text.line; line++)
            ge_text_add(out, "\n", 1);
        if (token->before)
            ge_text_printf(out, " %s", token->before);
        if (token->instead)
            ge_text_printf(out, " %s", token->instead);
        else
            write_token(code, at, out);
        if (token->after)
            ge_text_printf(out, " %s", token->after);
    }
}

void ge_translate_to_opencl(const char *ours, const char *source, struct ge_text *out)
{
    struct translation t = {0};
    ge_preprocess(&t.code, ours, source);
    read_declarations(&t);
    struct c_declaration *pixel = find_function(&t, ge_token_first("pixel"));
    if (pixel)
        refuse_recursion(&t, pixel);
    else
        ge_code_fail(&t.code, 1, "a kernel needs a function: float pixel(PIXEL) { ... }");
    for (int i = 0; i < t.count && !ge_code_failed(&t.code); i++)
        translate_declaration(&t, &t.all[i]);
    if (t.code.error)
        ge_text_printf(out, "#line %d\n#error %s\n", t.code.error_line, t.code.error);
    else if (ge_code_failed(&t.code))
        out->failed = true;
    else
        write_code(&t.code, out);
    ge_code_free(&t.code);
}
