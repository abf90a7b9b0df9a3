#include "spool/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int ge_spool_make(const char *root, struct ge_error *err)
{
    static const struct {
        const char *name;
        bool holds_originals;
    } folders[] = {{"work", true},   {"incoming", true}, {"done", true},
                   {"failed", true}, {"output", false},  {"cancel", false}};
    dev_t device = 0;
    for (int i = 0; i < GE_COUNT(folders); i++) {
        struct ge_path path = ge_path_of("%s/%s", root, folders[i].name);
        struct stat info;
        if (ge_make_folders(path.text) != 0 || stat(path.text, &info) != 0)
            return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make the folder", path.text);
        if (i == 0)
            device = info.st_dev;
        if (folders[i].holds_originals && info.st_dev != device)
            return ge_fail(err, GE_ERR_SETTING,
                           "%s: not on the file system of work/; only output/ may be elsewhere",
                           path.text);
    }
    return 0;
}

/* The kind of lock that stands in the way of the one `wanted`, or F_UNLCK. */
static int lock_on(const char *path, short wanted)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return F_UNLCK;
    struct flock whole = {.l_type = wanted};
    int kind = fcntl(fd, F_OFD_GETLK, &whole) == 0 ? whole.l_type : F_UNLCK;
    close(fd);
    return kind;
}

int ge_spool_lock(const char *root, int *lock, struct ge_error *err)
{
    struct ge_path path = ge_path_of("%s/.lock", root);
    struct stat held, named;
    if (*lock >= 0 && fstat(*lock, &held) == 0 && stat(path.text, &named) == 0 &&
        ge_same_file(&held, &named))
        return 0;
    /* Anyone who may read the file could keep the daemon out with a read lock. */
    if (*lock < 0 && lock_on(path.text, F_WRLCK) == F_RDLCK)
        unlink(path.text);
    int fd = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot open", path.text);
    struct flock whole = {.l_type = F_WRLCK};
    if (fcntl(fd, F_OFD_SETLK, &whole) != 0) {
        int status = errno == EAGAIN || errno == EACCES
                         ? ge_fail(err, GE_ERR_RESTART,
                                   "%s: another gpuenhd holds this spool; stop it, or choose "
                                   "another with --spool",
                                   root)
                         : ge_fail_errno(err, GE_ERR_IO, "%s: cannot lock", path.text);
        close(fd);
        return status;
    }
    if (*lock >= 0)
        close(*lock);
    *lock = fd;
    return 0;
}

bool ge_spool_has_daemon(const char *root)
{
    return lock_on(GE_PATH("%s/.lock", root), F_RDLCK) == F_WRLCK;
}
