/* Finds the scenes under a URL, by their names alone. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/url.h"
#include "io/mask_names.h"
#include "io/names.h"
#include "io/remote/address.h"
#include "io/remote/storage.h"
#include "tools/batch/scene_list.h"

static bool is_visible(const char *name, const void *context)
{
    (void)context;
    return !ge_is_ignored(name);
}

static bool is_scene(const struct ge_scene_list *scenes, const struct ge_folder *folder,
                     const char *name)
{
    if (ge_scenes_are_folders(scenes))
        return ge_is_archive_name(name) || folder->storage->is_folder(folder, name);
    return ge_is_archive_name(name) || ge_scene_list_takes(scenes, name);
}

static bool is_result_or_mask(const struct ge_scene_list *scenes, const char *top, const char *url,
                              const char *name)
{
    const struct ge_input_settings *input = &scenes->settings->input;
    size_t length = scenes->outdir ? strlen(scenes->outdir) : 0;
    return (length > strlen(top) && !strncmp(url, scenes->outdir, length) &&
            strchr("/", url[length])) ||
           ge_has_suffix(name, ".preview.png") ||
           (ge_input_has_mask(input) && ge_is_mask_name(input->mask, name));
}

static int add_scenes(struct ge_scene_list *scenes, const struct ge_folder *folder, const char *top,
                      const struct ge_listing *entries, struct ge_error *err)
{
    struct ge_address address;
    ge_address_parse(&address, top);
    int status = 0, passed = 0;
    const char *example = NULL;
    for (int i = 0; i < entries->count && !status; i++) {
        const char *name = entries->names[i];
        struct ge_path url = ge_path_of(
            "%s/%s", top, address.service == GE_WEB ? ge_url_encode(name, "/-._~").text : name);
        if (is_result_or_mask(scenes, top, url.text, name))
            continue;
        if (is_scene(scenes, folder, name))
            status = ge_scene_list_add(scenes, url.text,
                                       ge_scene_list_result_name(scenes, name).text, err);
        else if (passed++ == 0)
            example = name;
    }
    if (!status && passed)
        ge_scene_list_note_passed(passed, GE_PATH("%s%s", folder->prefix, example));
    return status;
}

int ge_scene_list_read_remote(struct ge_scene_list *scenes, const char *url, struct ge_error *err)
{
    struct ge_path top = ge_without_final_slashes(url);
    if (scenes->outdir && !strcmp(scenes->outdir, top.text))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: holds the scenes, so it cannot take the results; choose another folder",
                       scenes->outdir);
    const char *scratch = scenes->settings->engine.scratch_dir, *name, *inner;
    struct ge_arena arena = {0};
    struct ge_folder folder = {&arena, .fd = -1};
    struct ge_listing entries = {0};
    int status = ge_remote_open(&folder, url, true, *scratch ? scratch : ge_scratch_folder(), &name,
                                &inner, err);
    if (!status && name)
        status = ge_fail(err, GE_ERR_USAGE, "%s: a list must be local, or a folder; download it",
                         ge_shown_path(url).text);
    if (!status)
        status = ge_scenes_are_folders(scenes)
                     ? ge_folder_list(&folder, "", is_visible, NULL, &entries, err)
                     : ge_folder_glob(&folder, "the address", "**", &entries, err);
    if (!status)
        status = add_scenes(scenes, &folder, top.text, &entries, err);
    free(entries.names);
    ge_folder_close(&folder);
    ge_arena_free(&arena);
    return status;
}
