#include "config/ini.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"

enum { LONGEST_HEADING = 48 }; /* inih silently cuts longer names */

struct ini_file {
    struct ge_span rest, line;
    const char *buffer; /* inih's copy of the line, or of as much as it has room for */
    int number;         /* of the line */
    bool
        awaits_setting; /* the line is no heading or comment, and inih has found no key in it yet */
    ge_ini_visit *visit;
    void *user;
    struct ge_error *err;
    int status;
};

static int refuse_line(const struct ini_file *file)
{
    char odd[GE_ODD_NOTE_SIZE];
    return ge_fail(file->err, GE_ERR_SETTING, "cannot read '%.*s'; %s", GE_SPAN_SHOWN(file->line),
                   ge_span_odd_character(file->line, odd)
                       ? odd
                       : "write [SECTION] or KEY = VALUE, or start a comment with ;");
}

/* inih reports no heading, and ignores whatever follows one on its line. */
static int visit_heading(const struct ini_file *file)
{
    struct ge_span name = {file->line.at, ge_span_find(file->line, ";#")};
    if (!name.end)
        return refuse_line(file);
    name = ge_span_trim(name);
    if (memchr(name.at, ']', ge_span_length(name)) != name.end - 1 ||
        ge_span_length(name) > LONGEST_HEADING + 2)
        return refuse_line(file);
    struct ge_ini_line line = {.number = file->number, .section = {name.at + 1, name.end - 1}};
    return file->visit(file->user, &line, file->err);
}

/* Trimmed, because inih takes an indented line to continue the one above. */
static char *read_line(char *buffer, int size, void *user)
{
    struct ini_file *file = user;
    if (file->awaits_setting) /* inih itself would read on */
        file->status = refuse_line(file);
    if (file->status || !ge_span_line(&file->rest, &file->line))
        return NULL;
    file->number++;
    file->line = ge_span_trim(file->line);
    /* inih would skip a repeated byte-order mark itself, and so hide the heading after it. */
    while (file->number == 1 && ge_span_drop_prefix(&file->line, "\ufeff"))
        continue;
    file->buffer = buffer;
    snprintf(buffer, (size_t)size - 1, "%.*s", (int)ge_span_length(file->line), file->line.at);
    file->awaits_setting = !strchr("[;#", buffer[0]);
    if (buffer[0] == '[')
        file->status = visit_heading(file);
    return file->status ? NULL : buffer;
}

/* inih cuts long lines, and takes a ; within quotes for a comment. So the value runs from where it
 * says to the real line's end or comment. */
static int visit_setting(void *user, const char *section, const char *key, const char *value)
{
    struct ini_file *file = user;
    struct ge_span rest = {file->line.at + (value - file->buffer), file->line.end};
    struct ge_ini_line line = {
        file->number, ge_span_of(section), key, {rest.at, ge_span_find(rest, ";#")}};
    file->awaits_setting = false;
    if (strpbrk(key, ";#"))
        file->status = refuse_line(file);
    else if (!line.value.end)
        file->status =
            ge_fail(file->err, GE_ERR_SETTING, "a quote is not closed; add the other one");
    else
        file->status = file->visit(file->user, &line, file->err);
    return !file->status;
}

int ge_ini_parse(const void *bytes, size_t size, const char *name, ge_ini_visit *visit, void *user,
                 struct ge_error *err)
{
    struct ge_text text = {0};
    struct ini_file file = {.visit = visit, .user = user, .err = err};
    int status = ge_decode_text(bytes, size, &text, GE_ERR_SETTING, err);
    if (!status) {
        file.rest = ge_span_of(text.data);
        status = ini_parse_stream(read_line, &file, visit_setting, &file) < 0 ? ge_fail_memory(err)
                                                                              : file.status;
    }
    free(text.data);
    if (status == GE_ERR_SETTING)
        ge_error_set(err, GE_ERR_SETTING, "%s:%d: %s", name, GE_MAX(file.number, 1), err->text);
    return status;
}
