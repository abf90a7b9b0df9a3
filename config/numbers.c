/* Lists of numbers and of levels, where a comma may be a separator or a decimal mark. */
#include <ctype.h>
#include <float.h>
#include <math.h>

#include "config/syntax.h"

enum commas { COMMAS_SEPARATE, COMMAS_MAY_BE_DECIMAL };

static bool between_digits(struct ge_span text, const char *at)
{
    return at > text.at && at + 1 < text.end && isdigit((unsigned char)at[-1]) &&
           isdigit((unsigned char)at[1]);
}

/* Takes what comes before the next separating comma. */
static bool next_item(struct ge_span *rest, enum commas commas, struct ge_span *item)
{
    const char *at = rest->at;
    while (at < rest->end &&
           (*at != ',' || (commas == COMMAS_MAY_BE_DECIMAL && between_digits(*rest, at))))
        at++;
    *item = ge_span_trim((struct ge_span){rest->at, at});
    bool any = rest->at < rest->end;
    rest->at = GE_MIN(at + 1, rest->end);
    return any;
}

/* In "6,40" the comma separates, and in "0,5, 0,25" two are decimal. "15,80, 250" is unclear. */
static bool choose_commas(struct ge_span text, enum commas *commas)
{
    bool spaced = false, bare = false, fractions = true;
    for (struct ge_span rest = text, token; ge_span_token(&rest, "", &token);) {
        spaced |= token.at != text.at;
        const char *comma = memchr(token.at, ',', ge_span_length(token));
        if (comma && between_digits(token, comma)) {
            bare = true;
            fractions &= comma == token.at + 1 && *token.at == '0';
        }
    }
    *commas = spaced && bare ? COMMAS_MAY_BE_DECIMAL : COMMAS_SEPARATE;
    return *commas == COMMAS_SEPARATE || fractions;
}

static bool parse_numbers(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_numbers *numbers = field;
    *numbers = (struct ge_numbers){.word = 1 + ge_span_word(text, parse->param->words)};
    if (numbers->word)
        return true;
    enum commas commas;
    if (!choose_commas(text, &commas))
        return ge_parse_refuse(parse, "the commas are ambiguous: use decimal points, and a space "
                                      "after each comma");
    double *values = ge_arena_alloc(parse->arena, (size_t)parse->param->most * sizeof *values);
    numbers->at = values;
    for (struct ge_span item, token; values && next_item(&text, commas, &item);) {
        if (item.at == item.end)
            return false;
        while (ge_span_token(&item, "", &token)) {
            if (numbers->count == parse->param->most)
                return false;
            double *value = &values[numbers->count++];
            if (!ge_parse_bounded(parse, token, 1, value) || fabs(*value) > FLT_MAX)
                return false;
        }
    }
    return numbers->count > 0;
}

static void format_numbers(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_numbers *numbers = field;
    if (numbers->word)
        ge_text_printf(out, "%s", param->words[numbers->word - 1]);
    for (int i = 0; i < numbers->count; i++) {
        ge_text_printf(out, "%s", i ? ", " : "");
        ge_format_real(out, numbers->at[i], 1);
    }
}

static int levels_per_entry(const struct ge_param *param)
{
    return param->type == GE_PARAM_CUSTOM        ? param->most
           : param->type == GE_PARAM_LEVEL_PAIRS ? 2
                                                 : 1;
}

static bool take_level(struct ge_parse *parse, struct ge_span *rest, struct ge_level *level)
{
    struct ge_span number;
    if (!ge_span_token(rest, "", &number))
        return false;
    *rest = ge_span_trim(*rest);
    level->share = ge_span_drop_suffix(&number, "%") || ge_span_drop_prefix(rest, "%");
    if (level->share && (parse->param->flags & GE_NO_SHARE))
        return false;
    return ge_parse_bounded(parse, number, level->share ? 100 : 1, &level->value) &&
           fabs(level->value) <= FLT_MAX;
}

static bool read_levels(struct ge_parse *parse, struct ge_span text, enum commas commas,
                        struct ge_levels *levels)
{
    int each = levels_per_entry(parse->param), count = 0;
    struct ge_span item;
    for (struct ge_span rest = text; next_item(&rest, commas, &item);)
        count++;
    if (count > GE_MAX_BANDS)
        return ge_parse_refuse(parse, "a scene has at most %d bands", GE_MAX_BANDS);
    struct ge_level *at = ge_arena_alloc(parse->arena, (size_t)count * each * sizeof *at);
    *levels = (struct ge_levels){.count = count, .at = at};
    for (; at && next_item(&text, commas, &item); at += each) {
        for (int i = 0; i < each; i++)
            if (!take_level(parse, &item, &at[i]) ||
                (each > 2 && i && at[i].value < at[i - 1].value))
                return false;
        /* A share and a plain number compare only once the range is known. */
        if (item.at < item.end ||
            (each == 2 && at[0].share == at[1].share && at[0].value >= at[1].value))
            return false;
    }
    return at && count > 0;
}

static bool parse_levels(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_levels *levels = field;
    *levels = (struct ge_levels){.word = 1 + ge_span_word(text, parse->param->words)};
    if (levels->word || read_levels(parse, text, COMMAS_MAY_BE_DECIMAL, levels))
        return true;
    /* "1,2,3" and "0 100,0 200" can only be lists. */
    return !parse->why[0] && !parse->arena->failed &&
           read_levels(parse, text, COMMAS_SEPARATE, levels);
}

static void format_levels(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_levels *levels = field;
    int each = levels_per_entry(param);
    if (levels->word)
        ge_text_printf(out, "%s", param->words[levels->word - 1]);
    for (int i = 0; i < levels->count * each; i++) {
        ge_text_printf(out, "%s", i == 0 ? "" : i % each ? " " : ", ");
        ge_format_real(out, levels->at[i].value, levels->at[i].share ? 100 : 1);
        ge_text_printf(out, "%s", levels->at[i].share ? "%" : "");
    }
}

const struct ge_syntax ge_syntax_numbers = {parse_numbers, format_numbers, NULL};
const struct ge_syntax ge_syntax_levels = {parse_levels, format_levels,
                                           "a level (120 or 30%), or one for each band"};
const struct ge_syntax ge_syntax_level_rows = {
    parse_levels, format_levels, "a row of levels from low to high, or a row for each band"};
const struct ge_syntax ge_syntax_level_pairs = {
    parse_levels, format_levels, "two levels A B with A < B, or a pair for each band"};
