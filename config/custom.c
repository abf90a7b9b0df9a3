/* Values with a syntax of their own: GE_PARAM_CUSTOM. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/url.h"
#include "config/settings.h"
#include "config/syntax.h"

static int count_of(struct ge_span text, char mark)
{
    int count = 0;
    for (const char *at = text.at; at < text.end; at++)
        count += *at == mark;
    return count;
}

/* Splits at the first `mark` into two trimmed halves. Without one, both are the whole. */
static void split(struct ge_span text, const char *mark, struct ge_span half[2])
{
    half[0] = half[1] = text;
    for (struct ge_span rest = text; rest.at < rest.end; rest.at++) {
        const char *at = rest.at;
        if (ge_span_drop_prefix(&rest, mark)) {
            half[0] = ge_span_trim((struct ge_span){text.at, at});
            half[1] = rest;
            return;
        }
    }
}

static bool parse_pipeline(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_names *pipeline = field;
    const char **names = ge_arena_alloc(parse->arena, GE_MAX_STEPS * sizeof *names);
    *pipeline = (struct ge_names){.at = names};
    if (ge_span_is(text, "none"))
        return true;
    for (struct ge_span token; names && ge_span_token(&text, ",", &token);) {
        if (pipeline->count == GE_MAX_STEPS)
            return ge_parse_refuse(parse, "the limit is %d stages", GE_MAX_STEPS);
        char *name = ge_span_unquote(token, parse->arena);
        if (!name || !ge_section_normalize(name))
            return false;
        if (strcmp(name, "none") == 0)
            return ge_parse_refuse(parse, "none stands alone");
        names[pipeline->count++] = name;
    }
    for (int i = 0; i < pipeline->count; i++) {
        int stem = (int)strcspn(names[i], ":");
        for (int j = 0; j < i; j++)
            if (strcmp(names[i], names[j]) == 0)
                return ge_parse_refuse(parse, "label each use of a stage, as in %.*s:1, %.*s:2",
                                       stem, names[i], stem, names[i]);
    }
    return pipeline->count > 0;
}

static void format_pipeline(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_names *pipeline = field;
    if (!pipeline->count)
        ge_text_printf(out, "%s", param->words[0]);
    for (int i = 0; i < pipeline->count; i++)
        ge_text_printf(out, "%s%s", i ? ", " : "", pipeline->at[i]);
}

static bool parse_files(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_names *files = field;
    int most = GE_MIN(count_of(text, ',') + 1, GE_MAX_BANDS);
    const char **names = ge_arena_alloc(parse->arena, (size_t)most * sizeof *names);
    *files = (struct ge_names){.at = names};
    while (names && text.at < text.end) {
        const char *end = ge_span_find(text, ",");
        if (!end)
            return ge_parse_refuse(parse, "a quote is not closed");
        if (files->count == most)
            return ge_parse_refuse(parse, "the limit is %d bands", GE_MAX_BANDS);
        const char *name = ge_span_unquote((struct ge_span){text.at, end}, parse->arena);
        if (!name || !*name || ge_span_has_invisible_end(ge_span_of(name), parse->why))
            return false;
        if (ge_is_url(name))
            return ge_parse_refuse(parse, "it takes names in the scene's folder, or local paths");
        names[files->count++] = name;
        text.at = GE_MIN(end + 1, text.end);
    }
    return names;
}

static void format_files(const struct ge_param *param, const void *field, struct ge_text *out)
{
    (void)param;
    const struct ge_names *files = field;
    for (int i = 0; i < files->count; i++) {
        ge_text_printf(out, "%s", i ? ", " : "");
        /* Without the comma, the quotes would be those of the whole list. */
        if (ge_quote(out, files->at[i]) && files->count == 1)
            ge_text_printf(out, ",");
    }
}

/* Takes "5", "1-3" or "3-1", and the comma after it. */
static bool take_band_range(struct ge_span *rest, int *first, int *last)
{
    struct ge_span item, half[2];
    ge_span_item(rest, &item);
    split(item, "-", half);
    return ge_span_int(half[0], first) && ge_span_int(half[1], last) &&
           GE_MIN(*first, *last) >= 1 && GE_MAX(*first, *last) <= GE_MAX_BANDS;
}

