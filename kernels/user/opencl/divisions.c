/*   a * b / c    GE_DIVIDE(quotient, /, LINE, (a * b), (c))
 *   a %= b + c   GE_DIVIDE_IN(remainder, %, LINE, (a), (b + c)) */
#include "kernels/user/opencl/divisions.h"

static bool starts_type(const struct ge_code *code, int index)
{
    if (!ge_code_is_name(code, index))
        return ge_code_is(code, index, GE_C_TYPE_WORDS);
    for (int at = 0; at < index; at++) {
        if (!ge_token_is(code->token[at].text, "typedef"))
            continue;
        for (; at < index && !ge_code_is(code, at, ";"); at = ge_code_skip(code, at))
            if (ge_token_equals(code->token[at].text, code->token[index].text) &&
                ge_code_is(code, at + 1, "; , ["))
                return true;
    }
    return false;
}

static bool is_cast(const struct ge_code *code, int open)
{
    return ge_code_is(code, open, "(") && !ge_code_is_name(code, open - 1) &&
           !ge_code_is(code, open - 1, "sizeof") && starts_type(code, open + 1);
}

static bool ends_head(const struct ge_code *code, int close)
{
    return ge_code_is(code, close, ")") &&
           ge_code_is(code, code->token[close].match - 1, "if while for switch");
}

static bool is_literal(const struct ge_code *code, int index)
{
    struct ge_token token = code->token[index].text;
    return ge_token_is_number(token) || (token.length && *token.at == '\'');
}

static bool ends_operand(const struct ge_code *code, int index)
{
    while (ge_code_is(code, index, "++ --"))
        index--;
    if (ge_code_is(code, index, ")"))
        return !ends_head(code, index) && !is_cast(code, code->token[index].match);
    return ge_code_is(code, index, "]") || ge_code_is_name(code, index) || is_literal(code, index);
}

/* The first token of all that binds at least as tightly as the operator. */
static int left_start(const struct ge_code *code, int op)
{
    for (int at = op - 1;; at--) {
        int open = code->token[at].match;
        bool compound = ge_code_is(code, at, "}") && ge_code_is(code, open - 1, ")") &&
                        !ends_head(code, open - 1);
        if (compound || (ge_code_is(code, at, ") ]") && !ends_head(code, at)))
            at = open;
        else if (ge_code_is(code, at, "+ - &")
                     ? ends_operand(code, at - 1)
                     : !ge_code_is_name(code, at) && !is_literal(code, at) &&
                           !ge_code_is(code, at, "* / % . -> ++ -- ! ~ sizeof"))
            return at + 1;
    }
}

/* The token after a divisor. */
static int divisor_end(const struct ge_code *code, int at)
{
    while (ge_code_is(code, at, "+ - ! ~ * & ++ -- sizeof") || is_cast(code, at))
        at = ge_code_skip(code, at);
    if (!ge_code_is(code, at, "( {") && !ge_code_is_name(code, at) && !is_literal(code, at))
        return at;
    for (at = ge_code_skip(code, at); ge_code_is(code, at, "( [ ++ -- . ->");)
        at = ge_code_is(code, at, ". ->") && ge_code_is_name(code, at + 1) ? at + 2
                                                                           : ge_code_skip(code, at);
    return at;
}

/* The token after the right side of an assignment, or after a case's value. */
static int expression_end(const struct ge_code *code, int at)
{
    for (int choices = 0;; at = ge_code_skip(code, at)) {
        choices += ge_code_is(code, at, "?") - ge_code_is(code, at, ":");
        if (choices < 0 || ge_code_is(code, at, "; ) ] }") ||
            (!choices && ge_code_is(code, at, ",")))
            return at;
    }
}

/* The end of what starts here, if that may have to be a constant; or else 0. */
static int constant_end(const struct ge_code *code, int at)
{
    if (ge_code_is(code, at, "case"))
        return expression_end(code, at);
    if (ge_code_is(code, at, "const") && ge_code_is(code, at + 1, "int unsigned long short char")) {
        while (!ge_code_is(code, at, "; ) ] }"))
            at = ge_code_skip(code, at);
        return at;
    }
    bool encloses = ge_code_is(code, at, "[") || ge_code_is(code, at - 1, "_Static_assert enum") ||
                    ge_code_is(code, at - 2, "enum");
    return encloses ? code->token[at].match : 0;
}

void ge_check_divisions(struct ge_code *code, int open)
{
    int constant_until = 0;
    for (int at = open + 1; at < code->token[open].match; at++) {
        int end = constant_end(code, at);
        constant_until = GE_MAX(constant_until, end);
        if (!ge_code_is(code, at, "/ % /= %="))
            continue;
        struct ge_token op = code->token[at].text;
        bool assigns = op.length > 1;
        int first = left_start(code, at);
        end = assigns ? expression_end(code, at + 1) : divisor_end(code, at + 1);
        if (first == at || end == at + 1) /* for the compiler to complain of */
            continue;
        const char *form = assigns ? "_IN" : at < constant_until ? "_CONSTANT" : "";
        code->token[at].instead = "), (";
        ge_code_wrap(code, first, end - 1,
                     ge_arena_printf(&code->arena, "GE_DIVIDE%s(%s, %c, %d, (", form,
                                     *op.at == '/' ? "ge_quotient" : "ge_remainder", *op.at,
                                     op.line),
                     "))");
    }
}
