#include "spool/job_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "io/mask_names.h"
#include "io/names.h"
#include "spool/scan.h"

/* How much a file in a job folder looks like its scene. */
enum scene_rank { NO_SCENE, DOCUMENT, ANY_FILE, ARCHIVE, WITH_SIDECAR, SCENE_NAME };

struct scene_search {
    enum scene_rank rank;
    int depth, found;
    struct ge_path first, second; /* below the job folder */
    struct ge_path ini;           /* beside the first, and named after it */
    const char *mask;             /* input.mask, whose files are no scenes */
};

static enum scene_rank rank_of(const struct ge_delivery *delivery)
{
    const char *name = delivery->member[0].name;
    if (ge_is_archive_name(name))
        return ARCHIVE;
    if (ge_file_kind_of(name) != GE_FILE_JOB && ge_delivery_is_surely_job(delivery))
        return SCENE_NAME;
    if (ge_is_document(name))
        return DOCUMENT;
    for (int i = 1; i < delivery->count; i++)
        if (ge_is_sidecar(delivery->member[i].name))
            return WITH_SIDECAR;
    return strcasecmp(name, "ready") != 0 ? ANY_FILE : NO_SCENE;
}

/* Positive if this file is a better choice. What lies below a likely scene is a preview or a mask.
 */
static int compare_with(const struct scene_search *search, enum scene_rank rank, int depth)
{
    int higher = (int)rank - (int)search->rank, nearer = search->depth - depth;
    bool both_likely = rank >= WITH_SIDECAR && search->rank >= WITH_SIDECAR;
    return (both_likely && nearer) || !higher ? nearer : higher;
}

static int consider(struct scene_search *search, const struct ge_entries *listing,
                    const char *below, const char *name, int depth)
{
    struct ge_delivery delivery;
    bool failed = ge_delivery_start(&delivery, "", false) ||
                  ge_delivery_add(&delivery, name, false) ||
                  ge_gather_companions(&delivery, listing);
    enum scene_rank rank = failed ? NO_SCENE : rank_of(&delivery);
    int order = rank ? compare_with(search, rank, depth) : -1;
    if (order > 0) {
        const char *ini = ge_delivery_find(&delivery, ".ini");
        *search = (struct scene_search){rank, depth, 1, .first = ge_path_of("%s%s", below, name),
                                        .mask = search->mask};
        if (ini && (depth || strcasecmp(ini, "job.ini") != 0))
            search->ini = ge_path_of("%s%s", below, ini);
    } else if (order == 0 && search->found++ == 1) {
        search->second = ge_path_of("%s%s", below, name);
    }
    ge_delivery_free(&delivery);
    return failed ? -1 : 0;
}

static int search_folder(struct scene_search *search, int parent, const char *name,
                         const char *below, int depth)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return depth && errno == EACCES ? 0 : -1;
    struct ge_entries listing = {0};
    int status = ge_list(folder, ".", &listing);
    for (int i = 0; !status && i < listing.count; i++) {
        const char *entry = listing.name[i];
        enum ge_file_kind kind = ge_file_kind_of(entry);
        struct stat info;
        if (kind == GE_FILE_IGNORED || kind == GE_FILE_COMPANION ||
            ge_is_mask_name(search->mask, GE_PATH("%s%s", below, entry)))
            continue;
        if (fstatat(folder, entry, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(info.st_mode))
            status = consider(search, &listing, below, entry, depth);
        else if (depth + 1 < GE_MAX_DEPTH)
            status =
                search_folder(search, folder, entry, GE_PATH("%s%s/", below, entry), depth + 1);
    }
    ge_entries_free(&listing);
    close(folder);
    return status;
}

int ge_find_only_scene(int folder, const char *job, const char *mask, struct ge_path *scene,
                       struct ge_warnings *warnings, struct ge_error *err)
{
    struct scene_search search = {.mask = mask};
    if (search_folder(&search, folder, job, "", 0) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot list", job);
    if (search.found == 0)
        return ge_fail(err, GE_ERR_NOINPUT, "%s: holds no scene; add one", job);
    if (search.found > 1)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: holds %d scenes (%s, %s%s); name the one, or the bands, in input.files",
                       job, search.found, search.first.text, search.second.text,
                       search.found > 2 ? ", ..." : "");
    if (*search.ini.text)
        ge_warn(warnings, "%s/%s is not read; in a job folder, settings go in job.ini", job,
                search.ini.text);
    *scene = search.first;
    return 0;
}
