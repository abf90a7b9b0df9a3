#include "config/ini.h"

#include <ini.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"

enum { LONGEST_HEADING = 48 }; /* inih silently cuts longer names */

struct ini_file {
    struct ge_span rest, line;
    int number; /* of the line */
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
    if (!ge_span_line(&file->rest, &file->line))
        return NULL;
    file->number++;
    file->line = ge_span_trim(file->line);
    /* inih would skip a repeated byte-order mark itself, and so hide the heading after it. */
    while (file->number == 1 && ge_span_drop_prefix(&file->line, "\ufeff"))
        continue;
    snprintf(buffer, (size_t)size, "%.*s", (int)ge_span_length(file->line), file->line.at);
    if (buffer[0] == '[')
        file->status = visit_heading(file);
    return file->status ? NULL : buffer;
}

static int visit_setting(void *user, const char *section, const char *key, const char *value)
{
    struct ini_file *file = user;
    struct ge_ini_line line = {
        file->number, ge_span_of(section), key, {value, ge_span_find(ge_span_of(value), ";#")}};
    if (strpbrk(key, ";#"))
        file->status = refuse_line(file);
    else if (!line.value.end)
        file->status =
            ge_fail(file->err, GE_ERR_SETTING, "a quote is not closed; add the other one");
    else
        file->status = file->visit(file->user, &line, file->err);
    return !file->status;
}

/* The run-time switches of Debian's inih. */
struct ini_switches {
    bool use_stack, allow_inline_comments, stop_on_first_error;
    int max_line, initial_alloc;
};

static struct ini_switches swap_switches(struct ini_switches to)
{
    struct ini_switches old = {ini_use_stack, ini_allow_inline_comments, ini_stop_on_first_error,
                               ini_max_line, ini_initial_alloc};
    ini_use_stack = to.use_stack;
    ini_allow_inline_comments = to.allow_inline_comments;
    ini_stop_on_first_error = to.stop_on_first_error;
    ini_max_line = to.max_line;
    ini_initial_alloc = to.initial_alloc;
    return old;
}

/* Any line must fit, and comments are left in values because inih knows nothing of quotes. The
 * switches hold for the whole process, so they are put back for its other libraries. */
static int parse_lines(struct ini_file *file)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int room = (int)ge_span_length(file->rest) + 3;
    pthread_mutex_lock(&lock);
    struct ini_switches old = swap_switches((struct ini_switches){
        .stop_on_first_error = true, .max_line = room, .initial_alloc = room});
    int result = ini_parse_stream(read_line, file, visit_setting, file);
    swap_switches(old);
    pthread_mutex_unlock(&lock);
    if (file->status || !result)
        return file->status;
    return result < 0 ? ge_fail_memory(file->err) : refuse_line(file);
}

int ge_ini_parse(const void *bytes, size_t size, const char *name, ge_ini_visit *visit, void *user,
                 struct ge_error *err)
{
    struct ge_text text = {0};
    struct ini_file file = {.visit = visit, .user = user, .err = err};
    int status = ge_decode_text(bytes, size, &text, GE_ERR_SETTING, err);
    if (!status) {
        file.rest = ge_span_of(text.data);
        status = parse_lines(&file);
    }
    free(text.data);
    if (status == GE_ERR_SETTING)
        ge_error_set(err, GE_ERR_SETTING, "%s:%d: %s", name, GE_MAX(file.number, 1), err->text);
    return status;
}
