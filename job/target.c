#include "job/target.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/guest.h"
#include "base/url.h"
#include "io/remote/upload.h"
#include "io/stale.h"

uint64_t ge_target_tag(const char *path)
{
    const char *name = ge_base_name(path);
    return ge_hash(name, strlen(name));
}

static int refuse_existing(const struct ge_target *target, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_CREATE, "%s: exists already; %s", target->path,
                   ge_is_guest() ? "allow replacing it, or choose another name"
                                 : "add --force to replace it");
}

static int check_place(struct ge_target *target, struct ge_error *err)
{
    struct stat info;
    target->existed = lstat(target->path, &info) == 0;
    if (!target->existed && errno != ENOENT)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create it", target->path);
    if (!*target->name || (target->existed && S_ISDIR(info.st_mode)))
        return ge_fail(err, GE_ERR_CREATE, "'%s' names no file; add a name such as out.tif",
                       target->path);
    /* Renaming would put a file in the place of /dev/null or /dev/stdout. */
    if (target->existed && !S_ISREG(info.st_mode))
        return ge_fail(err, GE_ERR_CREATE, "%s: is a %s; name a regular file", target->path,
                       S_ISLNK(info.st_mode) ? "symbolic link" : "device, pipe or socket");
    return target->existed && !target->force ? refuse_existing(target, err) : 0;
}

static int check_remote_place(struct ge_target *target, struct ge_error *err)
{
    int status = ge_upload_check(target->path, target->force, &target->existed, err);
    return !status && target->existed && !target->force ? refuse_existing(target, err) : status;
}

static int open_remote(struct ge_target *target, const char *scratch_dir, struct ge_error *err)
{
    target->remote = true;
    target->folder = ge_path_of("%s", *scratch_dir ? scratch_dir : ge_scratch_folder());
    int status = check_remote_place(target, err);
    if (status)
        return status;
    target->draft = (struct ge_draft){.fd = ge_scratch_file(target->folder.text), .folder = -1};
    target->open = target->draft.fd >= 0;
    return target->open
               ? 0
               : ge_fail_errno(err, GE_ERR_CREATE,
                               "%s: cannot keep a result there; set engine.scratch_dir or TMPDIR",
                               target->folder.text);
}

int ge_target_open(struct ge_target *target, const char *path, bool force, const char *scratch_dir,
                   struct ge_error *err)
{
    *target = (struct ge_target){
        .path = path, .name = ge_base_name(path), .folder = ge_folder_of(path), .force = force};
    if (ge_is_url(path))
        return open_remote(target, scratch_dir, err);
    int status = check_place(target, err);
    if (status)
        return status;
    int folder = open(target->folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT)
        return ge_fail(err, GE_ERR_CREATE, "%s: there is no folder %s; make it first", path,
                       target->folder.text);
    target->open = folder >= 0;
    if (folder < 0 || ge_draft_open(&target->draft, folder, ge_target_tag(path)) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create it; choose another folder",
                             path);
    return 0;
}

int ge_target_publish(struct ge_target *target, struct ge_error *err)
{
    if (target->remote) {
        target->uploaded = (target->force || !check_remote_place(target, err)) &&
                           !ge_upload(target->draft.fd, target->path, err);
        return target->uploaded ? 0 : (int)err->status;
    }
    enum ge_clash clash = target->force ? GE_REPLACE_EXISTING : GE_KEEP_EXISTING;
    if (ge_draft_publish(&target->draft, target->name, clash) == 0)
        return 0;
    if (errno == EEXIST)
        return refuse_existing(target, err);
    return ge_fail_errno(err, errno == EIO ? GE_ERR_IO : GE_ERR_CREATE,
                         "%s: cannot put the result in place", target->path);
}

void ge_target_clear_sidecars(const struct ge_target *target, struct ge_warnings *warnings)
{
    if (target->remote)
        ge_upload_clear_sidecars(target->path, target->existed, warnings);
    else
        ge_clear_stale_sidecars(target->draft.folder, target->name, target->existed, NULL,
                                warnings);
}

void ge_target_close(struct ge_target *target)
{
    if (!target->open)
        return;
    int folder = target->draft.folder;
    ge_draft_close(&target->draft);
    if (folder >= 0)
        close(folder);
    target->open = false;
}
