/* A line is a word and its fields, with one space between them. In a field, %XX stands for a
 * byte. A last line without its newline, or with a NUL in it, was torn by a crash. */
#include "spool/journal.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static const char first_line[] = "gpuenhd-journal 1\n";

static const char *const event_words[] = {
    [GE_EVENT_CLAIM] = "claim",
    [GE_EVENT_CLAIMED] = "claimed",
    [GE_EVENT_START] = "start",
    [GE_EVENT_PAUSE] = "pause",
    [GE_EVENT_FAULT] = "fault",
    [GE_EVENT_CRASH] = "crash",
    [GE_EVENT_CRASH_ALONE] = "crash-alone",
    [GE_EVENT_FAIL] = "fail",
    [GE_EVENT_REDO] = "redo",
    [GE_EVENT_PUBLISHED] = "published",
    [GE_EVENT_LOGGED] = "logged",
};

enum { MAX_FIELDS = 5 };

/* Missing fields are empty. */
struct journal_line {
    const char *word;
    struct journal_field {
        const char *text;
        size_t length;
    } field[MAX_FIELDS];
};

static void add_bytes(struct ge_text *lines, const char *bytes, size_t length)
{
    ge_text_add(lines, " ", 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte <= ' ' || byte == '%' || byte >= 0x7f)
            ge_text_printf(lines, "%%%02X", byte);
        else
            ge_text_add(lines, &byte, 1);
    }
}

/* `text` may be NULL. */
static void add_line(struct ge_text *lines, const char *word, const char *text)
{
    ge_text_printf(lines, "%s", word);
    if (text)
        add_bytes(lines, text, strlen(text));
    ge_text_add(lines, "\n", 1);
}

static struct journal_field decode(char *text)
{
    size_t length = 0;
    for (const char *at = text; *at; length++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            text[length] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 3;
        } else {
            text[length] = *at++;
        }
    }
    text[length] = '\0';
    return (struct journal_field){text, length};
}

static struct journal_line split(char *text)
{
    struct journal_line line = {.word = strsep(&text, " ")};
    for (int i = 0; i < MAX_FIELDS; i++)
        line.field[i] = text ? decode(strsep(&text, " ")) : (struct journal_field){"", 0};
    return line;
}

static int set_text(struct ge_text *text, struct journal_field field)
{
    text->length = 0;
    ge_text_add(text, field.text, field.length);
    return text->failed ? GE_ERR_NOMEM : 0;
}

static int apply_event(struct ge_journal *journal, enum ge_event event, struct journal_field text)
{
    switch (event) {
    case GE_EVENT_CLAIM:
        journal->phase = GE_PHASE_CLAIMING;
        break;
    case GE_EVENT_CLAIMED:
    case GE_EVENT_REDO:
        journal->phase = GE_PHASE_CLAIMED;
        break;
    case GE_EVENT_START:
    case GE_EVENT_PAUSE:
        journal->reading = event == GE_EVENT_START;
        break;
    case GE_EVENT_FAULT:
        return set_text(&journal->fault, text);
    case GE_EVENT_CRASH:
    case GE_EVENT_CRASH_ALONE:
        journal->reading = false;
        journal->crashes++;
        journal->crashed_alone = event == GE_EVENT_CRASH_ALONE;
        break;
    case GE_EVENT_FAIL:
        journal->reading = false;
        return set_text(&journal->failure, text);
    case GE_EVENT_PUBLISHED:
        journal->phase = GE_PHASE_PUBLISHED;
        break;
    case GE_EVENT_LOGGED:
        journal->phase = GE_PHASE_LOGGED;
        break;
    }
    return 0;
}

static int apply_publish(struct ge_journal *journal, const struct journal_line *line)
{
    struct ge_publication *publication = &journal->publication;
    snprintf(publication->result, sizeof publication->result, "%s", line->field[0].text);
    publication->replace = strcmp(line->field[1].text, "replace") == 0;
    publication->staged_in_output = strcmp(line->field[2].text, "output") == 0;
    journal->phase = GE_PHASE_PUBLISHING;
    journal->reading = false;
    return set_text(&publication->rows, line->field[3]);
}

