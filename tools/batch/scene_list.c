/* Finds the scenes in a list or a folder. */
#include "tools/batch/scene_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "config/lines.h"
#include "spool/delivery.h"

static const char *keep(struct ge_scene_list *scenes, const char *text)
{
    return ge_arena_copy(&scenes->arena, text, strlen(text));
}

static bool scenes_are_folders(const struct ge_scene_list *scenes)
{
    return scenes->settings->input.files.count > 0;
}

static struct ge_path result_name(const struct ge_scene_list *scenes, const char *scene)
{
    int stem = scenes_are_folders(scenes) ? (int)strlen(scene) : ge_stem_length(scene);
    bool png = scenes->settings->output.format == GE_FORMAT_PNG;
    return ge_path_of("%.*s.%s", stem, scene, png ? "png" : "tif");
}

int ge_scene_list_add(struct ge_scene_list *scenes, const char *in, const char *name,
                      struct ge_error *err)
{
    struct ge_path own = result_name(scenes, basename(ge_without_final_slashes(in).text));
    struct ge_listed_scene *entries = ge_grow(scenes->entry, scenes->count, sizeof *entries);
    if (!entries)
        return ge_fail_memory(err);
    scenes->entry = entries;
    entries[scenes->count] =
        (struct ge_listed_scene){keep(scenes, in), keep(scenes, name ? name : own.text)};
    if (scenes->arena.failed)
        return ge_fail_memory(err);
    scenes->count++;
    return 0;
}

/* Each file below the output folder has only one such name, so clashes show as equal strings. */
static bool is_plain_name(const char *name)
{
    struct ge_path framed = ge_path_of("/%s/", name);
    return *framed.text && !strchr(name, '\t') && !strstr(framed.text, "//") &&
           !strstr(framed.text, "/./") && !strstr(framed.text, "/../");
}

static int refuse_list(struct ge_error *err)
{
    return ge_fail(err, GE_ERR_USAGE,
                   "is no list of scenes; give a folder, or UTF-8 text with a path a line");
}

/* Blanks and quotes around a path are stray, unless a file has just that name. NULL without memory.
 */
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
        return refuse_list(err);
    const char *tab = memchr(content.at, '\t', (size_t)(line.end - content.at));
    tab = tab ? tab : line.end;
    struct ge_arena arena = {0};
    const char *in = path_in((struct ge_span){line.at, tab}, &arena);
    const char *name = ge_span_unquote((struct ge_span){tab, line.end}, &arena);
    int status = !in || !name ? ge_fail_memory(err)
                 : *in && (!*name || is_plain_name(name))
                     ? ge_scene_list_add(scenes, in, *name ? name : NULL, err)
                     : ge_fail(err, GE_ERR_USAGE,
                               "write a scene's path and, after a tab, at most a name within the "
                               "output folder, such as 2024/a.tif");
    ge_arena_free(&arena);
    return status;
}

static int add_lines(struct ge_scene_list *scenes, const char *list, const struct ge_text *bytes,
                     struct ge_error *err)
{
    struct ge_text text = {0};
    int status = ge_lines_decode(&text, (const unsigned char *)bytes->data, bytes->length)
                     ? 0
                     : refuse_list(err);
    if (text.failed)
        status = ge_fail_memory(err);
    int number = 0;
    for (struct ge_span rest = ge_span_of(status ? "" : text.data); !status && rest.at < rest.end;
         number++)
        status = add_line(scenes, ge_lines_take(&rest), err);
    free(text.data);
    return status ? ge_error_prefix(err, number ? GE_PATH("%s:%d", list, number) : list) : 0;
}

static int read_list(struct ge_scene_list *scenes, const char *list, struct ge_error *err)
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
                                : add_lines(scenes, list, &bytes, err);
    free(bytes.data);
    if (file != stdin)
        fclose(file);
    return status;
}

struct folder_search {
    struct ge_scene_list *scenes;
    const char *top;
    struct stat outdir;
    int ignored;
    struct ge_path first_ignored;
};

/* A folder, and those above it. */
struct folder_chain {
    const char *below; /* the top: "" or "a/b/" */
    struct stat info;
    const struct folder_chain *parent;
};

static bool is_envi(const char *path)
{
    int stem = ge_stem_length(path);
    return ge_is_raw_name(path) && (ge_exists(AT_FDCWD, GE_PATH("%.*s.hdr", stem, path)) ||
                                    ge_exists(AT_FDCWD, GE_PATH("%.*s.HDR", stem, path)) ||
                                    ge_exists(AT_FDCWD, GE_PATH("%s.hdr", path)));
}

