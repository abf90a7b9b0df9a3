#include "spool/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    CREATE_FILE = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
    DEEPEST_REMOVAL = 64,
};

int ge_move(int from_folder, const char *from, int to_folder, const char *to)
{
    if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    if (ge_exists(to_folder, to))
        errno = EEXIST;
    return errno == ENOENT ? renameat(from_folder, from, to_folder, to) : -1;
}

int ge_make_folders(const char *path)
{
    struct stat info;
    if (stat(GE_PATH("%s/", path), &info) == 0)
        return 0;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        struct ge_path part = ge_path_of("%.*s", (int)(end - path), path);
        if (stat(part.text, &info) == 0)
            continue;
        if ((mkdir(part.text, 0777) != 0 && errno != EEXIST) ||
            ge_sync_path(GE_PATH("%s/..", part.text)) != 0)
            return -1;
    }
    return stat(GE_PATH("%s/", path), &info);
}

int ge_open_below(const char *top, const char *below)
{
    int fd = open(top, OPEN_FOLDER);
    while (fd >= 0 && *below) {
        int length = (int)strcspn(below, "/");
        fd = ge_close_keeping_errno(
            fd, openat(fd, GE_PATH("%.*s", length, below), OPEN_FOLDER | O_NOFOLLOW));
        below += length + (below[length] == '/');
    }
    return fd;
}

int ge_fill_file(int fd, const void *data, size_t size)
{
    if (fd < 0)
        return -1;
    return ge_close_keeping_errno(fd, ge_write_all(fd, data, size) != 0 ? -1 : fsync(fd));
}

int ge_write_file(const char *path, const void *data, size_t size)
{
    return ge_fill_file(open(path, CREATE_FILE, 0666), data, size);
}

static int copy_bytes(int from, int to)
{
    char piece[65536];
    ssize_t got;
    while ((got = copy_file_range(from, NULL, to, NULL, GE_GIB, 0)) > 0)
        continue;
    /* Where the kernel cannot copy, this goes on from the same place. */
    while (got != 0 && (got = read(from, piece, sizeof piece)) != 0)
        if (got < 0 || ge_write_all(to, piece, (size_t)got) != 0)
            return -1;
    return 0;
}

int ge_copy_file(int from, int to_folder, const char *to)
{
    struct stat info;
    int fd = fstat(from, &info) == 0 ? openat(to_folder, to, CREATE_FILE, 0666) : -1;
    if (fd < 0)
        return -1;
    bool failed = copy_bytes(from, fd) != 0 ||
                  futimens(fd, (struct timespec[]){info.st_atim, info.st_mtim}) != 0;
    return ge_close_keeping_errno(fd, failed ? -1 : fsync(fd));
}

static int remove_at_depth(int folder, const char *name, int depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR || depth == DEEPEST_REMOVAL)
        return -1;
    int fd = openat(folder, name, OPEN_FOLDER | O_NOFOLLOW);
    if (fd < 0)
        return -1;
    struct ge_entries listing = {0};
    int status = ge_list(fd, ".", &listing);
    for (int i = 0; !status && i < listing.count; i++)
        status = remove_at_depth(fd, listing.name[i], depth + 1);
    ge_entries_free(&listing);
    ge_close_keeping_errno(fd, status);
    return status ? -1 : unlinkat(folder, name, AT_REMOVEDIR);
}

int ge_remove(int folder, const char *name)
{
    return remove_at_depth(folder, name, 0);
}
