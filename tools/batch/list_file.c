/* A list of scenes as text: a path a line and, after a tab, at most its result's name. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "config/scan.h"
#include "tools/batch/scene_list.h"

/* Each file below the output folder has only one such name, so clashes show as equal strings. */
static bool is_plain_name(const char *name)
{
    struct ge_path framed = ge_path_of("/%s/", name);
    return *framed.text && !strchr(name, '\t') && !strstr(framed.text, "//") &&
           !strstr(framed.text, "/./") && !strstr(framed.text, "/../");
}

/* Blanks and quotes around a path are dropped, unless a file has just that name.
 * NULL without memory. */
static const char *path_in(struct ge_span field, struct ge_arena *arena)
{
    const char *clean = ge_span_unquote(field, arena);
    if (!clean || strlen(clean) == ge_span_length(field))
        return clean;
    if (!ge_exists(AT_FDCWD, clean)) {
        struct ge_span inner = ge_span_trim(ge_span_of(clean));
        clean = ge_arena_copy(arena, inner.at, ge_span_length(inner));
    }
    const char *literal = ge_arena_copy(arena, field.at, ge_span_length(field));
    return literal && ge_exists(AT_FDCWD, literal) ? literal : clean;
}

static int add_line(struct ge_scene_list *scenes, struct ge_span line, struct ge_error *err)
{
    struct ge_span content = ge_span_trim(line);
    if (content.at == content.end || *content.at == '#')
        return 0;
    if (ge_span_length(line) >= 2 * (size_t)PATH_MAX)
        return ge_fail(err, GE_ERR_USAGE,
                       "is no list of scenes; give a folder, or text with a path a line");
    const char *tab = memchr(content.at, '\t', (size_t)(line.end - content.at));
    tab = tab ? tab : line.end;
    struct ge_arena arena = {0};
    struct ge_span first = {line.at, tab}, second = {tab, line.end};
    const char *in = path_in(first, &arena), *name = ge_span_unquote(second, &arena);
    char note[GE_ODD_NOTE_SIZE];
    int status;
    if (!in || !name)
        status = ge_fail_memory(err);
    else if ((ge_span_has_invisible_end(ge_span_trim(first), note) && !ge_exists(AT_FDCWD, in)) ||
             ge_span_has_invisible_end(ge_span_trim(second), note))
        status = ge_fail(err, GE_ERR_USAGE, "%s", note);
    else if (!*in || (*name && !is_plain_name(name)))
        status = ge_fail(err, GE_ERR_USAGE,
                         "write a scene's path and, after a tab, at most a name within the "
                         "output folder, such as 2024/a.tif");
    else
        status = ge_scene_list_add(scenes, in, *name ? name : NULL, err);
    ge_arena_free(&arena);
    return status;
}

int ge_scene_list_parse(struct ge_scene_list *scenes, const void *bytes, size_t size,
                        const char *list, struct ge_error *err)
{
    struct ge_text text = {0};
    int status = ge_decode_text(bytes, size, &text, GE_ERR_USAGE, err), number = 0;
    if (status == GE_ERR_USAGE)
        ge_error_prefix(err, "is no list of scenes");
    for (struct ge_span rest = ge_span_of(status ? "" : text.data), line;
         !status && ge_span_line(&rest, &line); number++)
        status = add_line(scenes, line, err);
    free(text.data);
    return status ? ge_error_prefix(err, number ? GE_PATH("%s:%d", list, number) : list) : 0;
}

int ge_scene_list_read_file(struct ge_scene_list *scenes, const char *list, struct ge_error *err)
{
    FILE *file = strcmp(list, "-") == 0 ? stdin : fopen(list, "re");
    if (!file)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open this list of scenes", list);
    struct ge_text bytes = {0};
    char piece[16 * GE_KIB];
    size_t got;
    do { /* not all of a scene that was given by mistake */
        got = fread(piece, 1, sizeof piece, file);
        ge_text_add(&bytes, piece, got);
    } while (got == sizeof piece && !bytes.failed && !memmem(piece, got, "\0\0\0", 3));
    int status = ferror(file)
                     ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot read this list of scenes", list)
                 : bytes.failed ? ge_fail_memory(err)
                                : ge_scene_list_parse(scenes, bytes.data, bytes.length, list, err);
    free(bytes.data);
    if (file != stdin)
        fclose(file);
    return status;
}

/* Quotes also keep what would be refused as invisible, or taken for UTF-16's byte-order mark. */
static void add_field(struct ge_text *out, const char *text, const char *end)
{
    char note[GE_ODD_NOTE_SIZE];
    if ((uint8_t)*text < 0xfe && !ge_span_has_invisible_end(ge_span_of(text), note)) {
        ge_quote(out, text);
    } else {
        ge_text_add(out, "\"", 1);
        for (; *text; text++)
            ge_text_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
        ge_text_add(out, "\"", 1);
    }
    ge_text_printf(out, "%s", end);
}

int ge_scene_list_format(const struct ge_listed_scene *entry, struct ge_text *out,
                         struct ge_error *err)
{
    if (strpbrk(entry->in, "\t\r\n") || strpbrk(entry->name, "\t\r\n"))
        return ge_fail(err, GE_ERR_USAGE,
                       "%s: a list cannot hold a name with a tab or a line break; rename it",
                       entry->in);
    add_field(out, entry->in, "\t");
    add_field(out, entry->name, "\n");
    return out->failed ? ge_fail_memory(err) : 0;
}
