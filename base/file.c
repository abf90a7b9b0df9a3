#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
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