static int apply_defaults(struct ge_defaults *defaults, const struct journal_line *line)
{
    if (defaults->count == GE_COUNT(defaults->at))
        return GE_ERR_SETTING;
    struct ge_default *file = &defaults->at[defaults->count++];
    int status = set_text(&file->name, line->field[0]);
    return status ? status : set_text(&file->bytes, line->field[1]);
}

static int apply_line(struct ge_journal *journal, const struct journal_line *line)
{
    struct ge_delivery *delivery = &journal->delivery;
    const char *word = line->word, *first = line->field[0].text;
    if (!delivery->folder) {
        if (strcmp(word, "delivery") != 0)
            return GE_ERR_SETTING;
        journal->stamp = strtoull(line->field[1].text, NULL, 16);
        bool is_job = strcmp(first, "job") == 0;
        return ge_delivery_start(delivery, line->field[2].text, is_job) ? GE_ERR_NOMEM : 0;
    }
    if (strcmp(word, "move") == 0 || strcmp(word, "copy") == 0)
        return ge_delivery_add(delivery, first, strcmp(word, "copy") == 0) ? GE_ERR_NOMEM : 0;
    if (!delivery->count)
        return GE_ERR_SETTING;
    if (strcmp(word, "defaults") == 0)
        return apply_defaults(&journal->defaults, line);
    if (strcmp(word, "publish") == 0)
        return apply_publish(journal, line);
    if (strcmp(word, "check") == 0) {
        journal->phase = GE_PHASE_CHECKING;
        return 0;
    }
    for (int event = 0; event < GE_COUNT(event_words); event++)
        if (strcmp(word, event_words[event]) == 0)
            return apply_event(journal, event, line->field[0]);
    return GE_ERR_SETTING;
}

static int fail_foreign(const struct ge_journal *journal, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SETTING,
                   "%s: damaged, or written by a later release; upgrade, or move the job's files "
                   "back to incoming/",
                   journal->path.text);
}

/* Applies the whole lines of `text`, which it overwrites. */
static int apply_lines(struct ge_journal *journal, char *text, struct ge_error *err)
{
    for (char *end; (end = strchr(text, '\n')); text = end + 1) {
        size_t length = (size_t)(end + 1 - text);
        int status = 0;
        if (journal->length == 0) {
            status = strncmp(text, first_line, length) == 0 ? 0 : GE_ERR_SETTING;
        } else {
            *end = '\0';
            struct journal_line line = split(text);
            status = apply_line(journal, &line);
        }
        if (status)
            return status == GE_ERR_NOMEM ? ge_fail_memory(err) : fail_foreign(journal, err);
        journal->length += length;
    }
    return 0;
}

int ge_journal_load(struct ge_journal *journal, const char *path, struct ge_error *err)
{
    journal->path = ge_path_of("%s", path);
    struct ge_text text = {0};
    int status = ge_read_file(AT_FDCWD, path, GE_GIB, &text) == 0
                     ? apply_lines(journal, text.data, err)
                     : ge_fail_errno(err, errno == ENOENT ? GE_ERR_NOINPUT : GE_ERR_IO,
                                     "%s: cannot read", path);
    free(text.data);
    return status;
}

void ge_defaults_free(struct ge_defaults *defaults)
{
    for (int i = 0; i < defaults->count; i++) {
        free(defaults->at[i].name.data);
        free(defaults->at[i].bytes.data);
    }
    *defaults = (struct ge_defaults){0};
}

void ge_journal_free(struct ge_journal *journal)
{
    ge_delivery_free(&journal->delivery);
    ge_defaults_free(&journal->defaults);
    free(journal->failure.data);
    free(journal->fault.data);
    free(journal->publication.rows.data);
    *journal = (struct ge_journal){0};
}

static int fail_writing(struct ge_error *err)
{
    return ge_fail_errno(err, GE_ERR_CREATE, "cannot write the job's journal in work/");
}

