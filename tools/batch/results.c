/* Whether a scene is finished. A result appears whole, so its being there nearly says so; but the
 * file may be somebody else's, or that of a namesake from another list. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/log.h"
#include "tools/batch/batch.h"

/* Holds "SIZE SETTINGS PATH": the result's size and the settings' hash in hex, and the scene. */
#define ATTRIBUTE "user.gpuenh.batch"

struct mark {
    uint64_t size, settings;
    const char *scene;
    char text[PATH_MAX + 40];
};

uint64_t ge_recipe_hash(const struct ge_recipe *recipe)
{
    struct ge_text text = {0};
    ge_params_format(ge_section_find("input")->params, &recipe->settings.input, &text);
    ge_params_format(ge_section_find("output")->params, &recipe->settings.output, &text);
    for (const struct ge_recipe_step *step = recipe->step; step < recipe->step + recipe->count;
         step++) {
        ge_text_printf(&text, "\n%s %" PRIx64, step->stage->name, step->stage->revision);
        ge_params_format(step->stage->params, step->params, &text);
    }
    uint64_t hash = ge_hash(text.data, text.length);
    free(text.data);
    return hash;
}

void ge_bulk_mark(const struct ge_bulk *bulk, const struct ge_task *task)
{
    char scene[PATH_MAX];
    struct stat info;
    if (!realpath(task->in, scene) || fstat(task->output.draft.fd, &info) != 0)
        return;
    struct ge_path mark =
        ge_path_of("%jx %" PRIx64 " %s", (uintmax_t)info.st_size, bulk->settings_hash, scene);
    fsetxattr(task->output.draft.fd, ATTRIBUTE, mark.text, strlen(mark.text), 0);
}

static bool read_mark(const char *path, struct mark *mark)
{
    ssize_t length = getxattr(path, ATTRIBUTE, mark->text, sizeof mark->text - 1);
    if (length <= 0)
        return false;
    mark->text[length] = '\0';
    char *rest;
    mark->size = strtoull(mark->text, &rest, 16);
    mark->settings = strtoull(rest, &rest, 16);
    mark->scene = rest + (*rest == ' ');
    return true;
}

static int check_whole(const char *path, struct ge_error *err)
{
    struct ge_warnings ignored;
    struct ge_source *source;
    ignored.count = 0;
    int status = ge_source_open(&source, path, &(struct ge_input_settings){0}, GE_OPEN_NO_SIDECARS,
                                &ignored, err);
    ge_source_close(source);
    if (status != GE_ERR_SCENE && status != GE_ERR_TRUNCATED)
        return status;
    return ge_fail(err, GE_ERR_CREATE, "%s is in the way, and is no whole result; delete it", path);
}

int ge_bulk_find(const struct ge_bulk *bulk, const struct ge_item *item, enum ge_finding *finding,
                 struct ge_error *err)
{
    struct ge_path path = ge_bulk_path(bulk, item);
    struct stat result, scene;
    *finding = GE_NO_RESULT;
    if (stat(path.text, &result) != 0 || !S_ISREG(result.st_mode))
        return 0; /* whatever is wrong shows when the result is opened */
    bool has_scene = stat(item->in, &scene) == 0;
    if (has_scene && ge_same_file(&scene, &result))
        return ge_fail(err, GE_ERR_CREATE, "%s is the scene itself; choose another folder",
                       path.text);

    /* If nothing is left at the marked path, the archive has only moved. */
    struct mark mark;
    bool marked = read_mark(path.text, &mark);
    if (marked && ge_exists(AT_FDCWD, mark.scene) && !ge_same_path(mark.scene, item->in))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s was made from %s; delete it, or in a list put another name after this "
                       "scene and a tab",
                       path.text, mark.scene);
    if ((!marked || mark.size != (uint64_t)result.st_size) && check_whole(path.text, err))
        return (int)err->status;
    bool old = (marked && mark.settings != bulk->settings_hash) ||
               (has_scene && scene.st_mtime > result.st_mtime);
    *finding = old ? GE_OLD_RESULT : GE_RESULT;
    return 0;
}

void ge_bulk_find_all(const struct ge_bulk *bulk)
{
    const struct ge_item *example = NULL;
    int old = 0;
    for (int i = 0; i < bulk->roster.count; i++) {
        enum ge_finding finding;
        struct ge_error ignored; /* it is reported when the scene's turn comes */
        ge_bulk_find(bulk, &bulk->roster.item[i], &finding, &ignored);
        if (finding != GE_NO_RESULT)
            bulk->tally->fate[i] = GE_FOUND;
        if (finding == GE_OLD_RESULT && old++ == 0)
            example = &bulk->roster.item[i];
    }
    if (example)
        ge_log(GE_LOG_WARNING,
               "%s%s: made with other settings, or before the scene last changed; delete a result "
               "to have it made again",
               ge_bulk_path(bulk, example).text, old > 1 ? GE_PATH(" and %d more", old - 1) : "");
}
