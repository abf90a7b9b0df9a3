#include "io/read/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "io/names.h"

#define MAX_DESCRIPTORS 16
#define WILDCARDS "*?["

static char *join(struct ge_heap *heap, const char *first, const char *second)
{
    char *both = ge_heap_alloc(heap, strlen(first) + strlen(second) + 1);
    if (both)
        stpcpy(stpcpy(both, first), second);
    return both;
}

static void close_quietly(int fd)
{
    int code = errno;
    close(fd);
    errno = code;
}

/* What goes before the names of the files in or beside `path`. */
static const char *prefix_of(struct ge_heap *heap, const char *path, bool is_folder)
{
    const char *base = ge_base_name(path);
    return is_folder ? join(heap, path, *base ? "/" : "")
                     : ge_heap_copy(heap, path, (size_t)(base - path));
}

int ge_folder_open(struct ge_folder *folder, const char *path, const char *display_name,
                   const char **name, struct ge_error *err)
{
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    folder->fd = open(path, flags | (folder->confined ? O_NOFOLLOW : 0));
    bool is_folder = folder->fd >= 0;
    *name = is_folder ? NULL : ge_base_name(path);
    folder->path = prefix_of(folder->heap, path, is_folder);
    folder->prefix = prefix_of(folder->heap, display_name, is_folder);
    if (folder->heap->failed)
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
}

static bool leaves_folder(const char *name)
{
    return name[0] == '/' || !strncmp(name, "../", 3) || strstr(name, "/../") ||
           !strcmp(ge_base_name(name), "..");
}

/* Like openat(). When confined, no part of the name may be a link. */
static int open_inside(const struct ge_folder *folder, const char *name, int flags)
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
            close_quietly(parent);
        if (fd < 0 || !*name)
            return fd;
        parent = fd;
    }
}

/* Runs of digits compare as numbers, so that B2 comes before B10, with or without zeros. */
static int compare_naturally(const void *first, const void *second)
{
    const char *const whole[] = {*(const char *const *)first, *(const char *const *)second};
    const char *a = whole[0], *b = whole[1];
    int order = 0;
    while (!order && (*a || *b)) {
        if (!isdigit((unsigned char)*a) || !isdigit((unsigned char)*b)) {
            order = tolower((unsigned char)*a++) - tolower((unsigned char)*b++);
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
        order = a_digits != b_digits ? (int)a_digits - (int)b_digits : strncmp(a, b, a_digits);
        a += a_digits;
        b += b_digits;
    }
    return order ? order : strcmp(whole[0], whole[1]);
}

int ge_listing_add(struct ge_listing *listing, const char *name, struct ge_error *err)
{
    size_t count = (size_t)listing->count;
    if (!name)
        return ge_fail_memory(err);
    if (!(count & (count - 1))) { /* full at each power of two */
        const char **names = realloc(listing->names, sizeof *names * GE_MAX(2 * count, 1));
        if (!names)
            return ge_fail_memory(err);
        listing->names = names;
    }
    listing->names[listing->count++] = name;
    return 0;
}

int ge_folder_list(struct ge_folder *folder, const char *subfolder,
                   bool (*wanted)(const char *name, const void *context), const void *context,
                   struct ge_listing *listing, struct ge_error *err)
{
    int fd = open_inside(folder, *subfolder ? subfolder : ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
        return 0;
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        if (fd >= 0)
            close_quietly(fd);
        return ge_fail_errno(err, GE_ERR_IO, "%s%s: cannot list it", folder->prefix, subfolder);
    }
    int status = 0, first = listing->count;
    for (const struct dirent *entry; !status && (entry = readdir(entries));)
        if (wanted(entry->d_name, context))
            status = ge_listing_add(listing, join(folder->heap, subfolder, entry->d_name), err);
    closedir(entries);
    if (listing->count > first)
        qsort(listing->names + first, (size_t)(listing->count - first), sizeof *listing->names,
              compare_naturally);
    return status;
}

struct pattern {
    const char *text;
    int flags;
};

static bool matches(const char *name, const void *context)
{
    static const char *const never[] = {"*.ini", "ready", "*.ready"};
    const struct pattern *pattern = context;
    for (int i = 0; i < GE_COUNT(never); i++)
        if (!fnmatch(never[i], name, FNM_CASEFOLD))
            return false;
    return (!strcmp(pattern->text, name) || !fnmatch(pattern->text, name, pattern->flags)) &&
           !ge_is_sidecar(name) && !ge_is_ignored(name);
}

/* Replaces each of `paths` with its entries that match one part of a glob. */
static int descend(struct ge_folder *folder, struct ge_listing *paths, bool top,
                   const struct pattern *part, struct ge_error *err)
{
    struct ge_listing found = {0};
    int status = 0;
    for (int i = 0; !status && i < paths->count; i++) {
        const char *parent = join(folder->heap, paths->names[i], top ? "" : "/");
        if (!parent)
            status = ge_fail_memory(err);
        else
            status = ge_folder_list(folder, parent, matches, part, &found, err);
    }
    free(paths->names);
    *paths = found;
    return status;
}

static int expand(struct ge_folder *folder, const char *pattern, int flags,
                  struct ge_listing *listing, struct ge_error *err)
{
    size_t fixed = strcspn(pattern, WILDCARDS);
    while (fixed && pattern[fixed - 1] != '/')
        fixed--;
    char *parts = ge_heap_text(folder->heap, pattern + fixed), *rest;
    if (!parts)
        return ge_fail_memory(err);
    struct ge_listing paths = {0};
    int status = ge_listing_add(&paths, ge_heap_copy(folder->heap, pattern, fixed), err);
    for (char *part = strtok_r(parts, "/", &rest); !status && part;
         part = strtok_r(NULL, "/", &rest))
        status = descend(folder, &paths, part == parts, &(struct pattern){part, flags}, err);
    for (int i = 0; !status && i < paths.count; i++)
        status = ge_listing_add(listing, paths.names[i], err);
    free(paths.names);
    return status;
}

static int check_name(const struct ge_folder *folder, const char *name, struct ge_error *err)
{
    if (folder->confined && leaves_folder(name))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: this path leaves the delivery; put the file in the job's folder", name);
    return 0;
}

int ge_folder_glob(struct ge_folder *folder, const char *pattern, struct ge_listing *listing,
                   struct ge_error *err)
{
    if (!strpbrk(pattern, WILDCARDS))
        return ge_listing_add(listing, pattern, err);
    int before = listing->count, status = check_name(folder, pattern, err);
    if (!status)
        status = expand(folder, pattern, 0, listing, err);
    if (!status && listing->count == before)
        status = expand(folder, pattern, FNM_CASEFOLD, listing, err);
    if (!status && listing->count == before)
        return ge_fail(err, GE_ERR_NOINPUT, "%s%s: no file matches; check input.files",
                       folder->prefix, pattern);
    return status;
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
    int fd = open_inside(input->folder, input->name, O_PATH);
    if (fd < 0 && errno == ENOTDIR && input->folder->confined)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: lies behind a link, and a job reads only its own files; deliver a copy",
                       input->path);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", input->path);
    int failed = fstat(fd, &info);
    close_quietly(fd);
    if (failed)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", input->path);
    input->size = (uint64_t)info.st_size;
    input->device = info.st_dev;
    input->inode = info.st_ino;
    return check_kind(input, &info, err);
}

