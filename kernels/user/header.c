#include "kernels/user/header.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "config/config.h"
#include "config/hint.h"
#include "config/scan.h"
#include "kernels/user/user.h"

#define MARK "//!"
#define MAX_NAME 32

struct header_parser {
    struct ge_user_kernel *kernel;
    struct ge_error *err;
    unsigned seen; /* keys, as bits */
    int line;
};

#define refuse(parser, ...) ge_fail((parser)->err, GE_ERR_SETTING, __VA_ARGS__)

static char *keep(const struct header_parser *parser, struct ge_span span)
{
    static char nothing[1]; /* the arena remembers the failure */
    char *copy = ge_arena_copy(&parser->kernel->arena, span.at, ge_span_length(span));
    return copy ? copy : nothing;
}

/* Takes what stands before `mark`, and the mark. Without one it takes nothing and returns false. */
static bool cut(struct ge_span *rest, const char *mark, struct ge_span *before)
{
    const char *at = memmem(rest->at, ge_span_length(*rest), mark, strlen(mark));
    if (!at)
        return false;
    *before = ge_span_trim((struct ge_span){rest->at, at});
    *rest = ge_span_trim((struct ge_span){at + strlen(mark), rest->end});
    return true;
}

/* Takes the next item of a list. */
static struct ge_span next_item(struct ge_span *rest, const char *mark)
{
    struct ge_span item = *rest;
    if (!cut(rest, mark, &item))
        rest->at = rest->end;
    return item;
}

static bool is_name(struct ge_span span)
{
    if (!ge_span_length(span) || ge_span_length(span) > MAX_NAME || *span.at < 'a' ||
        *span.at > 'z')
        return false;
    for (const char *c = span.at; c < span.end; c++)
        if (!(*c >= 'a' && *c <= 'z') && !(*c >= '0' && *c <= '9') && *c != '_')
            return false;
    return true;
}

/* Whether C or the dialect has a use for this name. */
static bool is_reserved(const char *name)
{
    static const char words[] =
        " pixel in in_band valid valid_band each_offset min max clamp range_lo range_hi bool break"
        " case char const continue default do double else false float for goto half if int long"
        " return short static struct switch true unsigned void while ";
    char spaced[64];
    snprintf(spaced, sizeof spaced, " %s ", name);
    return strstr(words, spaced) || strncmp(name, "ge_", 3) == 0 ||
           strncmp(name, "survey_", 7) == 0;
}

static int refuse_name(const struct header_parser *parser, struct ge_span span)
{
    return refuse(parser,
                  "'%.*s' cannot be a name; use up to %d of a-z, 0-9 and _, starting with a letter",
                  GE_SPAN_SHOWN(span), MAX_NAME);
}

static int read_name(struct header_parser *parser, struct ge_span value)
{
    parser->kernel->stage.name = keep(parser, value);
    return is_name(value) ? 0 : refuse_name(parser, value);
}

static int read_help(struct header_parser *parser, struct ge_span value)
{
    parser->kernel->stage.summary = keep(parser, value);
    return 0;
}

static int find_param(const struct ge_user_kernel *kernel, struct ge_span name)
{
    for (int i = 0; i < kernel->param_count; i++)
        if (ge_span_is(name, kernel->param[i].name))
            return i;
    return -1;
}

/* The job file's own parser judges the default, so the two can never disagree. */
static int check_default(const struct header_parser *parser, const struct ge_param *param)
{
    struct ge_config *config = ge_config_new(NULL);
    union ge_user_value values[GE_USER_MAX_PARAMS];
    struct ge_entry entry = {"default", param->name, param->def, .origin = "its"};
    if (!config)
        return ge_fail_memory(parser->err);
    int status = ge_config_bind_entry(config, &entry, parser->kernel->param, values, parser->err);
    ge_config_free(config);
    if (status != GE_ERR_SETTING)
        return status;
    struct ge_text allowed = {0};
    ge_param_allowed(param, &allowed);
    status = refuse(parser, "the default of %s cannot be '%.60s'; allowed: %s", param->name,
                    param->def, allowed.data ? allowed.data : "");
    free(allowed.data);
    return status;
}