static bool parse_bands(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_band_choice *bands = field;
    *bands = (struct ge_band_choice){.rgb = ge_span_is(text, "rgb")};
    if (bands->rgb || ge_span_is(text, "all"))
        return true;
    int count = 0, first, last;
    for (struct ge_span rest = text; rest.at < rest.end;) {
        if (!take_band_range(&rest, &first, &last))
            return false;
        count += abs(last - first) + 1;
        if (count > GE_MAX_BANDS)
            return ge_parse_refuse(parse, "the limit is %d bands", GE_MAX_BANDS);
    }
    int *at = ge_arena_alloc(parse->arena, (size_t)count * sizeof *at);
    bands->at = at;
    while (at && text.at < text.end && take_band_range(&text, &first, &last))
        for (int i = 0; i <= abs(last - first); i++)
            at[bands->count++] = first - 1 + (last > first ? i : -i);
    return bands->count > 0;
}

static void format_bands(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_band_choice *bands = field;
    if (!bands->count)
        ge_text_printf(out, "%s", param->words[bands->rgb]);
    for (int first = 0, last; first < bands->count; first = last + 1) {
        for (last = first; last + 1 < bands->count && bands->at[last + 1] == bands->at[last] + 1;)
            last++;
        ge_text_printf(out, "%s%d", first ? ", " : "", bands->at[first] + 1);
        if (last > first)
            ge_text_printf(out, "-%d", bands->at[last] + 1);
    }
}

/* Takes "5", "8-10" or "-9--1". */
static bool take_interval(struct ge_span item, struct ge_interval *interval)
{
    struct ge_span half[2];
    if (item.at == item.end)
        return false;
    split((struct ge_span){item.at + 1, item.end}, "-", half);
    bool single = half[0].end == item.end;
    return ge_span_int((struct ge_span){item.at, GE_MAX(half[0].end, item.at + 1)},
                       &interval->first) &&
           ge_span_int(single ? item : half[1], &interval->last) &&
           interval->first <= interval->last;
}

static bool parse_intervals(struct ge_parse *parse, struct ge_span text, void *field)
{
    enum { MOST = 1024 };
    struct ge_intervals *list = field;
    int most = GE_MIN(count_of(text, ',') + 1, MOST);
    struct ge_interval *at = ge_arena_alloc(parse->arena, (size_t)most * sizeof *at);
    *list = (struct ge_intervals){.at = at};
    if (ge_span_word(text, parse->param->words) >= 0)
        return true;
    for (struct ge_span item; at && ge_span_item(&text, &item); at++) {
        if (list->count++ == most)
            return ge_parse_refuse(parse, "the limit is %d numbers or ranges", MOST);
        if (!take_interval(item, at) || !ge_param_in_bounds(parse->param, at->first) ||
            !ge_param_in_bounds(parse->param, at->last))
            return false;
    }
    return list->count > 0;
}

static void format_intervals(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_intervals *list = field;
    if (!list->count)
        ge_text_printf(out, "%s", param->words[0]);
    for (int i = 0; i < list->count; i++) {
        ge_text_printf(out, "%s%d", i ? ", " : "", list->at[i].first);
        if (list->at[i].last > list->at[i].first)
            ge_text_printf(out, "-%d", list->at[i].last);
    }
}

static bool parse_nodata(struct ge_parse *parse, struct ge_span text, void *field)
{
    static const double special[] = {NAN, INFINITY, INFINITY, -INFINITY};
    struct ge_nodata *nodata = field;
    int word = ge_span_word(text, parse->param->words);
    *nodata = (struct ge_nodata){.mode = word < 0 ? GE_NODATA_VALUE : (enum ge_nodata_mode)word};
    int which = ge_span_word(text, GE_WORDS("nan", "inf", "+inf", "-inf"));
    if (which >= 0)
        nodata->value = special[which];
    return word >= 0 || which >= 0 || ge_parse_bounded(parse, text, 1, &nodata->value);
}

static void format_nodata(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_nodata *nodata = field;
    if (nodata->mode != GE_NODATA_VALUE)
        ge_text_printf(out, "%s", param->words[nodata->mode]);
    else if (isnan(nodata->value))
        ge_text_printf(out, "nan");
    else
        ge_format_real(out, nodata->value, 1);
}

static bool parse_block(struct ge_parse *parse, struct ge_span text, void *field)
{
    (void)parse;
    int *block = field;
    return ge_span_int(text, block) && (*block == 256 || *block == 512 || *block == 1024);
}

static void format_block(const struct ge_param *param, const void *field, struct ge_text *out)
{
    (void)param;
    ge_text_printf(out, "%d", *(const int *)field);
}

