/* A kernel's C code as a row of tokens, each with what is to be written around it. */
#ifndef GE_KERNELS_USER_CODE_H
#define GE_KERNELS_USER_CODE_H

#include "base/arena.h"
#include "kernels/user/tokens.h"

struct ge_code_token {
    struct ge_token text;
    bool ours;     /* it comes from one of the dialect's macros */
    bool expanded; /* it names a macro within that macro's own expansion, and so stays */
    int match;     /* for a bracket, the index of its other half */
    const char *before, *instead, *after; /* each may be NULL */
};

/* Zero it to start. After a failure, the steps that follow do nothing. */
struct ge_code {
    struct ge_code_token *token; /* with an empty one before the first, and after the last */
    int count;
    struct ge_text storage;
    struct ge_arena arena;
    const char *error; /* the first, or NULL */
    int error_line;
};

void ge_code_fail(struct ge_code *code, int line, const char *format, ...) GE_PRINTF(3, 4);
void ge_code_free(struct ge_code *code);

static inline bool ge_code_failed(const struct ge_code *code)
{
    return code->error || code->arena.failed || code->storage.failed;
}

/* Whether the token at `index` is one of `words`. */
static inline bool ge_code_is(const struct ge_code *code, int index, const char *words)
{
    return ge_token_among(code->token[index].text, words);
}

/* The index after a token, or after all that it opens. */
static inline int ge_code_skip(const struct ge_code *code, int index)
{
    return GE_MAX(code->token[index].match, index) + 1;
}

/* A word that is no keyword of C. */
bool ge_code_is_name(const struct ge_code *code, int index);

#define GE_C_TYPE_WORDS                                                                            \
    "void char short int long float double signed unsigned bool _Bool size_t struct union enum "   \
    "const volatile"

/* Makes `token` and `count` from what is in `storage`, and matches the brackets. */
void ge_code_index(struct ge_code *code);

/* Puts text around some tokens, outside whatever is there. */
void ge_code_wrap(struct ge_code *code, int first, int last, const char *before, const char *after);

#endif