static bool read_bounds(struct ge_span *rest, struct ge_param *param)
{
    struct ge_span bounds, low;
    if (!ge_span_drop_prefix(rest, "(") || !cut(rest, ")", &bounds) || !cut(&bounds, "..", &low) ||
        !ge_span_real(low, &param->min) || !ge_span_real(bounds, &param->max))
        return false;
    double most = param->type == GE_PARAM_INT ? INT_MAX / 2 : 1e38;
    return param->min < param->max && param->min >= -most && param->max <= most;
}

/* TYPE NAME = DEFAULT (MIN..MAX) HELP */
static int read_param(struct header_parser *parser, struct ge_span value)
{
    static const enum ge_param_type types[] = {GE_PARAM_INT, GE_PARAM_REAL, GE_PARAM_BOOL};
    struct ge_user_kernel *kernel = parser->kernel;
    struct ge_span type, name, def;
    if (!ge_span_token(&value, "", &type) || !cut(&value, "=", &name) ||
        !ge_span_token(&value, "(", &def))
        return refuse(parser, "write a parameter as: int radius = 2 (1..64) what it does");
    int which = ge_span_word(type, GE_WORDS("int", "float", "bool"));
    if (which < 0)
        return refuse(parser, "a parameter is int, float or bool, not '%.*s'", GE_SPAN_SHOWN(type));
    if (!is_name(name))
        return refuse_name(parser, name);
    if (find_param(kernel, name) >= 0)
        return refuse(parser, "the parameter %.*s is declared twice", GE_SPAN_SHOWN(name));
    if (kernel->param_count == GE_USER_MAX_PARAMS)
        return refuse(parser, "a kernel has at most %d parameters", GE_USER_MAX_PARAMS);

    kernel->param_line[kernel->param_count] = parser->line;
    struct ge_param *param = &kernel->param[kernel->param_count];
    *param = (struct ge_param){
        .name = keep(parser, name),
        .type = types[which],
        .offset = (size_t)kernel->param_count++ * sizeof(union ge_user_value),
        .def = keep(parser, def),
    };
    if (is_reserved(param->name))
        return refuse(parser, "'%s' means something in every kernel; choose another name",
                      param->name);
    value.at = def.end;
    value = ge_span_trim(value);
    if (param->type != GE_PARAM_BOOL && !read_bounds(&value, param))
        return refuse(parser, "%s needs its range after the default, such as (1..64)", param->name);
    param->help = keep(parser, value);
    return check_default(parser, param);
}

/* NUMBER, or [NUMBER *] PARAMETER [+ NUMBER] */
static int read_extent(const struct header_parser *parser, struct ge_span text,
                       struct ge_reach *reach)
{
    *reach = (struct ge_reach){.factor = 1, .param = -1};
    struct ge_span rest = text, factor;
    bool ok = ge_span_real(text, &reach->constant);
    if (!ok) {
        reach->constant = 0;
        ok = !cut(&rest, "*", &factor) || ge_span_real(factor, &reach->factor);
        reach->param = find_param(parser->kernel, next_item(&rest, "+"));
        ok = ok && reach->param >= 0 &&
             (rest.at == rest.end || ge_span_real(rest, &reach->constant));
    }
    if (!ok)
        return refuse(parser,
                      "reach cannot be '%.*s'; give a number, or a parameter declared above "
                      "it, as in radius or 3 * sigma + 1",
                      GE_SPAN_SHOWN(text));
    double least = reach->constant, most = least;
    if (reach->param >= 0) {
        const struct ge_param *param = &parser->kernel->param[reach->param];
        least += reach->factor * param->min;
        most += reach->factor * (param->type == GE_PARAM_BOOL ? 1 : param->max);
    }
    if (!(fmin(least, most) >= 0 && fmax(least, most) <= GE_USER_MAX_REACH))
        return refuse(parser, "reach can come to %g..%g px, but must stay within 0..%d",
                      fmin(least, most), fmax(least, most), GE_USER_MAX_REACH);
    return 0;
}

