#include "base/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

int ge_sync_folder(int folder)
{
    /* Some network file systems cannot, and need not. */
    return fsync(folder) == 0 || errno == EINVAL ? 0 : -1;
}

int ge_sync_path(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -1 : ge_close_keeping_errno(folder, ge_sync_folder(folder));
}

int ge_rename(int from_folder, const char *from, int to_folder, const char *to, enum ge_clash clash)
{
    if (clash == GE_REPLACE_EXISTING)
        return renameat(from_folder, from, to_folder, to);
    if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* NFS has no such rename, but a link is as atomic. */
    if (linkat(from_folder, from, to_folder, to, 0) == 0)
        return unlinkat(from_folder, from, 0);
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;
    /* For a folder, or with no links either, looking first is all that is left. */
    if (ge_exists(to_folder, to))
        errno = EEXIST;
    return errno == ENOENT ? renameat(from_folder, from, to_folder, to) : -1;
}

/* Creates the file under a fresh name, or gives the nameless file one. */
static int name_draft(struct ge_draft *draft)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return -1;
    snprintf(draft->name, sizeof draft->name, GE_DRAFT_PREFIX "%016" PRIx64 "%016" PRIx64,
             draft->tag, random);
    int result;
    if (draft->fd < 0) {
        draft->fd = openat(draft->folder, draft->name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        result = draft->fd < 0 ? -1 : 0;
    } else {
        char self[32];
        snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
        result = linkat(AT_FDCWD, self, draft->folder, draft->name, AT_SYMLINK_FOLLOW);
    }
    if (result != 0)
        draft->name[0] = '\0';
    return result;
}

int ge_draft_open(struct ge_draft *draft, int folder, uint64_t tag)
{
    *draft = (struct ge_draft){.fd = -1, .folder = folder, .tag = tag};
    if (access("/proc/self/fd", X_OK) == 0)
        draft->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    return draft->fd >= 0 ? 0 : name_draft(draft);
}

int ge_draft_publish(struct ge_draft *draft, const char *name, enum ge_clash clash)
{
    /* The sync follows the naming, so that it covers the count of links. */
    if ((!draft->name[0] && name_draft(draft) != 0) || fsync(draft->fd) != 0 ||
        ge_rename(draft->folder, draft->name, draft->folder, name, clash) != 0)
        return -1;
    draft->name[0] = '\0';
    return ge_sync_folder(draft->folder);
}

void ge_draft_close(struct ge_draft *draft)
{
    int code = errno;
    if (draft->fd >= 0)
        close(draft->fd);
    if (draft->name[0])
        unlinkat(draft->folder, draft->name, 0);
    *draft = (struct ge_draft){.fd = -1};
    errno = code;
}

int ge_publish_bytes(int folder, const char *name, const void *data, size_t size,
                     enum ge_clash clash)
{
    struct ge_draft draft;
    bool done = ge_draft_open(&draft, folder, 0) == 0 && ge_write_all(draft.fd, data, size) == 0 &&
                ge_draft_publish(&draft, name, clash) == 0;
    ge_draft_close(&draft);
    return done ? 0 : -1;
}
