/* The syntax of input.window and input.bounds: four numbers. */
#include <math.h>

#include "config/settings.h"
#include "config/syntax.h"

/* Blanks part them, with or without commas; failing that, commas alone do. Before a blank or a
 * digit, a comma can thus be a decimal one. Catalogues put brackets around a box. */
static bool parse_four(struct ge_span text, double numbers[4])
{
    if ((ge_span_drop_prefix(&text, "[") && !ge_span_drop_suffix(&text, "]")) ||
        (ge_span_drop_prefix(&text, "(") && !ge_span_drop_suffix(&text, ")")))
        return false;
    for (const char *const *separators = GE_WORDS("", ","); *separators; separators++) {
        int count = 0;
        bool good = true;
        for (struct ge_span rest = text, token; ge_span_token(&rest, *separators, &token);
             count++) {
            ge_span_drop_suffix(&token, ",");
            good &= count < 4 && ge_span_real(token, &numbers[count]);
        }
        if (good && count == 4)
            return true;
    }
    return false;
}

static bool parse_window(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_rect *window = field;
    double at[4];
    *window = (struct ge_rect){0};
    if (ge_span_is(text, "all"))
        return true;
    if (!parse_four(text, at))
        return false;
    for (int i = 0; i < 4; i++)
        if (at[i] != floor(at[i]) || fabs(at[i]) > GE_MAX_SIDE)
            return ge_parse_refuse(parse, "map coordinates go in input.bounds");
    *window = (struct ge_rect){(int)at[0], (int)at[1], (int)at[2], (int)at[3]};
    return !ge_rect_empty(*window);
}

static void format_window(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_rect *window = field;
    if (ge_rect_empty(*window))
        ge_text_printf(out, "%s", param->words[0]);
    else
        ge_text_printf(out, "%d %d %d %d", window->x, window->y, window->w, window->h);
}

static bool parse_bounds(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_map_bounds *bounds = field;
    *bounds = (struct ge_map_bounds){.given = !ge_span_is(text, "all")};
    if (!bounds->given)
        return true;
    if (!parse_four(text, bounds->at))
        return false;
    if (bounds->at[0] >= bounds->at[2])
        return ge_parse_refuse(parse, "west must be less than east");
    return bounds->at[1] < bounds->at[3] || ge_parse_refuse(parse, "south must be less than north");
}

static void format_bounds(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_map_bounds *bounds = field;
    if (!bounds->given)
        ge_text_printf(out, "%s", param->words[0]);
    for (int i = 0; bounds->given && i < 4; i++) {
        ge_text_printf(out, "%s", i ? " " : "");
        ge_format_real(out, bounds->at[i], 1);
    }
}

const struct ge_syntax ge_syntax_window = {parse_window, format_window,
                                           "X Y WIDTH HEIGHT, in whole pixels from 0"};
const struct ge_syntax ge_syntax_bounds = {parse_bounds, format_bounds, "WEST SOUTH EAST NORTH"};
