#include "kernels/user/traits.h"

#include <string.h>

#include "kernels/user/tokens.h"

/* A token among its neighbours. */
struct sighting {
    struct ge_token last, token, next;
    bool outermost; /* in no braces, parentheses or directive */
    bool in_braces;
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
        if (at->outermost || by_macro || ge_token_is(at->last, "define") ||
            (has_list && ge_token_among(at->last, "float double int bool void")))
            *defined |= 1U << i;
        else if (has_list)
            *called |= 1U << i;
    }
}

static int note_pixel(struct ge_kernel_traits *traits, const struct sighting *at, const char *path,
                      struct ge_error *err)
{
    if (ge_token_among(at->token, "uniform buffer shared"))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:%d: a kernel declares no %.*s variables; give a parameter as "
                       "//! param: float gain = 1 (0..9), and read pixels with in(dx, dy)",
                       path, at->token.line, (int)at->token.length, at->token.at);
    if (!ge_token_is(at->token, "pixel") || !ge_token_is(at->next, "("))
        return 0;
    if (!ge_token_among(at->last, "float vec2 vec3 vec4") ||
        !ge_token_among(ge_token_after(at->next), ") void"))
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
    struct sighting at = {.next = ge_token_first(source)};
    unsigned defined = 0;
    int depth = 0, braces = 0, windows = 0;
    while (at.next.length) {
        at = (struct sighting){at.token, at.next, ge_token_after(at.next),
                               !depth && !at.next.in_directive, braces > 0};
        if (!at.token.in_directive) {
            depth += ge_token_among(at.token, "{ (") - ge_token_among(at.token, "} )");
            braces += ge_token_is(at.token, "{") - ge_token_is(at.token, "}");
        }
        note_totals(&at, &traits->totals, &defined);
        /* A macro may be used many times. */
        windows += ge_token_is(at.token, "each_offset") << at.token.in_directive;
        traits->has_loops |= windows > 1 || ge_token_among(at.token, "for while goto");
        if (at.outermost && ge_token_is(at.token, "pixel"))
            traits->pixel_line = at.token.line;
        if (at.outermost && glsl && note_pixel(traits, &at, path, err))
            return (int)err->status;
    }
    traits->totals &= ~defined;
    if (glsl ? !traits->vector : !strstr(source, "PIXEL"))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:1: a kernel needs a function: float pixel(%s) { ... }", path,
                       glsl ? "" : "PIXEL");
    return 0;
}
