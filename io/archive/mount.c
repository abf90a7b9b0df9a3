#include "io/archive/mount.h"

#include <string.h>

#include "io/names.h"

struct ge_mount {
    struct ge_folder folder; /* takes the outer folder's names, which start with `name` */
    const char *name;        /* with a slash at its end */
    struct ge_input *file;
    struct ge_archive *archive;
    struct ge_expansion expansion;
    struct ge_mount *next;
};

static bool name_inside(const struct ge_mount *mount, const char *name, struct ge_path *tidy)
{
    name += strlen(mount->name);
    return ge_tidy_member_name(name + strspn(name, "/"), tidy);
}

static int open_member(struct ge_input *input, struct ge_error *err)
{
    static const char *const refusals[] = {
        [GE_MEMBER_LINK] = "is a link or a device, which leads nowhere; pack the file itself",
        [GE_MEMBER_ENCRYPTED] = "is encrypted; unpack it with its password",
        [GE_MEMBER_OTHER_METHOD] =
            "its compression method is not Deflate or bzip2; unpack it, or zip it again",
        [GE_MEMBER_DUPLICATE] = "the archive has this name twice; pack it again without duplicates",
    };
    const struct ge_mount *mount = input->folder->state;
    struct ge_path name;
    if (!name_inside(mount, input->name, &name))
        return ge_fail(err, GE_ERR_SCENE, "%s: this path leaves the archive; name a file in it",
                       input->path);
    const struct ge_archive_member *member = ge_archive_find(mount->archive, name.text);
    if (!member)
        return ge_fail(err, GE_ERR_NOINPUT, "%s: the archive has no such file; check the name",
                       input->path);
    if (refusals[member->state])
        return ge_fail(err, GE_ERR_SCENE, "%s: %s", input->path, refusals[member->state]);
    int status =
        member->state == GE_MEMBER_PACKED
            ? ge_archive_expand(mount->archive, mount->file, member, &mount->expansion, err)
            : 0;
    input->within = member->state == GE_MEMBER_EXPANDED ? &mount->archive->scratch : mount->file;
    input->start = member->offset;
    input->size = member->size;
    return status;
}

/* The first member in a subfolder, or `count`. Sets what its members' names start with. */
static int first_below(const struct ge_mount *mount, const char *subfolder, struct ge_path *start)
{
    const struct ge_archive *archive = mount->archive;
    if (!name_inside(mount, subfolder, start))
        return archive->count;
    if (*start->text)
        *start = ge_path_of("%s/", start->text);
    int at = ge_archive_search(archive, start->text);
    return at < archive->count &&
                   !strncmp(archive->members[at].name, start->text, strlen(start->text))
               ? at
               : archive->count;
}

static int list_members(struct ge_folder *folder, const char *subfolder, ge_entry_visitor *visit,
                        void *context, struct ge_error *err)
{
    const struct ge_mount *mount = folder->state;
    const struct ge_archive *archive = mount->archive;
    struct ge_path start;
    int at = first_below(mount, subfolder, &start), status = 0;
    while (!status && at < archive->count) {
        const char *name = archive->members[at].name;
        size_t from = strlen(start.text);
        if (strncmp(name, start.text, from) != 0)
            break;
        int length = (int)strcspn(name + from, "/"), end = (int)from + length;
        status = visit(GE_PATH("%.*s", length, name + from), context, err);
        /* '0' follows the slash, so this is the first name past a subfolder's members. */
        at = name[end] ? ge_archive_search(archive, GE_PATH("%.*s0", end, name)) : at + 1;
    }
    return status;
}

static bool is_subfolder(const struct ge_folder *folder, const char *name)
{
    const struct ge_mount *mount = folder->state;
    struct ge_path start;
    return first_below(mount, name, &start) < mount->archive->count;
}

static int find_or_index(struct ge_mounts *mounts, struct ge_mount *mount,
                         enum ge_archive_kind kind, struct ge_error *err)
{
    const struct ge_input *file = mount->file;
    struct ge_archive **list = mounts->kept ? mounts->kept : &mounts->own;
    for (struct ge_archive *known = *list; mounts->kept && known; known = known->next)
        if (known->device == file->device && known->inode == file->inode &&
            known->size == file->size) {
            mount->archive = known;
            return 0;
        }
    int status = ge_archive_index(&mount->archive, file, kind, &mount->expansion, err);
    if (!status) {
        mount->archive->next = *list;
        *list = mount->archive;
    }
    return status;
}