static int read_reach(struct header_parser *parser, struct ge_span value)
{
    struct ge_span across = value;
    cut(&value, ",", &across);
    int status = read_extent(parser, across, &parser->kernel->reach[0]);
    return status ? status : read_extent(parser, value, &parser->kernel->reach[1]);
}

static bool read_band_count(struct ge_span text, struct ge_band_count *bands)
{
    *bands = (struct ge_band_count){1, ge_span_drop_suffix(&text, "n")};
    if (bands->times_n && text.at == text.end)
        return true;
    return ge_span_int(text, &bands->count) && bands->count >= 1 && bands->count <= GE_MAX_BANDS;
}

static int read_bands(struct header_parser *parser, struct ge_span value)
{
    struct ge_user_kernel *kernel = parser->kernel;
    struct ge_span in, out = value;
    kernel->maps_bands = !ge_span_is(value, "each");
    if (!kernel->maps_bands || (cut(&out, "->", &in) && read_band_count(in, &kernel->bands_in) &&
                                read_band_count(out, &kernel->bands_out) &&
                                (kernel->bands_in.times_n || !kernel->bands_out.times_n)))
        return 0;
    return refuse(parser,
                  "bands cannot be '%.*s'; give each, or counts such as 2 -> 1, n -> 3 or 2n -> n",
                  GE_SPAN_SHOWN(value));
}

static int read_output(struct header_parser *parser, struct ge_span value)
{
    struct ge_user_kernel *kernel = parser->kernel;
    kernel->names = ge_arena_alloc(&kernel->arena, sizeof(char *) * (ge_span_length(value) + 1));
    if (!kernel->names)
        return ge_fail_memory(parser->err);
    while (value.at < value.end)
        kernel->names[kernel->name_count++] = keep(parser, next_item(&value, ","));
    if (!kernel->maps_bands || kernel->bands_out.times_n ||
        kernel->bands_out.count != kernel->name_count)
        return refuse(
            parser,
            "output needs a name for each band, and above it a line such as: bands: 2 -> %d",
            GE_MAX(kernel->name_count, 1));
    return 0;
}

static int read_range(struct header_parser *parser, struct ge_span value)
{
    struct ge_range *range = &parser->kernel->range;
    struct ge_span low, high = value;
    parser->kernel->has_range = true;
    if (cut(&high, "..", &low) && ge_span_real(low, &range->lo) && ge_span_real(high, &range->hi) &&
        range->lo >= -1e38 && range->hi <= 1e38 && (float)range->lo < (float)range->hi)
        return 0;
    return refuse(parser, "range cannot be '%.*s'; give two numbers, such as -1..1",
                  GE_SPAN_SHOWN(value));
}

static int read_type(struct header_parser *parser, struct ge_span value)
{
    parser->kernel->has_type = true;
    for (enum ge_type type = GE_UINT8; type <= GE_FLOAT32; type++) {
        parser->kernel->type = type;
        if (ge_span_is(value, ge_type_name(type)))
            return 0;
    }
    return refuse(parser, "type cannot be '%.*s'; choose from uint8, uint16, int16, float32",
                  GE_SPAN_SHOWN(value));
}

static int read_line(struct header_parser *parser, struct ge_span line)
{
    static const struct {
        const char *name;
        int (*read)(struct header_parser *parser, struct ge_span value);
    } keys[] = {{"name", read_name},   {"help", read_help},   {"param", read_param},
                {"reach", read_reach}, {"bands", read_bands}, {"output", read_output},
                {"range", read_range}, {"type", read_type}};
    struct ge_span key;
    if (line.at == line.end)
        return 0;
    if (!cut(&line, ":", &key))
        return refuse(parser,
                      "a line that starts with " MARK " is KEY: VALUE; use // for comments");
    struct ge_hint hint = {.typed = keep(parser, key)};
    for (int i = 0; i < GE_COUNT(keys); i++) {
        ge_hint_offer(&hint, keys[i].name);
        if (!ge_span_is(key, keys[i].name))
            continue;
        if (parser->seen & 1U << i && keys[i].read != read_param)
            return refuse(parser, "%s is given twice", keys[i].name);
        parser->seen |= 1U << i;
        return keys[i].read(parser, line);
    }
    return refuse(parser, "there is no key '%.*s'; %s", GE_SPAN_SHOWN(key), ge_hint_text(&hint));
}

