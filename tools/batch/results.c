/* Whether a scene is finished. A result appears whole, so its being there nearly says so; but the
 * file may be somebody else's, a namesake's, or made with other settings. */
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "tools/batch/batch.h"
#include "tools/batch/fingerprint.h"
#include "tools/batch/mark.h"

/* A file at a result's name. The two sources are opened only if the mark leaves a doubt. */
struct inquiry {
    const struct ge_bulk *bulk;
    const char *in, *out;
    struct stat result, scene;
    bool has_scene;
    struct ge_mark mark;
    struct ge_source *result_source, *scene_source;
    struct ge_warnings *ignored;
    struct ge_error *err;
};

static int open_result(struct inquiry *inquiry)
{
    int status =
        inquiry->result_source
            ? 0
            : ge_source_open(&inquiry->result_source, inquiry->out, &(struct ge_input_settings){0},
                             GE_OPEN_NO_SIDECARS, inquiry->ignored, inquiry->err);
    if (status != GE_ERR_SCENE && status != GE_ERR_TRUNCATED)
        return status;
    return ge_fail(inquiry->err, GE_ERR_CREATE,
                   "%s is in the way, and is no whole result; delete it", inquiry->out);
}

static int open_scene(struct inquiry *inquiry)
{
    return inquiry->scene_source
               ? 0
               : ge_source_open(&inquiry->scene_source, inquiry->in,
                                &inquiry->bulk->loaded.recipe.settings.input, GE_OPEN_ONE_OF_MANY,
                                inquiry->ignored, inquiry->err);
}

static int refuse_namesake(const struct inquiry *inquiry)
{
    const char *origin = inquiry->mark.scene;
    bool same_path = ge_same_path(origin, inquiry->in);
    return ge_fail(inquiry->err, GE_ERR_CREATE,
                   "%s was made from %s%s; delete it, or in a list put another name after this "
                   "scene and a tab",
                   inquiry->out, same_path ? "an earlier " : "",
                   *origin ? origin : "another scene");
}

/* What realpath() gave while the file was there. */
static struct ge_path former_path(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return ge_path_of("%s", real);
    struct ge_path folder = ge_path_of("%s", path), name = folder;
    const char *parent = dirname(folder.text);
    if (strcmp(parent, path) == 0)
        return name;
    folder = former_path(parent);
    return ge_path_of("%s/%s", strcmp(folder.text, "/") ? folder.text : "", basename(name.text));
}

static int check_content(struct inquiry *inquiry)
{
    const struct ge_mark *mark = &inquiry->mark;
    struct ge_fingerprint print;
    if ((S_ISDIR(inquiry->scene.st_mode) && open_scene(inquiry)) ||
        ge_fingerprint_take(&print, inquiry->in, inquiry->scene_source, inquiry->err))
        return (int)inquiry->err->status;
    if (mark->terms && mark->content != print.content)
        return refuse_namesake(inquiry);
    /* The same bytes may lie elsewhere by their sidecars. */
    if (open_scene(inquiry) || open_result(inquiry))
        return (int)inquiry->err->status;
    if (ge_scenes_lie_apart(ge_source_scene(inquiry->scene_source),
                            ge_source_scene(inquiry->result_source)))
        return refuse_namesake(inquiry);
    if ((!mark->terms || print.sampled) && print.changed > ge_seconds_of(inquiry->result.st_mtim))
        return ge_fail(inquiry->err, GE_ERR_CREATE,
                       "%s is older than the scene's last change; delete it, or touch it if it "
                       "still holds",
                       inquiry->out);
    return 0;
}

static int check_scene(struct inquiry *inquiry)
{
    const struct ge_mark *mark = &inquiry->mark;
    if (!inquiry->has_scene) /* an archive may be deleted as it is enhanced */
        return *mark->scene && strcmp(former_path(inquiry->in).text, mark->scene) != 0
                   ? refuse_namesake(inquiry)
                   : 0;
    bool same_path = ge_same_path(mark->scene, inquiry->in);
    if (!same_path && ge_exists(AT_FDCWD, mark->scene))
        return refuse_namesake(inquiry);
    bool untouched =
        same_path && (mark->stamp ? mark->stamp == ge_scene_stamp(inquiry->in)
                                  : !S_ISDIR(inquiry->scene.st_mode) &&
                                        inquiry->scene.st_ctime < inquiry->result.st_mtime);
    return untouched ? 0 : check_content(inquiry);
}