static int write_lines(const struct ge_journal *journal, const struct ge_text *lines,
                       struct ge_error *err)
{
    int create = journal->length ? 0 : O_CREAT;
    int fd = open(journal->path.text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | create, 0666);
    if (fd < 0)
        return fail_writing(err);
    off_t whole = (off_t)journal->length;
    bool failed = (lseek(fd, 0, SEEK_END) != whole && ftruncate(fd, whole) != 0) ||
                  ge_pwrite_all(fd, lines->data, lines->length, journal->length) != 0;
    int status = failed ? fail_writing(err) : 0;
    return close(fd) != 0 && !status ? fail_writing(err) : status;
}

/* The state in memory comes from the same parser that a later process will use. Frees `lines`. */
static int append(struct ge_journal *journal, struct ge_text *lines, struct ge_error *err)
{
    int status = lines->failed ? ge_fail_memory(err) : write_lines(journal, lines, err);
    if (!status)
        status = apply_lines(journal, lines->data, err);
    free(lines->data);
    return status;
}

int ge_journal_begin(struct ge_journal *journal, const char *path, enum ge_journal_phase phase,
                     const struct ge_delivery *delivery, uint64_t stamp,
                     const struct ge_defaults *defaults, const char *failure, struct ge_error *err)
{
    journal->path = ge_path_of("%s", path);
    struct ge_text lines = {0};
    ge_text_printf(&lines, "%sdelivery %s %" PRIx64, first_line, delivery->is_job ? "job" : "scene",
                   stamp);
    add_line(&lines, "", delivery->folder);
    for (int i = 0; i < delivery->count; i++)
        add_line(&lines, delivery->member[i].shared ? "copy" : "move", delivery->member[i].name);
    for (int i = 0; i < defaults->count; i++) {
        ge_text_printf(&lines, "defaults");
        add_bytes(&lines, defaults->at[i].name.data, defaults->at[i].name.length);
        add_bytes(&lines, defaults->at[i].bytes.data, defaults->at[i].bytes.length);
        ge_text_add(&lines, "\n", 1);
    }
    if (failure)
        add_line(&lines, event_words[GE_EVENT_FAIL], failure);
    add_line(&lines, phase == GE_PHASE_CHECKING ? "check" : event_words[GE_EVENT_CLAIMED], NULL);
    return append(journal, &lines, err);
}

int ge_journal_add(struct ge_journal *journal, enum ge_event event, const char *text,
                   struct ge_error *err)
{
    struct ge_text lines = {0};
    add_line(&lines, event_words[event], text);
    return append(journal, &lines, err);
}

int ge_journal_publish(struct ge_journal *journal, const struct ge_publication *publication,
                       struct ge_error *err)
{
    struct ge_text lines = {0};
    ge_text_printf(&lines, "publish");
    add_bytes(&lines, publication->result, strlen(publication->result));
    ge_text_printf(&lines, " %s %s", publication->replace ? "replace" : "keep",
                   publication->staged_in_output ? "output" : "work");
    add_line(&lines, "", publication->rows.data);
    return append(journal, &lines, err);
}

int ge_journal_sync(const struct ge_journal *journal, struct ge_error *err)
{
    int fd = open(journal->path.text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    return ge_fill_file(fd, "", 0) != 0 ? fail_writing(err) : 0;
}

struct ge_path ge_journal_scene(const struct ge_journal *journal)
{
    return ge_path_of("%s%s", journal->delivery.folder, journal->delivery.member[0].name);
}

bool ge_work_scene(const char *root, const char *id, struct ge_path *scene)
{
    struct ge_path path = ge_path_of("%s/work/%s.journal", root, id);
    if (!ge_exists(AT_FDCWD, path.text))
        path = ge_path_of("%s/work/%s/" GE_ORIGIN_FILE, root, id);
    struct ge_journal journal = {0};
    struct ge_error err;
    bool known = ge_is_id(id) && ge_journal_load(&journal, path.text, &err) == 0 &&
                 journal.phase != GE_PHASE_NONE;
    if (known)
        *scene = ge_journal_scene(&journal);
    ge_journal_free(&journal);
    return known;
}
