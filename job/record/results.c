/* Whether a scene is finished. A result appears whole, so its being there nearly says so; but the
 * file may be somebody else's, another scene's, or made with other settings. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/file_stats.h"
#include "base/guest.h"
#include "base/url.h"
#include "io/archive/mount.h"
#include "io/remote/upload.h"
#include "job/record/fingerprint.h"
#include "job/record/record.h"
#include "job/record/trailer.h"

/* A file at a result's name. The two sources are opened only if the trailer is not enough. */
struct result_check {
    const struct ge_result_settings *settings;
    const char *in, *out;
    struct stat result, scene;
    bool has_scene;
    struct ge_uploaded uploaded; /* of a result in object storage */
    struct ge_trailer trailer;
    struct ge_source *result_source, *scene_source;
    struct ge_warnings *ignored;
    struct ge_error *err;
};

static int open_result(struct result_check *check)
{
    struct ge_scene_path where = {
        check->out, .scratch_dir = check->settings->recipe->settings.engine.scratch_dir};
    int status =
        check->result_source
            ? 0
            : ge_source_open_at(&check->result_source, where, &(struct ge_input_settings){0},
                                GE_OPEN_NO_SIDECARS, check->ignored, check->err);
    if (status != GE_ERR_SCENE && status != GE_ERR_TRUNCATED)
        return status;
    return ge_fail(check->err, GE_ERR_CREATE, "%s is in the way, and is no whole result; delete it",
                   check->out);
}

static int open_scene(struct result_check *check)
{
    const struct ge_settings *settings = &check->settings->recipe->settings;
    struct ge_scene_path where = {check->in, .scratch_dir = settings->engine.scratch_dir};
    return check->scene_source ? 0
                               : ge_source_open_at(&check->scene_source, where, &settings->input,
                                                   GE_OPEN_ONE_OF_MANY, check->ignored, check->err);
}

static bool has_mask(const struct result_check *check)
{
    return ge_input_has_mask(&check->settings->recipe->settings.input);
}

/* Only the library can be told to replace a result. */
static const char *remedy(const char *in_batch)
{
    return ge_is_guest() ? "allow replacing it" : in_batch;
}

static int refuse_other_scene(const struct result_check *check)
{
    const char *origin = check->trailer.scene;
    bool same_path =
        ge_same_path(origin, check->in) || !strcmp(origin, ge_shown_path(check->in).text);
    return ge_fail(check->err, GE_ERR_CREATE, "%s was made from %s%s%s; delete it, or %s",
                   check->out, same_path ? "an earlier " : "", *origin ? origin : "another scene",
                   same_path && has_mask(check) ? ", or with another mask" : "",
                   remedy("in a list put another name after this scene and a tab"));
}

/* What realpath() gave while the file was there. */
static struct ge_path former_path(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return ge_path_of("%s", real);
    struct ge_path whole = ge_without_final_slashes(path), folder = ge_folder_of(whole.text);
    if (strcmp(folder.text, whole.text) == 0)
        return whole;
    folder = former_path(folder.text);
    return ge_path_of("%s/%s", strcmp(folder.text, "/") ? folder.text : "",
                      ge_base_name(whole.text));
}

static int check_content(struct result_check *check)
{
    const struct ge_trailer *trailer = &check->trailer;
    struct ge_fingerprint fingerprint;
    if (((S_ISDIR(check->scene.st_mode) || has_mask(check)) && open_scene(check)) ||
        ge_fingerprint_take(&fingerprint, check->in, check->scene_source, check->err))
        return (int)check->err->status;
    if (trailer->settings && trailer->content != fingerprint.content)
        return refuse_other_scene(check);
    /* Sidecars can put the same bytes at another place on Earth. */
    if (open_scene(check) || open_result(check))
        return (int)check->err->status;
    if (ge_scenes_differ_in_extent(ge_source_scene(check->scene_source),
                                   ge_source_scene(check->result_source)))
        return refuse_other_scene(check);
    if ((!trailer->settings || fingerprint.sampled) &&
        fingerprint.changed > ge_seconds_of(check->result.st_mtim))
        return ge_fail(check->err, GE_ERR_CREATE,
                       "%s is older than the scene's last change; delete it, or touch it if it "
                       "still holds",
                       check->out);
    return 0;
}

/* One that is gone, or whose signature has expired, is known by its address alone, or where
 * the result cannot hold that, by the result's name. */
static int check_remote_scene(struct result_check *check)
{
    int status = open_scene(check);
    const char *origin = check->trailer.scene;
    if (status == GE_ERR_NOINPUT && (*origin ? !strcmp(origin, ge_shown_path(check->in).text)
                                             : check->trailer.settings != NULL))
        return 0;
    return status ? status : check_content(check);
}

static int check_scene(struct result_check *check)
{
    const struct ge_trailer *trailer = &check->trailer;
    if (ge_is_url(check->in))
        return check_remote_scene(check);
    if (!check->has_scene) /* an archive may be deleted as it is enhanced */
        return *trailer->scene && strcmp(former_path(check->in).text, trailer->scene) != 0
                   ? refuse_other_scene(check)
                   : 0;
    bool same_path = ge_same_path(trailer->scene, check->in);
    if (!same_path && ge_exists(AT_FDCWD, trailer->scene))
        return refuse_other_scene(check);
    bool untouched = same_path && !has_mask(check) &&
                     (trailer->stamp ? trailer->stamp == ge_scene_stamp(check->in)
                                     : !S_ISDIR(check->scene.st_mode) &&
                                           check->scene.st_ctime < check->result.st_mtime);
    return untouched ? 0 : check_content(check);
}

