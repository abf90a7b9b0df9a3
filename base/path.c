#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"

struct ge_path ge_path_of(const char *format, ...)
{
    struct ge_path path;
    va_list args;
    va_start(args, format);
    if (vsnprintf(path.text, sizeof path.text, format, args) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(args);
    return path;
}

const char *ge_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ge_extension(const char *path)
{
    const char *name = ge_base_name(path), *dot = strrchr(name, '.');
    if (dot && dot - name > 4 && !strcasecmp(dot - 4, ".tar.gz"))
        return dot - 4;
    return dot && dot > name ? dot : name + strlen(name);
}

int ge_stem_length(const char *path)
{
    return (int)(ge_extension(path) - path);
}

static struct ge_path head_without_slashes(const char *path, size_t length)
{
    while (length > 1 && path[length - 1] == '/')
        length--;
    return ge_path_of("%.*s", (int)length, path);
}

struct ge_path ge_folder_of(const char *path)
{
    size_t length = (size_t)(ge_base_name(path) - path);
    return length ? head_without_slashes(path, length) : ge_path_of(".");
}

struct ge_path ge_without_final_slashes(const char *path)
{
    return head_without_slashes(path, strlen(path));
}

bool ge_has_any_suffix(const char *name, const char *const *suffixes)
{
    while (*suffixes && !ge_has_suffix(name, *suffixes))
        suffixes++;
    return *suffixes;
}

bool ge_exists(int folder, const char *name)
{
    struct stat info;
    return fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

bool ge_same_path(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && ge_same_file(&first, &second);
}

static int by_name(const void *a, const void *b)
{
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    int order = strcasecmp(left, right);
    return order ? order : strcmp(left, right);
}

static int read_names(DIR *folder, struct ge_entries *listing)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? -1 : 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char **names = ge_grow(listing->name, listing->count, sizeof *names);
        if (!names)
            return -1;
        listing->name = names;
        names[listing->count] = strdup(entry->d_name);
        if (!names[listing->count])
            return -1;
        listing->count++;
    }
}

int ge_list(int folder, const char *name, struct ge_entries *listing)
{
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return fd < 0 ? -1 : ge_close_keeping_errno(fd, -1);
    int status = read_names(stream, listing), cause = errno;
    closedir(stream);
    if (status)
        ge_entries_free(listing);
    else if (listing->count)
        qsort(listing->name, (size_t)listing->count, sizeof *listing->name, by_name);
    errno = cause;
    return status;
}

void ge_entries_free(struct ge_entries *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->name[i]);
    free(listing->name);
    *listing = (struct ge_entries){0};
}

int ge_entries_first(const struct ge_entries *listing, const char *prefix)
{
    int low = 0, high = listing->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (strcasecmp(listing->name[middle], prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ge_entry_starts_with(const struct ge_entries *listing, int index, const char *prefix)
{
    return index < listing->count && strncasecmp(listing->name[index], prefix, strlen(prefix)) == 0;
}