static int read_header(struct ge_user_kernel *kernel, struct ge_error *err)
{
    struct header_parser parser = {kernel, err, 0, 1};
    struct ge_span rest = ge_span_of(kernel->source), line;
    for (; ge_span_line(&rest, &line); parser.line++) {
        line = ge_span_trim(line);
        if (ge_span_drop_prefix(&line, MARK) && read_line(&parser, line)) {
            ge_error_set(err, err->status, "%s:%d: %s", kernel->path, parser.line, err->text);
            return (int)err->status;
        }
    }
    if (!kernel->stage.name)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:1: a kernel starts with a line such as: " MARK " name: blur",
                       kernel->path);
    if (ge_kernel_traits_read(&kernel->traits, kernel->path, kernel->source, kernel->glsl, err))
        return (int)err->status;
    int vector = kernel->traits.vector;
    if (vector > 1 && !kernel->bands_out.times_n && kernel->bands_out.count != vector)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s:%d: pixel() returns a vec%d, so the header needs a line such as: " MARK
                       " bands: %d -> %d",
                       kernel->path, kernel->traits.pixel_line, vector, vector, vector);
    return 0;
}

/* With plain line ends, so that every compiler counts lines as we do. C's compilers join lines even
 * where blanks follow the backslash. */
static int read_source(struct ge_user_kernel *kernel, const char *bytes, size_t size,
                       struct ge_error *err)
{
    struct ge_text text = {0};
    if (ge_decode_text(bytes, size, &text, GE_ERR_SETTING, err)) {
        free(text.data);
        return ge_error_prefix(err, kernel->path);
    }
    char *to = text.data;
    for (const char *from = text.data; *from; from++) {
        size_t blanks = *from == '\\' && !kernel->glsl ? strspn(from + 1, " \t") : 0;
        if (from[0] != '\r' || from[1] != '\n')
            *to++ = (char)(*from == '\r' ? '\n' : *from);
        from += strchr("\r\n", from[1 + blanks]) ? blanks : 0;
    }
    kernel->source = ge_arena_copy(&kernel->arena, text.data, (size_t)(to - text.data));
    free(text.data);
    return 0;
}

int ge_user_kernel_parse(struct ge_user_kernel **parsed, const char *path, const char *bytes,
                         size_t size, struct ge_error *err)
{
    if (size > GE_USER_MAX_BYTES)
        return ge_fail(err, GE_ERR_SETTING, "%s: a kernel is text of at most 256 KiB", path);
    struct ge_user_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return ge_fail_memory(err);
    kernel->stage = ge_user_stage;
    kernel->stage.params = kernel->param;
    kernel->glsl = kernel->stage.uses_driver = ge_has_suffix(path, GE_GLSL_SUFFIX);
    kernel->timeout = GE_USER_TIMEOUT;
    kernel->reach[0].param = kernel->reach[1].param = -1;
    kernel->path = ge_arena_copy(&kernel->arena, path, strlen(path));
    int status = kernel->path ? read_source(kernel, bytes, size, err) : 0;
    if (!status && !kernel->arena.failed)
        status = read_header(kernel, err);
    if (kernel->arena.failed)
        status = ge_fail_memory(err);
    if (status) {
        ge_user_kernel_free(kernel);
        return status;
    }
    kernel->stage.revision = ge_hash(bytes, size);
    *parsed = kernel;
    return 0;
}

void ge_user_kernel_free(struct ge_user_kernel *kernel)
{
    if (!kernel)
        return;
    ge_arena_free(&kernel->arena);
    free(kernel);
}
