#include "io/read/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define MAX_DESCRIPTORS 16

/* What goes before the names of the files in or beside `path`. */
static const char *prefix_of(struct ge_arena *arena, const char *path, bool is_folder)
{
    const char *base = ge_base_name(path);
    return is_folder ? ge_arena_printf(arena, "%s%s", path, *base ? "/" : "")
                     : ge_arena_copy(arena, path, (size_t)(base - path));
}

int ge_folder_open(struct ge_folder *folder, const char *path, const char *display_name,
                   const char **name, struct ge_error *err)
{
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    folder->storage = &ge_local_storage;
    folder->fd = open(path, flags | (folder->confined ? O_NOFOLLOW : 0));
    bool is_folder = folder->fd >= 0;
    *name = is_folder ? NULL : ge_base_name(path);
    folder->path = prefix_of(folder->arena, path, is_folder);
    folder->prefix = prefix_of(folder->arena, display_name, is_folder);
    if (folder->arena->failed)
        return ge_fail_memory(err);
    if (!is_folder)
        folder->fd = open(*folder->path ? folder->path : ".", flags);
    if (folder->fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", display_name);
    return 0;
}

void ge_folder_close(struct ge_folder *folder)
{
    for (const struct ge_input *input = folder->inputs; input; input = input->next)
        if (input->fd >= 0)
            close(input->fd);
    if (folder->fd >= 0)
        close(folder->fd);
    if (folder->storage && folder->storage->close)
        folder->storage->close(folder);
}

int ge_folder_openat(const struct ge_folder *folder, const char *name, int flags)
{
    if (!folder->confined)
        return openat(folder->fd, name, flags | O_CLOEXEC);
    for (int parent = folder->fd;;) {
        char part[NAME_MAX + 2];
        size_t length = strcspn(name, "/");
        snprintf(part, sizeof part, "%.*s", (int)length, name);
        name += length + strspn(name + length, "/");
        int fd =
            openat(parent, part, (*name ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC);
        if (parent != folder->fd)
            ge_close_keeping_errno(parent, 0);
        if (fd < 0 || !*name)
            return fd;
        parent = fd;
    }
}

int ge_folder_check_name(const struct ge_folder *folder, const char *name, struct ge_error *err)
{
    if (folder->confined && (name[0] == '/' || !strncmp(name, "../", 3) || strstr(name, "/../") ||
                             !strcmp(ge_base_name(name), "..")))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: this path leaves the delivery; put the file in the job's folder", name);
    return 0;
}

static int check_kind(const struct ge_input *input, const struct stat *info, struct ge_error *err)
{
    /* A hard link can name a file that whoever made it may not read, unless everybody may. */
    bool private_link = S_ISREG(info->st_mode) && info->st_nlink > 1 && !(info->st_mode & S_IROTH);
    if (S_ISLNK(info->st_mode) || (input->folder->confined && private_link))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: is a link, and a job reads only its own files; deliver a copy",
                       input->path);
    if (!S_ISREG(info->st_mode))
        return ge_fail(err, GE_ERR_SCENE, "%s: is not a regular file; copy the scene to one",
                       input->path);
    return 0;
}

/* Looks before it opens, because opening a device or a FIFO has effects. */
static int identify(struct ge_input *input, struct ge_error *err)
{
    struct stat info;
    int fd = ge_folder_openat(input->folder, input->name, O_PATH);
    if (fd < 0 && errno == ENOTDIR && input->folder->confined)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: lies behind a link, and a job reads only its own files; deliver a copy",
                       input->path);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", input->path);
    if (ge_close_keeping_errno(fd, fstat(fd, &info)) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", input->path);
    input->size = (uint64_t)info.st_size;
    input->device = info.st_dev;
    input->inode = info.st_ino;
    return check_kind(input, &info, err);
}

int ge_input_reopen(const struct ge_input *input)
{
    struct stat info;
    int fd = ge_folder_openat(input->folder, input->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 ||
        (!fstat(fd, &info) && info.st_dev == input->device && info.st_ino == input->inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static int open_local(struct ge_input *file, struct ge_error *err)
{
    struct ge_folder *folder = file->folder;
    int status = identify(file, err);
    if (status)
        return status;
    int fd = ge_input_reopen(file);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", file->path);
    if (folder->no_holes && !ge_holes_find(&file->holes, fd, file->size, folder->arena))
        status = ge_fail_memory(err);
    if (status || ++folder->descriptors > MAX_DESCRIPTORS)
        close(fd);
    else
        file->fd = fd;
    return status;
}

static int read_local(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                      struct ge_error *err)
{
    int fd = input->fd >= 0 ? input->fd : ge_input_reopen(input);
    bool failed = fd < 0 || ge_pread_all(fd, data, size, offset);
    if (fd >= 0 && input->fd < 0)
        ge_close_keeping_errno(fd, 0);
    if (failed && errno == ENODATA)
        return ge_fail(err, GE_ERR_TRUNCATED, "%s: was cut off while it was read; copy it again",
                       input->path);
    return failed ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", input->path) : 0;
}

static int list_local(struct ge_folder *folder, const char *subfolder, ge_entry_visitor *visit,
                      void *context, struct ge_error *err)
{
    int fd = ge_folder_openat(folder, *subfolder ? subfolder : ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
        return 0;
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        if (fd >= 0)
            ge_close_keeping_errno(fd, 0);
        return ge_fail_errno(err, GE_ERR_IO, "%s%s: cannot list it", folder->prefix, subfolder);
    }
    int status = 0;
    for (const struct dirent *entry; !status && (entry = readdir(entries));)
        status = visit(entry->d_name, context, err);
    closedir(entries);
    return status;
}

static bool is_local_folder(const struct ge_folder *folder, const char *name)
{
    int fd = ge_folder_openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    return fd >= 0 && close(fd) == 0;
}

const struct ge_storage ge_local_storage = {
    .open = open_local, .read = read_local, .list = list_local, .is_folder = is_local_folder};

int ge_input_open(struct ge_folder *folder, const char *name, struct ge_input **input,
                  struct ge_error *err)
{
    struct ge_input *file = ge_arena_alloc(folder->arena, sizeof *file);
    const char *path =
        ge_arena_printf(folder->arena, "%s%s", name[0] == '/' ? "" : folder->prefix, name);
    if (!file || !path)
        return ge_fail_memory(err);
    struct ge_folder *holder;
    if (ge_folder_check_name(folder, name, err) || ge_folder_holder(folder, name, &holder, err))
        return (int)err->status;
    *file = (struct ge_input){.folder = holder,
                              .path = path,
                              .name = path + strlen(path) - strlen(name),
                              .fd = -1,
                              .storage = holder->storage};
    int status = holder->storage->open(file, err);
    if (status)
        return status;
    file->next = folder->inputs;
    *input = folder->inputs = file;
    return 0;
}

int ge_input_read(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                  struct ge_error *err)
{
    for (;; offset += input->start, input = input->within) {
        if (offset > input->size || size > input->size - offset)
            return ge_fail_truncated(input, err);
        if (!input->within)
            break;
    }
    if (!input->bytes)
        return (input->storage ? input->storage->read : read_local)(input, data, size, offset, err);
    memcpy(data, (const char *)input->bytes + offset, size);
    return 0;
}

void ge_input_expect(const struct ge_input *input, uint64_t offset, uint64_t size)
{
    for (; input->within; input = input->within)
        offset += input->start;
    if (size && input->storage && input->storage->expect)
        input->storage->expect(input, offset, size);
}

int ge_fail_unwritten(const struct ge_input *input, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_TRUNCATED,
                   "%s: parts of it have never been written; copy it again or, if it is whole and "
                   "they are meant to be zeros, add a ready marker",
                   input->path);
}

int ge_fail_truncated(const struct ge_input *input, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_TRUNCATED,
                   "%s: the file is cut off (truncated or incomplete at %llu bytes); copy it again",
                   input->path, (unsigned long long)input->size);
}

int ge_fail_damaged(const struct ge_input *input, const char *cause, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE, "%s: the file is damaged (%s); get a good copy", input->path,
                   cause);
}
