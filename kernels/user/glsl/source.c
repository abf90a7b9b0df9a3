/* GLSL has no way out of a shader, so a loop's condition is what ends it:
 *
 *   for (int i = 0; more; ...)   for (int GE_COUNTER, i = 0; (more) && GE_COUNTED_TURN; ...)
 *   for (...; more; ...)         for (...; (more) && GE_TURN; ...)
 *   while (more)                 while ((more) && GE_TURN) */
#include "kernels/user/glsl/source.h"

#include "base/embed.h"
#include "kernels/user/tokens.h"

GE_EMBED(ge_glsl_dialect, "kernels/user/glsl/dialect.glsl");
GE_EMBED(ge_glsl_entry, "kernels/user/glsl/entry.glsl");

struct loop_writer {
    struct ge_rewriter text;
    const char *condition, *condition_end; /* its first token, and the one after its last */
    const char *turn;
};

/* The first ; outside parentheses, or else the end of the line of a macro. */
static struct ge_token end_of_clause(struct ge_token token)
{
    bool in_directive = token.in_directive;
    for (; token.length && !ge_token_among(token, "; )"); token = ge_token_after(token)) {
        if (in_directive && token.starts_line)
            break;
        token = ge_token_is(token, "(") ? ge_token_closing(token) : token;
    }
    return token;
}

static void find_condition(struct loop_writer *w, struct ge_token loop, struct ge_token open)
{
    struct ge_token first = ge_token_after(open);
    bool is_for = ge_token_is(loop, "for"), counts = is_for && ge_token_is(first, "int");
    if (counts)
        ge_rewrite_after(&w->text, first, " GE_COUNTER,");
    first = is_for ? ge_token_after(end_of_clause(first)) : first;
    w->condition = first.at;
    w->condition_end = end_of_clause(first).at;
    w->turn = counts ? "GE_COUNTED_TURN" : "GE_TURN";
}

static void count_loops(struct loop_writer *w, struct ge_token last, struct ge_token token)
{
    bool empty = w->condition == w->condition_end;
    if (token.at == w->condition && !empty)
        ge_rewrite_before(&w->text, token, "(");
    if (token.at == w->condition_end) {
        ge_rewrite_before(&w->text, token, empty ? "" : ") && ");
        ge_rewrite_before(&w->text, token, w->turn);
    }
    if (ge_token_among(last, "for while") && ge_token_is(token, "("))
        find_condition(w, last, token);
}

/* Keywords are replaced here, since compilers differ on macros with their names. */
static void add_users_code(const char *source, struct ge_text *out)
{
    struct loop_writer w = {.text = {out, source}};
    struct ge_token last = {0}, token = ge_token_first(source);
    for (; token.length; token = ge_token_after(last = token)) {
        count_loops(&w, last, token);
        if (ge_token_is(token, "in") && ge_token_is(ge_token_after(token), "("))
            ge_rewrite_replace(&w.text, token, GE_USERS_PREFIX "in");
        else if (ge_token_is(token, "discard"))
            ge_rewrite_replace(&w.text, token, "ge_discard()");
        else if (ge_token_is(token, "#") && ge_token_is(ge_token_after(token), "version"))
            ge_rewrite_replace(&w.text, token, "//");
    }
    ge_rewrite_before(&w.text, token, "\n");
}

/* Each on its line of the header, to which a clash with one of GLSL's words is then laid. */
static void declare_params(const struct ge_step *step, struct ge_text *out)
{
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    ge_text_printf(out, "layout(std140, binding = 2) uniform ge_params {\n");
    for (int i = 0; i < GE_USER_VALUES; i++) {
        if (i < kernel->param_count && !ge_user_is_compiled_in(kernel, i))
            ge_text_printf(out, "#line %d\nfloat %s;\n", kernel->param_line[i],
                           kernel->param[i].name);
        else
            ge_text_printf(out, "float ge_unused_%d;\n", i);
    }
    ge_text_printf(out, "};\n");
    for (int i = 0; i < kernel->param_count; i++) {
        const struct ge_param *param = &kernel->param[i];
        const char *type = param->type == GE_PARAM_INT    ? "int"
                           : param->type == GE_PARAM_BOOL ? "bool"
                                                          : "float";
        if (ge_user_is_compiled_in(kernel, i))
            ge_text_printf(out, "#line %d\nconst %s %s = %s(%.9elf);\n", kernel->param_line[i],
                           type, param->name, type, ge_user_param(step, i));
    }
}

static void define_numbers(const struct ge_step *step, int rows, bool tiled, struct ge_text *out)
{
    const struct ge_kernel_traits *traits = &ge_user_kernel_of(step)->traits;
    const struct {
        const char *name;
        int value;
    } numbers[] = {
#define SAME(name) {#name, name}
        SAME(GE_USER_COLUMNS),
        SAME(GE_USER_THREAD_ROWS),
        SAME(GE_USER_VALUES),
        SAME(GE_USER_SMALL),
        SAME(GE_FAULTS),
        SAME(GE_FAULT_ENDLESS),
        SAME(GE_FAULT_CUT_SHORT),
        SAME(GE_SURVEY_FLOATS),
        SAME(GE_SURVEY_MIN),
        SAME(GE_SURVEY_MAX),
        SAME(GE_SURVEY_MEAN),
        SAME(GE_SURVEY_STDDEV),
        SAME(GE_SURVEY_MEDIAN),
        SAME(GE_TOTAL_FLOATS),
        SAME(GE_TOTAL_MIN),
        SAME(GE_TOTAL_MAX),
        SAME(GE_TOTAL_SUM),
        SAME(GE_TOTAL_MEAN),
        {"GE_ROWS", rows},
        {"GE_TILED", tiled},
        {"GE_SURVEYS", traits->surveys},
        {"GE_HAS_LOOPS", traits->has_loops},
        {"GE_PIXEL_LINE", traits->pixel_line},
        {"GE_VECTOR", traits->vector},
    };
    ge_user_define_sizes(step, out);
    for (int i = 0; i < GE_COUNT(numbers); i++)
        ge_text_printf(out, "#define %s %d\n", numbers[i].name, numbers[i].value);
}

void ge_glsl_source(const struct ge_step *step, int rows, size_t shared_memory, struct ge_text *out)
{
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    ge_text_printf(out, "#version 450\n#line %d\n", GE_GLSL_OWN_LINES);
    /* Unrolled, a window's weights become constants, and the rows share their loads. */
    if (!kernel->traits.has_loops && rows > 1)
        ge_text_printf(out, "#pragma optionNV(unroll all)\n");
    define_numbers(step, rows, ge_user_fits_tile(step, rows, shared_memory), out);
    ge_user_define_totals(kernel, out);
    ge_text_printf(out, "%s%s", ge_glsl_dialect, ge_glsl_entry);
    declare_params(step, out);
    ge_text_printf(out, "#line 1\n");
    add_users_code(kernel->source, out);
}
