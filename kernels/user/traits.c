#include "kernels/user/traits.h"

#include <string.h>

#include "kernels/user/tokens.h"

/* A token among its neighbours. */
struct sighting {
    struct ge_token last, token, next;
    bool outermost; /* in no braces, parentheses or directive */
    bool in_braces;
    bool constant, in_value; /* in an outermost declaration: after its `const`; after its = */
};

/* A kernel's own function or macro of such a name is left to it. */
static void note_totals(const struct sighting *at, unsigned *called, unsigned *defined)
{
    const char *const *names = GE_TOTAL_NAMES;
    for (int i = 0; names[i]; i++) {
        if (!ge_token_is(at->token, names[i]))
            continue;
        bool has_list = ge_token_is(at->next, "(");
        bool by_macro =
            !at->in_braces && !at->token.in_directive && ge_token_among(at->last, "( ,");
        if ((!at->in_value && (at->outermost || by_macro)) || ge_token_is(at->last, "define") ||
            (has_list && ge_token_among(at->last, "float double int bool void")))
            *defined |= 1U << i;
        else if (has_list)
            *called |= 1U << i;
    }
}

static void follow_declaration(struct sighting *at)
{
    if (!at->outermost)
        return;
    if (ge_token_is(at->token, ";") || (ge_token_is(at->token, "{") && ge_token_is(at->last, ")")))
        at->constant = at->in_value = false;
    at->constant |= ge_token_among(at->token, "const precision");
    at->in_value |= ge_token_is(at->token, "=");
}

/* A global of GLSL gets its value before the thread knows its pixel. */
static int note_globals(struct ge_kernel_traits *traits, const struct sighting *at,
                        const char *path, struct ge_error *err)
{
    if (at->outermost && !at->constant)
        traits->has_globals |=
            at->in_value || (ge_token_is(at->token, ";") && !ge_token_is(at->last, "}"));
    if (at->in_value && !at->token.in_directive &&
        (ge_token_among(at->token, "X Y BAND") ||
         (ge_token_among(at->token, "in in_band in_bands valid valid_band valid_bands") &&
          ge_token_is(at->next, "("))))
        return ge_fail(
            err, GE_ERR_SETTING,
            "%s:%d: %.*s has no value outside the functions; set this variable in pixel()", path,
            at->token.line, (int)at->token.length, at->token.at);
    if (at->outermost && ge_token_among(at->token, "uniform buffer shared"))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:%d: a kernel declares no %.*s variables; give a parameter as "
                       "//! param: float gain = 1 (0..9), and read pixels with in(dx, dy)",
                       path, at->token.line, (int)at->token.length, at->token.at);
    return 0;
}

/* It is found also after a bracket that was left open, which is for the compiler to name. */
static int note_pixel(struct ge_kernel_traits *traits, const struct sighting *at, const char *path,
                      struct ge_error *err)
{
    if (!ge_token_is(at->token, "pixel") || !ge_token_is(at->next, "("))
        return 0;
    bool typed = ge_token_among(at->last, "float vec2 vec3 vec4");
    if (!typed && !at->outermost)
        return 0;
    if (!typed || !ge_token_among(ge_token_after(at->next), ") void"))
        return ge_fail(
            err, GE_ERR_SETTING,
            "%s:%d: in GLSL, pixel() takes nothing and returns float, vec2, vec3 or vec4", path,
            at->token.line);
    traits->vector = ge_token_is(at->last, "float") ? 1 : at->last.at[3] - '0';
    return 0;
}

int ge_kernel_traits_read(struct ge_kernel_traits *traits, const char *path, const char *source,
                          bool glsl, struct ge_error *err)
{
    *traits =
        (struct ge_kernel_traits){.surveys = strstr(source, "survey_") != NULL, .pixel_line = 1};
    struct sighting at = {.token.at = "", .next = ge_token_first(source)};
    unsigned defined = 0;
    struct ge_braces braces = {0};
    int parentheses = 0, windows = 0;
    while (at.next.length) {
        at.last = at.token;
        at.token = at.next;
        at.next = ge_token_after(at.token);
        at.in_braces = braces.open != 0;
        at.outermost = !at.in_braces && !parentheses && !at.token.in_directive;
        if (!at.in_braces && !at.token.in_directive)
            parentheses += ge_token_is(at.token, "(") - ge_token_is(at.token, ")");
        ge_braces_follow(&braces, at.token);
        note_totals(&at, &traits->totals, &defined);
        /* A macro may be used many times. */
        windows += ge_token_is(at.token, "each_offset") << at.token.in_directive;
        traits->has_loops |= windows > 1 || ge_token_among(at.token, "for while goto");
        traits->has_arrays |= ge_token_is(at.token, "[");
        if (at.outermost && ge_token_is(at.token, "pixel"))
            traits->pixel_line = at.token.line;
        if (glsl && (note_globals(traits, &at, path, err) || note_pixel(traits, &at, path, err)))
            return (int)err->status;
        follow_declaration(&at);
    }
    traits->totals &= ~defined;
    if (glsl ? !traits->vector : !strstr(source, "PIXEL"))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:1: a kernel needs a function: float pixel(%s) { ... }", path,
                       glsl ? "" : "PIXEL");
    return 0;
}
