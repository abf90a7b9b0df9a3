/* Single values, and what all kinds of value share. */
#include "config/param.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "config/hint.h"
#include "config/syntax.h"

static struct ge_span without_unit(const struct ge_param *param, struct ge_span text)
{
    if (param->unit && !ge_span_drop_suffix(&text, param->unit) &&
        strcmp(param->unit, "percent") == 0)
        ge_span_drop_suffix(&text, "%");
    return text;
}

/* The keyword that an INT or a REAL stands for, or NULL. */
static const char *keyword_of(const struct ge_param *param, double value)
{
    for (int i = 0; param->words && param->words[i]; i++)
        if (value == -1 - i)
            return param->words[i];
    return NULL;
}

static bool parse_int(struct ge_parse *parse, struct ge_span text, void *field)
{
    const struct ge_param *param = parse->param;
    int *value = field, word = ge_span_word(text, param->words);
    *value = -1 - word;
    return word >= 0 ||
           (ge_span_int(without_unit(param, text), value) && ge_param_in_bounds(param, *value) &&
            (!(param->flags & GE_ODD) || *value % 2));
}

static bool parse_real(struct ge_parse *parse, struct ge_span text, void *field)
{
    double *value = field;
    int word = ge_span_word(text, parse->param->words);
    *value = -1 - word;
    return word >= 0 || (ge_parse_bounded(parse, without_unit(parse->param, text), 1, value) &&
                         fabs(*value) <= FLT_MAX);
}

static void format_real(const struct ge_param *param, const void *field, struct ge_text *out)
{
    double value = *(const double *)field;
    const char *keyword = keyword_of(param, value);
    if (keyword)
        ge_text_printf(out, "%s", keyword);
    else
        ge_format_real(out, value, 1);
}

static void format_int(const struct ge_param *param, const void *field, struct ge_text *out)
{
    format_real(param, &(double){*(const int *)field}, out);
}

/* 0 for no, 1 for yes, or -1. */
static int truth_of(struct ge_span text)
{
    int word = ge_span_word(text, GE_WORDS("no", "yes", "false", "true", "off", "on", "0", "1"));
    return word < 0 ? -1 : word % 2;
}

static bool parse_bool(struct ge_parse *parse, struct ge_span text, void *field)
{
    (void)parse;
    *(bool *)field = truth_of(text) == 1;
    return truth_of(text) >= 0;
}

static void format_bool(const struct ge_param *param, const void *field, struct ge_text *out)
{
    (void)param;
    ge_text_printf(out, "%s", *(const bool *)field ? "yes" : "no");
}

static bool parse_choice(struct ge_parse *parse, struct ge_span text, void *field)
{
    int word = ge_span_word(text, parse->param->words);
    if (word < 0 && truth_of(text) >= 0)
        word = ge_span_word(ge_span_of(truth_of(text) ? "yes" : "no"), parse->param->words);
    *(int *)field = word;
    return word >= 0;
}

static void format_choice(const struct ge_param *param, const void *field, struct ge_text *out)
{
    ge_text_printf(out, "%s", param->words[*(const int *)field]);
}

static const char *const byte_units[] = {"", "K", "M", "G", "T"};

static bool parse_bytes(struct ge_parse *parse, struct ge_span text, void *field)
{
    *(size_t *)field = 0;
    if (ge_span_is(text, "auto"))
        return true;
    if (!ge_span_drop_suffix(&text, "iB"))
        ge_span_drop_suffix(&text, "B");
    int unit = GE_COUNT(byte_units) - 1;
    while (unit > 0 && !ge_span_drop_suffix(&text, byte_units[unit]))
        unit--;
    double value;
    if (!ge_parse_bounded(parse, text, 1, &value))
        return false;
    value = ldexp(value, 10 * unit);
    if (value < 1 || value > 0x1p52)
        return false;
    *(size_t *)field = (size_t)value;
    return true;
}

static void format_bytes(const struct ge_param *param, const void *field, struct ge_text *out)
{
    (void)param;
    size_t value = *(const size_t *)field;
    int unit = 0;
    for (; value && value % 1024 == 0 && unit < GE_COUNT(byte_units) - 1; unit++)
        value /= 1024;
    if (value)
        ge_text_printf(out, "%zu%s", value, byte_units[unit]);
    else
        ge_text_printf(out, "auto");
}

static bool parse_text(struct ge_parse *parse, struct ge_span text, void *field)
{
    if (ge_span_has_invisible_end(text, parse->why))
        return false;
    bool keyword = ge_span_word(text, parse->param->words) >= 0;
    const char *copy = ge_arena_copy(parse->arena, text.at, keyword ? 0 : ge_span_length(text));
    *(const char **)field = copy;
    return copy;
}

static void format_text(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const char *text = *(const char *const *)field;
    ge_quote(out, !*text && param->words ? param->words[0] : text);
}

