/* The tokens of C and of GLSL, as their preprocessors see them. */
#ifndef GE_KERNELS_USER_TOKENS_H
#define GE_KERNELS_USER_TOKENS_H

#include "base/text.h"

/* Put before a user's name that OpenCL C or GLSL might have a use for. */
#define GE_USERS_PREFIX "ge_u_"

struct ge_token {
    const char *at;
    size_t length; /* 0 at the end */
    int line;
    bool starts_line, in_directive;
};

struct ge_token ge_token_first(const char *source);
struct ge_token ge_token_after(struct ge_token token);

/* The ) that matches a (, or the end. */
struct ge_token ge_token_closing(struct ge_token open);

bool ge_token_is(struct ge_token token, const char *text);
bool ge_token_equals(struct ge_token a, struct ge_token b);

/* `words` are separated by single spaces. */
bool ge_token_among(struct ge_token token, const char *words);

/* A name or a keyword. */
bool ge_token_is_word(struct ge_token token);
bool ge_token_is_number(struct ge_token token);

/* Counts the braces that are open. Each branch of an #if starts as the first did, since only one of
 * them is compiled. Zero it to start. */
struct ge_braces {
    int open;
    int ifs, open_at_if[63]; /* as many as C promises */
};

void ge_braces_follow(struct ge_braces *braces, struct ge_token token);

/* Copies a source to `out`, with changes that are made from its start to its end. */
struct ge_rewriter {
    struct ge_text *out;
    const char *copied; /* the source before this is in `out` */
};

void ge_rewrite_before(struct ge_rewriter *rewriter, struct ge_token token, const char *text);
void ge_rewrite_after(struct ge_rewriter *rewriter, struct ge_token token, const char *text);
void ge_rewrite_replace(struct ge_rewriter *rewriter, struct ge_token token, const char *text);

#endif