static bool has_other_type(const struct inquiry *inquiry)
{
    enum ge_type type = ge_source_scene(inquiry->result_source)->sample_type;
    return inquiry->bulk->loaded.recipe.settings.output.type == GE_TYPE_SAME &&
           inquiry->scene_source && type != GE_FLOAT32 &&
           type != ge_source_scene(inquiry->scene_source)->sample_type;
}

/* A TIFF has its settings in a tag, if it is a result at all. A PNG has nothing to compare. */
static bool agrees_unmarked(const struct inquiry *inquiry, struct ge_text *was)
{
    const struct ge_scene *result = ge_source_scene(inquiry->result_source);
    const char *ini = ge_settings_tag(result);
    if (ini)
        return ge_terms_agree_with_tag(&inquiry->bulk->terms, ini, was) && !has_other_type(inquiry);
    bool wants_png = ge_is_png_name(inquiry->out) ||
                     inquiry->bulk->loaded.recipe.settings.output.format == GE_FORMAT_PNG;
    if (wants_png && strncmp(result->format, "PNG", 3) == 0)
        return true;
    ge_text_printf(was, "another program");
    return false;
}

static int check_settings(const struct inquiry *inquiry)
{
    const struct ge_terms *terms = &inquiry->bulk->terms;
    const struct ge_mark *mark = &inquiry->mark;
    struct ge_text was = {0};
    bool agree = mark->terms    ? ge_terms_agree(terms, mark->terms, &was)
                 : *mark->scene ? mark->hash == ge_terms_hash(terms)
                                : agrees_unmarked(inquiry, &was);
    if (!agree)
        ge_error_set(inquiry->err, GE_ERR_CREATE,
                     "%s was made with other settings%s; delete it, or choose another folder",
                     inquiry->out, was.length ? GE_PATH(" (%s)", was.data) : "");
    free(was.data);
    return agree ? 0 : GE_ERR_CREATE;
}

static int inquire(struct inquiry *inquiry)
{
    const struct ge_mark *mark = &inquiry->mark;
    uint64_t size = (uint64_t)inquiry->result.st_size;
    if (inquiry->has_scene && ge_same_file(&inquiry->scene, &inquiry->result))
        return ge_fail(inquiry->err, GE_ERR_CREATE, "%s is the scene itself; choose another folder",
                       inquiry->out);
    if (ge_mark_read(inquiry->out, size, &inquiry->mark) != 0)
        return ge_fail_errno(inquiry->err, GE_ERR_IO, "%s: cannot read it", inquiry->out);
    bool whole = mark->terms || (*mark->scene && mark->size == size);
    return (!whole && open_result(inquiry)) || check_scene(inquiry) || check_settings(inquiry)
               ? (int)inquiry->err->status
               : 0;
}

int ge_bulk_find(const struct ge_bulk *bulk, const struct ge_item *item, bool *found,
                 struct ge_error *err)
{
    struct ge_path path = ge_bulk_path(bulk, item);
    struct ge_warnings ignored;
    ignored.count = 0;
    struct inquiry inquiry = {bulk, item->in, path.text, .ignored = &ignored, .err = err};
    *found = false;
    if (stat(path.text, &inquiry.result) != 0 || !S_ISREG(inquiry.result.st_mode))
        return 0; /* whatever is wrong shows when the result is opened */
    inquiry.has_scene = stat(item->in, &inquiry.scene) == 0;
    int status = inquire(&inquiry);
    ge_source_close(inquiry.result_source);
    ge_source_close(inquiry.scene_source);
    free(inquiry.mark.terms);
    *found = !status;
    return status;
}

void ge_bulk_find_all(const struct ge_bulk *bulk)
{
    for (int i = 0; i < bulk->roster.count; i++) {
        bool found;
        struct ge_error ignored; /* it is reported when the scene's turn comes */
        ge_bulk_find(bulk, &bulk->roster.item[i], &found, &ignored);
        if (found)
            bulk->tally->fate[i] = GE_FOUND;
    }
}
