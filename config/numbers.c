/* Lists of numbers and of levels. In a list a comma separates, and is never a decimal mark. */
#include <ctype.h>
#include <float.h>
#include <math.h>

#include "config/syntax.h"

/* Whether a word such as "127,5" or "1,000,000" may have been meant as one number. If so, sets
 * parse->why. With `may_be_list`, "6,40" alone is a list of two. */
static bool has_ambiguous_comma(struct ge_parse *parse, struct ge_span text, bool may_be_list)
{
    double value;
    for (struct ge_span rest = text, word; ge_span_token(&rest, "", &word);) {
        bool alone = word.at == text.at && word.end == text.end;
        ge_span_drop_suffix(&word, ",");
        ge_span_drop_suffix(&word, "%");
        const char *comma = memchr(word.at, ',', ge_span_length(word));
        bool ambiguous = comma && ge_span_real(word, &value) && !(alone && may_be_list);
        for (const char *at = comma; at && at + 2 < word.end; at++)
            ambiguous |= at[0] == ',' && at[1] == '0' && isdigit((unsigned char)at[2]);
        if (ambiguous)
            return !ge_parse_refuse(
                parse,
                "the comma in %.*s is ambiguous: write numbers like 1.5 or 1500, "
                "and lists like 1, 5",
                GE_SPAN_SHOWN(word));
    }
    return false;
}

static bool parse_numbers(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_numbers *numbers = field;
    *numbers = (struct ge_numbers){.word = 1 + ge_span_word(text, parse->param->words)};
    if (numbers->word)
        return true;
    if (has_ambiguous_comma(parse, text, !(parse->param->flags & GE_PER_BAND)))
        return false;
    double *values = ge_arena_alloc(parse->arena, (size_t)parse->param->most * sizeof *values);
    numbers->at = values;
    for (struct ge_span item, token; values && ge_span_item(&text, &item);) {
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

static bool read_levels(struct ge_parse *parse, struct ge_span text, struct ge_levels *levels)
{
    int each = levels_per_entry(parse->param), count = 0;
    struct ge_span item;
    for (struct ge_span rest = text; ge_span_item(&rest, &item);)
        count++;
    if (count > GE_MAX_BANDS)
        return ge_parse_refuse(parse, "a scene has at most %d bands", GE_MAX_BANDS);
    struct ge_level *at = ge_arena_alloc(parse->arena, (size_t)count * each * sizeof *at);
    *levels = (struct ge_levels){.count = count, .at = at};
    for (; at && ge_span_item(&text, &item); at += each) {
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
    if (levels->word)
        return true;
    if (levels_per_entry(parse->param) == 1)
        return !has_ambiguous_comma(parse, text, false) && read_levels(parse, text, levels);
    /* "0 100,0 200" is two pairs. A decimal comma always leaves a pair or a row short. */
    if (read_levels(parse, text, levels))
        return true;
    has_ambiguous_comma(parse, text, true);
    return false;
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
const struct ge_syntax ge_syntax_level_rows = {parse_levels, format_levels, NULL};
const struct ge_syntax ge_syntax_level_pairs = {
    parse_levels, format_levels, "two levels A B with A < B, or a pair for each band"};
