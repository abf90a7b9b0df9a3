#include "tools/batch/scene_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/url.h"
#include "io/names.h"
#include "spool/names.h"

struct ge_path ge_scene_list_result_name(const struct ge_scene_list *scenes, const char *scene)
{
    bool is_folder = ge_scenes_are_folders(scenes) && !ge_is_archive_name(scene);
    int stem = is_folder ? (int)strlen(scene) : ge_stem_length(scene);
    bool png = scenes->settings->output.format == GE_FORMAT_PNG;
    return ge_path_of("%.*s.%s", stem, scene, png ? "png" : "tif");
}

/* Many netCDF files hold no image, so they count only where the job names an array. */
bool ge_scene_list_takes(const struct ge_scene_list *scenes, const char *path)
{
    const char *dataset = scenes->settings->input.dataset;
    return ge_file_kind_of(ge_base_name(path)) == GE_FILE_SCENE ||
           (dataset && *dataset && ge_has_any_suffix(path, GE_WORDS(".nc", ".nc4")));
}

void ge_scene_list_note_passed(int files, const char *example)
{
    ge_log(GE_LOG_NOTICE, "passing over %d file%s, such as %s; a list can name any format", files,
           files == 1 ? "" : "s", example);
}

int ge_scene_list_add(struct ge_scene_list *scenes, const char *in, const char *name,
                      struct ge_error *err)
{
    struct ge_path own = ge_scene_list_result_name(scenes, ge_shown_name(in).text);
    struct ge_listed_scene *entries = ge_grow(scenes->entry, scenes->count, sizeof *entries);
    if (!entries)
        return ge_fail_memory(err);
    scenes->entry = entries;
    entries[scenes->count] = (struct ge_listed_scene){
        ge_arena_text(&scenes->arena, in), ge_arena_text(&scenes->arena, name ? name : own.text)};
    if (scenes->arena.failed)
        return ge_fail_memory(err);
    scenes->count++;
    return 0;
}

void ge_scene_list_free(struct ge_scene_list *scenes)
{
    free(scenes->entry);
    ge_arena_free(&scenes->arena);
}
