/* The scenes of a list or a folder, each with the name of its result. */
#ifndef GE_TOOLS_BATCH_SCENE_LIST_H
#define GE_TOOLS_BATCH_SCENE_LIST_H

#include "base/arena.h"
#include "base/path.h"
#include "config/settings.h"

struct ge_listed_scene {
    const char *in;   /* the scene's path */
    const char *name; /* its result's path below the output folder */
};

/* Fill in the first part, and zero the rest. */
struct ge_scene_list {
    const struct ge_settings *settings;
    const char *outdir; /* never searched for scenes; may be NULL */

    int count;
    struct ge_listed_scene *entry;
    struct ge_arena arena;
};

static inline bool ge_scenes_are_folders(const struct ge_scene_list *scenes)
{
    return scenes->settings->input.files.count > 0;
}

/* `scene` with a result's extension. */
struct ge_path ge_scene_list_result_name(const struct ge_scene_list *scenes, const char *scene);

/* For searching folders: whether a file is a scene by its name alone, and the notice of those
 * that are not. */
bool ge_scene_list_takes(const struct ge_scene_list *scenes, const char *path);
void ge_scene_list_note_passed(int files, const char *example);

/* Adds one scene. Without a `name`, its result is called after it. */
int ge_scene_list_add(struct ge_scene_list *scenes, const char *in, const char *name,
                      struct ge_error *err);

void ge_scene_list_free(struct ge_scene_list *scenes);

/* result_names.c: drops scenes that are listed twice. Fails if a result would take the place of
 * another, or of a scene. */
int ge_scene_list_check(struct ge_scene_list *scenes, struct ge_error *err);

/* Keeps shard `index` of `shards`. A scene's shard depends on its result's name alone. */
void ge_scene_list_shard(struct ge_scene_list *scenes, int index, int shards);

/* list_file.c: `list` is a file's path, or "-" for standard input. Parsing only shows it in errors.
 */
int ge_scene_list_read_file(struct ge_scene_list *scenes, const char *list, struct ge_error *err);
int ge_scene_list_parse(struct ge_scene_list *scenes, const void *bytes, size_t size,
                        const char *list, struct ge_error *err);

/* Appends a scene as a line of a list. Fails if no line can hold it. */
int ge_scene_list_format(const struct ge_listed_scene *entry, struct ge_text *out,
                         struct ge_error *err);

/* find_remote.c: adds the scenes of a folder behind a URL. */
int ge_scene_list_read_remote(struct ge_scene_list *scenes, const char *url, struct ge_error *err);

/* find_scenes.c: adds the scenes of a folder or a list file. Finding none is an error. */
int ge_scene_list_read(struct ge_scene_list *scenes, const char *list, struct ge_error *err);

#endif
