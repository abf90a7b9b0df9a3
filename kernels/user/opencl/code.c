#include "kernels/user/opencl/code.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ge_code_fail(struct ge_code *code, int line, const char *format, ...)
{
    if (code->error)
        return;
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    code->error = ge_arena_text(&code->arena, text);
    code->error_line = line;
}

void ge_code_free(struct ge_code *code)
{
    free(code->storage.data);
    ge_arena_free(&code->arena);
}

bool ge_code_is_name(const struct ge_code *code, int index)
{
    return ge_token_is_word(code->token[index].text) &&
           !ge_code_is(code, index,
                       GE_C_TYPE_WORDS " auto break case continue default do else extern for goto "
                                       "if inline register restrict return sizeof static switch "
                                       "typedef while");
}

/* While a bracket is open, its `match` leads to the one that it stands in. */
static void match_brackets(struct ge_code *code)
{
    int open = -1;
    for (int i = 0; i < code->count && !code->error; i++) {
        struct ge_code_token *token = &code->token[i];
        token->match = ge_code_is(code, i, "( [ {") ? open : i;
        if (token->match != i) {
            open = i;
        } else if (ge_code_is(code, i, ") ] }")) {
            char expected = open < 0 ? 0 : strchr("()[]{}", *code->token[open].text.at)[1];
            if (*token->text.at != expected) {
                ge_code_fail(code, token->text.line, "unexpected '%c'", *token->text.at);
                return;
            }
            token->match = open;
            open = code->token[open].match;
            code->token[token->match].match = i;
        }
    }
    if (open >= 0)
        ge_code_fail(code, code->token[open].text.line, "this '%c' is never closed",
                     *code->token[open].text.at);
}

void ge_code_index(struct ge_code *code)
{
    const struct ge_code_token empty[2] = {{.text.at = ""}, {.text.at = ""}};
    size_t bytes = code->storage.length;
    ge_text_add(&code->storage, empty, sizeof empty);
    if (ge_code_failed(code))
        return;
    code->token = (struct ge_code_token *)code->storage.data + 1;
    code->count = (int)(bytes / sizeof *code->token);
    memmove(code->token, code->token - 1, bytes);
    code->token[-1] = *empty;
    match_brackets(code);
}

void ge_code_wrap(struct ge_code *code, int first, int last, const char *before, const char *after)
{
    const char **start = &code->token[first].before, **end = &code->token[last].after;
    if (before)
        *start = ge_arena_printf(&code->arena, "%s %s", before, *start ? *start : "");
    if (after)
        *end = ge_arena_printf(&code->arena, "%s %s", *end ? *end : "", after);
}