/* Sets *made to NULL if the file is no archive. */
static int mount_file(struct ge_folder *folder, const char *name, struct ge_mount **made,
                      struct ge_error *err)
{
    static const struct ge_storage members = {
        .open = open_member, .list = list_members, .is_folder = is_subfolder};
    struct ge_mounts *mounts = folder->mounts;
    struct ge_input *file;
    enum ge_archive_kind kind;
    *made = NULL;
    if (ge_input_open(folder, name, &file, err) || ge_archive_kind_of(file, &kind, err))
        return (int)err->status;
    if (!kind)
        return 0;
    if (file->holes.count)
        return ge_fail_unwritten(file, err);
    struct ge_mount *mount = ge_arena_alloc(folder->arena, sizeof *mount);
    const char *prefix = ge_arena_printf(folder->arena, "%s/", name);
    if (!mount || !prefix)
        return ge_fail_memory(err);
    *mount = (struct ge_mount){{folder->arena, .confined = true, .path = folder->path,
                                .prefix = folder->prefix, .storage = &members, .state = mount,
                                .fd = -1, .outer = folder},
                               prefix,
                               file,
                               .expansion = {mounts->scratch_dir, mounts->progress,
                                             ge_member_is_expected, &mounts->forecast},
                               .next = mounts->first};
    int status = find_or_index(mounts, mount, kind, err);
    if (status)
        return status;
    const char *outside = mount->archive->outside;
    if (outside && !mount->archive->count)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its names, such as %s, lead outside it; pack it with relative names",
                       file->path, outside);
    if (outside)
        ge_warn(mounts->warnings,
                "%s: members whose names lead outside it, such as %s, are ignored", file->path,
                outside);
    *made = mounts->first = mount;
    return 0;
}

/* The length of `name` up to the first slash, from `after` on, that follows an archive's name. */
static size_t archive_part(const char *name, size_t after)
{
    for (const char *slash = name + after; (slash = strchr(slash, '/')); slash++)
        if (ge_is_archive_name(GE_PATH("%.*s", (int)(slash - name), name)))
            return (size_t)(slash - name);
    return 0;
}

size_t ge_archive_in_path(const char *path)
{
    struct stat info;
    for (size_t length = 0; (length = archive_part(path, length ? length + 1 : 0));)
        if (stat(GE_PATH("%.*s", (int)length, path), &info) == 0 && S_ISREG(info.st_mode))
            return length;
    return 0;
}

static bool is_file(const struct ge_folder *folder, const char *name)
{
    if (folder->storage != &ge_local_storage)
        return true;
    struct stat info;
    return fstatat(folder->fd, name, &info, 0) == 0 && !S_ISDIR(info.st_mode);
}

static int find_holder(struct ge_folder *folder, const char *name, struct ge_folder **holder,
                       struct ge_error *err)
{
    struct ge_mount *mount = folder->mounts->first;
    while (mount && strncmp(name, mount->name, strlen(mount->name)) != 0)
        mount = mount->next;
    for (size_t length = 0; !mount && (length = archive_part(name, length ? length + 1 : 0));) {
        struct ge_path part = ge_path_of("%.*s", (int)length, name);
        if (is_file(folder, part.text) && mount_file(folder, part.text, &mount, err))
            return (int)err->status;
    }
    *holder = mount ? &mount->folder : folder;
    return 0;
}

void ge_mounts_attach(struct ge_mounts *mounts, struct ge_folder *folder)
{
    folder->mounts = mounts;
    folder->find_holder = find_holder;
}

void ge_mounts_close(struct ge_mounts *mounts)
{
    ge_archive_free(mounts->own);
}

int ge_mount_scene(struct ge_folder *folder, const char **name, const char *inner,
                   struct ge_error *err)
{
    struct ge_member_forecast *forecast = &folder->mounts->forecast;
    bool has_files = forecast->input->files.count;
    if (!has_files && !ge_is_archive_name(*name))
        return 0;
    forecast->scene = *inner && !has_files ? inner : NULL;
    struct ge_mount *mount;
    int status = mount_file(folder, *name, &mount, err);
    if (status || !mount)
        return status;
    struct ge_path whole = ge_path_of("%s%s", mount->name, inner), start = {""};
    const char *scene = NULL;
    if (*inner && first_below(mount, whole.text, &start) == mount->archive->count) {
        scene = inner;
        start = ge_path_of("%.*s", (int)(ge_base_name(inner) - inner), inner);
    } else if (!has_files &&
               (status = ge_archive_only_scene(mount->archive, start.text, forecast->input->mask,
                                               mount->file->path, &scene, err))) {
        return status;
    }
    folder->root = ge_arena_printf(folder->arena, "%s%s", mount->name, start.text);
    *name = scene ? ge_arena_printf(folder->arena, "%s%s", mount->name, scene) : NULL;
    return folder->arena->failed ? ge_fail_memory(err) : 0;
}