static bool parse_devices(struct ge_parse *parse, struct ge_span text, void *field)
{
    struct ge_device_list *devices = field;
    int word = ge_span_word(text, parse->param->words);
    int *at = ge_arena_alloc(parse->arena, GE_MAX_DEVICE_LIST * sizeof *at);
    *devices = (struct ge_device_list){
        .mode = word < 0 ? GE_DEVICES_LIST : (enum ge_device_mode)word,
        .list.at = at,
    };
    if (word >= 0)
        return true;
    int opencl = 0;
    bool all_numbers = true;
    for (struct ge_span token; at && ge_span_token(&text, ",", &token); at++) {
        if (devices->list.count++ == GE_MAX_DEVICE_LIST)
            return ge_parse_refuse(parse, "the limit is %d workers", GE_MAX_DEVICE_LIST);
        opencl += ge_span_drop_prefix(&token, "opencl:") || ge_span_is(token, "opencl");
        all_numbers &= ge_span_int(token, at) && *at >= 0;
    }
    if (opencl && opencl < devices->list.count)
        return ge_parse_refuse(
            parse,
            "an engine drives one kind of device, so write 0,1 for CUDA or opencl:0,opencl:1");
    devices->mode = opencl ? GE_DEVICES_OPENCL : GE_DEVICES_LIST;
    return all_numbers && devices->list.count > 0;
}

static void format_devices(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_device_list *devices = field;
    bool opencl = devices->mode == GE_DEVICES_OPENCL;
    if (opencl ? !devices->list.count : devices->mode != GE_DEVICES_LIST)
        ge_text_printf(out, "%s", param->words[devices->mode]);
    for (int i = 0; i < devices->list.count; i++)
        ge_text_printf(out, "%s%s%d", i ? "," : "", opencl ? "opencl:" : "", devices->list.at[i]);
}

static bool parse_tile(struct ge_parse *parse, struct ge_span text, void *field)
{
    (void)parse;
    struct ge_size *tile = field;
    *tile = (struct ge_size){0};
    if (ge_span_is(text, "auto"))
        return true;
    struct ge_span half[2];
    split(text, "x", half);
    return ge_span_int(half[0], &tile->w) && ge_span_int(half[1], &tile->h) &&
           GE_MIN(tile->w, tile->h) >= 1 && GE_MAX(tile->w, tile->h) <= GE_MAX_SIDE;
}

static void format_tile(const struct ge_param *param, const void *field, struct ge_text *out)
{
    const struct ge_size *tile = field;
    if (!tile->w)
        ge_text_printf(out, "%s", param->words[0]);
    else if (tile->w == tile->h)
        ge_text_printf(out, "%d", tile->w);
    else
        ge_text_printf(out, "%dx%d", tile->w, tile->h);
}

static bool is_address(struct ge_span text)
{
    const char *colon = memrchr(text.at, ':', ge_span_length(text));
    if (!colon || colon == text.at || colon + 1 == text.end || text.end - colon > 6)
        return false;
    for (const char *at = text.at; at < text.end; at++)
        if (at > colon ? !isdigit((unsigned char)*at)
                       : !isalnum((unsigned char)*at) && !strchr(".-:[]", *at))
            return false;
    int port;
    return ge_span_int((struct ge_span){colon + 1, text.end}, &port) && port <= 65535;
}

static bool parse_listen(struct ge_parse *parse, struct ge_span text, void *field)
{
    const char **listen = field;
    *listen = NULL;
    if (ge_span_is(text, "off"))
        *listen = "off";
    else if (is_address(text))
        *listen = ge_arena_copy(parse->arena, text.at, ge_span_length(text));
    return *listen;
}

static void format_listen(const struct ge_param *param, const void *field, struct ge_text *out)
{
    (void)param;
    ge_text_printf(out, "%s", *(const char *const *)field);
}

const struct ge_syntax ge_syntax_pipeline = {parse_pipeline, format_pipeline,
                                             "stages in order, such as nlm, wallis:fine"};
const struct ge_syntax ge_syntax_files = {parse_files, format_files,
                                          "names or globs, separated by commas"};
const struct ge_syntax ge_syntax_bands = {parse_bands, format_bands,
                                          "band numbers from 1, such as 1-3, 5"};
const struct ge_syntax ge_syntax_intervals = {parse_intervals, format_intervals,
                                              "whole numbers or ranges, such as 3, 8-10"};
const struct ge_syntax ge_syntax_nodata = {parse_nodata, format_nodata, "a number"};
const struct ge_syntax ge_syntax_block = {parse_block, format_block, "256, 512, 1024"};
const struct ge_syntax ge_syntax_devices = {parse_devices, format_devices,
                                            "GPU numbers, such as 0,1 or opencl:0"};
const struct ge_syntax ge_syntax_tile = {parse_tile, format_tile,
                                         "N or WxH, in multiples of output.block"};
const struct ge_syntax ge_syntax_listen = {parse_listen, format_listen,
                                           "ADDRESS:PORT, such as 127.0.0.1:8470"};
