#include "io/archive/choice.h"

#include <fnmatch.h>
#include <string.h>

#include "io/mask_names.h"
#include "io/names.h"

/* How much a member's name looks like a scene's. Vendors add previews as JPEG and PNG. */
enum member_rank { NEVER_A_SCENE, ANY_MEMBER, PICTURE, SURE_SCENE };

static bool is_hidden(const char *name)
{
    struct ge_path path = ge_path_of("%s", name);
    for (char *rest = path.text, *part; (part = strsep(&rest, "/"));)
        if (ge_is_ignored(part))
            return true;
    return false;
}

static enum member_rank rank_of(const char *name)
{
    const char *base = ge_base_name(name);
    if (is_hidden(name) || ge_is_sidecar(base))
        return NEVER_A_SCENE;
    if (ge_has_any_suffix(base, GE_WORDS(".png", ".jpg", ".jpeg")))
        return PICTURE;
    return ge_is_scene_name(base) ? SURE_SCENE : ANY_MEMBER;
}

static int depth_of(const char *name)
{
    int depth = 0;
    for (; *name; name++)
        depth += *name == '/';
    return depth;
}

/* Compares parts from the end, since the glob may start in any folder. */
static bool ends_alike(const char *glob, const char *name)
{
    struct ge_path pattern = ge_path_of("%s", glob), path = ge_path_of("%s", name);
    for (;;) {
        char *a = strrchr(pattern.text, '/'), *b = strrchr(path.text, '/');
        const char *wanted = a ? a + 1 : pattern.text, *part = b ? b + 1 : path.text;
        if (!strcmp(wanted, "**") || !strcmp(wanted, ".") || ge_is_archive_name(wanted))
            return true;
        if (strcmp(wanted, part) != 0 && fnmatch(wanted, part, FNM_CASEFOLD) != 0)
            return false;
        if (!a || !b)
            return true;
        *a = *b = '\0';
    }
}

/* Going back for a member of a tar.gz means inflating all of it again, so there it pays to guess.
 */
bool ge_member_is_expected(const char *name, enum ge_archive_kind kind, void *context)
{
    struct ge_member_forecast *forecast = context;
    const struct ge_names *files = &forecast->input->files;
    if (is_hidden(name))
        return false;
    if (ge_is_sidecar(ge_base_name(name)))
        return kind == GE_TAR_GZ && !ge_has_any_suffix(name, GE_WORDS(".ovr", ".rrd"));
    if (ge_input_has_mask(forecast->input) && ends_alike(forecast->input->mask, name))
        return true;
    if (forecast->scene)
        return ends_alike(forecast->scene, name);
    for (int i = 0; i < files->count; i++)
        if (ends_alike(files->at[i], name))
            return true;
    if (files->count || kind != GE_TAR_GZ)
        return false;
    int rank = rank_of(name);
    if (rank == ANY_MEMBER) /* its ENVI header may follow */
        return ge_is_raw_name(name) && forecast->best_rank < SURE_SCENE;
    if (rank < forecast->best_rank ||
        (rank == forecast->best_rank && depth_of(name) >= forecast->best_depth))
        return false;
    forecast->best_rank = rank;
    forecast->best_depth = depth_of(name);
    return true;
}

static bool has_envi_header(const struct ge_archive *archive, const char *name)
{
    return ge_archive_find(archive, GE_PATH("%.*s.hdr", ge_stem_length(name), name)) ||
           ge_archive_find(archive, GE_PATH("%.*s.HDR", ge_stem_length(name), name)) ||
           ge_archive_find(archive, GE_PATH("%s.hdr", name));
}

static enum member_rank rank_in(const struct ge_archive *archive, const char *name,
                                const char *mask)
{
    enum member_rank rank = mask && ge_is_mask_name(mask, name) ? NEVER_A_SCENE : rank_of(name);
    if (rank != ANY_MEMBER)
        return rank;
    return ge_is_raw_name(name) && has_envi_header(archive, name) ? SURE_SCENE : NEVER_A_SCENE;
}

/* What lies deeper than the scene, and is smaller, is its preview or its mask. */
int ge_archive_only_scene(const struct ge_archive *archive, const char *subfolder, const char *mask,
                          const char *path, const char **name, struct ge_error *err)
{
    const struct ge_archive_member *best = NULL, *rival = NULL;
    enum member_rank highest = ANY_MEMBER;
    int first = ge_archive_search(archive, subfolder), end = first, found = 0;
    size_t length = strlen(subfolder);
    for (; end < archive->count && !strncmp(archive->members[end].name, subfolder, length); end++) {
        const struct ge_archive_member *member = &archive->members[end];
        enum member_rank rank = rank_in(archive, member->name, mask);
        if (rank > highest ||
            (best && rank == highest && depth_of(member->name) < depth_of(best->name)))
            best = member, highest = rank;
    }
    if (!best)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: holds no file that is named as a scene; name one in input.files", path);
    for (int i = first; i < end; i++) {
        const struct ge_archive_member *member = &archive->members[i];
        if (rank_in(archive, member->name, mask) != highest)
            continue;
        found++;
        if (!rival && member != best &&
            (member->size > best->size || depth_of(member->name) == depth_of(best->name)))
            rival = member;
    }
    *name = best->name;
    if (!rival)
        return 0;
    return ge_fail(err, GE_ERR_SETTING,
                   "%s: holds %d scenes (%s, %s%s); name the one, or the bands, in input.files",
                   path, found, best->name + length, rival->name + length,
                   found > 2 ? ", ..." : "");
}