static int search_folder(struct folder_search *search, const struct folder_chain *folder,
                         struct ge_error *err);

static int descend(struct folder_search *search, const struct folder_chain *folder,
                   const char *name, const struct stat *info, struct ge_error *err)
{
    for (const struct folder_chain *above = folder; above; above = above->parent)
        if (ge_same_file(&above->info, info))
            return 0; /* a link that leads back up */
    struct ge_path below = ge_path_of("%s%s/", folder->below, name);
    return search_folder(search, &(struct folder_chain){below.text, *info, folder}, err);
}

static int consider(struct folder_search *search, const struct folder_chain *folder,
                    const char *name, struct ge_error *err)
{
    enum ge_file_kind kind = ge_file_kind_of(name);
    if (kind == GE_FILE_IGNORED || ge_has_suffix(name, ".preview.png"))
        return 0;
    struct ge_scene_list *scenes = search->scenes;
    struct ge_path path = ge_path_of("%s/%s%s", search->top, folder->below, name);
    if (!*path.text)
        return ge_fail(err, GE_ERR_NOINPUT, "%s: a path in it is too long; shorten that of %s",
                       search->top, name);
    struct stat info;
    bool is_folder = stat(path.text, &info) == 0 && S_ISDIR(info.st_mode);
    if (is_folder ? ge_same_file(&info, &search->outdir) : kind == GE_FILE_COMPANION)
        return 0;
    if (is_folder && !scenes_are_folders(scenes))
        return descend(search, folder, name, &info, err);
    if (scenes_are_folders(scenes) ? is_folder : kind == GE_FILE_SCENE || is_envi(path.text))
        return ge_scene_list_add(
            scenes, path.text, result_name(scenes, path.text + strlen(search->top) + 1).text, err);
    if (search->ignored++ == 0)
        search->first_ignored = path;
    return 0;
}

static int search_folder(struct folder_search *search, const struct folder_chain *folder,
                         struct ge_error *err)
{
    struct ge_entries entries = {0};
    if (ge_list(AT_FDCWD, GE_PATH("%s/%s", search->top, folder->below), &entries) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/%s: cannot list this folder", search->top,
                             folder->below);
    int status = 0;
    for (int i = 0; i < entries.count && !status; i++)
        status = consider(search, folder, entries.name[i], err);
    ge_entries_free(&entries);
    return status;
}

static int read_folder(struct ge_scene_list *scenes, const char *folder, const struct stat *info,
                       struct ge_error *err)
{
    struct ge_path top = ge_without_final_slashes(folder);
    struct folder_search search = {.scenes = scenes, .top = top.text};
    if (scenes->outdir && stat(scenes->outdir, &search.outdir) == 0 &&
        ge_same_file(&search.outdir, info))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: holds the scenes, so it cannot take the results; choose another folder",
                       scenes->outdir);
    int before = scenes->count;
    int status = search_folder(&search, &(struct folder_chain){"", *info, NULL}, err);
    if (!status && search.ignored && scenes->count > before)
        ge_log(GE_LOG_NOTICE, "passing over %d file%s, such as %s; a list can name any format",
               search.ignored, search.ignored == 1 ? "" : "s", search.first_ignored.text);
    return status;
}

int ge_scene_list_read(struct ge_scene_list *scenes, const char *list, struct ge_error *err)
{
    struct stat info;
    bool is_folder = strcmp(list, "-") != 0 && stat(list, &info) == 0 && S_ISDIR(info.st_mode);
    int before = scenes->count;
    int status = is_folder ? read_folder(scenes, list, &info, err) : read_list(scenes, list, err);
    if (status || scenes->count > before)
        return status;
    return ge_fail(err, GE_ERR_NOINPUT, "%s: has no scenes; %s", list,
                   !is_folder                   ? "write one path a line"
                   : scenes_are_folders(scenes) ? "with input.files, each is a folder within it"
                                                : "name those of a rare format in a list");
}

int ge_scene_list_format(const struct ge_listed_scene *entry, struct ge_text *out,
                         struct ge_error *err)
{
    if (strpbrk(entry->in, "\t\r\n") || strpbrk(entry->name, "\t\r\n"))
        return ge_fail(err, GE_ERR_USAGE,
                       "%s: a list cannot hold a name with a tab or a line break; rename it",
                       entry->in);
    ge_quote(out, entry->in);
    ge_text_add(out, "\t", 1);
    ge_quote(out, entry->name);
    ge_text_add(out, "\n", 1);
    return out->failed ? ge_fail_memory(err) : 0;
}

void ge_scene_list_free(struct ge_scene_list *scenes)
{
    free(scenes->entry);
    ge_arena_free(&scenes->arena);
}
