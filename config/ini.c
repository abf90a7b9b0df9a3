/* inih cuts long lines, continues indented ones, keeps # comments, skips empty sections and knows
 * only LF and UTF-8. The reader here gives it lines with none of those traits. */
#include "config/ini.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/lines.h"

enum { LONGEST_HEADING = 48 }; /* inih silently cuts longer names */

struct reader {
    struct ge_span rest;
    struct ge_span line, value; /* what inih was last given, uncut */
    int number;
    enum { TAKEN, SETTING_GIVEN, HEADING_GIVEN, PROBE_GIVEN } state;
    ge_ini_visit *visit;
    void *user;
    struct ge_error *err;
    int status;
};

/* Drops the comment and the blanks from the line, and finds its value. */
static int clean_line(struct reader *reader, struct ge_span line)
{
    line = ge_span_trim(line);
    const char *marks = line.at < line.end && *line.at == '[' ? ";#" : ";#=:", *at = line.at;
    while (at < line.end && !strchr(marks, *at))
        at++;
    reader->value = (struct ge_span){at, at};
    if (at < line.end && strchr("=:", *at)) {
        const char *end = ge_span_find((struct ge_span){at + 1, line.end}, ";#");
        if (!end)
            return ge_fail(reader->err, GE_ERR_SETTING, "a quote is not closed; add the other one");
        reader->value = ge_span_trim((struct ge_span){at + 1, end});
        at = end;
    }
    reader->line = ge_span_trim((struct ge_span){line.at, at});
    return 0;
}

static bool is_whole_heading(struct ge_span line)
{
    return memchr(line.at, ']', ge_span_length(line)) == line.end - 1 &&
           ge_span_length(line) <= LONGEST_HEADING + 2;
}

static int refuse_line(struct reader *reader)
{
    return ge_fail(reader->err, GE_ERR_SETTING,
                   "cannot read '%.*s'; write [SECTION] or KEY = VALUE, or start a comment with ;",
                   GE_SPAN_SHOWN(reader->line));
}

static char *read_line(char *buffer, int size, void *user)
{
    struct reader *reader = user;
    if (reader->state == HEADING_GIVEN) {
        /* Only a setting makes inih report a section. */
        reader->state = PROBE_GIVEN;
        snprintf(buffer, (size_t)size, "probe =");
        return buffer;
    }
    if (reader->state != TAKEN)
        reader->status = refuse_line(reader);
    while (!reader->status && reader->rest.at < reader->rest.end) {
        reader->number++;
        reader->status = clean_line(reader, ge_lines_take(&reader->rest));
        if (reader->status || reader->line.at == reader->line.end)
            continue;
        reader->state = *reader->line.at == '[' ? HEADING_GIVEN : SETTING_GIVEN;
        if (reader->state == HEADING_GIVEN && !is_whole_heading(reader->line)) {
            reader->status = refuse_line(reader);
            break;
        }
        int length = (int)GE_MIN(ge_span_length(reader->line), (size_t)size - 3);
        snprintf(buffer, (size_t)size, "%.*s", length, reader->line.at);
        return buffer;
    }
    return NULL;
}

static int on_setting(void *user, const char *section, const char *key, const char *cut_value)
{
    (void)cut_value;
    struct reader *reader = user;
    struct ge_ini_line line = {reader->number, section, reader->state == PROBE_GIVEN ? NULL : key,
                               reader->value};
    reader->state = TAKEN;
    reader->status = reader->visit(reader->user, &line, reader->err);
    return !reader->status;
}

int ge_ini_parse(const void *bytes, size_t size, const char *name, ge_ini_visit *visit, void *user,
                 struct ge_error *err)
{
    struct ge_text text = {0};
    struct reader reader = {.visit = visit, .user = user, .err = err};
    if (!ge_lines_decode(&text, bytes, size)) {
        reader.number = 1;
        reader.status = ge_fail(err, GE_ERR_SETTING, "this is not a text file; save it as UTF-8");
    } else if (text.failed) {
        reader.status = ge_fail_memory(err);
    } else {
        reader.rest = (struct ge_span){text.data, text.data + text.length};
        if (ini_parse_stream(read_line, &reader, on_setting, &reader) < 0)
            reader.status = ge_fail_memory(err);
    }
    free(text.data);
    if (reader.status == GE_ERR_SETTING)
        ge_error_set(err, GE_ERR_SETTING, "%s:%d: %s", name, reader.number, err->text);
    return reader.status;
}