static bool has_other_type(const struct result_check *check)
{
    enum ge_type type = ge_source_scene(check->result_source)->sample_type;
    return check->settings->recipe->settings.output.type == GE_TYPE_SAME && check->scene_source &&
           type != GE_FLOAT32 && type != ge_source_scene(check->scene_source)->sample_type;
}

/* A TIFF has its settings in a tag, if it is a result at all. A PNG has nothing to compare. */
static bool matches_without_trailer(const struct result_check *check, struct ge_text *was)
{
    const struct ge_scene *result = ge_source_scene(check->result_source);
    const char *ini = ge_settings_tag(result);
    if (ini)
        return ge_result_settings_match_tag(check->settings, ini, was) && !has_other_type(check);
    bool wants_png = ge_has_suffix(check->out, ".png") ||
                     check->settings->recipe->settings.output.format == GE_FORMAT_PNG;
    if (wants_png && strncmp(result->format, "PNG", 3) == 0)
        return true;
    ge_text_printf(was, "another program");
    return false;
}

static int check_settings(const struct result_check *check)
{
    const struct ge_result_settings *settings = check->settings;
    const struct ge_trailer *trailer = &check->trailer;
    struct ge_text was = {0};
    bool match = trailer->settings ? ge_result_settings_match(settings, trailer->settings, &was)
                 : *trailer->scene ? trailer->hash == ge_result_settings_hash(settings)
                                   : matches_without_trailer(check, &was);
    if (!match)
        ge_error_set(check->err, GE_ERR_CREATE,
                     "%s was made with other settings%s; delete it, or %s", check->out,
                     was.length ? GE_PATH(" (%s)", was.data) : "", remedy("choose another folder"));
    free(was.data);
    return match ? 0 : GE_ERR_CREATE;
}

static int read_uploaded(void *context, void *data, size_t size, uint64_t offset)
{
    struct result_check *check = context;
    return ge_cached_file_read(check->uploaded.file, data, size, offset, check->err);
}

static int read_trailer(struct result_check *check, uint64_t size)
{
    if (!check->uploaded.file)
        return ge_trailer_read(check->out, size, &check->trailer) != 0
                   ? ge_fail_errno(check->err, GE_ERR_IO, "%s: cannot read it", check->out)
                   : 0;
    if (ge_trailer_read_text(read_uploaded, check, size, &check->trailer) == 0)
        return 0;
    int status = ge_remote_cache_failure(check->uploaded.cache, check->err);
    return status ? status : ge_fail_errno(check->err, GE_ERR_IO, "%s: cannot read it", check->out);
}

static int check_result(struct result_check *check)
{
    const struct ge_trailer *trailer = &check->trailer;
    uint64_t size = (uint64_t)check->result.st_size;
    if (check->has_scene ? ge_same_file(&check->scene, &check->result)
                         : !strcmp(check->in, check->out))
        return ge_fail(check->err, GE_ERR_CREATE, "%s is the scene itself; choose another folder",
                       check->out);
    if (read_trailer(check, size))
        return (int)check->err->status;
    bool whole = trailer->settings || (*trailer->scene && trailer->size == size);
    return (!whole && open_result(check)) || check_scene(check) || check_settings(check)
               ? (int)check->err->status
               : 0;
}

/* Sets check->result, with a mode of 0 if there is none. Whatever is wrong with a local one shows
 * when it is opened. */
static int look_for_result(struct result_check *check)
{
    if (!ge_is_url(check->out)) {
        if (stat(check->out, &check->result) != 0)
            check->result.st_mode = 0;
        return 0;
    }
    const struct ge_uploaded *uploaded = &check->uploaded;
    int status = ge_uploaded_open(&check->uploaded, check->out,
                                  check->settings->recipe->settings.engine.scratch_dir, check->err);
    check->result =
        (struct stat){.st_mode = uploaded->file ? S_IFREG : 0,
                      .st_size = (off_t)uploaded->remote.size,
                      .st_mtim.tv_sec = uploaded->remote.time + 1}; /* it was rounded down */
    return status;
}

int ge_find_result(const struct ge_result_settings *settings, const char *in, const char *out,
                   bool *found, struct ge_error *err)
{
    struct ge_warnings ignored;
    ignored.count = 0;
    struct result_check check = {settings, in, out, .ignored = &ignored, .err = err};
    int status = look_for_result(&check);
    bool exists = S_ISREG(check.result.st_mode);
    if (exists) {
        check.has_scene = stat(in, &check.scene) == 0 || ge_archive_in_path(in);
        status = check_result(&check);
    }
    ge_uploaded_close(&check.uploaded);
    ge_source_close(check.result_source);
    ge_source_close(check.scene_source);
    free(check.trailer.settings);
    *found = exists && !status;
    return status;
}