static const struct ge_syntax *syntax_of(const struct ge_param *param)
{
    static const struct ge_syntax single[] = {
        [GE_PARAM_INT] = {parse_int, format_int, NULL},
        [GE_PARAM_REAL] = {parse_real, format_real, NULL},
        [GE_PARAM_BOOL] = {parse_bool, format_bool, "yes, no"},
        [GE_PARAM_CHOICE] = {parse_choice, format_choice, NULL},
        [GE_PARAM_BYTES] = {parse_bytes, format_bytes, "auto, or a size such as 512M or 8G"},
        [GE_PARAM_TEXT] = {parse_text, format_text, "a path"},
    };
    switch (param->type) {
    case GE_PARAM_NUMBERS:
        return &ge_syntax_numbers;
    case GE_PARAM_LEVELS:
        return &ge_syntax_levels;
    case GE_PARAM_LEVEL_PAIRS:
        return &ge_syntax_level_pairs;
    case GE_PARAM_CUSTOM:
        return param->syntax;
    default:
        return &single[param->type];
    }
}

static void describe_bounds(const struct ge_param *param, struct ge_text *out)
{
    bool above = param->flags & GE_ABOVE_MIN, below = param->flags & GE_BELOW_MAX;
    bool low = isfinite(param->min), high = isfinite(param->max);
    if (low && high && !above && !below) {
        ge_text_printf(out, "%.10g..%.10g", param->min, param->max);
        return;
    }
    if (low)
        ge_text_printf(out, "%s %.10g", above ? "above" : "at least", param->min);
    if (high)
        ge_text_printf(out, "%s%s %.10g", low ? " and " : "", below ? "below" : "at most",
                       param->max);
}

void ge_params_format(const struct ge_param *params, const void *values, struct ge_text *out)
{
    for (; params->name; params++) {
        ge_text_add(out, ";", 1);
        ge_param_format(params, values, out);
    }
}

void ge_param_allowed(const struct ge_param *param, struct ge_text *out)
{
    for (int i = 0; param->words && param->words[i]; i++)
        ge_text_printf(out, "%s%s", i ? ", " : "", param->words[i]);
    if (param->type == GE_PARAM_CHOICE)
        return;
    const char *allowed = syntax_of(param)->allowed;
    ge_text_printf(out, "%s%s", param->words ? ", or " : "", param->flags & GE_ODD ? "odd, " : "");
    if (param->type == GE_PARAM_NUMBERS)
        ge_text_printf(out, "up to %d numbers", param->most);
    else if (param->syntax == &ge_syntax_level_rows)
        ge_text_printf(out, "%d levels from low to high, or such a row for each band", param->most);
    else if (param->flags & GE_NO_SHARE)
        ge_text_printf(out, "LO HI with LO < HI, or a pair for each band");
    else if (allowed)
        ge_text_printf(out, "%s", allowed);
    else if (!ge_param_is_bounded(param))
        ge_text_printf(out, "a %snumber", param->type == GE_PARAM_INT ? "whole " : "");
    if (ge_param_is_bounded(param)) {
        ge_text_printf(out, "%s", allowed || param->type == GE_PARAM_NUMBERS ? ", each " : "");
        describe_bounds(param, out);
    }
    if (param->unit)
        ge_text_printf(out, " %s", param->unit);
}

static int refuse(struct ge_parse *parse, const char *section, const char *text,
                  struct ge_error *err)
{
    const struct ge_param *param = parse->param;
    struct ge_hint hint = {.typed = text};
    for (int i = 0; param->words && param->words[i]; i++)
        ge_hint_offer(&hint, param->words[i]);
    if (!parse->why[0] && !ge_span_odd_character(ge_span_of(text), parse->why) && hint.nearest)
        ge_parse_refuse(parse, "%s", ge_hint_text(&hint));

    struct ge_text line = {0};
    ge_text_printf(&line, "%s.%s cannot be ", section, param->name);
    if (*text)
        ge_text_printf(&line, "'%.60s%s'", text, strlen(text) > 60 ? "..." : "");
    else
        ge_text_printf(&line, "empty");
    if (parse->why[0])
        ge_text_printf(&line, " (%s)", parse->why);
    ge_text_printf(&line, "; allowed: ");
    ge_param_allowed(param, &line);
    int status = line.failed ? ge_fail_memory(err) : ge_fail(err, GE_ERR_SETTING, "%s", line.data);
    free(line.data);
    return status;
}

int ge_param_parse(const struct ge_param *param, const char *section, const char *text,
                   void *values, struct ge_arena *arena, struct ge_error *err)
{
    struct ge_parse parse = {.param = param, .arena = arena};
    struct ge_span span = ge_span_of(text);
    if (param->type != GE_PARAM_TEXT)
        span = ge_span_trim(span);
    arena->failed = false;
    if (syntax_of(param)->parse(&parse, span, (char *)values + param->offset))
        return 0;
    return arena->failed ? ge_fail_memory(err) : refuse(&parse, section, text, err);
}

void ge_param_format(const struct ge_param *param, const void *values, struct ge_text *out)
{
    ge_text_add(out, "", 0); /* an empty value is still a string */
    syntax_of(param)->format(param, (const char *)values + param->offset, out);
}

const struct ge_param *ge_param_find(const struct ge_param *params, const char *name)
{
    for (; params && params->name; params++)
        if (strcmp(params->name, name) == 0)
            return params;
    return NULL;
}

int ge_levels_check(const struct ge_levels *levels, int bands, const char *section, const char *key,
                    struct ge_error *err)
{
    if (levels->count <= 1 || levels->count == bands)
        return 0;
    return ge_fail(err, GE_ERR_SETTING,
                   "%s.%s has %d entries, but the scene has %d band%s; give one for all, or one "
                   "for each",
                   section, key, levels->count, bands, bands == 1 ? "" : "s");
}
