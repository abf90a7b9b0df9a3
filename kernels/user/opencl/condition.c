#include "kernels/user/opencl/condition.h"

#include <stdlib.h>
#include <string.h>

#define MOST_DEPTH 200

struct condition_reader {
    const struct ge_code_token *at, *end;
    int depth;
    bool failed;
};

/* From the loosest. */
static const char *const operators[] = {"?",     "||",        "&&",    "|",   "^",    "&",
                                        "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};

static bool take(struct condition_reader *reader, const char *words)
{
    bool found = reader->at < reader->end && ge_token_among(reader->at->text, words);
    reader->at += found;
    return found;
}

/* A side that is not evaluated may divide by zero, so that gives 0. */
static int64_t apply(struct ge_token op, int64_t a, int64_t b)
{
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    const bool divides = b && (b != -1 || a != INT64_MIN);
    const struct {
        const char *op;
        int64_t result;
    } all[] = {
        {"||", a || b},
        {"&&", a && b},
        {"|", a | b},
        {"^", a ^ b},
        {"&", a & b},
        {"==", a == b},
        {"!=", a != b},
        {"<", a < b},
        {">", a > b},
        {"<=", a <= b},
        {">=", a >= b},
        {"<<", (int64_t)(x << y % 64)},
        {">>", a >> y % 64},
        {"+", (int64_t)(x + y)},
        {"-", (int64_t)(x - y)},
        {"*", (int64_t)(x * y)},
        {"/", divides ? a / b : 0},
        {"%", divides ? a % b : 0},
    };
    int i = 0;
    while (!ge_token_is(op, all[i].op))
        i++;
    return all[i].result;
}

/* NOLINTBEGIN(misc-no-recursion): MOST_DEPTH bounds it */
static int64_t read_from(struct condition_reader *reader, int level);

static int64_t read_operand(struct condition_reader *reader)
{
    if (take(reader, "(")) {
        int64_t value = read_from(reader, 0);
        reader->failed |= !take(reader, ")");
        return value;
    }
    if (take(reader, "+ - ! ~")) {
        char op = *reader->at[-1].text.at;
        uint64_t value = (uint64_t)read_from(reader, GE_COUNT(operators));
        return (int64_t)(op == '-' ? -value : op == '!' ? !value : op == '~' ? ~value : value);
    }
    struct ge_token token = reader->at < reader->end ? reader->at++->text : ge_token_first("");
    if (ge_token_is_word(token))
        return ge_token_is(token, "true");
    char *end = NULL;
    int64_t value = ge_token_is_number(token) ? (int64_t)strtoull(token.at, &end, 0) : 0;
    reader->failed |= !end || end + strspn(end, "uUlL") != token.at + token.length;
    return value;
}

/* Reads what binds at least as tightly as operators[level]. */
static int64_t read_from(struct condition_reader *reader, int level)
{
    reader->failed |= ++reader->depth > MOST_DEPTH;
    int64_t value = reader->failed ? 0 : read_operand(reader);
    for (int at = GE_COUNT(operators) - 1; at >= level; at--) {
        while (!reader->failed && take(reader, operators[at])) {
            struct ge_token op = reader->at[-1].text;
            int64_t right = read_from(reader, at ? at + 1 : 0);
            reader->failed |= !at && !take(reader, ":");
            int64_t otherwise = at ? 0 : read_from(reader, 0);
            value = at ? apply(op, value, right) : value ? right : otherwise;
        }
    }
    reader->depth--;
    return value;
}
/* NOLINTEND(misc-no-recursion) */

bool ge_condition_read(const struct ge_text *tokens, bool *holds)
{
    if (!tokens->length)
        return false;
    const struct ge_code_token *first = (const struct ge_code_token *)tokens->data;
    struct condition_reader reader = {.at = first, .end = first + tokens->length / sizeof *first};
    *holds = read_from(&reader, 0) != 0;
    return !reader.failed && reader.at == reader.end;
}
