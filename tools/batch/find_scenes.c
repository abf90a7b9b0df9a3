/* Finds the scenes in a folder, or hands a list file to its reader. */
#include <fcntl.h>
#include <string.h>

#include "base/url.h"
#include "io/mask_names.h"
#include "io/names.h"
#include "spool/names.h"
#include "tools/batch/scene_list.h"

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

static bool is_scene_file(const struct ge_scene_list *scenes, const char *path)
{
    return ge_scene_list_takes(scenes, path) || is_envi(path);
}

/* Whether what an archive holds lies beside it, and so is found anyway. */
static bool is_unpacked(const struct ge_scene_list *scenes, const struct ge_entries *beside,
                        const char *path)
{
    struct ge_path stem = ge_path_of("%.*s", ge_stem_length(path), path);
    if (ge_scenes_are_folders(scenes))
        return ge_exists(AT_FDCWD, GE_PATH("%s/", stem.text)) ||
               ge_exists(AT_FDCWD, GE_PATH("%s.SAFE/", stem.text));
    const char *start = ge_base_name(stem.text);
    size_t length = strlen(start);
    for (int i = ge_entries_first(beside, start); ge_entry_starts_with(beside, i, start); i++)
        if ((size_t)ge_stem_length(beside->name[i]) == length &&
            is_scene_file(scenes, GE_PATH("%s%s", stem.text, beside->name[i] + length)))
            return true;
    return ge_exists(AT_FDCWD, stem.text);
}

static bool is_scene(const struct ge_scene_list *scenes, const struct ge_entries *beside,
                     const char *path, bool is_folder)
{
    if (!is_folder && ge_file_kind_of(ge_base_name(path)) == GE_FILE_ARCHIVE)
        return !is_unpacked(scenes, beside, path);
    return ge_scenes_are_folders(scenes) ? is_folder : is_scene_file(scenes, path);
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
                    const struct ge_entries *beside, const char *name, struct ge_error *err)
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
    const char *mask = scenes->settings->input.mask;
    if (!is_folder && ge_input_has_mask(&scenes->settings->input) &&
        (*mask == '/' ? ge_same_path(mask, path.text) : ge_is_mask_name(mask, path.text)))
        return 0;
    if (is_folder && !ge_scenes_are_folders(scenes))
        return descend(search, folder, name, &info, err);
    if (is_scene(scenes, beside, path.text, is_folder))
        return ge_scene_list_add(
            scenes, path.text,
            ge_scene_list_result_name(scenes, path.text + strlen(search->top) + 1).text, err);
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
        status = consider(search, folder, &entries, entries.name[i], err);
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
        ge_scene_list_note_passed(search.ignored, search.first_ignored.text);
    return status;
}

int ge_scene_list_read(struct ge_scene_list *scenes, const char *list, struct ge_error *err)
{
    struct stat info;
    bool remote = ge_is_url(list);
    bool is_folder =
        remote || (strcmp(list, "-") != 0 && stat(list, &info) == 0 && S_ISDIR(info.st_mode));
    int before = scenes->count;
    int status = remote      ? ge_scene_list_read_remote(scenes, list, err)
                 : is_folder ? read_folder(scenes, list, &info, err)
                             : ge_scene_list_read_file(scenes, list, err);
    if (status || scenes->count > before)
        return status;
    return ge_fail(err, GE_ERR_NOINPUT, "%s: has no scenes; %s", ge_shown_path(list).text,
                   !is_folder ? "write one path a line"
                   : ge_scenes_are_folders(scenes)
                       ? "with input.files, each is a folder or an archive in it"
                       : "name those of a rare format in a list");
}
