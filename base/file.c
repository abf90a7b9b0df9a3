#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum transfer { READ_AT, WRITE_AT, WRITE };

static int transfer_all(enum transfer how, int fd, char *data, size_t size, uint64_t offset)
{
    while (size) {
        ssize_t moved = how == READ_AT    ? pread(fd, data, size, (off_t)offset)
                        : how == WRITE_AT ? pwrite(fd, data, size, (off_t)offset)
                                          : write(fd, data, size);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved == 0)
            errno = how == READ_AT ? ENODATA : ENOSPC;
        if (moved <= 0)
            return -1;
        data += moved;
        size -= (size_t)moved;
        offset += (uint64_t)moved;
    }
    return 0;
}

int ge_pread_all(int fd, void *data, size_t size, uint64_t offset)
{
    return transfer_all(READ_AT, fd, data, size, offset);
}

int ge_pwrite_all(int fd, const void *data, size_t size, uint64_t offset)
{
    return transfer_all(WRITE_AT, fd, (char *)data, size, offset);
}

int ge_write_all(int fd, const void *data, size_t size)
{
    return transfer_all(WRITE, fd, (char *)data, size, 0);
}

int ge_close_keeping_errno(int fd, int status)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return status;
}

int ge_scratch_file(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    /* NFS, among others, has no O_TMPFILE. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.gpuenh-scratch-XXXXXX", folder);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

const char *ge_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

int ge_open_regular(int folder, const char *name)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (S_ISREG(info.st_mode)) {
        /* It may have been swapped for something else since. */
        int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || (fstat(fd, &info) == 0 && S_ISREG(info.st_mode)))
            return fd;
        close(fd);
    }
    errno = EINVAL;
    return -1;
}

int ge_read_all(int fd, size_t limit, struct ge_text *out)
{
    for (;;) {
        char piece[16384];
        ssize_t got = read(fd, piece, sizeof piece);
        if (got < 0 && errno != EINTR)
            return -1;
        ge_text_add(out, piece, (size_t)GE_MAX(got, 0));
        if (out->failed || out->length > limit) {
            errno = out->failed ? ENOMEM : EFBIG;
            return -1;
        }
        if (got == 0)
            return 0;
    }
}

int ge_read_file(int folder, const char *name, size_t limit, struct ge_text *out)
{
    int fd = ge_open_regular(folder, name);
    return fd < 0 ? -1 : ge_close_keeping_errno(fd, ge_read_all(fd, limit, out));
}