int ge_input_reopen(const struct ge_input *input)
{
    struct stat info;
    int fd = open_inside(input->folder, input->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 ||
        (!fstat(fd, &info) && info.st_dev == input->device && info.st_ino == input->inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

int ge_input_open(struct ge_folder *folder, const char *name, struct ge_input **input,
                  struct ge_error *err)
{
    struct ge_input *file = ge_heap_alloc(folder->heap, sizeof *file);
    const char *path = join(folder->heap, name[0] == '/' ? "" : folder->prefix, name);
    if (!file || !path)
        return ge_fail_memory(err);
    *file = (struct ge_input){.folder = folder,
                              .path = path,
                              .name = path + strlen(path) - strlen(name),
                              .next = folder->inputs};
    int status = check_name(folder, name, err);
    if (status || (status = identify(file, err)))
        return status;
    file->fd = ge_input_reopen(file);
    if (file->fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    bool short_of_memory =
        folder->no_holes && !ge_holes_find(&file->holes, file->fd, file->size, folder->heap);
    if (++folder->descriptors > MAX_DESCRIPTORS) {
        close(file->fd);
        file->fd = -1;
    }
    *input = folder->inputs = file;
    return short_of_memory ? ge_fail_memory(err) : 0;
}

int ge_input_read(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                  struct ge_error *err)
{
    if (offset > input->size || size > input->size - offset)
        return ge_fail_truncated(input, err);
    if (input->bytes) {
        memcpy(data, (const char *)input->bytes + offset, size);
        return 0;
    }
    int fd = input->fd >= 0 ? input->fd : ge_input_reopen(input);
    bool failed = fd < 0 || ge_pread_all(fd, data, size, offset);
    if (fd >= 0 && input->fd < 0)
        close_quietly(fd);
    if (failed && errno == ENODATA)
        return ge_fail(err, GE_ERR_TRUNCATED, "%s: was cut off while it was read; copy it again",
                       input->path);
    return failed ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", input->path) : 0;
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
